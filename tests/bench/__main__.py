"""`just bench`: whole processes side by side with the peers, each result checked against the source."""

import argparse
import math
import shutil
import sqlite3
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench import data
from tests.bench.timing import Timing, print_table, timed
from tests.bench.tools import TOOLS, Work
from tests.support import servers

LIMIT_SECONDS = 240
PEERS = ("dlt", "Sling", "ingestr")
SECONDS_WORTH_REPEATING = {1: 25, 3: 45}
"""A tool stops after that many runs if they took longer, with their setting up. An odd number has a middle one."""
ITEMS_PER_MILLION_ROWS = 20_000


@dataclass(frozen=True)
class Step:
    title: str | None
    goal: float = 0
    """How many times as fast as `against` we mean to be."""
    against: str | None = None
    """A peer's name. None is the fastest one."""
    changed: bool = False


@dataclass(frozen=True)
class Scenario:
    kind: str
    target: str
    steps: tuple[Step, ...]
    local_infile: bool = False
    without: tuple[str, ...] = ()


def _cursor(target):
    changed = Step(f"2% changed, by cursor, {target}", 1, changed=True)
    steps = (Step(None), changed, Step(f"Nothing changed, {target}", 3, "dlt", changed=True))
    return Scenario("cursor", target, steps, local_infile=True)


def _history(target, first, snapshot):
    changed = Step(f"Snapshot with 2% changed, {target}", snapshot, "dlt", changed=True)
    return Scenario("history", target, (Step(f"First load with history, {target}", first), changed))


SCENARIOS = (
    Scenario("copy", "SQLite", (Step("Copy into SQLite", 4),)),
    Scenario("copy", "MySQL", (Step("Copy into MySQL, `local_infile` off", 2),), without=("dlt", "Sling")),
    Scenario("copy", "MySQL", (Step("Copy into MySQL, `local_infile` on", 1),), local_infile=True),
    _history("SQLite", 3, 10),
    _history("MySQL", 2, 15),
    _cursor("SQLite"),
    _cursor("MySQL"),
    Scenario("csv", "SQLite", (Step("CSV into SQLite", 3),)),
    Scenario("csv", "MySQL", (Step("CSV into MySQL, `local_infile` on", 2),), local_infile=True),
    Scenario("api", "SQLite", (Step("20,000 nested items into SQLite", 8),)),
)


