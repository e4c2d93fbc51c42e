"""Chooses the source that a contract names."""

from dataclasses import replace
from threading import Event

from stagepost.contract.model import Contract
from stagepost.core.errors import ContractError
from stagepost.sources.base import Source


def open_source(contract: Contract, stop: Event | None = None) -> Source:
    spec = contract.spec.source
    if spec.is_api:
        from stagepost.sources.openapi.source import open_api

        return open_api(contract, stop)
    if spec.sample:
        from stagepost.samples import stand_in

        spec = stand_in(spec.sample, spec, contract.project)
        contract = replace(contract, spec=contract.spec.model_copy(update={"source": spec}))
    if spec.path:
        from stagepost.sources.files.source import FileSource

        return FileSource(contract)
    if spec.is_database:
        from stagepost.sources.database import open_database

        return open_database(spec.address(contract.project), contract.project, spec.include, spec.exclude)
    raise ContractError(f"{contract.name}: `source` needs a `url`, a `path` or a `base_url`.")
