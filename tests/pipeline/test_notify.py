import json
import logging
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from stagepost.contract.model import NotifySpec
from stagepost.pipeline import notify
from stagepost.report.results import RunResult, TableResult

SECRET = "T0ken0fTheHook"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.posts.append((self.path, body and json.loads(body)))
        if self.server.answer == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self.server.over.wait(0.05):
                self.wfile.write(b"x")
        elif self.server.answer == "garbage":
            self.wfile.write(f"what is {self.path}\r\n".encode("ascii"))
        else:
            self.send_response(self.server.answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(project, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    project.source("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 1)")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.posts, server.answer, server.over = [], 200, Event()
        server.url = f"http://127.0.0.1:{server.server_port}/services/{SECRET}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def test_a_good_run_is_quiet_and_a_failed_one_posts_counts_without_values(project, hook):
    project.contract(notify={"url": hook.url, "on": ["failed", "rejects"]})
    project.ingest()
    assert hook.posts == []
    project.source("INSERT INTO t VALUES (2, 'Ada Lovelace')")
    project.run()
    [(path, body)] = hook.posts
    assert path == f"/services/{SECRET}"
    assert "run 2 of job failed" in body["text"]
    assert "t: failed, 1 rejected (invalid_n 1)" in body["text"]
    assert "Lovelace" not in json.dumps(body)


def test_rejects_in_a_run_that_succeeds_post_only_when_asked_for(project, hook):
    project.write("data/t.csv", "id,n\n" + "".join(f"{n},1\n" for n in range(20)) + "20,x\n")
    tables = {"t": {"from": "t.csv", "key": "id", "columns": {"id": {}, "n": {"type": "int"}}}}
    for on, posts in ((["failed"], 0), (["rejects"], 1)):
        project.contract(tables, source={"path": "data"}, notify={"url": hook.url, "on": on})
        project.ingest()
        assert len(hook.posts) == posts


def test_a_target_that_is_down_is_posted(project, hook):
    project.write("target.sqlite", "not a database" * 100)
    project.contract(notify={"url": hook.url, "format": "teams"})
    assert not project.run().ok
    [attachment] = hook.posts[0][1]["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][0]["inlines"][0]["text"].startswith("Stagepost: job failed")


@pytest.mark.parametrize(
    ("answer", "logged"), [(500, "HTTP 500"), (302, "HTTP 302"), ("garbage", "not sent"), ("trickle", "TimeoutError")]
)
def test_a_failed_post_leaves_the_run_good_and_the_url_out_of_logs(project, hook, monkeypatch, caplog, answer, logged):
    if answer == "trickle":
        monkeypatch.setattr(notify, "TIME_LIMIT", 1.0)
    caplog.set_level(logging.DEBUG)
    hook.answer = answer
    project.contract(notify={"url": hook.url, "on": ["succeeded"]})
    result = project.run()
    log = (project.folder / result.log).read_text(encoding="utf-8")
    assert result.ok
    assert logged in log
    assert SECRET not in log + caplog.text
    assert "/elsewhere" not in [path for path, _ in hook.posts]


def test_error_texts_stay_out_and_names_stay_text_and_few():
    failed = TableResult("failed", error="Duplicate entry 'ada@example.com'")
    tables = {"<!channel> &\nco": failed} | {f"t{n}": failed for n in range(699)}
    lines = notify.summary_lines(RunResult("job", 1, "failed", tables, error="near 'ada@example.com'"))
    body = notify.message(NotifySpec(url="https://hooks.slack.com/services/x"), lines)
    assert "ada@" not in body["text"]
    assert "\n&lt;!channel&gt; &amp; co: failed\n" in body["text"]
    assert "And 690 more." in body["text"]
    assert body["mrkdwn"] is False


def test_a_teams_host_gets_a_card():
    body = notify.message(NotifySpec(url="https://prod-1.westeurope.logic.azure.com:443/workflows/x"), ["*a*"])
    assert body["attachments"][0]["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": "*a*"}]
