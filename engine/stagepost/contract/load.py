"""Reads a contract file, and points at the line of any mistake in it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from stagepost.contract.model import Contract, ContractSpec
from stagepost.core.errors import ContractError
from stagepost.core.names import suggestion

MAX_VALUES = 500_000
MAX_DEPTH = 20
API = "api"
"""The name that stands for all the stores of `stagepost api`, and with which the name of each begins."""
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")

S = TypeVar("S", bound=BaseModel)
Place = tuple[str | int, ...]


def load_contract(name: str, project: Path) -> Contract:
    """The contract called `name` in the project's contracts folder, or the one at that path."""
    project = project.resolve()
    path = _locate(name, project)
    label = path.relative_to(project).as_posix() if path.is_relative_to(project) else str(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ContractError(f"{label} is not UTF-8 text. Save it as UTF-8.") from None
    return Contract(path.stem, project, parse_contract(text, label, environment(project)))


def contract_names(project: Path) -> list[str]:
    return sorted(path.stem for path in (project / "contracts").glob("*.y*ml")) + _api_stores(project)


def api_stores(name: str, project: Path) -> list[str]:
    """The stores of `stagepost api` that a name stands for, with or without their digest. A user's contract wins."""
    if _written_by_user(name, project):
        return []
    return [store for store in _api_stores(project) if name in (API, store, store.rpartition("_")[0])]


def _api_stores(project: Path) -> list[str]:
    return sorted(path.stem for path in (project / "staging").glob(f"{API}_*.yaml"))


def api_store_file(name: str, project: Path) -> Path:
    return project / "staging" / f"{name}.yaml"


def environment(project: Path) -> dict[str, str]:
    """The process's variables, over those in the project's .env."""
    if not (project / ".env").is_file():
        return dict(os.environ)
    from dotenv import dotenv_values

    try:
        saved = dotenv_values(project / ".env", interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ContractError(".env is not UTF-8 text. Save it as UTF-8.") from None
    return {key: value for key, value in saved.items() if value is not None} | dict(os.environ)


def parse_section(kind: type[S], text: str, label: str, variables: Mapping[str, str]) -> S:
    """YAML that is read as a contract is, such as a model's header."""
    return _Document(label, variables).parse(kind, text)


def parse_contract(text: str, label: str, variables: Mapping[str, str]) -> ContractSpec:
    document = _Document(label, variables)
    spec = document.parse(ContractSpec, text)
    for section in ("source", "target", "orchestration"):
        connection = getattr(spec, section)
        try:
            if connection and connection.is_database:
                connection.address(Path())
            elif connection and section != "source":
                raise ContractError("give a `url`, or `type` and the other parts.")
        except ContractError as error:
            raise ContractError(f"{document.where((section, 'url'))}: {section}: {error}") from None
    return spec


def _written_by_user(name: str, project: Path) -> Path | None:
    folder = project / "contracts"
    candidates = [project / name, folder / name] if name.endswith((".yaml", ".yml")) else []
    return next(filter(Path.is_file, (*candidates, folder / f"{name}.yaml", folder / f"{name}.yml")), None)


def _locate(name: str, project: Path) -> Path:
    if path := _written_by_user(name, project):
        return path
    stores = api_stores(name, project)
    if len(stores) == 1:
        return api_store_file(stores[0], project)
    if stores:
        raise ContractError(f"`stagepost api` has a store for each endpoint and target. Name one: {', '.join(stores)}.")
    known = contract_names(project)
    advice = suggestion(name, known) or (
        f" There are: {', '.join(known)}." if known else " `stagepost init --example adventureworks` makes one."
    )
    raise ContractError(f"There is no contract '{name}' in {project / 'contracts'}.{advice}")


class _Document:
    """YAML as plain data with each value's line. Scalars stay text until a key's own type reads them."""

    def __init__(self, label: str, variables: Mapping[str, str]) -> None:
        self.label = label
        self.variables = variables
        self.lines: dict[Place, int] = {}
        self.values = 0

    def parse(self, kind: type[S], text: str) -> S:
        try:
            return kind.model_validate(self._read(text))
        except ValidationError as error:
            raise ContractError("\n".join(self._explain(kind, problem) for problem in error.errors()[:10])) from None

    def _read(self, text: str) -> object:
        try:
            root = YAML(typ="safe", pure=True).compose(text)
        except MarkedYAMLError as error:
            # The parser's own message quotes the line, which may hold a password.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "Put quotes around a value that holds `: `, `#`, `{`, `*` or `%`."
            raise ContractError(f"{self.label}:{line}: this is not valid YAML: {error.problem}. {hint}") from None
        except (YAMLError, RecursionError, ValueError, AssertionError):
            raise ContractError(f"{self.label}: this is not valid YAML.") from None
        if not isinstance(root, MappingNode):
            raise ContractError(f"{self.label}:1: keys and values are expected, such as `target: ...`.")
        return self._value(root, ())

    def where(self, place: Place) -> str:
        known = (place[:length] for length in range(len(place), 0, -1))
        return f"{self.label}:{next((self.lines[part] for part in known if part in self.lines), 1)}"

    def _explain(self, kind: type[BaseModel], problem: Mapping[str, Any]) -> str:
        place: Place = problem["loc"]
        if problem["type"] == "extra_forbidden":
            keys = _valid_keys(kind, place[:-1])
            advice = suggestion(str(place[-1]), keys) or f" The keys here are: {', '.join(keys)}."
            return f"{self.where(place)}: unknown key '{place[-1]}'.{advice}"
        message = {"missing": "this key is needed", "model_type": "keys and values are expected here"}.get(
            problem["type"], problem["msg"].removeprefix("Value error, ")
        )
        return f"{self.where(place)}: {'.'.join(map(str, place))}: {message}."

    def _value(self, node: Node, place: Place) -> object:
        self.values += 1
        if self.values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise ContractError(f"{self.where(place)}: over {MAX_VALUES:,} values or {MAX_DEPTH} levels of nesting.")
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        if isinstance(node, SequenceNode):
            # In a list, NULL is a word: it is how `null_values` and `one_of` spell it.
            return [
                self._value(item, (*place, at)) if _is_set(item) else item.value for at, item in enumerate(node.value)
            ]
        if not _is_set(node):
            return {} if len(place) > 1 and place[-2] in ("tables", "columns") else None
        return _VARIABLE.sub(lambda match: self._variable(match, place), node.value)

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, object]:
        content: dict[str, object] = {}
        merged: dict[str, object] = {}
        for key, value in node.value:
            name = key.value if isinstance(key.value, str) else "?"
            self.lines[*place, name] = key.start_mark.line + 1
            if name in content:
                raise ContractError(f"{self.where((*place, name))}: '{name}' is given twice.")
            item = self._value(value, (*place, name))
            if node.flow_style and item is None and not value.value and content:
                self._rejoin(content, name, place)
                continue
            if name == "<<" and isinstance(item, dict):
                merged |= item
            elif item is not None or name == "cursor":
                content[name] = item
        return merged | content

    def _rejoin(self, content: dict[str, object], rest: str, place: Place) -> None:
        """Inside braces, YAML ends a value at any comma, and takes what follows for a key with no value."""
        last, start = list(content.items())[-1]
        if last != "type" or not re.fullmatch(r"\w+\(\d+", str(start)):
            raise ContractError(
                f"{self.where((*place, rest))}: a key after `{last}` has no value. "
                "Put quotes around a value with a comma."
            )
        content[last] = f"{start},{rest}"

    def _variable(self, match: re.Match[str], place: Place) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if default is not None:
            return self.variables.get(name) or default
        if name not in self.variables:
            raise ContractError(f"{self.where(place)}: {name} is not set. Set it in the environment or in .env.")
        return self.variables[name]


def _is_set(node: Node) -> bool:
    return not (isinstance(node.value, str) and str(node.tag).endswith(":null"))


def _valid_keys(model: type[BaseModel], place: Place) -> list[str]:
    named_by_user = False
    for step in place:
        field = None if named_by_user else model.model_fields.get(str(step))
        named_by_user = bool(field and getattr(field.annotation, "__origin__", None) is dict)
        if field:
            model = next(_models(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
