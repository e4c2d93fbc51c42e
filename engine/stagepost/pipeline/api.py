"""Loads an API with no contract file. Each endpoint is a contract of its own, so that processes can share a target."""

import json
import os
import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError

from stagepost.contract.load import API, api_store_file, environment
from stagepost.contract.model import Contract, ContractSpec, TableSpec
from stagepost.core.errors import ContractError, StoppedError
from stagepost.core.names import digest, file_name
from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.run import Options
from stagepost.report.log import LOG, run_log
from stagepost.report.results import RunResult, TableResult
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable
from stagepost.sources.openapi.source import ApiSource

PASSWORD_VARIABLE = "API_DB_PASSWORD"
VARIABLES = {
    "base_url": "PURE_BASE_URL",
    "api_key": "PURE_API_KEY",
    "page_size": "PAGE_SIZE",
    "rps": "RATE_LIMIT_RPS",
    "timeout": "TIMEOUT_SECONDS",
    "retry_max": "RETRY_MAX",
}


class _OneEndpoint(Source):
    """The shared source, as a run sees it that has only the table which its contract lists."""

    def __init__(self, source: Source) -> None:
        self._source, self.identity = source, source.identity

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        return self._source.describe(name, spec)

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        return self._source.read(table, request, sink)


def api_contract(project: Path, db: str, flags: Mapping[str, Any]) -> Contract:
    """The contract that a call stands for. `flags` are keys of `source`; the environment fills in any that is None."""
    variables = environment(project)
    given = {key: value for key, value in flags.items() if value is not None}
    inherited = {key: variables[name] for key, name in VARIABLES.items() if variables.get(name) and key not in given}
    if "base_url" not in given | inherited:
        # A key that was set for Pure must not go to whichever server another spec names.
        inherited.pop("api_key", None)
    target = {"url": db} if "://" in db else {"type": "sqlite", "database": db}
    try:
        spec = ContractSpec.model_validate({"source": inherited | given, "target": target})
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][1])
        raise ContractError(
            f"{VARIABLES[key] if key in inherited else '--' + key.replace('_', '-')}: {problem['msg']}."
        ) from None
    spec.target.address(project)
    if not spec.source.is_api:
        raise ContractError("Give --openapi, --base-url, or both.")
    return Contract(API, project, spec)


def load_api(contract: Contract, options: Options) -> RunResult:
    """Runs the endpoints side by side, with one log and one rate limit, and gives one result for them all."""
    began = time.monotonic()
    with run_log(contract, options.echo) as log, closing(ApiSource(contract, options.stop)) as source:
        tables = source.find_tables(contract.spec.tables)
        shared = replace(options, log=log)

        def load(name: str) -> RunResult:
            own = endpoint_contract(contract, name, tables[name])
            if options.stop.is_set():
                return RunResult(own.name, None, "failed", {name: TableResult("skipped", error=str(StoppedError()))})
            result = ingest(own, shared, _OneEndpoint(source))
            if result.run_id:
                _leave_contract(own)
            return result

        with ThreadPoolExecutor(source.side_by_side) as threads:
            runs = {name: threads.submit(load, name) for name in tables}
            # Windows delivers Ctrl+C only between waits.
            while wait(runs.values(), timeout=0.5).not_done:
                pass
        results = {name: run.result() for name, run in runs.items()}
        outcomes = {name: _outcome(name, result) for name, result in results.items()}
        run_id = min((result.run_id for result in results.values() if result.run_id), default=None)
        ok = all(result.ok for result in results.values())
        seconds = round(time.monotonic() - began, 2)
        result = RunResult(contract.name, run_id, "succeeded" if ok else "failed", outcomes, None, seconds, log.path)
        LOG.info("%s %s in %s s", contract.name, result.status, seconds)
    return result


def endpoint_contract(contract: Contract, name: str, table: TableSpec) -> Contract:
    """Its name is that of its store, lock and owner, so it follows from the target and the table alone."""
    spec = contract.spec.model_copy(update={"tables": {name: table}})
    return Contract(f"{API}_{file_name(name)}_{digest(_place(contract))}", contract.project, spec)


def _place(contract: Contract) -> str:
    """Where the target is, in words that hold after the project's folder has moved."""
    address = contract.spec.target.address(contract.project)
    if address.kind != "sqlite":
        return str(address)
    file, project = Path(address.database).resolve(), contract.project.resolve()
    return (file.relative_to(project) if file.is_relative_to(project) else file).as_posix()


def _leave_contract(contract: Contract) -> None:
    """Lets the commands that take a contract open the store. It has no source, as any part of one may be a secret."""
    address, secrets = contract.spec.target.address(contract.project), contract.spec.target.secrets()
    options = urlencode([(key, value) for key, value in address.options if value not in secrets])
    parts: dict[str, object] = {"type": address.kind, "database": _place(contract)}
    if address.kind != "sqlite":
        parts = {"url": f"{address.kind}://?{options}"}
        parts |= {key: getattr(address, key) for key in ("server", "port", "uid", "database", "trust_cert", "driver")}
    target = {key: re.sub(r"\$(?=\{\w+[:}])", "$$", str(value)) for key, value in parts.items() if value}
    if address.pwd:
        target["pwd"] = f"${{{PASSWORD_VARIABLE}:-}}"
    content = {"target": target, "tables": {name: {} for name in contract.spec.tables}}
    file = api_store_file(contract.name, contract.project)
    partial = file.with_suffix(f".{os.getpid()}.partial")
    partial.write_text(
        f"# Each run of `stagepost api` writes this anew.\n{json.dumps(content, ensure_ascii=False)}\n",
        encoding="utf-8",
    )
    partial.replace(file)


def _outcome(name: str, result: RunResult) -> TableResult:
    table = result.tables.get(name, TableResult("failed"))
    return replace(table, status="failed", error=result.error) if result.error else table
