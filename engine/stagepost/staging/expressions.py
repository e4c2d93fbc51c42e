"""Checks SQL that a user wrote before it runs, so that a mistake is reported with its place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from stagepost.core.errors import StagepostError
from stagepost.staging.workspace import Workspace

_MISTAKES = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError)


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    try:
        yield
    except _MISTAKES as error:
        said = re.split(r"\s*(?:LINE \d+:|Candidate functions:)", str(error))[0]
        said = re.sub(r', "(?:\w+\.)?_sp_\w+"|"(?:\w+\.)?_sp_\w+"(?:, )?', "", said)
        raise StagepostError(f"{place} does not work: {' '.join(said.split())}") from error


def enclosed(expression: str) -> str:
    """In brackets that a closing comment does not swallow."""
    return f"({expression}\n)" if "--" in expression else f"({expression})"


def type_of(work: Workspace, expression: str, rows: str, place: str) -> str:
    """The expression stands in a WHERE too, which refuses one that looks at more than its own row."""
    with blamed_on(place):
        duckdb.SQLExpression(expression)
        return work.types(f"(SELECT {expression} AS result FROM {rows} WHERE {expression} IS NULL)")["result"]


def guarded(work: Workspace, expression: str, rows: str) -> str:
    """A list of the value, or NULL in a row for which it raises an error. DuckDB can't guard a subquery."""
    with suppress(duckdb.BinderException):
        work.db.sql(f"SELECT TRY([{expression}]) FROM {rows}")
        return f"TRY([{expression}])"
    return f"[{expression}]"
