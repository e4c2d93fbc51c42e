"""Guesses the type of each text column of a file from all its values. A column in doubt stays text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from stagepost.core.types import MAX_PRECISION
from stagepost.pipeline.discover_draft import Entry, Keys
from stagepost.staging.survey import ORDERS
from stagepost.staging.workspace import Workspace

Readings = Mapping[str, Any]
"""A row of sql/discover/readings.sql."""

NOTHING = ("NULL", "N/A", "#N/A", "NAN", "\\N", "-")
"""What exports write for an empty cell. NA is one too, but only among numbers or dates: it is also Namibia."""
_MARKS = {"point": ".", "comma": ","}
_WHAT = {
    **dict.fromkeys(_MARKS, "numbers"),
    **dict.fromkeys(ORDERS, "dates"),
    "clock": "times",
    "truth": "true or false",
}
_CODE_NAME = re.compile(
    r"post(al)?.?code|zip|plz|phone|mobile|fax|iban|isbn|barcode|(?<![a-z])(tel|ean|upc|ssn)(?![a-z])"
)
_MOST = 0.9
_INT_DIGITS, _BIGINT_DIGITS, _FLOAT_DIGITS, _MOST_PLACES = 8, 18, 17, 9


def guess_types(work: Workspace, columns: Sequence[str], *, is_workbook: bool) -> Keys:
    """An entry for each column of `landed` that is not plain text."""
    work.db.execute(work.sql("validate/spelling.sql"))
    rows = work.db.sql(
        work.sql("discover/readings.sql", columns=columns, orders=[*ORDERS], nothing=NOTHING)
    ).to_arrow_table()
    found = {columns[row["position"]]: row for row in sorted(rows.to_pylist(), key=lambda row: row["position"])}
    # What one column proves about the file's spelling settles the others.
    proven = {
        ways[0] for row in found.values() for family in (_MARKS, ORDERS) if len(ways := _fits(row, [*family])) == 1
    }
    proven |= {"point"} if is_workbook else set()
    return {name: entry for name, row in found.items() if row["filled"] and (entry := _guess(name, row, proven))}


def _fits(row: Readings, ways: Sequence[str]) -> list[str]:
    return [way for way in ways if row[way]["cells"] == row["filled"]]


def _guess(name: str, row: Readings, proven: set[str]) -> Entry | None:
    if marks := _fits(row, [*_MARKS]):
        if row["is_code"] or _CODE_NAME.search(name.lower()):
            return _text("a code, whose zeros and signs must stay")
        return _number(row, _settled(marks, row["marks_differ"], proven))
    if (orders := _fits(row, ORDERS)) and not row["is_too_fine"]:
        return _date(row, _settled(orders, row["orders_differ"], proven), len(orders) < len(ORDERS))
    if _fits(row, ["clock"]) and not row["is_too_fine"] and re.search("time|start|end|zeit|_at$", name.lower()):
        return _typed(row, {"type": "time"})
    if _fits(row, ["truth"]) and row["truths"] == 2:
        return _typed(row, {"type": "bool"})
    best = max(_WHAT, key=lambda way: row[way]["cells"])
    if _MOST * row["filled"] <= row[best]["cells"] < row["filled"]:
        others = f"{row['filled'] - row[best]['cells']:,} of {row['filled']:,} values"
        return _text(
            f"{_WHAT[best]} but for {others}, first on line {row[best]['first_unread']}; a type would reject those"
        )
    return None


def _settled(ways: list[str], differ: bool, proven: set[str]) -> list[str]:
    """One way to read the column, or all that remain possible."""
    shown = [way for way in ways if way in proven]
    return shown if len(shown) == 1 else ways if differ else ways[:1]


def _number(row: Readings, marks: list[str]) -> Entry:
    whole_marks = [mark for mark in marks if not row[f"{mark}_digits"]["places"]]
    if len(marks) > 1 and len(whole_marks) == 1 and row["is_mostly_whole"]:
        return replace(_number(row, whole_marks), comment="guess: its marks separate thousands")
    if len(marks) > 1:
        return _text('numbers, but the mark could be for decimals or thousands; set a type, with decimal: "." or ","')
    if row["currencies"] > 1:
        return _text("amounts in several currencies")
    digits = row[f"{marks[0]}_digits"]
    whole, places = digits["whole"], digits["places"]
    if (row["has_exponent"] or places > _MOST_PLACES) and digits["significant"] <= _FLOAT_DIGITS:
        kind = "float"
    elif row["has_exponent"] or whole + max(places, 2) > MAX_PRECISION or (not places and whole > _BIGINT_DIGITS):
        return _text("too many digits for a number")
    elif places:
        kind = f"decimal({_BIGINT_DIGITS if whole + places < _BIGINT_DIGITS - 1 else MAX_PRECISION},{max(places, 2)})"
    else:
        kind = "int" if whole <= _INT_DIGITS else "bigint"
    is_told = row["marks_differ"] or (marks == ["comma"] and (places or not _fits(row, ["point"])))
    return _typed(row, {"type": kind} | ({"decimal": _MARKS[marks[0]]} if is_told else {}))


def _date(row: Readings, orders: list[str], order_matters: bool) -> Entry:
    if 0 < row["zoned"] < row["filled"]:
        return _text("times, of which only some have a zone")
    kind = "timestamptz" if row["zoned"] else "timestamp" if row["has_clock"] else "date"
    if len(orders) > 1:
        return _text(f"dates, but no value shows their order; set type: {kind}, with date_order: {' or '.join(orders)}")
    return _typed(row, {"type": kind} | ({"date_order": orders[0]} if order_matters or row["orders_differ"] else {}))


def _typed(row: Readings, keys: Mapping[str, object]) -> Entry:
    return Entry({**keys} | ({"null_values": row["null_values"]} if row["null_values"] else {}))


def _text(reason: str) -> Entry:
    return Entry({"type": "text"}, reason)
