"""Check the syntax of T-SQL with Microsoft's own parser, ScriptDom, in the grammar of SQL Server 2019.

The parser lives in a child process, which keeps the threads and signal handlers of .NET out of the tests.
"""

import atexit
import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

from tests.support.servers import WINDOWS, cached, conda_prefix

DOTNET_PACKAGE = ("dotnet-runtime", "8.0.15")
# The assembly is portable, so one wheel serves every platform. It is only unpacked, never installed.
WHEEL = "mssql-cli==1.0.0 --hash=sha256:edb3850ab8ffa077c64270f27263f6377fdb5bd5bb5c5b4990c5fb08f49627b6"
WHEEL_PLATFORM = "manylinux1_x86_64"
ASSEMBLY = "Microsoft.SqlServer.TransactSql.ScriptDom.dll"

_one_at_a_time = threading.Lock()


class ScriptDomError(RuntimeError):
    """The parser could not be installed or run."""


def errors(tsql: str) -> list[str]:
    """The syntax errors in a script, each with its line and column. Names and types are not checked."""
    with _one_at_a_time:
        parser = _parser()
        assert parser.stdin and parser.stdout
        print(json.dumps(tsql), file=parser.stdin, flush=True)
        answer = parser.stdout.readline()
    if not answer:
        raise ScriptDomError("ScriptDom stopped without an answer. Its reason is on standard error.")
    return list(json.loads(answer))


@functools.cache
def _parser() -> subprocess.Popen[str]:
    dotnet = conda_prefix(*DOTNET_PACKAGE) / ("dotnet" if WINDOWS else "lib/dotnet")
    assembly = cached("scriptdom-1.0.0", _download) / ASSEMBLY
    process = subprocess.Popen(
        [sys.executable, "-m", "tests.support.scriptdom", dotnet, assembly],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_EnableDiagnostics": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    atexit.register(process.communicate)
    return process


def _download(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        requirements = Path(scratch) / "requirements.txt"
        requirements.write_text(WHEEL, encoding="utf-8")
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        command += [f"--platform={WHEEL_PLATFORM}", f"--dest={scratch}", f"--requirement={requirements}"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if done.returncode:
            raise ScriptDomError(f"Could not download the wheel that holds ScriptDom:\n{done.stderr}")
        folder.mkdir()
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            (folder / ASSEMBLY).write_bytes(wheel.read(f"mssqlcli/mssqltoolsservice/bin/{ASSEMBLY}"))


def _serve(dotnet: str, assembly: str) -> None:
    """Answer each line of JSON on standard input with one on standard output."""
    import clr_loader
    import pythonnet

    # Left to search, the loader would prefer any .NET that is on PATH.
    name, version = "Microsoft.NETCore.App", DOTNET_PACKAGE[1]
    runtime = clr_loader.DotnetCoreRuntimeSpec(name, version, Path(dotnet, "shared", name, version))
    pythonnet.load(clr_loader.get_coreclr(dotnet_root=Path(dotnet), runtime_spec=runtime))
    import clr

    clr.AddReference(assembly)
    from Microsoft.SqlServer.TransactSql.ScriptDom import TSql150Parser
    from System.IO import StringReader

    quoted_identifiers = True
    for line in sys.stdin:
        _, found = TSql150Parser(quoted_identifiers).Parse(StringReader(json.loads(line)), None)
        print(json.dumps([f"line {error.Line}, column {error.Column}: {error.Message}" for error in found]), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
