"""Reads an OpenAPI description, and follows its references."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from stagepost.core.errors import ContractError

MAX_SPEC_BYTES = 100 * 2**20
MAX_NESTING = 200
_MOST_HOPS = 100

Object = dict[str, Any]


def as_object(value: object) -> Object:
    """Specs in the wild break their own rules, so a part of the wrong kind counts as absent."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


def is_true(value: object) -> bool:
    return as_text(value).lower() == "true"


class SpecFile:
    """A description, with any files beside it that it refers to. In YAML every scalar stays text."""

    def __init__(self, data: bytes, label: str, path: Path | None = None) -> None:
        self.label = label
        self.root = _parse(data, label)
        self._path = path
        self._files = {path: self.root}
        version = as_text(self.root.get("openapi") or self.root.get("swagger"))
        if not version.startswith(("2", "3")) or not isinstance(self.root.get("paths"), dict):
            raise ContractError(f"{label} is not an OpenAPI 2 or 3 description: it needs `openapi` and `paths`.")

    @classmethod
    def open(cls, path: Path) -> "SpecFile":
        return cls(_read(path), path.name, path.resolve())

    def target(self, reference: str) -> Object:
        """What one `$ref` points at."""
        name, _, pointer = reference.partition("#")
        found: Any = self._file(name) if name else self.root
        for step in pointer.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            members = {str(at): item for at, item in enumerate(found)} if isinstance(found, list) else as_object(found)
            if key not in members:
                raise ContractError(f"{self.label}: `$ref: {reference}` points at nothing. Mend the spec.")
            found = members[key]
        return as_object(found)

    def follow(self, value: object) -> Object:
        """The object itself, or the one at the end of its references."""
        found = as_object(value)
        for _ in range(_MOST_HOPS):
            if not isinstance(found.get("$ref"), str):
                return found
            found = self.target(found["$ref"])
        raise ContractError(f"{self.label}: `$ref: {as_object(value)['$ref']}` leads in a circle. Mend the spec.")

    def _file(self, name: str) -> Object:
        if self._path is None or "://" in name or name.startswith(("//", "\\\\")) or "\0" in unquote(name):
            raise ContractError(f"{self.label} refers to {name}, which is not fetched. Bundle the spec into one file.")
        path = (self._path.parent / unquote(name)).resolve()
        if path not in self._files:
            self._files[path] = _parse(_read(path), name)
            _anchor(self._files[path], name)
        return self._files[path]


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise ContractError(f"There is no OpenAPI description at {path}.")
        with path.open("rb") as file:
            data = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise ContractError(f"{path} can't be read: {error.strerror}.") from None
    if len(data) > MAX_SPEC_BYTES:
        raise ContractError(f"{path.name} is over {MAX_SPEC_BYTES >> 20} MB, the limit for a spec.")
    return data


def _anchor(content: Object, name: str) -> None:
    """Makes the references in a further file relative to the main one."""
    waiting: list[Any] = [content]
    seen: set[int] = set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or not isinstance(part, dict | list):
            continue
        seen.add(id(part))
        waiting.extend(part.values() if isinstance(part, dict) else part)
        reference = as_object(part).get("$ref")
        if isinstance(part, dict) and isinstance(reference, str) and "://" not in reference:
            folder = name[: name.rfind("/") + 1]
            part["$ref"] = (name if reference.startswith("#") else folder) + reference


def _parse(data: bytes, label: str) -> Object:
    try:
        return as_object(json.loads(data))
    except (ValueError, RecursionError):
        pass  # Then it is YAML, whose parser also says where faulty JSON goes wrong.
    import yaml

    try:
        return as_object(_build(yaml.parse(data, Loader=yaml.CBaseLoader), label))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ContractError(f"{label}:{line}: this is neither YAML nor JSON: {error.problem}.") from None
    except yaml.YAMLError:
        raise ContractError(f"{label} is not YAML or JSON text. Save it as UTF-8.") from None


def _build(events: Iterable[Any], label: str) -> object:
    """Plain data from YAML's events. The library's own builder is slower, and crashes on deep nesting."""
    import yaml

    anchors: dict[str, object] = {}
    open_parts: list[tuple[str | None, list[Any]]] = [(None, [])]
    for event in events:
        value: object
        if isinstance(event, yaml.ScalarEvent):
            anchor, value = event.anchor, event.value
        elif isinstance(event, yaml.CollectionStartEvent):
            open_parts.append((event.anchor, []))
            if len(open_parts) > MAX_NESTING:
                raise ContractError(f"{label} is nested more than {MAX_NESTING} levels deep.")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, parts = open_parts.pop()
            value = _mapping(parts) if isinstance(event, yaml.MappingEndEvent) else parts
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ContractError(f"{label}: the alias *{event.anchor} has no finished anchor before it. Use `$ref`.")
            anchor, value = None, anchors[event.anchor]
        else:
            continue
        if anchor:
            anchors[anchor] = value
        open_parts[-1][1].append(value)
    return next(iter(open_parts[0][1]), None)


def _mapping(parts: list[Any]) -> Object:
    content = {key: value for key, value in zip(parts[::2], parts[1::2], strict=True) if isinstance(key, str)}
    if "<<" in content:
        merged = content.pop("<<")
        for base in as_list(merged) or [merged]:
            content = as_object(base) | content
    return content
