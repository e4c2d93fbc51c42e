"""Each tool's command for each kind of job. A peer lives in an environment of its own, with its telemetry off."""

import compileall
import json
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import stagepost
from tests.bench.data import COLUMNS
from tests.support.servers import cache_folder

QUIET = {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "INGESTR_DISABLE_TELEMETRY": "true",
    "DISABLE_TELEMETRY": "true",
    "SLING_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
}


@dataclass(frozen=True)
class Work:
    kind: str
    """copy, history, cursor, csv or api."""
    source: str
    target: str
    folder: Path
    since: str | None = None
    """The cursor that the last run reached, for a tool that does not remember it."""

    @property
    def is_plain_copy(self):
        """The first run by cursor is not timed, and only has to fill the table."""
        return self.kind in ("copy", "csv") or (self.kind == "cursor" and not self.since)


def environment(name, requirements):
    folder = cache_folder() / f"peer-{name}"
    if not (folder / "ready").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *requirements], check=True)
        (folder / "ready").touch()
    return folder


def compile_stagepost():
    """An installed package has its bytecode, as the peers do. A checkout may lack it."""
    compileall.compile_dir(Path(stagepost.__file__).parent, quiet=1)


def index_on(column):
    return f"CREATE INDEX bench_{column} ON t ({column})"


class Stagepost:
    name, kinds, current = "Stagepost", ("copy", "history", "cursor", "csv", "api"), "current_record = 1"

    def __init__(self):
        compile_stagepost()

    def command(self, work):
        source, table = {"url": f"sqlite:///{work.source}"}, {"load": "truncate"} if work.kind == "copy" else {}
        if work.kind == "cursor":
            table = {"cursor": "modified"}
        if work.kind == "csv":
            columns = {name: {"type": kind} for name, kind in COLUMNS.items()}
            source, table = {"path": str(Path(work.source).parent)}, {"from": "t.csv", "key": "id", "columns": columns}
        contract = {"source": source, "target": {"url": work.target}, "tables": {"t": table}}
        if work.kind == "api":
            contract = {
                "source": {"base_url": work.source, "paths": ["/items"], "rps": 0},
                "target": contract["target"],
            }
        (work.folder / "bench.yaml").write_text(json.dumps(contract), encoding="utf-8")
        return [sys.executable, "-m", "stagepost", "ingest", "bench.yaml"], {}

    def indexes(self, work):
        return []


class Floor:
    name, kinds, current = "Floor", ("copy", "history", "cursor", "csv", "api"), "current_record = 1"

    def command(self, work):
        job = [sys.executable, Path(__file__).with_name("floor_job.py"), work.kind, work.source, work.target]
        return [*job, *filter(None, [work.since])], {}

    def indexes(self, work):
        return []


class Dlt:
    name, kinds, current = "dlt", ("copy", "history", "cursor", "csv", "api"), "_dlt_valid_to IS NULL"

    def __init__(self):
        packages = [
            "dlt[sqlalchemy,sql_database,parquet]==1.31.0",
            "pymysql[rsa]==1.2.4",
            "pandas==3.1.2",
            "connectorx==0.4.6",
        ]
        self.python = environment("dlt", packages) / "bin" / "python"

    def command(self, work):
        env = QUIET | {"DLT_DATA_DIR": str(work.folder / "dlt")}
        job = [self.python, Path(__file__).with_name("dlt_job.py"), work.kind, work.source, work.target]
        return [*job, "append" if work.is_plain_copy else "merge"], env

    def indexes(self, work):
        """Its merge joins the table with a twin, which it keeps in a second database."""
        column = "row_hash" if work.kind == "history" else "id"
        if work.target.startswith("sqlite"):
            twin = [
                f"ATTACH '{work.folder / 'target__main_staging.sqlite'}' AS twin",
                f"CREATE INDEX twin.bench ON t ({column})",
            ]
        else:
            twin = [f"CREATE INDEX bench ON {work.target.rpartition('/')[2]}_staging.t ({column})"]
        return [index_on(column), *twin]


class Ingestr:
    name, kinds, current = "ingestr", ("copy", "history", "cursor", "csv"), "_scd_is_current = 1"

    def __init__(self):
        self.program = environment("ingestr", ["ingestr==1.1.22"]) / "bin" / "ingestr"

    def command(self, work):
        source = f"csv://{work.source}" if work.kind == "csv" else f"sqlite:///{work.source}"
        # Its own default, `replace`, goes through a second table to drop repeated keys, and takes twice as long.
        strategy = "append" if work.is_plain_copy else {"history": "scd2", "cursor": "merge"}[work.kind]
        options = ["--incremental-strategy", strategy, "--no-load-timestamp", "--page-size", "100000"]
        options += ["--primary-key", "id"] if work.kind in ("history", "cursor") else []
        if work.kind == "csv":
            spelled = {"float": "double", "bool": "int", "timestamp": "timestamp_ntz"}
            columns = ",".join(f"{name}:{spelled.get(kind, kind)}" for name, kind in COLUMNS.items())
            options += ["--no-inference", "--columns", columns]
        if work.kind == "history" and work.target.startswith("sqlite"):
            # It spells timestamps and decimals in two ways, and would take those rows for changed.
            options += ["--columns", "modified:text,amount:double"]
        options += ["--incremental-key", "modified", "--interval-start", work.since] if work.since else []
        places = ["--source-uri", source, "--source-table", "t", "--dest-uri", work.target, "--dest-table", "t"]
        return [self.program, "ingest", *places, "--yes", "--progress", "log", *options], QUIET

    def indexes(self, work):
        return [index_on("id")]


class Sling:
    name, kinds, current = "Sling", ("copy", "cursor", "csv"), ""

    def __init__(self):
        machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
        package = f"sling-{platform.system().lower()}-{machine}==1.4.11"
        self.program = next(environment("sling", [package]).glob("lib/*/site-packages/sling_*/bin/sling-*"))

    def command(self, work):
        # Its quickest way into SQLite is the sqlite3 program, which it would otherwise download.
        env = QUIET | {"SLING_HOME_DIR": str(work.folder / "sling"), "SQLITE_PATH": shutil.which("sqlite3") or ""}
        env |= {"SLING_DIRECT_INSERT": "true"} if work.is_plain_copy else {}
        source = ["--src-stream", f"file://{work.source}"]
        if work.kind != "csv":
            source = ["--src-conn", f"sqlite://{work.source}", "--src-stream", "main.t"]
        schema = "main" if work.target.startswith("sqlite") else work.target.rpartition("/")[2]
        target = ["--tgt-conn", work.target.replace("sqlite:////", "sqlite:///"), "--tgt-object", f"{schema}.t"]
        mode = (
            ["incremental", "--primary-key", "id", "--update-key", "modified"]
            if work.kind == "cursor"
            else ["full-refresh"]
        )
        return [self.program, "run", *source, *target, "--mode", *mode], env

    def indexes(self, work):
        return [index_on("id"), index_on("modified")]


TOOLS = {"stagepost": Stagepost, "dlt": Dlt, "sling": Sling, "ingestr": Ingestr, "floor": Floor}
