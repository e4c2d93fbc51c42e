"""Times one whole process. It needs Linux or macOS."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float = 0.0
    problem: str = ""
    server_seconds: float = 0.0
    """The processor time that the target's server used meanwhile."""

    def __str__(self):
        return self.problem or f"{self.seconds:.2f}"


def timed(command, folder, env=None, limit=600):
    """A child's peak memory starts from its parent's, so a small process in between starts and measures the command."""
    os.sync()
    watcher = [sys.executable, "-I", __file__, str(limit), *map(str, command)]
    done = subprocess.run(
        watcher, cwd=folder, env=os.environ | (env or {}), stdin=subprocess.DEVNULL, capture_output=True
    )
    timing = Timing(*json.loads(done.stdout))
    if timing.problem == "failed":
        print(done.stderr.decode("utf-8", "replace")[-1500:], file=sys.stderr)
    return timing


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")


def _watch(limit, *command):
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        signal.signal(signal.SIGALRM, lambda *_: process.kill())
        signal.alarm(int(limit))
        process.wait()
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(
        json.dumps([seconds, peak, f"over {limit}" if seconds >= int(limit) else "failed" * bool(process.returncode)])
    )


if __name__ == "__main__":
    _watch(*sys.argv[1:])
