"""A table's rows as their source sent them, under the names by which today's contract asks for them.

A raw form is stored only where the typed value does not give it back. So it is read by the origin of its own batch,
which may have had other columns, or have filled the table's columns from others.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from stagepost.contract.model import TableSpec
from stagepost.core.names import FILE, LINE, RAW, READ_IN, REAL, WAY, identifier
from stagepost.core.schema import Column, find_column
from stagepost.staging.adopt import NO_RAW_FORM
from stagepost.staging.relations import REJECT_COLUMNS, key_text, read_parquet, sent_text
from stagepost.staging.state import Kind, Origin, State
from stagepost.staging.store import Store

STORED_IN = RAW + "_sp_stored_in"
"""In a restored version, the batch that its raw form was first stored in."""
BATCH_OF_RAW_FORM = f"coalesce(CAST({STORED_IN} AS BIGINT), _sp_id >> 40)"
_ABSENT = "NULL::VARCHAR"


def raw_columns(store: Store, state: State) -> tuple[str, ...]:
    """The columns that make up the raw form of any of the table's versions."""
    stored = _stored_columns(store, state, "versions")
    return tuple(dict.fromkeys([STORED_IN, *(name for name in stored if name.startswith(RAW))]))


class RawRows:
    def __init__(self, store: Store, state: State, spec: TableSpec) -> None:
        self.state, self._relations = state, store.relations(state)
        self._origins = store.origins(state.name)
        self._raw, self._rejected = raw_columns(store, state), _stored_columns(store, state, "rejects")
        self.origin = _wanted(state, spec, [*self._origins.values()])
        """The source as a replay describes it."""
        numbers = {name.casefold() for name, column in spec.columns.items() if column.type and column.type.is_number}
        self._numbers = {source for name, source in self.origin.inputs if name.casefold() in numbers}
        self._filled = {source: name for name, source in self.origin.inputs}
        of_versions = _among(name.removeprefix(RAW) for name in self._raw)
        self._forms = {
            last: self._form(origin, partial(_of_version, origin, of_versions))
            for last, origin in self._origins.items()
        }
        of_rejects = _among(self._rejected)
        self._reject_form = self._form(state.origin, lambda name: identifier(name) if of_rejects(name) else _ABSENT)
        forms = [self._reject_form, *self._forms.values()]
        self.names = tuple(
            name
            for name in self._reject_form
            if not name.startswith((WAY, REAL)) or any(form[name] != _ABSENT for form in forms)
        )
        """The source's columns, and those that say how their cells are to be read."""

    def held(self) -> str:
        """A SELECT of the current versions. The line of one with no raw form is NO_RAW_FORM."""
        columns = {name: _by_batch({last: form[name] for last, form in self._forms.items()}) for name in self.names}
        columns |= {
            LINE: _by_batch({last: self._line(origin) for last, origin in self._origins.items()}),
            READ_IN: f"coalesce({RAW}{READ_IN}, CAST({BATCH_OF_RAW_FORM} AS VARCHAR))",
            "_sp_key": key_text(self.state.layout.key),
        }
        versions = self._relations.history(self.state.layout, raw=(*self._raw, RAW + READ_IN))
        return f"SELECT {_aliased(columns)}, {FILE}, _sp_id FROM ({versions}) WHERE _sp_current"

    def unknown(self) -> str:
        """A SELECT of the ids of the current versions that have no raw form."""
        return f"SELECT _sp_id FROM ({self.held()}) WHERE {LINE} = {NO_RAW_FORM}"

    def rejects(self, *, numbered: bool = False) -> str:
        """A SELECT of the rejected rows, and of the good ones that share a key with one, which have no reasons."""
        stored = dict.fromkeys((*self._rejected, READ_IN), "VARCHAR") | REJECT_COLUMNS
        rows = self._relations.read(self.state.stored("rejects"), stored, numbered=numbered)
        others = (*REJECT_COLUMNS, READ_IN, *["_sp_place"] * numbered)
        columns = {name: self._reject_form[name] for name in self.names}
        return f"SELECT {_aliased(columns)}, {', '.join(others)} FROM ({rows})"

    def _form(self, then: Origin, stored: Callable[[str], str]) -> dict[str, str]:
        """SQL for each of today's columns, over a row that was stored under the origin `then`."""
        inputs = {name.casefold(): source for name, source in then.inputs}
        # Of a database, only the columns that the table needs are read.
        was_read = _among([*inputs.values(), *(column.name for column in then.columns if then.rejects_expected)])
        form, called = {}, {}
        for source in (column.name for column in self.origin.columns):
            renamed = inputs.get(self._filled.get(source, "").casefold(), source)
            called[source] = source if was_read(source) else renamed
            text = stored(source) if called[source] == source else f"coalesce({stored(source)}, {stored(renamed)})"
            form[REAL + source] = is_real = stored(REAL + called[source])
            form[source] = text if is_real == _ABSENT else _respelled(text, is_real, source in self._numbers)
        filled = {source.casefold(): name for name, source in then.inputs}
        for name in dict.fromkeys((*self.state.layout.names, *dict(self.origin.inputs))):
            form[WAY + name] = stored(WAY + name)
        for name, source in self.origin.inputs:
            if inputs.get(name.casefold(), "").casefold() != called[source].casefold():
                form[WAY + name] = stored(WAY + filled.get(called[source].casefold(), ""))
        return form

    def _line(self, then: Origin) -> str:
        """An item of JSON is unpacked again, and would lack a field that was renamed after it came."""
        today = dict(self.state.origin.inputs)
        is_renamed = any(today.get(name, source) != source for name, source in then.inputs)
        return NO_RAW_FORM if is_renamed and self.origin.is_json else LINE


