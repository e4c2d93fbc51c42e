"""The logical types that every source maps to and every target maps from."""

import re
from dataclasses import dataclass
from typing import Self

_STORED_AS = {
    "bool": "BOOLEAN",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "float": "DOUBLE",
    "decimal": "DECIMAL",
    "text": "VARCHAR",
    "varchar": "VARCHAR",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "uuid": "VARCHAR",
    "binary": "BLOB",
    "json": "VARCHAR",
}
_SYNONYMS = {"boolean": "bool", "integer": "int", "double": "float", "numeric": "decimal", "datetime": "timestamp"}
INTEGER_DIGITS = {"smallint": 5, "int": 10, "bigint": 19}
CLOCK_KINDS = ("time", "timestamp", "timestamptz")
DATE_KINDS = ("date", "timestamp", "timestamptz")
MAX_PRECISION = 38
MICROSECOND_DIGITS = 6


@dataclass(frozen=True)
class Type:
    """`size` is a varchar's length, a decimal's precision, or the digits after the second of a time or timestamp."""

    kind: str
    size: int | None = None
    scale: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*([a-z]+)\s*(?:\(\s*(\d{1,10})\s*(?:,\s*(\d{1,2})\s*)?\))?\s*", text.lower())
        kind = _SYNONYMS.get(match[1], match[1]) if match else ""
        if not match or kind not in _STORED_AS:
            raise ValueError(f"'{text}' is not a type. Use one of: {', '.join(_STORED_AS)}")
        size, scale = int(match[2]) if match[2] else None, int(match[3] or 0)
        if kind == "decimal":
            if not size or not scale <= size <= MAX_PRECISION:
                raise ValueError(f"decimal needs a precision of 1 to {MAX_PRECISION} and a scale, as in decimal(10,2)")
        elif kind == "varchar":
            if not size or scale:
                raise ValueError("varchar needs a length, as in varchar(255); text has no limit")
        elif scale or (size is not None and (kind not in CLOCK_KINDS or size > MICROSECOND_DIGITS)):
            raise ValueError(f"'{text}' is not a type. Write {kind} alone")
        return cls(kind, size, scale)

    def __str__(self) -> str:
        if self.kind == "decimal":
            return f"decimal({self.size},{self.scale})"
        return self.kind if self.size is None else f"{self.kind}({self.size})"

    @property
    def stored_as(self) -> str:
        """The DuckDB type that holds it in the staging area."""
        return str(self).upper() if self.kind == "decimal" else _STORED_AS[self.kind]

    @property
    def is_text(self) -> bool:
        return self.stored_as == "VARCHAR"

    @property
    def is_number(self) -> bool:
        return self.kind in (*INTEGER_DIGITS, "decimal", "float")

    @property
    def has_ways(self) -> bool:
        """Whether people's text for it can be read in several ways."""
        return self.is_number or self.kind in DATE_KINDS

    def holds(self, other: "Type") -> bool:
        """Whether every value of `other` is a value of this type, so that a column can widen to it."""
        if self == other or (self.kind == "text" and other.kind != "binary"):
            return True
        if self.kind == other.kind and self.kind != "decimal":
            return self.size is None or (MICROSECOND_DIGITS if other.size is None else other.size) <= self.size
        if other.kind not in (*INTEGER_DIGITS, "decimal"):
            return (self.kind, other.kind) == ("timestamp", "date")
        whole = INTEGER_DIGITS.get(other.kind) or (other.size or 0) - other.scale
        if self.kind == "decimal":
            return self.scale >= other.scale and (self.size or 0) - self.scale >= whole
        if self.kind == "float":
            return whole + other.scale <= 15
        return other.kind in INTEGER_DIGITS and whole <= INTEGER_DIGITS.get(self.kind, 0)


BOOL = Type("bool")
SMALLINT = Type("smallint")
INT = Type("int")
BIGINT = Type("bigint")
FLOAT = Type("float")
TEXT = Type("text")
DATE = Type("date")
TIME = Type("time")
TIMESTAMP = Type("timestamp")
TIMESTAMPTZ = Type("timestamptz")
UUID = Type("uuid")
BINARY = Type("binary")
JSON = Type("json")
