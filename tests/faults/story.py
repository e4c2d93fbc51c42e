"""A source that changes from day to day, a contract with each load method, and what its target then holds."""

from collections import Counter

from stagepost.pipeline.verify import verify

TABLES = {
    "versions": {"from": "item", "cursor": "at"},
    "latest": {"from": "item", "load": "upsert"},
    "snapshot": {"from": "item", "load": "truncate"},
    "log": {"query": "SELECT v FROM item", "load": "append"},
}
_HELD = {
    "versions": "id, v, at, current_record, expired_datetime IS NULL",
    "latest": "id, v, at",
    "snapshot": "id, v, at",
    "log": "v",
}


def first_day(project, rows=300, tables=tuple(TABLES)):
    project.source("CREATE TABLE item (id INT PRIMARY KEY, v TEXT, at INT)")
    project.source("INSERT INTO item VALUES (?, ?, ?)", [(n, f"first {n // 2}", n) for n in range(rows)])
    project.contract({name: TABLES[name] for name in tables})


def second_day(project):
    project.source(
        "UPDATE item SET v = 'second ' || id, at = at + 1000000 WHERE id % 3 = 0; DELETE FROM item WHERE id % 7 = 1;"
        "INSERT INTO item SELECT -1 - id, 'late ' || id, 0 FROM item WHERE id < 20"
    )


def held(project):
    """Every row of the target's tables, without the times at which it was written."""
    return {name: Counter(project.rows(f"SELECT {_HELD[name]} FROM {{{name}}}")) for name in project.load().spec.tables}


def succeeded(project, result):
    assert result.ok, f"{result.reason}\n{(project.folder / result.log).read_text(encoding='utf-8')}"
    return result


def assert_sound(project, expected):
    for name, rows in held(project).items():
        assert (name, rows - expected[name], expected[name] - rows) == (name, {}, {})
    succeeded(project, project.run(verify))
