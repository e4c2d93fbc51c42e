"""A contract's source, with a program's own rows in place of some of its tables."""

from collections.abc import Mapping
from dataclasses import replace

from stagepost.contract.model import Contract, SourceSpec, TableSpec
from stagepost.core.batches import BATCH_ROWS
from stagepost.core.errors import ContractError, StoppedError
from stagepost.core.schema import Column
from stagepost.core.types import TEXT
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable
from stagepost.sources.frames.spool import Spool
from stagepost.sources.registry import open_source


class FrameSource(Source):
    identity = "python"

    def __init__(self, contract: Contract, spools: Mapping[str, Spool]) -> None:
        self.spools = {name.casefold(): spool for name, spool in spools.items()}
        self._names, self._own = list(spools), contract.spec.source
        self._others: Source | None = None
        lacking = [name for name in contract.spec.tables if name.casefold() not in self.spools]
        self._needs_others = bool(lacking or self._own.include or self._own.is_api)
        if self._own.sample and self._needs_others:
            raise ContractError(
                f"The source of {contract.name} is the sample, and sample rows never mix with real ones. "
                "Set the source's variable, or give every table in `sources`."
            )
        # The contract as the run is to see it: rows from a program are real ones.
        real = contract.spec.model_copy(update={"source": SourceSpec.model_construct()})
        self.contract = replace(contract, spec=real) if self._own.sample else contract

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        tables = dict(listed)
        if self._needs_others and (self._own.path or self._own.is_api or self._own.is_database):
            self._others = self._others or open_source(self.contract)
            self.identity, self.side_by_side = self._others.identity, self._others.side_by_side
            tables = self._others.find_tables(listed)
        known = set(map(str.casefold, tables))
        return tables | {name: TableSpec.model_construct() for name in self._names if name.casefold() not in known}

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        spool = self.spools.get(name.casefold())
        if spool is None:
            return self._other(name).describe(name, spec)
        typed = {(one.from_ or column).casefold() for column, one in spec.columns.items() if one.type}
        columns, empty = [], []
        for column in spool.found:
            if (kind := spool.type_of(column)) or column.casefold() in typed:
                # `path` marks a shape that follows the data: a key that today's dicts lack has not gone for good.
                columns.append(Column(column, kind or TEXT, path=column if spool.from_dicts else ""))
            else:
                empty.append(column)
        is_file = bool(self._own.path)
        return SourceTable(
            f"sources['{name}']",
            tuple(columns),
            default_load="incremental" if self._own.is_database and not is_file else "upsert",
            keyless_load="append" if is_file else "truncate",
            as_typed_by_people=is_file,
            rejects_expected=is_file,
            notes=(f"These hold no value in any row, so they have no type yet: {', '.join(empty)}.",) * bool(empty),
            detail=spool,
        )

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        if not isinstance(table.detail, Spool):
            return self._other(table.origin).read(table, request, sink)
        sink.expect(table.detail.rows)
        for rows in table.detail.batches(min(request.chunksize, BATCH_ROWS)):
            if request.stop.is_set():
                raise StoppedError
            sink.land(rows)
        return Ending()

    def fingerprint(self, table: SourceTable, columns: tuple[str, ...]) -> tuple[int, int] | None:
        return self._other(table.origin).fingerprint(table, columns)

    def close(self) -> None:
        if self._others:
            self._others.close()

    def _other(self, name: str) -> Source:
        if self._others is None:
            raise ContractError(f"The contract has no `source`, so give the rows of {name} in `sources`.")
        return self._others