class Bench:
    def __init__(self, folder, rows, opened):
        self.folder, self.rows, self.opened, self.api = folder, rows, opened, None
        self.items = rows * ITEMS_PER_MILLION_ROWS // 1_000_000
        self.selects = {False: data.rows_sql(rows), True: data.rows_sql(rows, 50)}
        self.sources = {
            changed: data.write_sqlite(folder / f"{changed}.sqlite", {"t": (data.definitions(), select)})
            for changed, select in self.selects.items()
        }
        self.csv = data.write_csv(folder / "t.csv", self.selects[False])

    def medians(self, scenario, tools, runs):
        """The middle timing of each titled step and tool. They take turns, so a slow minute falls on all alike."""
        timings, spent, wrong = defaultdict(list), defaultdict(float), {}
        for number in range(runs):
            tools = [one for one in tools if spent[one.name] < SECONDS_WORTH_REPEATING.get(number, math.inf)]
            for tool in (tool for tool in tools if not any(name == tool.name for _, name in wrong)):
                began = time.monotonic()
                for step, timing in self.run(scenario, tool):
                    timings[step, tool.name].append(timing)
                    wrong |= {(step, tool.name): timing} if timing.problem else {}
                    print(f"{step.title}: {tool.name} {timing}", file=sys.stderr)
                spent[tool.name] += time.monotonic() - began
        return {at: sorted(ones, key=lambda one: one.seconds)[len(ones) // 2] for at, ones in timings.items()} | wrong

    def run(self, scenario, tool):
        """Yields each titled step with its timing."""
        with TemporaryDirectory(dir=self.folder) as name, self._target(scenario, Path(name)) as (url, query, used):
            work = Work(scenario.kind, self._source(scenario, Path(name)), url, Path(name))
            for number, step in enumerate(scenario.steps):
                if work.source.endswith(".sqlite") and (
                    not number or step.changed != scenario.steps[number - 1].changed
                ):
                    shutil.copyfile(self.sources[step.changed], work.source)
                if number == 1:
                    query(*tool.indexes(work))
                if number and scenario.kind == "cursor":
                    work = replace(work, since=str(query("SELECT max(modified) FROM t")[0][0])[:19].replace(" ", "T"))
                command, env = tool.command(work)
                before, timing = used(), timed(command, work.folder, env, LIMIT_SECONDS)
                timing = replace(timing, server_seconds=used() - before)
                if not timing.problem and not self._is_right(scenario, step, tool, query):
                    timing = replace(timing, problem=f"wrong ({timing})")
                if step.title:
                    yield step, timing
                elif timing.problem:
                    yield scenario.steps[number + 1], replace(timing, problem="failed to set up")
                if timing.problem:
                    return

    def _source(self, scenario, folder):
        if scenario.kind == "api":
            self.api = self.api or self.opened.enter_context(data.item_server(self.items))
            return self.api
        return str(self.csv if scenario.kind == "csv" else folder / "source.sqlite")

    def _is_right(self, scenario, step, tool, query):
        if scenario.kind == "api":
            rows = {
                "items": 1,
                "items__contributors": 7,
                "items__contributors__organizations": 14,
                "items__keywords": 6,
            }
            return all(
                query(f"SELECT count(*) FROM {table}")[0][0] == each * self.items for table, each in rows.items()
            )
        keeps_history = scenario.kind == "history" or (scenario.kind == "cursor" and tool.name not in PEERS)
        found = query(f"SELECT {data.CHECKSUM} FROM t {f'WHERE {tool.current}' if keeps_history else ''}")[0]
        versions = self.rows + (self.rows // 50 if keeps_history and step.changed else 0)
        held = query("SELECT count(*) FROM t")[0][0]
        return held == versions and tuple(int(value or 0) for value in found) == data.checksum(
            self.selects[step.changed]
        )

    @contextmanager
    def _target(self, scenario, folder):
        if scenario.target == "SQLite":
            path = folder / "target.sqlite"
            yield f"sqlite:///{path}", partial(_query, partial(sqlite3.connect, path)), float
            return
        # A server of its own, so that no run pays for what another has left to flush or to roll back.
        with servers.mysql(durable=True) as server:
            _query(server.connect, f"SET GLOBAL local_infile = {int(scenario.local_infile)}")
            _query(server.connect, "CREATE DATABASE bench")
            query = partial(_query, partial(server.connect, "bench"))
            yield f"{server.url}/bench", query, lambda: server.processor_seconds


def _query(connect, *statements):
    with closing(connect()) as connection, closing(connection.cursor()) as cursor:
        for sql in statements:
            cursor.execute(sql)
        return cursor.fetchall() if statements else []


def _row(step, timings, peers):
    ours = timings["Stagepost"]
    # A peer that was stopped at the limit took at least that long.
    valid = {
        name: one.seconds
        for name, one in timings.items()
        if name in PEERS and not one.problem.startswith(("failed", "wrong"))
    }
    against = step.against or min(valid, key=valid.get, default=None)
    ratio = valid[against] / ours.seconds if against in valid and not ours.problem else None
    verdict = f"{ratio:.1f}x {against}" if ratio else ""
    goal = f"{step.goal:g}x" + ("" if ratio is None else ", met" if round(ratio, 1) >= step.goal else ", missed")
    used = f"{ours.megabytes:.0f}", f"{ours.server_seconds:.1f}" if ours.server_seconds else ""
    return [step.title, *(timings.get(name, "") for name in peers), ours, *used, verdict, goal]


def main():
    parser = argparse.ArgumentParser(prog="just bench", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peers", nargs="*", default=list(TOOLS)[1:], choices=list(TOOLS)[1:])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="only the jobs with this in their title")
    arguments = parser.parse_args()
    tools = [TOOLS[name]() for name in ("stagepost", *arguments.peers)]
    results: dict[Step, dict[str, Timing]] = defaultdict(dict)
    with TemporaryDirectory(prefix="stagepost-bench-") as folder, ExitStack() as opened:
        bench = Bench(Path(folder), arguments.rows, opened)
        for scenario in SCENARIOS:
            if any(arguments.only.lower() in step.title.lower() for step in scenario.steps if step.title):
                able = [tool for tool in tools if scenario.kind in tool.kinds and tool.name not in scenario.without]
                for (step, name), timing in bench.medians(scenario, able, arguments.runs).items():
                    results[step][name] = timing
    peers = [tool.name for tool in tools[1:]]
    rows = [_row(step, timings, peers) for step, timings in results.items() if "Stagepost" in timings]
    print_table(["Job", *peers, "Stagepost", "Peak MB", "Server CPU", "Speed", "Goal"], rows)
    sys.exit(not rows or any("Stagepost" not in one or one["Stagepost"].problem for one in results.values()))


if __name__ == "__main__":
    main()
