"""What may stand at each place in an item."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from stagepost.core.types import JSON, Type

Path = tuple[str | None, ...]
"""The keys from an item down to a value. None steps into an array."""

LOCALE = "locale"


@dataclass(eq=False, slots=True)
class Node:
    """One place. It can take a scalar, an object and an array at once, where variants differ."""

    scalar: Type | None = None
    fields: "dict[str, Node] | None" = None
    other: "Node | None" = None
    """What any further key of an object holds, as in a map from locale to text."""
    element: "Node | None" = None
    translated: bool = False
    """An array of locale and value, which is unpacked as if it were a map."""
    room: int | None = None
    """Set where the data gives the shape: how many more levels may be unpacked below this one."""

    @classmethod
    def free(cls, room: int) -> "Node":
        return cls(room=room)

    @property
    def is_free(self) -> bool:
        return self.room is not None

    @property
    def takes_objects(self) -> bool:
        return self.fields is not None if self.room is None else self.room >= 0

    @property
    def takes_arrays(self) -> bool:
        return self.element is not None or self.translated if self.room is None else self.room >= 0

    @property
    def stays_json(self) -> bool:
        return self.scalar == JSON

    def field(self, key: str) -> "Node | None":
        """The place under that key; None where the spec has none."""
        if self.room is not None:
            return Node.free(self.room - 1)
        return (self.fields or {}).get(key, self.other)


def translation_field(keys: Iterable[str]) -> str | None:
    """Where objects with these keys are a locale and a value and nothing more: the value's key."""
    names = set(keys)
    return next((name for name in ("value", "text") if names == {LOCALE, name}), None)


def json_path(path: Path) -> str:
    """For example $.contributors[*].name."""
    return "$" + "".join(map(_step, path))


def parse_path(text: str) -> Path:
    """The path that `json_path` wrote."""
    steps = re.findall(r'\.("(?:[^"\\]|\\.)*")|\.([^.\[]+)|\[\*\]', text)
    return tuple(json.loads(quoted) if quoted else plain or None for quoted, plain in steps)


def _step(key: str | None) -> str:
    if key is None:
        return "[*]"
    return f".{key}" if key.isidentifier() else f".{json.dumps(key, ensure_ascii=False)}"


_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NO_WORD = re.compile(r"[\W_]+")


def snake_case(name: str) -> str:
    """firstName is first_name, en_GB is en_gb, and printISBNs is print_isbns."""
    return _NO_WORD.sub("_", _WORD_START.sub("_", name)).strip("_").casefold() or "field"


def unclaimed(name: str, taken: "set[str] | dict[str, str]") -> str:
    """The name, or else the first of name_2, name_3... that is not taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
