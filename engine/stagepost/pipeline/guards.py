"""The checks that stop a bad run before it commits anything."""

from collections.abc import Mapping

from stagepost.core.errors import StagepostError
from stagepost.staging.design import Design
from stagepost.staging.merge import Counts

GUARDED_FROM_ROWS = 100


def check_schema(design: Design) -> None:
    if design.schema_changes and design.spec.on_schema_change == "fail":
        raise StagepostError(
            "Its columns have changed, and on_schema_change is `fail`. Set it to `evolve` to load them."
        )


def check_rejects(design: Design, counts: Counts, failures: Mapping[str, int], reject_file: str) -> None:
    if not counts.rejected:
        return
    limit = design.spec.max_rejected
    found = f"{counts.rejected:,} of {counts.read:,} rows were rejected"
    advice = (
        f"Nothing was loaded. The commonest reason is {max(failures, key=failures.__getitem__)}: see {reject_file}."
    )
    if limit and not limit.permits(counts.rejected, counts.read):
        raise StagepostError(f"{found}, which is over max_rejected ({limit}). {advice}")
    if design.origin.rejects_expected and counts.rejected == counts.read:
        raise StagepostError(f"{found}: no row is good. {advice}")


def check_deletes(design: Design, counts: Counts, held: int, *, is_replay: bool) -> None:
    limit = design.spec.max_deleted
    # Without a key, a changed row is one deletion and one insertion. So is one whose key a replay cleans.
    lost = counts.deleted if design.layout.key and not is_replay else counts.deleted - counts.inserted
    if lost <= 0 or (limit and limit.permits(lost, held)):
        return
    empties = counts.deleted == held and not counts.inserted
    if limit or empties or (held >= GUARDED_FROM_ROWS and lost * 2 > held):
        raise StagepostError(
            f"This run would retire {lost:,} of its {held:,} rows, so nothing was changed. If the source is right, "
            f"run it with --force, or {'raise' if limit else 'set'} the table's max_deleted (a count or a percentage)."
        )
