"""The connection is cut, or the server goes away, in the middle of a run."""

import pytest

from stagepost.report.listener import Listener
from stagepost.targets import mysql
from tests.faults.proxy import proxy_to
from tests.faults.story import assert_sound, first_day, second_day, succeeded
from tests.support import servers
from tests.support.project import Project
from tests.support.soak import SOAK, shortened

CUTS = {
    "a bulk load": ("request", b"'first 100'", b"'second 201'"),
    "a commit that never arrives": ("request", b"`rows_processed`, `modifieddate`", b"COMMIT"),
    "a commit whose reply is lost": ("done", b"`rows_processed`, `modifieddate`", b"COMMIT"),
}


@pytest.fixture
def proxy(mysql_server):
    with proxy_to(mysql_server) as proxy:
        yield proxy


def recover(project, proxy, result):
    """A run rides out a cut. One whose server stays away fails in plain words, and the next one carries on."""
    assert proxy.has_cut
    if proxy.stays_down:
        assert not result.ok
        assert "The connection to" in result.reason and "was lost" in result.reason
        proxy.mend()
        result = project.run()
    succeeded(project, result)


@pytest.mark.parametrize("stays_down", [False, True])
@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_on_the_way_to_the_target_loses_and_doubles_nothing(tmp_path, mysql_url, proxy, days, cut, stays_down):
    project, (when, *marks) = Project(tmp_path, {"url": proxy.url(mysql_url)}), CUTS[cut]
    tables = ("versions", "latest", "snapshot", "log") if SOAK else ("log",) if stays_down else ("versions",)
    first_day(project, tables=tables)
    for day, expected in enumerate(days):
        if day:
            second_day(project)
        proxy.cut(when, *([marks[day]] if cut == "a bulk load" else marks), stays_down=stays_down)
        recover(project, proxy, project.run())
        assert_sound(project, expected)
    assert project.rows("SELECT count(*) FROM {history} GROUP BY table_name") == [(2,)] * len(tables)


@pytest.mark.parametrize("nth", shortened(1, range(1, 7)))
def test_the_reply_to_any_commit_of_the_bookkeeping_may_be_lost(tmp_path, mysql_url, proxy, days, nth):
    project = Project(tmp_path, {"url": proxy.url(mysql_url)})
    first_day(project, tables=["log"])
    proxy.cut("done", *[b"\x03COMMIT"] * nth)
    recover(project, proxy, project.run())
    assert_sound(project, days[0])
    assert project.rows("SELECT run_id FROM {run_history} WHERE run_status = 'running'") == []


@pytest.mark.parametrize("marks", [[b"RENAME", b"`modifieddate`) VALUES", last] for last in (b"COMMIT", b"RENAME")])
def test_a_reply_that_is_lost_in_a_swap_doubles_nothing(tmp_path, mysql_url, proxy, days, monkeypatch, marks):
    monkeypatch.setattr(mysql, "ROWS_WORTH_TWO_CONNECTIONS", 100)
    project = Project(tmp_path, {"url": proxy.url(mysql_url)})
    first_day(project, tables=["versions"])
    proxy.cut("done", *marks, stays_down=True)
    recover(project, proxy, project.run())
    assert_sound(project, days[0])
    assert [name for (name,) in project.rows("SHOW TABLES") if "side" in name] == []


@pytest.mark.parametrize("stays_down", [False, True])
def test_a_read_that_is_cut_retires_no_row(project, mysql_server, mysql_url, proxy, stays_down):
    with mysql_server.connect(mysql_url.rpartition("/")[2]) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE item (id INT PRIMARY KEY, v VARCHAR(200))")
        cursor.executemany("INSERT INTO item VALUES (%s, %s)", [(n, f"row {n}.".ljust(150, "x")) for n in range(3000)])
        project.contract({"item": {}}, source={"url": proxy.url(mysql_url)})
        project.ingest()
        cursor.execute("UPDATE item SET v = 'changed' WHERE id IN (0, 2999)")
    proxy.cut("reply", b"row 2700.", stays_down=stays_down)
    recover(project, proxy, project.run())
    assert project.rows("SELECT current_record, count(*) FROM item GROUP BY 1 ORDER BY 1") == [(0, 2), (1, 3000)]


def test_a_server_that_crashes_in_a_load_and_comes_back_ends_with_every_row_once(tmp_path, mysql_server, days):
    class Crash(Listener):
        is_publishing, crashes = False, 0

        def stage(self, table, name, total=None):
            self.is_publishing = name == "publish"

        def advance(self, *_):
            if self.is_publishing and not self.crashes:
                self.crashes += 1
                server.stop(keep_data=False)
                server.start()

    # Without durable settings, the server may also forget the commits of its last second.
    with servers.mysql() as server, server.database("crashing") as url:
        project, crash = Project(tmp_path, {"url": url}), Crash()
        first_day(project, tables=["versions"])
        project.ingest()
        second_day(project)
        project.run(listener=crash)
        assert crash.crashes == 1
        project.ingest()
        assert_sound(project, days[1])