def _wanted(state: State, spec: TableSpec, earlier: Sequence[Origin]) -> Origin:
    """The last origin, with the columns that only earlier rows have, and with headers renamed as the contract says."""
    if state.origin.is_json:
        return state.origin
    declared = {name: column.from_ or name for name, column in spec.columns.items()}
    is_declared, is_asked_for = _among(declared), _among(declared.values())
    others = {column.name: column for column in state.layout.columns if not is_declared(column.name)}
    columns, inputs = list(state.origin.columns), {}
    for name, source in (declared | dict(zip(others, others, strict=True))).items():
        if not find_column(columns, source) and (last := _last_sent(name, source, earlier)):
            sent = find_column(columns, last.name)
            if name in others and sent:
                continue
            if sent and not is_asked_for(sent.name):
                columns.remove(sent)
            columns.append(replace(last, name=source, compared=name not in others or others[name].compared))
        if found := find_column(columns, source):
            inputs[name] = found.name
    return replace(state.origin, columns=tuple(columns), inputs=tuple(inputs.items()))


def _last_sent(name: str, source: str, origins: Sequence[Origin]) -> Column | None:
    """The latest source column that was called `source`, or that filled the table's column `name`."""
    for origin in reversed(origins):
        filling = next((one for filled, one in origin.inputs if filled.casefold() == name.casefold()), "")
        if found := find_column(origin.columns, source) or find_column(origin.columns, filling):
            return found
    return None


def _stored_columns(store: Store, state: State, kind: Kind) -> tuple[str, ...]:
    paths = [store.folder / file.path for file in state.stored(kind)]
    return tuple(row[0] for row in store.rows(f"DESCRIBE FROM {read_parquet(paths)}")) if paths else ()


def _among(names: Iterable[str]) -> Callable[[str], bool]:
    folded = set(map(str.casefold, names))
    return lambda name: name.casefold() in folded


def _of_version(origin: Origin, is_stored: Callable[[str], bool], name: str) -> str:
    raw = identifier(RAW + name) if is_stored(name) else _ABSENT
    return raw if name.startswith((WAY, REAL)) else sent_text(origin, name, raw)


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
