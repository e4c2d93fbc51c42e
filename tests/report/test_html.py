"""The report, as Chromium shows it."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import sync_playwright

from stagepost.core.clock import now
from stagepost.core.errors import StagepostError
from stagepost.core.secrets import Secrets
from stagepost.pipeline.report import report
from stagepost.report.html import Failure, Findings, page
from stagepost.report.html_graph import Lineage, lay_out
from stagepost.report.results import TableResult
from stagepost.report.status import Status, TableStatus
from tests.support.server_fixtures import unavailable

MARKUP = "<b id=made>bold</b> & {{ 1 + 1 }}"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        unavailable("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser):
    def opened(path, width=1200):
        tab = tabs.enter_context(browser.new_page(viewport={"width": width, "height": 800}, offline=True))
        fetched, complaints = [], []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(path.as_uri())
        assert (fetched, complaints) == ([path.as_uri()], [])
        return tab

    with ExitStack() as tabs:
        yield opened


def cells(tab, selector):
    seen = "rows.filter(row => row.checkVisibility() && row.querySelector('td'))"
    return tab.eval_on_selector_all(
        f"{selector} tr", f"rows => {seen}.map(row => [...row.cells].map(td => td.innerText))"
    )


def test_the_report_shows_runs_rules_stages_changes_and_models_with_data_as_text(project, show):
    project.source(
        f'CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, "{MARKUP}" TEXT); INSERT INTO t VALUES (1, 1, 1)'
    )
    project.contract(notify={"url": "hidden-hook", "on": []})
    project.write("sql/models/job/total.sql", "SELECT count(*) AS n FROM t")
    project.ingest()
    project.source("ALTER TABLE t ADD added TEXT")
    project.source("INSERT INTO t VALUES (?, ?, ?, NULL)", [(2, MARKUP, "x" * 115 + "hidden-hook"), (3, 3, "")])
    project.run()
    tab = show(report(project.load()))

    runs = cells(tab, "#runs")
    assert [(run[0], run[3].split()[0], run[5]) for run in runs] == [("2", "failed", "1"), ("1", "succeeded", "0")]
    heights = [bar.bounding_box()["height"] for bar in tab.locator("figure:has-text('Rows rejected') i").all()]
    assert heights[0] < 5 < 60 < heights[1]
    assert tab.locator("#failures summary").all_inner_texts() == ["t: invalid_n 1 row"]
    assert cells(tab, "#failures") == [["2", MARKUP, "x" * 115 + "***", "NULL"]]
    assert MARKUP in tab.locator("#failures th").all_inner_texts()
    assert tab.locator("#made").count() == 0
    assert [row[0] for row in cells(tab, "#stages")[:4]] == ["extract", "validate", "merge", "publish"]
    assert "added" in cells(tab, "#changes")[0][3]
    boxes = tab.locator("#graph title").all_text_contents()
    assert boxes == ["sqlite: source.sqlite", "t", "total reads t", "sqlite: target.sqlite"]


@pytest.mark.parametrize("width", [1200, 420])
def test_700_tables_fit_a_few_screens_with_the_failed_one_first(tmp_path, show, width):
    result = TableResult("succeeded", read=10**9, stages={"extract": 1.0})
    tables = {f"{'long_name_' * 7}{n}": TableStatus("ok", now(), 0, last_result=result) for n in range(700)}
    names = [*tables]
    tables[names[-1]] = replace(tables[names[-1]], status="failed", error="x" * 500)
    failures = tuple(Failure(name, "invalid_n", 3, ("n",), (("y" * 120,),)) for name in names)
    lineage = Lineage("API", "sqlite: a", tuple(names), {"m": tuple(names[:3])}, frozenset(names[-1:]))
    path = tmp_path / "report.html"
    path.write_text(page(Findings(Status("big", now(), tables), failures, (), lineage), Secrets()), encoding="utf-8")
    tab = show(path, width)

    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate("document.documentElement.scrollHeight") < 800 * (4 if width > 1000 else 8)
    assert cells(tab, "#tables")[0][:2] == [names[-1], "failed"]
    assert tab.locator("#graph .troubled title").text_content() == names[-1]
    assert tab.locator("#graph .more text").text_content() == "689 more tables"
    tab.locator("#tables summary").click()
    assert {row[0] for row in cells(tab, "#tables")} >= set(names)


def test_a_model_stands_right_of_its_inputs_and_no_boxes_share_a_row():
    models = {"top": ("mid", "a"), "mid": ("a", "b"), "constant": (), "other": ("mid",)}
    boxes = lay_out(Lineage("from", "to", ("a", "b", "c"), models)).boxes
    by_name = {box.name: box for box in boxes}
    assert set(by_name) == {"from", "to", "a", "b", "c", *models}
    assert all(by_name[one].right < by_name[model].x for model, inputs in models.items() for one in inputs)
    assert all(one.y != other.y for one, other in combinations(boxes[1:-1], 2))


def test_a_report_before_any_run_says_what_to_do(project):
    project.contract()
    with pytest.raises(StagepostError, match="stagepost ingest job"):
        report(project.load())
