"""Writes a first contract for a database, files or an API. It overwrites nothing, and keeps passwords out of it."""

import os
import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from stagepost.contract.json_schema import EDITOR_LINE
from stagepost.contract.load import contract_names, environment, parse_contract
from stagepost.contract.model import Contract, SourceSpec
from stagepost.core.errors import ContractError, StagepostError, explain
from stagepost.core.names import file_name
from stagepost.pipeline.discover_draft import Draft, Entry, Keys, Variable, yaml_lines
from stagepost.pipeline.init import essentials, ignore_advice, write_new

_SPEC_MARK = re.compile(rb'"(openapi|swagger)"\s*:\s*"[23]\.')
_SPEC_MARK_WITHIN = 32 << 20


@dataclass(frozen=True)
class Discovered:
    written: tuple[Path, ...]
    """Relative to the project; the contract first."""
    tables: int
    notes: tuple[str, ...]


@dataclass
class _Variables:
    known: dict[str, str]
    prefix: str
    new: dict[str, str] = field(default_factory=dict)

    def resolved(self, given: str) -> str:
        if not (match := re.fullmatch(r"\$\{(\w+)\}", given)):
            return given
        if match[1] not in self.known:
            raise ContractError(f"{match[1]} is not set. Set it in the environment or in .env.")
        return self.known[match[1]]

    def entry(self, key: str, role: str, given: str) -> Entry:
        """A URL as the contract holds it: itself, or a variable where it carries a secret."""
        if self.resolved(given) != given:
            return Entry(Variable(given[2:-1]))
        spec = SourceSpec.model_validate({"url" if key == "url" else "base_url": given})
        if not any(spec.secrets() | spec.api_secrets()):
            return Entry(given)
        names = (f"{self.prefix}_{role}{f'_{number}' * (number > 1)}" for number in count(1))
        name = next(name for name in names if name not in self.known)
        self.new[name] = given
        return Entry(Variable(name), "in .env")


def discover(
    source: str, name: str, project: Path, target: str | None = None, base_url: str | None = None
) -> Discovered:
    """`source` is a database URL, a path, or the URL of an OpenAPI spec. A URL may be given as ${VARIABLE}."""
    project, path = project.resolve(), Path("contracts", f"{name}.yaml")
    if file_name(name) != name or name.startswith("-"):
        raise ContractError(f"'{name}' cannot be a contract's name. Use up to 64 letters, digits, _ and -.")
    if name.casefold() in map(str.casefold, contract_names(project)):
        raise ContractError(f"There is a contract '{name}' already. Choose another --name, or remove it.")
    variables = _Variables(environment(project), name.upper().replace("-", "_"))
    place = _place(source, project, variables)
    if base_url:
        if "openapi" not in place:
            raise ContractError("--base-url goes with an OpenAPI spec, and the source is not one.")
        place["base_url"] = variables.entry("base_url", "BASE_URL", base_url)
    into = {"url": variables.entry("url", "TARGET_URL", target or f"sqlite:///output/{name}.sqlite")}

    def contract(draft: Draft) -> tuple[Contract, str]:
        sections = {"source": place | draft.source, "target": into, "defaults": draft.defaults, "tables": draft.tables}
        lines = yaml_lines({key: Entry(keys) for key, keys in sections.items() if keys})
        text = "\n".join(
            [EDITOR_LINE, "# Made by stagepost discover. Check each line that is marked as a guess.", *lines, ""]
        )
        return Contract(name, project, parse_contract(text, path.as_posix(), variables.known | variables.new)), text

    draft = _draft(contract(Draft({}))[0], variables.prefix)
    written = write_new(project, essentials())
    _add_to_env(project / ".env", variables.new)
    written = write_new(project, {path: contract(draft)[1]}) | {Path(".env"): bool(variables.new)} | written
    notes = (*draft.notes, *filter(None, [ignore_advice(project)]))
    return Discovered(tuple(file for file, is_new in written.items() if is_new), len(draft.tables), notes)


def _place(source: str, project: Path, variables: _Variables) -> Keys:
    value = variables.resolved(source)
    if value.lower().startswith(("http://", "https://")):
        return {"openapi": variables.entry("openapi", "SPEC_URL", source)}
    if "://" in value:
        return {"url": variables.entry("url", "SOURCE_URL", source)}
    path = next((path for path in (Path(value).expanduser(), project / value) if os.path.exists(path)), None)  # noqa: PTH110
    if path is None:
        # A mistyped URL or a connection string may hold a password.
        shown = "that name" if re.search("[@=]", value) else f"the name '{value}'"
        raise ContractError(f"There is no file or folder of {shown}. A database is given as mysql://user:pwd@host/db.")
    path = path.resolve()
    written = (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()
    if path.is_dir():
        return {"path": Entry(written)}
    with path.open("rb") as file:
        start = file.read(_SPEC_MARK_WITHIN if path.suffix.lower() == ".json" else 16)
    if start.startswith(b"SQLite format 3"):
        return {"url": Entry(f"sqlite:///{written}")}
    is_spec = path.suffix.lower() in (".yaml", ".yml") or _SPEC_MARK.search(start)
    return {"openapi" if is_spec else "path": Entry(written)}


def _draft(contract: Contract, prefix: str) -> Draft:
    source = contract.spec.source
    try:
        if source.is_api:
            from stagepost.pipeline.discover_api import draft_api

            return draft_api(contract, prefix)
        if source.path or source.sample == "shop":
            from stagepost.pipeline.discover_files import draft_files

            return draft_files(contract)
        from stagepost.pipeline.discover_database import draft_database

        return draft_database(contract)
    except Exception as error:
        kind = ContractError if isinstance(error, ContractError) else StagepostError
        raise kind(contract.secrets.redact(explain(error))) from None


def _add_to_env(path: Path, values: dict[str, str]) -> None:
    if not values:
        return
    quoted = {name: re.sub(r"['\\]", r"\\\g<0>", value) for name, value in values.items()}
    is_open_line = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    path.touch(mode=0o600)
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" * is_open_line + "".join(f"{name}='{value}'\n" for name, value in quoted.items()))
