"""Answers an analysis or a SELECT from the staging area. It changes nothing, and no run waits for it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from threading import Event

import duckdb

from stagepost.contract.model import Contract
from stagepost.core.errors import ContractError
from stagepost.core.names import identifier, suggestion
from stagepost.core.schema import Layout
from stagepost.staging.access import read_store
from stagepost.staging.models import QueryHeader, parse, sql_files
from stagepost.staging.models_catalog import catalog, relation, running
from stagepost.staging.state import State
from stagepost.staging.store import Store

_LABEL = "The query"
# DuckDB takes these inside a WITH clause, and still calls the statement a SELECT.
_MAY_WRITE = re.compile(r"\b(copy|create|insert|update|delete|merge|truncate)\b", re.IGNORECASE)


def analyses(contract: Contract) -> dict[str, str]:
    """Each analysis of the contract, and what it answers."""
    return {name: file.description for name, file in sql_files(contract, "analysis").items()}


@contextmanager
def answer(
    contract: Contract, question: str, as_of: int | datetime | str | None, stop: Event
) -> Iterator[duckdb.DuckDBPyRelation]:
    """`question` is a SELECT, or the name of an analysis, a model or a table. The rows are made as they are read."""
    when = _moment(as_of) if isinstance(as_of, str) else as_of
    with read_store(contract) as store:
        sql, label = _resolve(store, question)
        if when is not None and re.search(r'\b(rejects|landing)"?\.', sql, re.IGNORECASE):
            raise ContractError("--as-of covers tables, models and history, but neither `rejects` nor `landing`.")
        store.engine.execute("SET preserve_insertion_order = true")
        with catalog(store, _mentioned(store, sql, or_all=when is None), when) as db, running(db, label, stop):
            _refuse_writes(db, sql, label)
            # The projection numbers columns that share a name.
            yield relation(db, sql).project("*")


def _moment(text: str) -> int | datetime:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ContractError(
            f"'{text}' is neither a run nor a time. Give a run's number, or a time such as 2026-07-27T09:00 (UTC)."
        ) from None


def _resolve(store: Store, question: str) -> tuple[str, str]:
    files = sql_files(store.contract, "analysis")
    name = question.strip().removesuffix(".sql").casefold()
    if file := next((file for known, file in files.items() if known.casefold() == name), None):
        dialect = file.header(QueryHeader).dialect
        return file.text if dialect == "duckdb" else parse(file.text, dialect, file.label).sql, file.label
    if found := store.find(name):
        return f"FROM {identifier(found[1].name)}", _LABEL
    if re.fullmatch(r"[\w.-]*", name):
        advice = suggestion(name, [*files, *store.states]) or f" `stagepost query {store.contract.name}` lists them."
        raise ContractError(f"{store.contract.name} has no analysis, model or table '{question}'.{advice}")
    return question, _LABEL


def _mentioned(store: Store, sql: str, *, or_all: bool) -> list[tuple[State, Layout]]:
    """Views for hundreds of tables take a while to make, so all are made only for the likes of SHOW TABLES."""
    tables = [(state, layout) for state in store.states.values() for layout in state.layouts]
    text = sql.replace('""', '"').casefold()
    named = [one for one in tables if re.search(rf"(?<!\w){re.escape(one[1].name.casefold())}(?!\w)", text)]
    return named or tables * or_all


def _refuse_writes(db: duckdb.DuckDBPyConnection, sql: str, label: str) -> None:
    kinds = [statement.type.name for statement in db.extract_statements(sql)]
    # A PIVOT is a MULTI: it first finds its columns.
    if kinds != ["SELECT"] and not (kinds == ["MULTI"] and "pivot" in sql.casefold()):
        raise ContractError(f"{label}: exactly one SELECT is expected, and nothing that writes.")
    if _MAY_WRITE.search(sql):
        parse(sql, "duckdb", label)
