"""Quotes, `../`, `{{ }}` and SQL stay text, in names and in values, through every command."""

import csv
import shutil
from datetime import timedelta
from functools import partial
from threading import Event

import pytest

from stagepost.core.names import identifier
from stagepost.pipeline.plan import plan
from stagepost.pipeline.prune import prune
from stagepost.pipeline.query import answer
from stagepost.pipeline.replay import replay
from stagepost.pipeline.report import report
from stagepost.pipeline.restore import restore
from stagepost.pipeline.verify import verify
from tests.faults.story import succeeded
from tests.support.project import counts
from tests.support.soak import SOAK

TEXTS = ["../../up {{ 7*7 }} {% x %}", "a'b\"c`d\\ %s ? $1 :x", "'); DROP TABLE history --", "<script>/* [x]*"]
KEY, VALUE, NUMBER = TEXTS[:3]
TABLES = [*TEXTS] if SOAK else []
TABLES.append("../{{ 7*7 }}'\"`\\%s); DROP TABLE history; --<script>")


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", ["sqlite", "mysql"])
def test_awkward_names_and_values_stay_text_in_every_command(new_project, tmp_path, kind, table):
    project, quoted = new_project(kind), identifier(table)
    key, value, number = map(identifier, (KEY, VALUE, NUMBER))
    in_target = "`" + table.replace("`", "``").replace("{", "{{").replace("}", "}}") + "`"

    def run(job):
        return succeeded(project, project.run(job)).tables[table]

    def current():
        return sorted(row[:3] for row in project.rows(f"SELECT * FROM {in_target} WHERE current_record"))

    def asked(question, as_of=None):
        with answer(project.load(), question, as_of, Event()) as rows:
            return sorted(row[:3] for row in rows.fetchall())

    first = sorted((text, text, at) for at, text in enumerate(TEXTS))
    project.source(f"CREATE TABLE {quoted} ({key} VARCHAR(50) PRIMARY KEY, {value} TEXT, {number} INT)")
    project.source(f"INSERT INTO {quoted} VALUES (?, ?, ?)", first)
    project.contract({table: {"cursor": NUMBER}})
    project.ingest()

    project.source(f"UPDATE {quoted} SET {value} = {value} || '!', {number} = {number} + 10")
    second = [(one, f"{other}!", at + 10) for one, other, at in first]
    assert sorted(sample["key"][KEY] for sample in run(plan).samples) == sorted(TEXTS)
    project.contract({table: {"cursor": NUMBER, "rules": {"too_big": f"{number} < 12"}}})
    assert counts(project.run().tables[table]) == (4, 2, 0, 2, 0, 0)
    (rejects,) = (project.folder / "output" / "job" / "invalid").iterdir()
    with rejects.open(encoding="utf-8-sig", newline="") as file:
        assert sorted(row[VALUE] for row in csv.DictReader(file)) == sorted(f"{text}!" for text in TEXTS[2:])
    page = report(project.load()).read_text(encoding="utf-8")
    assert "{{ 7*7 }}" in page and "&lt;script&gt;/*" in page and "<script>/*" not in page

    project.contract({table: {"cursor": NUMBER}})
    assert counts(run(replay)) == (4, 0, 0, 2, 2, 0)
    assert current() == asked(f"FROM {quoted}") == second
    assert asked(f"FROM {quoted}", 1) == first

    project.execute(f"UPDATE {in_target} SET expired_datetime = NULL")
    assert run(partial(verify, repair=True)).counters["altered"] == 4
    assert current() == second
    run(partial(restore, run_id=1))
    assert run(partial(prune, keep=timedelta(0), history=True)).counters["versions_removed"] == 8
    assert current() == first
    run(verify)

    shutil.rmtree(project.folder / "staging")
    assert counts(project.ingest()[table]) == (4, 0, 0, 4, 0, 0)
    assert list(tmp_path.iterdir()) == [project.folder]
    assert {path.name for path in project.folder.iterdir() if "sqlite" not in path.name} == {
        "contracts",
        "output",
        "staging",
    }
