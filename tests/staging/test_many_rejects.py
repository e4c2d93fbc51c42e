"""Rejected rows are listed in order, and take memory by the stretch, however many and however wide they are."""

import csv

import pytest

from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.replay import replay
from stagepost.staging import rejects
from tests.support.project import counts
from tests.support.soak import shortened, soak_only

COLUMNS = {"id": {"type": "int"}, "n": {"type": "int"}, "body": {"type": "text"}}


def load(project, **sections):
    project.contract({"t": {"from": "*.csv", "key": "id", "columns": COLUMNS}}, source={"path": "."}, **sections)
    return project.ingest()["t"], listed(project)


def listed(project):
    with (project.folder / "output/job/invalid/t_invalid.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["source_file"], int(row["source_line"]), row["rejection_reason"]) for row in csv.DictReader(file)]


def test_rejects_that_are_sorted_in_stretches_keep_the_order_of_their_files_and_lines(project, monkeypatch):
    monkeypatch.setattr(rejects, "SHARE_OF_MEMORY", 400_000)
    spoiled = {0: ("{},x,a", "invalid_n"), 1: ("{},1,a,b,c", "malformed_row"), 2: ("x{},x,a", "invalid_id; invalid_n")}
    expected = []
    for first, name in ((0, "week2.csv"), (1000, "week10.csv")):
        lines = [spoiled.get(at % 7, ("{},1,a",))[0].format(first + at) for at in range(3, 203)]
        project.write(name, "\n".join(["id,n,body", *lines]))
        expected += [(name, at - 1, spoiled[at % 7][1]) for at in range(3, 203) if at % 7 in spoiled]
    assert load(project)[1] == expected


@pytest.mark.parametrize(
    ("row", "reason"), shortened(1, [("{before},1,{body}", "duplicate_id"), ("{at},x,{body}", "invalid_n")])
)
def test_more_rejected_text_than_the_memory_limit_holds_is_all_reported(project, row, reason):
    rows = 20_000
    with (project.folder / "t.csv").open("w", encoding="utf-8") as file:
        file.write("id,n,body\n")
        for at in range(0, 2 * rows, 2):
            body = f"{at:05}" * 2_800
            file.write(f"{at},1,{body}\n{row.format(at=at + 1, before=at, body=body)}\n")
    table, places = load(project, memory_limit="400MB")
    assert counts(table) == (2 * rows, rows, rows, 0, 0, 0)
    assert places == [("t.csv", line, reason) for line in range(3, 2 * rows + 2, 2)]


@soak_only
@pytest.mark.parametrize("key", [{}, {"key": "id"}])
def test_wide_rejects_of_an_appended_table_are_replayed_in_order_within_the_memory_limit(project, key):
    rows = 20_000
    with (project.folder / "t.csv").open("w", encoding="utf-8") as file:
        file.write("id,n,body\n")
        file.writelines(f"{at},{'x' if at % 10 else 1},{f'{at:05}' * 2_800}\n" for at in range(rows))
    table = {"from": "t.csv", "load": "append", "columns": COLUMNS, **key}
    project.contract({"t": table}, source={"path": "."}, memory_limit="400MB")
    for job in (ingest, replay):
        result = project.run(job).tables["t"]
        assert (result.status, result.read, result.rejected) == ("succeeded", rows, rows * 9 // 10)
        assert [line for _, line, _ in listed(project)] == [at + 2 for at in range(rows) if at % 10]


def test_rejected_rows_may_be_far_wider_than_the_others(project):
    with (project.folder / "t.csv").open("w", encoding="utf-8") as file:
        file.write("id,n,body\n")
        file.writelines(f"{at},1,x\n" if at % 40 else f"{at},x,{f'{at:08}' * 5_000}\n" for at in range(240_000))
    table, places = load(project, memory_limit="400MB")
    assert (table.inserted, [line for _, line, _ in places]) == (234_000, list(range(2, 240_000, 40)))


def test_rejected_lines_of_json_are_listed_by_line_whether_or_not_they_parse(project):
    project.write("t.jsonl", '{"id": 1, "n": 0}\nnope\n{"id": 2, "n": 0}\n{"id": 3, "n": 1}\n')
    project.contract({"t": {"from": "t.jsonl", "key": "id", "rules": {"positive": "n > 0"}}}, source={"path": "."})
    for job in (ingest, replay):
        assert project.run(job).ok
        assert [line for _, line, _ in listed(project)] == [1, 2, 3]
