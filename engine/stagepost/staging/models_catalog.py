"""A DuckDB connection on which staged tables go by their own names, for a user's SELECT."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from threading import Event, Thread
from uuid import uuid4

import duckdb

from stagepost.core.errors import ContractError, StagepostError, StoppedError
from stagepost.core.names import CURRENT, EXPIRED, identifier, string
from stagepost.core.schema import Layout
from stagepost.staging.as_of import as_of, moment
from stagepost.staging.sqlfiles import column_list
from stagepost.staging.state import State
from stagepost.staging.store import Store

SCHEMAS = ("current", "models", "history", "rejects", "landing")
_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


@contextmanager
def catalog(
    store: Store, tables: Iterable[tuple[State, Layout]], when: int | datetime | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A bare name is a table's current rows, or a model. The views are in a database of the connection's own."""
    name = f"staged_{uuid4().hex[:12]}"
    statements = [f"ATTACH ':memory:' AS {name}", *(f'CREATE SCHEMA {name}."{schema}"' for schema in SCHEMAS)]
    for state, layout in tables:
        views = store.relations(state).views(layout) if when is None else _views_then(store, state, layout, when)
        views["main"] = views["models" if state.is_model else "current"]
        statements += [
            f'CREATE VIEW {name}."{schema}".{identifier(layout.name)} WITH (defer_binding) AS {select}'
            for schema, select in views.items()
        ]
    statements += [
        f"SET search_path = '{name}.main,memory.main,stagepost_store.main,stagepost_store.meta'",
        "SET enable_progress_bar = false",
        f"SET file_search_path = {string(store.contract.project)}",
    ]
    try:
        with closing(store.engine.cursor()) as db:
            yield db.execute(";\n".join(statements))
    finally:
        with closing(store.engine.cursor()) as db:
            db.execute(f"DETACH DATABASE IF EXISTS {name}")


@contextmanager
def running(db: duckdb.DuckDBPyConnection, label: str, stop: Event) -> Iterator[None]:
    """Around a user's SELECT: `stop` interrupts it, and DuckDB's complaints name its file."""
    done = Event()

    def watch() -> None:
        while not done.wait(0.1):
            if stop.is_set():
                with suppress(duckdb.Error):
                    db.interrupt()

    Thread(target=watch, daemon=True).start()
    try:
        yield
    except (duckdb.Error, OSError) as error:
        if stop.is_set():
            raise StoppedError from None
        if isinstance(error, BrokenPipeError):
            raise
        raise (ContractError if isinstance(error, _MISTAKES) else StagepostError)(f"{label}: {error}") from error
    finally:
        done.set()


def relation(db: duckdb.DuckDBPyConnection, select: str) -> duckdb.DuckDBPyRelation:
    """DuckDB builds on a relation by putting its text in brackets, where a closing semicolon may not stand."""
    text = select.encode("utf-8")
    for at, kind in duckdb.tokenize(select):
        if kind == duckdb.token_type.operator and text[at : at + 1] == b";":
            text = text[:at] + b" " + text[at + 1 :]
    return db.sql(text.decode("utf-8"))


def _views_then(store: Store, state: State, layout: Layout, when: int | datetime) -> dict[str, str]:
    """`rejects` and `landing` are left out, as the store cannot say how they then stood."""
    views = store.relations(state).views(layout)
    stamp = moment(store, state, when)
    then = f"TIMESTAMP {string(stamp or '-infinity')}"
    ended = f"CASE WHEN {EXPIRED} <= {then} THEN {EXPIRED} END AS {EXPIRED}"
    current = f"coalesce({EXPIRED} > {then}, true) AS {CURRENT}"
    return {
        "models" if state.is_model else "current": (
            f"SELECT {column_list(layout.names)} FROM ({as_of(store, state, layout, when)})"
        ),
        "history": f"SELECT * REPLACE ({ended}, {current}) FROM ({views['history']}) WHERE ingest_datetime <= {then}",
    }
