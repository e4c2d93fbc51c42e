"""`just test` runs each scenario once. `just soak` repeats them with more seeds, targets and load methods."""

import os

import pytest

SOAK = os.environ.get("STAGEPOST_SOAK") == "1"
SEED = int(os.environ.get("STAGEPOST_SOAK_SEED", "1"))

soak_only = pytest.mark.skipif(not SOAK, reason="Runs in `just soak`.")


def shortened(count, cases):
    """The first `count` cases; in the soak, all of them."""
    return list(cases)[: None if SOAK else count]
