"""The tables as they stood at an earlier run or time."""

from collections.abc import Iterable
from datetime import UTC, datetime

from stagepost.core.errors import ContractError
from stagepost.core.names import string
from stagepost.core.schema import Layout
from stagepost.staging.state import State
from stagepost.staging.store import Store


def moment(store: Store, state: State, when: int | datetime) -> datetime | None:
    """The table's stamp when run `when` had ended, or the time itself; None if nothing was loaded by then."""
    if isinstance(when, datetime):
        stamp: datetime | None = when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when
    elif not store.rows(f"SELECT 1 FROM meta.runs WHERE run_id = {when}"):
        raise ContractError(f"'{store.contract.name}' has no run {when}. `stagepost status` lists its runs.")
    else:
        stamp = store.state_after_run(state.name, when).stamp
    if stamp and state.pruned_before and _still_so_at(store, when, stamp) < state.pruned_before:
        raise ContractError(
            f"The history of {state.name} before {state.pruned_before:%Y-%m-%d %H:%M} UTC was pruned, "
            "or the table was made afresh then."
        )
    return stamp


def _still_so_at(store: Store, when: int | datetime, stamp: datetime) -> datetime:
    """A time at which the table still stood as it did at `stamp`."""
    if isinstance(when, datetime):
        return stamp
    started: datetime = store.rows(f"SELECT started FROM meta.runs WHERE run_id = {when}")[0][0]
    return max(stamp, started)


def as_of(store: Store, state: State, layout: Layout, when: int | datetime, *, raw: Iterable[str] = ()) -> str:
    """A SELECT of the versions that were current then, with the store's own columns."""
    stamp = moment(store, state, when)
    then = f"_sp_at <= {string(stamp)} AND coalesce(_sp_ended_at > {string(stamp)}, true)" if stamp else "false"
    return f"SELECT * FROM ({store.relations(state).history(layout, raw=raw)}) WHERE {then}"
