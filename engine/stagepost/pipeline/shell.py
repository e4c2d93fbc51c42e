"""The DuckDB shell on a copy of the manifest: it can't change the store, and no run waits for it."""

import signal
import subprocess
import sys

from stagepost.contract.model import Contract
from stagepost.staging.access import read_store


def shell(contract: Contract, arguments: tuple[str, ...] = ()) -> int:
    """Returns the shell's exit status. `arguments` go to it as they are."""
    with read_store(contract) as store:
        store.close()
        settings = (
            "SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'; SET search_path = 'main,current,models'"
        )
        command = [sys.executable, "-m", "duckdb_cli", "-readonly", "-cmd", settings, str(store.path), *arguments]
        # The views' paths are relative to the project. Ctrl+C belongs to the shell, where it cancels a query.
        with subprocess.Popen(command, cwd=contract.project) as process:
            before = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                return process.wait()
            finally:
                signal.signal(signal.SIGINT, before)
