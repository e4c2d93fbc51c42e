"""Takes a JSON document apart into its list of items and the envelope around them."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from stagepost.core.errors import StagepostError
from stagepost.sources.unpack.parser import Parser, one_value

Keys = tuple[str, ...]

MAX_NESTING = 200
# DuckDB would round a number of many digits, and refuse a whole document for half of a surrogate pair.
# Both pass through it inside strings, behind characters that Unicode sets aside for a program's own use.
EXACT_MARK = "\ufdd0\ufdd1"
BROKEN_MARK = "\ufdd0\ufdd2"
LIST_NAMES = ("items", "results", "data", "value", "records", "content", "elements", "entries", "hits", "rows", "list")
_NEVER_ITEMS = ("links", "_links", "errors", "warnings", "included", "facets", "navigationlinks")
ID_NAMES = ("uuid", "id", "_id", "guid")

_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"\r\n'))
_LONG_NUMBER = r"[-:,\[ \t\r\n][0-9.]{17}"
_STRING_OR_FRACTION = re.compile(rb'"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"?|-?\d+(\.\d+(?:[eE][-+]?\d{1,4})?)?')
_ESCAPE = re.compile(rb"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..)|.)")


class NotJsonError(StagepostError):
    """The text is not one JSON document."""


def prepared(data: bytes) -> bytes:
    """UTF-8 JSON in a form that DuckDB parses without loss. Text that is nested too deeply is refused."""
    escapes = _escapes(data)
    if _too_deep(re.sub(rb'\\[\\"]', b"", data) if b'\\"' in escapes else data):
        raise StagepostError(f"it is nested more than {MAX_NESTING} levels deep")
    # Arrow searches without Python's lock, so earlier pages are unpacked meanwhile.
    if pc.match_substring_regex(one_value(data), _LONG_NUMBER)[0].as_py():
        data = _STRING_OR_FRACTION.sub(_kept_exact, data)
    if b"\\ud" in escapes or b"\\uD" in escapes:
        data = _ESCAPE.sub(lambda match: BROKEN_MARK.encode("utf-8") + match[1] if match[1] else match[0], data)
    return data


def restored(texts: pa.Array) -> pa.Array:
    """JSON texts as they were before `prepared`."""
    numbers = pc.replace_substring_regex(texts, f'"{EXACT_MARK}([^"]*)"', r"\1")
    return pc.replace_substring(numbers, BROKEN_MARK, "\\")


def parse(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise NotJsonError(f"it is not JSON (line {error.lineno}, column {error.colno}: {error.msg})") from None
    except ValueError:
        raise NotJsonError("it is not JSON in UTF-8") from None


def dotted(text: str, content: object = None) -> Keys:
    """The keys in `data.results`. A key that itself holds dots, as @odata.count does, is recognised in `content`."""
    if isinstance(content, Mapping) and text in content:
        return (text,)
    return tuple(key for key in text.removeprefix("$").split(".") if key)


def look_up(content: Any, keys: Keys) -> Any:
    for key in keys:
        content = content.get(key) if isinstance(content, Mapping) else None
    return content


def choose_list(lists: Mapping[Keys, bool], name: str) -> Keys | None:
    """Which of a document's arrays holds its items, given whether each holds objects. None where that is unclear."""
    lists = {keys: objects for keys, objects in lists.items() if not {*map(str.lower, keys)} & {*_NEVER_ITEMS}}
    for wanted in (name.rpartition("_")[2], *LIST_NAMES):
        if named := [keys for keys in lists if keys and keys[-1].lower() == wanted]:
            return min(named, key=len)
    candidates = [keys for keys, objects in lists.items() if objects] or list(lists)
    outermost = [keys for keys in candidates if len(keys) == min(map(len, candidates))]
    return outermost[0] if len(outermost) == 1 else None


def find_items(content: Any, name: str) -> Keys | None:
    """Where a document's items are. None means that the document is itself the one item."""
    if isinstance(content, list):
        return ()
    if not isinstance(content, dict):
        raise StagepostError("it holds neither a list nor an object")
    lists = dict(_lists(content, ()))
    if not lists or any(key.lower() in ID_NAMES for key in content):
        return None
    keys = choose_list(lists, name)
    if keys is None and sum(lists.values()) > 1:
        found = ", ".join(".".join(keys) for keys, objects in lists.items() if objects)
        raise StagepostError(f"it has several lists ({found}); name the one to load with `items`")
    return keys


def split(parser: Parser, data: bytes, keys: Keys | None, beside: Any = None) -> tuple[pa.Array | None, Any]:
    """The items as compact texts, or None where there is no list; and the fields that the envelope `beside` has."""
    structure = "JSON" if keys is None else _structure(keys, beside)
    try:
        found = parser.transform(structure, one_value(data).cast(pa.string()))
    except (duckdb.InvalidInputException, pa.ArrowInvalid):
        parse(data)
        raise NotJsonError("it is not JSON in UTF-8") from None
    if keys is None:
        return found, {}
    return _opened(found, keys)


def _opened(found: pa.Array, keys: Keys) -> tuple[pa.Array | None, Any]:
    if not keys:
        return None if found.null_count else found.flatten().fill_null("null"), None
    members = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
    items, inner = _opened(members.pop(keys[0]), keys[1:])
    envelope = {key: json.loads(text[0].as_py() or "null") for key, text in members.items()}
    return items, envelope | {keys[0]: inner}


def _structure(keys: Keys, beside: Any) -> object:
    if not keys:
        return ["JSON"]
    others = {key.lower(): key for key in beside or () if key and key.isprintable() and key.lower() != keys[0].lower()}
    return dict.fromkeys(others.values(), "JSON") | {keys[0]: _structure(keys[1:], look_up(beside, keys[:1]))}


def _lists(content: dict[str, Any], keys: Keys) -> list[tuple[Keys, bool]]:
    found = []
    for key, value in content.items():
        if isinstance(value, list):
            found.append(((*keys, key), bool(value) and isinstance(value[0], dict)))
        elif isinstance(value, dict) and len(keys) < 2:
            found += _lists(value, (*keys, key))
    return found


def _escapes(data: bytes) -> set[bytes]:
    """Which of the two kinds of escape that need care the text may hold."""
    return set(re.findall(rb'\\(?:"|u[dD])', data)) if b"\\" in data else set()


def _too_deep(data: bytes) -> bool:
    """`data` has no escaped quotes. Each pass takes away the innermost level of brackets."""
    outline = data.translate(_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    # No string spans lines, so a line that is cut short does not throw the reading of the next.
    brackets = re.sub(rb'"[^"\r\n]*"?', b"", outline).translate(None, b"\r\n")
    for _ in range(MAX_NESTING):
        if b"[]" not in brackets:
            return b"[" * MAX_NESTING in brackets
        brackets = brackets.replace(b"[]", b"")
    return b"[" in brackets


def _kept_exact(match: re.Match[bytes]) -> bytes:
    if not match[1] or Decimal(match[0].decode("ascii")) == Decimal(repr(float(match[0]))):
        return match[0]
    return b'"' + EXACT_MARK.encode("utf-8") + match[0] + b'"'
