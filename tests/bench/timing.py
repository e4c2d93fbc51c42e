"""Times one whole process."""

import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float = 0.0
    problem: str = ""

    def __str__(self):
        return self.problem or f"{self.seconds:.2f}"


def timed(command, folder, env=None, limit=600):
    """The process's output goes to `folder`/bench.log. Peak memory comes from wait4, so this needs Linux or macOS."""
    os.sync()
    with (folder / "bench.log").open("ab") as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        watchdog = threading.Timer(limit, process.kill)
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        watchdog.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    problem = f"over {limit}" if seconds >= limit else "failed" if process.returncode else ""
    if problem == "failed":
        print((folder / "bench.log").read_text(encoding="utf-8", errors="replace")[-1500:], file=sys.stderr)
    return Timing(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10), problem)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
