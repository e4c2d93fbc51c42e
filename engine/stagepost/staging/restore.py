"""Returns a table to how an earlier run left it, by a new batch. No version is lost, so that can be undone too."""

from dataclasses import replace

from stagepost.staging.as_of import as_of
from stagepost.staging.merge import Counts, Policy, compare, write_batch
from stagepost.staging.raw import BATCH_OF_RAW_FORM, STORED_IN, raw_columns
from stagepost.staging.state import State
from stagepost.staging.validate import Checked
from stagepost.staging.workspace import Workspace


def restore_table(work: Workspace, state: State, to_run: int, run_id: int, *, retire: bool) -> tuple[State, Counts]:
    store = work.store
    raw = raw_columns(store, state)
    then = as_of(store, state, state.layout, to_run, raw=raw)
    then = f"SELECT * REPLACE (CAST({BATCH_OF_RAW_FORM} AS VARCHAR) AS {STORED_IN}) FROM ({then})"
    rows = work.table("restored", f"SELECT _sp_id AS _sp_was, row_number() OVER () AS _sp_row FROM ({then})")

    def numbered(versions: str) -> str:
        return (
            f"SELECT * EXCLUDE (_sp_id, _sp_was, _sp_run, _sp_at) FROM ({versions}) JOIN restored ON _sp_id = _sp_was"
        )

    work.view("typed", numbered(then))
    work.db.execute("CREATE OR REPLACE TEMP TABLE failures (_sp_row BIGINT, rule VARCHAR)")
    children = {}
    for number, child in enumerate(state.layouts[1:]):
        if state.stored("versions", child.name):
            children[child.name] = f"restored_child_{number}"
            work.view(children[child.name], numbered(store.relations(state).versions(child)))
    checked = Checked(raw=raw, landed={}, children=children, failures=0, overtaken=0, notes=())
    policy = Policy("typed" if retire else None, is_replay=True)
    # A column that the source has since lost is compared too, as its values are to come back.
    whole = replace(state.layout, columns=tuple(replace(column, compared=True) for column in state.layout.columns))
    counts = compare(work, replace(state, layouts=(whole, *state.layouts[1:])), checked, rows, policy)
    restored = write_batch(work, state.next_batch(), checked, counts, policy, run_id)

    was = store.state_after_run(state.name, to_run)
    rejects = next((file for file in was.stored("rejects") if (store.folder / file.path).exists()), None)
    memory = was.memory
    if isinstance(state.memory, dict) and "shape" in state.memory:
        # The columns stay as they are today, so each must go on standing for the same place in the JSON.
        memory = (memory or {}) | {"shape": state.memory["shape"]}
    restored = replace(
        restored, files=restored.files_with("rejects", rejects), cursor=was.cursor, memory=memory, version=None
    )
    if was.origin.columns and not state.origin.is_json:
        restored = replace(restored, origin=was.origin)
    # The rows are as the contract of that time cleaned them, and as its types spelled them.
    uncleaned = was.uncleaned if was.layouts == state.layouts else "restored"
    restored = replace(restored, identity=was.identity, uncleaned=uncleaned)
    # Without its index the cursor is not trusted, so the next run compares every row.
    restored = replace(restored, files=restored.files_with("cursor", None))
    store.commit(restored, run_id)
    return restored, counts
