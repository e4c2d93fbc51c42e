"""A table's rows as their source sent them, under the names by which today's contract asks for them.

A raw form is stored only where the typed value does not give it back. So it is read by the origin of its own batch,
which may have had other columns or types, or have filled the table's columns from others.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from stagepost.contract.model import TableSpec
from stagepost.core.names import FILE, LINE, RAW, READ_IN, REAL, WAY, identifier
from stagepost.core.schema import Column, find_column
from stagepost.staging.adopt import NO_RAW_FORM
from stagepost.staging.raw_origin import among, is_named_in, replayed_origin
from stagepost.staging.relations import REJECT_COLUMNS, key_text, read_parquet, sent_text, stored_types
from stagepost.staging.state import Kind, Origin, State
from stagepost.staging.store import Store

STORED_IN = RAW + "_sp_stored_in"
"""In a restored version, the batch that its raw form was first stored in."""
BATCH_OF_RAW_FORM = f"coalesce(CAST({STORED_IN} AS BIGINT), _sp_id >> 40)"
_ABSENT = "NULL::VARCHAR"
_WORKBOOK = r"(?i)\.(xls.?|ods)$"


def raw_columns(store: Store, state: State) -> tuple[str, ...]:
    """The columns that make up the raw form of any of the table's versions."""
    stored = _stored_columns(store, state, "versions")
    return tuple(dict.fromkeys([STORED_IN, RAW + READ_IN, *(name for name in stored if name.startswith(RAW))]))


class RawRows:
    def __init__(self, store: Store, state: State, spec: TableSpec, today: Sequence[Column] = ()) -> None:
        self.state, self._spec, self._relations = state, spec, store.relations(state)
        self._shapes = store.shapes(state.name)
        # A table that was made afresh has left some columns behind.
        self._origins = {
            last: replace(then.origin, inputs=tuple(one for one in then.origin.inputs if one[0] in state.layout.names))
            for last, then in self._shapes.items()
        }
        self.origin = replayed_origin(state, spec, [*self._origins.values()], today)
        raw, self._rejected = raw_columns(store, state), _stored_columns(store, state, "rejects")
        self._versions = self._relations.history(state.layout, raw=raw)
        self._has_raw = among(name.removeprefix(RAW) for name in raw)
        is_number = among(name for name, column in spec.columns.items() if column.type and column.type.is_number)
        self._numbers = {source for name, source in self.origin.inputs if is_number(name)}
        self._forms = {last: self._version_form(last, then) for last, then in self._origins.items()}
        self._reject_form = self._form_of_rejects()
        forms = [self._reject_form, *self._forms.values()]
        hints = [name for name in self._reject_form if any(form[name] != _ABSENT for form in forms)]
        if state.layout.load != "upsert" and not spec.key:
            hints.remove(READ_IN)
        self.names = tuple(dict.fromkeys([*(column.name for column in self.origin.columns), *hints]))
        """The source's columns, and those that say how their cells are to be read."""

    def held(self) -> str:
        """A SELECT of the current versions. The line of one with no raw form is NO_RAW_FORM."""
        columns = {name: _by_batch({at: form[name] for at, form in self._forms.items()}) for name in self.names}
        columns[LINE] = _by_batch({last: self._line(origin) for last, origin in self._origins.items()})
        columns["_sp_key"] = key_text(self.state.layout.key)
        return f"SELECT {_aliased(columns)}, {FILE}, _sp_id FROM ({self._versions}) WHERE _sp_current"

    def unknown(self) -> str:
        """A SELECT of the ids of the current versions that have no raw form."""
        return f"SELECT _sp_id FROM ({self.held()}) WHERE {LINE} = {NO_RAW_FORM}"

    def rejects(self, *, numbered: bool = False) -> str:
        """A SELECT of the rejected rows, and of the good ones that share a key with one, which have no reasons."""
        stored = dict.fromkeys(self._rejected, "VARCHAR") | REJECT_COLUMNS
        rows = self._relations.read(self.state.stored("rejects"), stored, numbered=numbered)
        others = (*REJECT_COLUMNS, *["_sp_place"] * numbered)
        columns = {name: self._reject_form[name] for name in self.names}
        return f"SELECT {_aliased(columns)}, {', '.join(others)} FROM ({rows})"

    def _version_form(self, last: int, then: Origin) -> dict[str, str]:
        types = stored_types(self.state.layout)
        types_then = stored_types(self._shapes[last].layout) if self._shapes[last].layouts else types

        def as_typed_then(name: str) -> str:
            """In a column that has widened since, 5 would read back as 5.00."""
            kind = types_then.get(name, types[name])
            return identifier(name) if kind == types[name] else f"TRY_CAST({identifier(name)} AS {kind})"

        def stored(name: str) -> str:
            raw = identifier(RAW + name) if self._has_raw(name) else _ABSENT
            return raw if name.startswith((WAY, REAL)) else sent_text(then, name, raw, as_typed_then)

        form = self._form(then, stored, f"({self._versions}) WHERE {BATCH_OF_RAW_FORM} <= {last}")
        form[READ_IN] = f"coalesce({RAW}{READ_IN}, CAST({BATCH_OF_RAW_FORM} AS VARCHAR))"
        return form | {name: identifier(name) for name in self.origin.carried}

    def _form_of_rejects(self) -> dict[str, str]:
        stored = partial(_if_stored, among(self._rejected))
        form = self._form(self.state.origin, stored, None)
        for name in self.origin.carried:
            form[name] = f"TRY_CAST({stored(name)} AS {self.state.layout.column(name).type.stored_as})"
        return form | {READ_IN: stored(READ_IN)}

    def _form(self, then: Origin, stored: Callable[[str], str], rows: str | None) -> dict[str, str]:
        """SQL for each of today's columns, over one of the `rows` that were stored under the origin `then`."""
        inputs, was_read = {name.casefold(): source for name, source in then.inputs}, _was_read(then)
        earlier = {source: inputs[name.casefold()] for name, source in self.origin.inputs if name.casefold() in inputs}
        form, called = {}, {}
        for source in (column.name for column in self.origin.columns):
            text, old = stored(source), earlier.get(source, source)
            called[source] = source if was_read(source) else old
            if called[source] != source:
                text = f"coalesce({text}, {stored(old)})"
            elif rows and old.casefold() != source.casefold():
                # Of the files that one run read, some may have had the old header and some the new.
                has_it = f"SELECT DISTINCT coalesce({FILE}, '') FROM {rows} AND {text} IS NOT NULL"
                text = f"CASE WHEN coalesce({FILE}, '') IN ({has_it}) THEN {text} ELSE {stored(old)} END"
            is_real = stored(REAL + called[source])
            if not then.has_hints and re.search(_WORKBOOK, then.name):
                is_real = rf"CASE WHEN regexp_matches({text}, '\.\d+E0$') THEN '1' END"
            form[REAL + source] = is_real
            form[source] = text if is_real == _ABSENT else _respelled(text, is_real, source in self._numbers)
        filled = {source.casefold(): name for name, source in then.inputs}
        for name in dict.fromkeys((*self.state.layout.names, *dict(self.origin.inputs))):
            form[WAY + name] = stored(WAY + name)
        for name, source in self.origin.inputs:
            if inputs.get(name.casefold(), "").casefold() != called[source].casefold():
                form[WAY + name] = stored(WAY + filled.get(called[source].casefold(), ""))
        return form

    def _line(self, then: Origin) -> str:
        """A raw form will not do if today's contract would make a held value from a column that it lacks."""
        today = dict(self.state.origin.inputs)
        if self.origin.is_json:
            return NO_RAW_FORM if any(today.get(name, source) != source for name, source in then.inputs) else LINE
        was_read, was_filled = _was_read(then), among(dict(then.inputs))
        renamed = {source for name, source in self.origin.inputs if was_filled(name)}
        lacking = [
            name
            for name in (column.name for column in self.origin.columns)
            if not (name in renamed or was_read(name) or (find_column(then.columns, name) and self._has_raw(name)))
        ]
        held = [
            f"{identifier(column.name)} IS NOT NULL"
            for name, declared in self._spec.columns.items()
            if (column := find_column(self.state.layout.columns, name))
            and any(is_named_in(declared, one) for one in lacking)
        ]
        return f"CASE WHEN {' OR '.join(held)} THEN {NO_RAW_FORM} ELSE {LINE} END" if held else LINE


