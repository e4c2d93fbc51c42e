"""`python -m tests.support.killed PROJECT MODULE:FUNCTION before|after`: an ingest that dies at that call."""

import os
import signal
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

from stagepost.contract.load import load_contract
from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.run import Options


def main(project, place, when):
    module, _, path = place.partition(":")
    *owners, name = path.split(".")
    owner = reduce(getattr, owners, import_module(f"stagepost.{module}"))
    function = getattr(owner, name)

    def dying(*arguments, **keywords):
        if when == "after":
            function(*arguments, **keywords)
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    setattr(owner, name, dying)
    ingest(load_contract("job", Path(project)), Options())


if __name__ == "__main__":
    main(*sys.argv[1:])
