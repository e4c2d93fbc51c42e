"""The files that tell people which rows stand rejected."""

import json
from collections.abc import Mapping

from stagepost.core.names import file_name
from stagepost.staging.merge import Counts
from stagepost.staging.state import State
from stagepost.staging.workspace import Workspace


def write_reports(work: Workspace, state: State, counts: Counts, failures: Mapping[str, int]) -> None:
    """Describes the input as it now stands. `state` lists the rejects, and is not committed if the table failed."""
    contract = work.store.contract
    folder = contract.project / "output" / contract.name / "reports"
    folder.mkdir(parents=True, exist_ok=True)
    report = {
        "input rows": counts.read,
        "valid rows": counts.read - counts.rejected,
        "rejected rows": counts.rejected,
        "validation failures": dict(failures),
    }
    (folder / f"{file_name(state.name)}_report.json").write_text(json.dumps(report, indent=2), encoding="utf-8")
