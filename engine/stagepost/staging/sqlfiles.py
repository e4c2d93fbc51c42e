"""Renders the files in sql/. Names reach a template as data, so nothing in them is ever template code."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, Template

from stagepost.core.names import digest, identifier, string
from stagepost.core.shipped import shipped


@dataclass(frozen=True)
class Statement:
    file: str
    checksum: str
    rendered: str

    @property
    def id(self) -> str:
        return digest(self.checksum + self.rendered, 16)


def column_list(names: Iterable[str]) -> str:
    return ", ".join(map(identifier, names))


def render(file: str, /, **values: object) -> Statement:
    template, checksum = _template(file)
    return Statement(file, checksum, template.render(values))


@cache
def _template(file: str) -> tuple[Template, str]:
    return _environment().get_template(file), digest((shipped("sql") / file).read_text(encoding="utf-8"), 64)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(shipped("sql"), encoding="utf-8"),
        bytecode_cache=FileSystemBytecodeCache(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"name": identifier, "names": column_list, "text": string}
    return environment
