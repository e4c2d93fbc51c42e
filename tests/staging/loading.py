"""Loads small CSV files through the whole pipeline, for tests of cleaning and rules."""

import csv
import io


def write_csv(project, name, header, *rows):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([header, *rows])
    project.write(f"data/{name}.csv", text.getvalue())


def file_contract(project, **tables):
    project.contract(tables, source={"path": "data"})


def reasons(project, table="t", by="id"):
    """The reasons of each rejected row, by the text in one of its columns."""
    return dict(project.staged(f"SELECT {by}, rejection_reason FROM rejects.{table}"))


def write_columns(project, columns, **table):
    """A table `t` whose `columns` each have a contract entry and cells. A row holds one cell, so is judged by it."""
    cells = [(name, cell) for name, (_, listed) in columns.items() for cell in listed]
    rows = [[at, *(cell if name == own else "" for name in columns)] for at, (own, cell) in enumerate(cells)]
    write_csv(project, "t", ["id", *columns], [-1, *[""] * len(columns)], *rows)
    declared = {"id": {"type": "int"}} | {name: spec for name, (spec, _) in columns.items()}
    file_contract(project, t={"key": "id", "columns": declared, **table})
    return cells


def outcomes(project, columns, **table):
    """For each column, what became of each cell: its value as text, or the reasons for which it was rejected."""
    cells = write_columns(project, columns, **table)
    project.ingest()
    rejected = reasons(project)
    loaded = {row[0]: row[1:] for row in project.staged("SELECT COLUMNS(*)::VARCHAR FROM current.t")}
    found = {name: {} for name in columns}
    for at, (name, cell) in enumerate(cells):
        found[name][cell] = rejected.get(str(at)) or loaded[str(at)][list(columns).index(name)]
    return found


def expect(project, columns, **table):
    """Each column's cells are a mapping to what must become of them."""
    for name, found in outcomes(project, columns, **table).items():
        assert found == columns[name][1], name


def failure(project, table="t"):
    result = project.run()
    assert result.tables[table].status == "failed"
    return result.tables[table].error
