"""A contract in the making, and its commented YAML."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

Keys = dict[str, "Entry"]


@dataclass(frozen=True)
class Entry:
    """A key's value, and the comment on its line. `Keys` become a block, and other mappings stay on the line."""

    value: object
    comment: str = ""
    is_off: bool = False
    """Written as a comment, for the user to switch on."""


@dataclass(frozen=True)
class Variable:
    name: str
    is_optional: bool = False

    def __str__(self) -> str:
        return f"${{{self.name}{':-' * self.is_optional}}}"


@dataclass(frozen=True)
class Draft:
    tables: Keys
    source: Keys = field(default_factory=dict)
    """Keys of `source` beyond its place."""
    defaults: Keys = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What the user should know before the first run."""


def yaml_lines(keys: Keys, indent: str = "") -> Iterator[str]:
    for name, entry in keys.items():
        value = entry.value
        block = value if isinstance(value, dict) and any(isinstance(one, Entry) for one in value.values()) else {}
        # A block of comments alone would leave its key with no value.
        is_off = entry.is_off or (name == "columns" and bool(block) and all(one.is_off for one in block.values()))
        line = f"{indent}{'# ' * is_off}{_text(name)}:{'' if block else f' {_inline(value)}'}"
        comment = "".join(letter if letter.isprintable() else " " for letter in entry.comment)
        yield f"{line}  # {comment}" if comment else line
        yield from yaml_lines(block, f"{indent}  ")


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_text(key)}: {_inline(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    if isinstance(value, str):
        return _text(re.sub(r"\$(?=\{\w+(:-[^}]*)?\})", "$$", value))
    return str(value) if isinstance(value, Variable) else json.dumps(value)


def _text(text: str) -> str:
    is_word = text.lower() in ("null", "true", "false", "yes", "no", "on", "off")
    if re.fullmatch(r"([^\W\d]|/)([\w./()-]|:(?=/)| (?=\w))*", text) and not is_word:
        return text
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(letter: str) -> str:
    return "\\" * (letter in '"\\') + letter if letter.isprintable() else f"\\U{ord(letter):08x}"


def one_or_list(names: tuple[str, ...]) -> object:
    return names[0] if len(names) == 1 else names
