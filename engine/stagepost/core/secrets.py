"""Removes secrets from text by their value, whichever library put them there."""

import json
import re
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

MASK = "***"


@dataclass(frozen=True, repr=False)
class Secrets:
    values: frozenset[str] = frozenset()

    def redact(self, text: str) -> str:
        spellings = {spelling for value in self.values if value for spelling in _spellings(value)}
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, MASK)
        for value in sorted(filter(None, self.values), key=len, reverse=True) if "%" in text else ():
            text = re.sub("".join(map(_in_any_url, value)), MASK, text)
        return text


def _spellings(value: str) -> set[str]:
    """The value as it is, and as URLs, Python, JSON and ODBC escape it."""
    return {
        value,
        quote(value),
        quote(value, safe=""),
        quote_plus(value),
        repr(value)[1:-1],
        value.replace("\\", "\\\\").replace("'", "\\'"),
        json.dumps(value)[1:-1],
        value.replace("}", "}}"),
    }


def _in_any_url(character: str) -> str:
    """Libraries and servers differ in which characters they escape in a URL, and in the case of the digits."""
    escaped = "".join(f"%{byte:02x}" for byte in character.encode("utf-8", "replace"))
    return f"(?:(?i:{escaped})|{'[ +]' if character == ' ' else re.escape(character)})"