def _was_read(origin: Origin) -> Callable[[str], bool]:
    """Of a database, only the columns that the table needs are read."""
    return among([*dict(origin.inputs).values(), *(one.name for one in origin.columns if origin.rejects_expected)])


def _stored_columns(store: Store, state: State, kind: Kind) -> tuple[str, ...]:
    paths = [store.folder / file.path for file in state.stored(kind)]
    return tuple(row[0] for row in store.rows(f"DESCRIBE FROM {read_parquet(paths)}")) if paths else ()


def _if_stored(is_stored: Callable[[str], bool], name: str) -> str:
    return identifier(name) if is_stored(name) else _ABSENT


def _respelled(text: str, is_real: str, is_number: bool) -> str:
    """A workbook's own numbers have an exponent in a column of numbers, and in no other."""
    pattern, by = (r"(\.\d+)$", r"\1E0") if is_number else ("E0$", "")
    return f"CASE WHEN {is_real} IS NULL THEN {text} ELSE regexp_replace({text}, '{pattern}', '{by}') END"


def _by_batch(values: dict[int, str]) -> str:
    """`values` has SQL for the batches up to each number."""
    *earlier, (_, latest) = values.items()
    if all(value == latest for _, value in earlier):
        return latest
    cases = " ".join(f"WHEN {BATCH_OF_RAW_FORM} <= {last} THEN {value}" for last, value in earlier)
    return f"CASE {cases} ELSE {latest} END"


def _aliased(columns: dict[str, str]) -> str:
    return ", ".join(f"{value} AS {identifier(name)}" for name, value in columns.items())
