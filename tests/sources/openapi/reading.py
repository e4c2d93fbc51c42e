"""Reads an endpoint as the pipeline would, and keeps what lands."""

import json
from collections import defaultdict
from contextlib import closing
from threading import Event

from stagepost.contract.model import Contract, ContractSpec
from stagepost.sources.base import Read
from stagepost.sources.openapi.source import open_api


class Landed:
    def __init__(self):
        self.rows, self.children, self.progress, self.ending = [], defaultdict(list), [], None

    def land(self, rows, children=None):
        self.rows += rows.to_pylist()
        for name, child in (children or {}).items():
            self.children[name] += child.to_pylist()

    def expect(self, total, detail=""):
        self.progress.append((total, detail))

    @property
    def ids(self):
        return [int(row["id"]) for row in self.rows]

    @property
    def memory(self):
        return json.loads(json.dumps(self.ending.memory))


def api_source(folder, server, spec=None, **source):
    """The `source` of a contract for this server. A spec is data, or the path of one."""
    if isinstance(spec, dict):
        (folder / "spec.json").write_text(json.dumps(spec), encoding="utf-8")
        spec = "spec.json"
    return {
        "base_url": server.url,
        "rps": 0,
        "paths": ["/things"],
        **({"openapi": str(spec)} if spec else {}),
        **source,
    }


def opened(folder, server, spec=None, **source):
    content = {"source": api_source(folder, server, spec, **source), "target": {"url": "sqlite:///unused"}}
    return closing(open_api(Contract("job", folder, ContractSpec.model_validate(content))))


def scan(folder, server, spec=None, *, request=None, **source):
    with opened(folder, server, spec, **source) as api:
        ((name, table),) = api.find_tables({}).items()
        landed = Landed()
        wanted = Read(**{"columns": (), "chunksize": 1_000_000, "stop": Event(), **(request or {})})
        landed.ending = api.read(api.describe(name, table), wanted, landed)
    return landed
