"""A contract: where tables come from, where they go, and what a good row is."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, model_validator

from stagepost.contract.api import ApiOptions, EndpointOptions
from stagepost.contract.base import Names, Section, one_or_more
from stagepost.contract.connection import Connection
from stagepost.contract.files import FileOptions, Spelling
from stagepost.core.schema import Load
from stagepost.core.secrets import Secrets
from stagepost.core.types import Type


@dataclass(frozen=True)
class Allowance:
    """A count of rows, or a percentage of them."""

    amount: float
    percent: bool

    @classmethod
    def parse(cls, value: object) -> Self:
        match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", str(value).strip())
        if not match:
            raise ValueError("give a count such as 100, or a percentage such as 5%")
        return cls(float(match[1] or match[2]), percent=not match[1])

    def __str__(self) -> str:
        return f"{self.amount:g}%" if self.percent else str(int(self.amount))

    def permits(self, count: int, total: int) -> bool:
        return count * 100 <= self.amount * total if self.percent else count <= self.amount


def _size(text: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)? ?[MG]i?B", text, re.IGNORECASE):
        raise ValueError("give a size such as 500MB or 2GB")
    return text


_AS_TEXT = PlainSerializer(str)
TypeName = Annotated[Type, PlainValidator(lambda text: Type.parse(str(text)), json_schema_input_type=str), _AS_TEXT]
RowCount = Annotated[Allowance, PlainValidator(Allowance.parse, json_schema_input_type=int | str), _AS_TEXT]


class ColumnSpec(Spelling):
    from_: str | None = Field(None, alias="from", description="The source column, if its name differs.")
    type: TypeName | None = Field(None, description="Default: the catalogue's type; text for a file.")
    required: bool = Field(False, description="Reject a row in which it is empty.")
    clean: Names = Field((), description="Cleaners, applied in order.")
    clean_sql: str | None = Field(None, description="A DuckDB expression that gives the cleaned value.")
    keep_case: Names = Field((), description="Words that `title` spells as they are given here.")
    min_length: int | None = Field(None, ge=1, description="The fewest characters.")
    max_length: int | None = Field(None, ge=1, description="The most characters.")
    format: Literal["email", "url", "uuid"] | None = Field(None, description="A well-known form of text.")
    pattern: str | None = Field(None, description="A regular expression that the whole value matches.")
    one_of: Names = Field((), description="The only values allowed.")
    unique: bool = Field(False, description="No two rows share a value.")
    check: str | None = Field(None, description="A DuckDB condition that a good row meets.")
    references: str | None = Field(None, description="The table, or table.column, that holds the value.")


class TableOptions(FileOptions, EndpointOptions):
    """The keys that `defaults` can set for every table."""

    load: Load | None = Field(None, description="How rows reach the target.")
    cursor: str | None = Field(None, description="A column that grows whenever a row changes.")
    chunksize: int = Field(1_000_000, ge=1, description="The most rows held in memory at a time.")
    active: bool = Field(True, description="False skips the table.")
    deletes: Literal["retire", "ignore"] = Field("retire", description="What becomes of a row that the source lost.")
    max_deleted: RowCount | None = Field(None, description="The most rows that one run may retire.")
    max_rejected: RowCount | None = Field(None, description="The most rejects before the table fails.")
    other_columns: Literal["drop", "keep"] = Field("drop", description="What becomes of columns not in `columns`.")
    on_schema_change: Literal["evolve", "fail"] = Field("evolve", description="What to do when columns change.")


class TableSpec(TableOptions):
    from_: str | None = Field(None, alias="from", description="The source table, file, glob or endpoint.")
    query: str | None = Field(None, description="A SELECT to read in place of a table.")
    key: Names = Field((), description="The columns that identify a row. Default: the source's primary key.")
    columns: dict[str, ColumnSpec] = Field({}, description="The target's columns, with their types and rules.")
    rules: dict[str, str] = Field({}, description="A name, and the DuckDB condition that a good row meets.")

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.from_ and self.query:
            raise ValueError("give `from` or `query`, not both")
        return self

    def under(self, defaults: TableOptions) -> Self:
        """This table with `defaults` filled in. `model_fields_set` still names only the table's own keys."""
        inherited = {key: getattr(defaults, key) for key in defaults.model_fields_set}
        own = {key: getattr(self, key) for key in self.model_fields_set}
        return self.model_construct(set(own), **inherited | own)


class SourceSpec(Connection, ApiOptions):
    path: str | None = Field(None, description="A folder of files.")
    include: Names = Field((), description="Patterns for source tables to load without listing them.")
    exclude: Names = Field((), description="Patterns for source tables or endpoints to leave out.")

    @property
    def sample(self) -> str | None:
        """The name after sample://, where the source is a generated stand-in."""
        places = (place for place in (self.url, self.path, self.base_url, self.openapi) if place)
        return next((place.removeprefix("sample://") for place in places if place.startswith("sample://")), None)


class TargetSpec(Connection):
    schema_: str | None = Field(None, alias="schema", description="SQL Server: a schema. MySQL: a database.")
    bulk: bool = Field(True, description="False sends batched inserts in place of bulk copy.")


When = Literal["failed", "rejects", "succeeded"]


class NotifySpec(Section):
    url: str = Field(repr=False, description="The webhook that is posted to.")
    on: Annotated[tuple[When, ...], one_or_more(When | list[When])] = Field(("failed",), description="When to post.")
    format: Literal["slack", "teams"] | None = Field(
        None, description="The form of the message. Default: by the URL's host."
    )


class ContractSpec(Section):
    """A contract file's content."""

    source: SourceSpec = Field(SourceSpec.model_construct(), description="Where rows come from.")
    target: TargetSpec = Field(description="Where rows go.")
    orchestration: TargetSpec | None = Field(None, description="A separate database for the run table.")
    defaults: TableOptions = Field(TableOptions.model_construct(), description="Settings for every table.")
    tables: dict[str, TableSpec] = Field({}, description="The target's tables, by name.")
    log_path: str = Field("output/logs", description="The folder for log files.")
    memory_limit: Annotated[str, AfterValidator(_size)] | None = Field(None, description="For example 500MB.")
    notify: NotifySpec | None = Field(None, description="A webhook that hears how runs end.")


@dataclass(frozen=True)
class Contract:
    name: str
    project: Path
    spec: ContractSpec

    @property
    def secrets(self) -> Secrets:
        spec = self.spec
        values = spec.source.secrets() | spec.source.api_secrets() | spec.target.secrets()
        values = values.union(*(table.param_secrets() for table in (spec.defaults, *spec.tables.values())))
        values |= spec.orchestration.secrets() if spec.orchestration else set()
        return Secrets(frozenset(values | ({spec.notify.url} if spec.notify else set())))
