"""When staging or the target is lost, swapped or shared."""

import shutil

import pytest

from stagepost.core.shipped import shipped
from stagepost.pipeline.restore import restore_from_target
from stagepost.pipeline.verify import verify
from tests.support.project import Project, counts

EVERYTHING = "SELECT * FROM t ORDER BY id, ingest_datetime"


def next_day(project, colour):
    project.source(f"UPDATE t SET v = '{colour}' WHERE id = 1")
    return project.ingest()["t"]


@pytest.fixture
def loaded(tmp_path):
    project = Project(tmp_path / "first", {"url": f"sqlite:///{tmp_path.as_posix()}/target.sqlite"})
    project.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'red'), (2, 'x'), (3, 'y')")
    project.contract()
    project.ingest()
    project.source("DELETE FROM t WHERE id = 3")
    next_day(project, "blue")
    return project


def test_a_lost_staging_area_is_rebuilt_with_its_history(loaded):
    before = loaded.rows(EVERYTHING)
    shutil.rmtree(loaded.folder / "staging")
    assert counts(loaded.ingest()["t"]) == (2, 0, 0, 0, 2, 0)
    assert loaded.rows(EVERYTHING) == before
    next_day(loaded, "green")
    assert loaded.staged("SELECT v FROM history.t WHERE id = 1 ORDER BY ingest_datetime") == [
        ("red",),
        ("blue",),
        ("green",),
    ]
    assert loaded.run(verify).ok


@pytest.mark.parametrize("rebuilt_since", [False, True])
def test_a_target_from_an_older_backup_is_sent_what_it_lacks(loaded, tmp_path, rebuilt_since):
    shutil.copy(tmp_path / "target.sqlite", tmp_path / "backup")
    next_day(loaded, "green")
    if rebuilt_since:
        shutil.rmtree(loaded.folder / "staging")
    next_day(loaded, "pink")
    before = loaded.rows(EVERYTHING)
    shutil.copy(tmp_path / "backup", tmp_path / "target.sqlite")
    loaded.ingest()
    assert loaded.rows(EVERYTHING) == before


def test_a_store_from_an_older_backup_catches_up(loaded, tmp_path):
    shutil.copytree(loaded.folder / "staging", tmp_path / "backup")
    next_day(loaded, "green")
    shutil.rmtree(loaded.folder / "staging")
    shutil.move(tmp_path / "backup", loaded.folder / "staging")
    assert counts(next_day(loaded, "pink")) == (2, 0, 0, 1, 1, 0)
    assert loaded.rows("SELECT v FROM t WHERE id = 1 ORDER BY ingest_datetime") == [
        ("red",),
        ("blue",),
        ("green",),
        ("pink",),
    ]


def test_another_url_gets_the_whole_history(loaded):
    before = loaded.rows(EVERYTHING)
    loaded.contract(target={"url": "sqlite:///elsewhere.sqlite"})
    loaded.ingest()
    assert loaded.rows(EVERYTHING) == before


def test_a_displaced_folder_stops_until_it_takes_the_table_back(loaded, tmp_path):
    second = Project(shutil.copytree(loaded.folder, tmp_path / "second", ignore=shutil.ignore_patterns("staging")))
    next_day(second, "theirs")
    before = loaded.rows(EVERYTHING)
    assert "taken over" in loaded.run(force=True).reason
    assert loaded.rows(EVERYTHING) == before
    assert loaded.run(restore_from_target).ok
    assert next_day(loaded, "ours").updated == 1
    assert "taken over" in second.run().reason


@pytest.mark.parametrize("kind", ["versions", "ends", "cursor"])
def test_a_staged_file_that_was_cut_short_is_mended_by_the_next_run(loaded, kind):
    loaded.contract({"t": {"cursor": "id"}})
    loaded.ingest()
    before = loaded.rows(EVERYTHING)
    path = next((loaded.folder / "staging").rglob(f"*-{kind}-*"))
    path.write_bytes(path.read_bytes()[:50])
    assert "checksum" in loaded.run(verify).reason
    assert "damaged" in loaded.ingest()["t"].notes[0]
    assert loaded.rows(EVERYTHING) == before
    assert loaded.run(verify).ok


def test_real_data_replaces_the_sample_and_never_the_other_way(project, monkeypatch):
    shutil.copy(shipped("contracts") / "adventureworks.yaml", project.folder / "contracts/job.yaml")
    project.ingest(tables=("Department", "SalesTerritory"))
    project.source(
        'CREATE TABLE "HR.Department" (code TEXT PRIMARY KEY); INSERT INTO "HR.Department" VALUES (\'real\')'
    )
    monkeypatch.setenv("ADVENTUREWORKS_URL", "sqlite:///source.sqlite")
    project.ingest()
    assert project.rows("SELECT code, current_record FROM Department") == [("real", 1)]
    assert project.rows("SELECT name FROM sqlite_schema WHERE name = 'SalesTerritory'") == []
    monkeypatch.delenv("ADVENTUREWORKS_URL")
    assert "holds real data" in project.run(force=True).reason
    shutil.rmtree(project.folder / "staging")
    assert "holds real data" in project.run(force=True).reason
    assert project.rows("SELECT name FROM sqlite_schema WHERE name = 'SalesTerritory'") == []
