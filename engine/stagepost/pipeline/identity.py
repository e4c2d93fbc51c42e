"""Tells whether today's contract would know a table's held rows when the source sends them again."""

from stagepost.contract.model import ColumnSpec, TableSpec
from stagepost.core.errors import StagepostError
from stagepost.core.names import counted, digest
from stagepost.core.schema import Layout, find_column
from stagepost.pipeline.references import rules_digest
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.sources.base import SourceTable
from stagepost.staging.design import Design
from stagepost.staging.project_sql import project_macros
from stagepost.staging.raw import RawRows
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace

_NOT_ABOUT_ROWS = {"chunksize", "active", "max_deleted", "max_rejected"}


def identity(run: Run, job: Job, layout: Layout) -> str:
    """A digest of the cleaning that decides whether an incoming row is one that `append` or `upsert` holds already."""
    names = _identifying(layout)
    declared = {name.casefold(): column for name, column in job.spec.columns.items()}
    ways = {
        name: way
        for name in sorted(map(str.casefold, names))
        if name in declared and (way := _cleaning(declared[name]))
    }
    macros = [file.checksum for file in project_macros(run.contract)] if ways else []
    return digest(repr((ways, macros, _cleaning(job.spec) if names else {})), 32)


def _identifying(layout: Layout) -> tuple[str, ...]:
    return {"append": layout.names, "upsert": layout.key}.get(layout.load, ())


def _cleaning(spec: ColumnSpec | TableSpec) -> dict[str, object]:
    keys = ("clean", "clean_sql", "keep_case", "date_order", "decimal", "null_values")
    return {key: value for key in keys if (value := getattr(spec, key, None))}


def rules_of(run: Run, job: Job) -> tuple[str, str]:
    spec = job.spec.model_dump_json(exclude=_NOT_ABOUT_ROWS, exclude_defaults=True)
    return spec, rules_digest(run.contract, job.name)


def is_cleaned_otherwise(run: Run, job: Job, state: State) -> bool:
    """Whether rows are held that today's contract would not know again, and that it may be able to clean."""
    if job.is_model or not (state.origin.columns and _holds_rows_by_identity(state)):
        return False
    sent = {column.name: column.type for column in state.origin.columns}
    today = {name.casefold(): sent[source] for name, source in state.origin.inputs}
    today |= {name.casefold(): column.type for name, column in job.spec.columns.items() if column.type}
    # As text, a cell is what the source sent: 007, which is held as 7.
    turns_to_text = any(
        today.get(name.casefold(), held).is_text and not held.is_text
        for name in _identifying(state.layout)
        for held in [state.layout.column(name).type]
    )
    has_new_rules = state.uncleaned not in ("", digest(repr(rules_of(run, job))))
    is_edited = state.identity != identity(run, job, state.layout)
    return turns_to_text or has_new_rules or is_edited or _comes_from_elsewhere(job.spec, state)


def _comes_from_elsewhere(spec: TableSpec, state: State) -> bool:
    """Whether a column that tells rows apart has been given another `from`."""
    inputs = dict(state.origin.inputs)
    for name, declared in () if state.origin.is_json else spec.columns.items():
        held, source = find_column(state.layout.columns, name), declared.from_ or name
        if held and held.compared and held.name in _identifying(state.layout):
            sent = find_column(state.origin.columns, source)
            was = inputs.get(held.name)
            if (was.casefold() != source.casefold()) if was else sent:
                return True
    return False


def refuse_loading_twice(run: Run, job: Job, work: Workspace, state: State, table: SourceTable, design: Design) -> None:
    """A row with no raw form can't be cleaned again, and so would not be known when it comes cleaned in a new way."""
    if job.is_model or run.options.force or not _holds_rows_by_identity(state):
        return
    turns_to_text = design.origin.as_typed_by_people and any(
        design.layout.column(name).type.is_text > state.layout.column(name).type.is_text
        for name in _identifying(state.layout)
    )
    is_edited = turns_to_text or state.identity != identity(run, job, state.layout)
    if not is_edited:
        return
    raw = table.detail if job.is_replay else RawRows(run.store, state, job.spec)
    if rows := work.count(raw.unknown()):
        raise StagepostError(
            f"Its cleaning has changed, and {counted(rows, 'row')} can't be cleaned again, for having come from the "
            "target, or without a column that `clean_sql` now names. Any that the edit changes would load twice. If it "
            "changes none, run this with --force. Otherwise undo the edit, or load the table under a new name."
        )


def _holds_rows_by_identity(state: State) -> bool:
    return bool(state.identity and state.current_rows and _identifying(state.layout))
