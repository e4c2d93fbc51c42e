"""kill -9 at random moments, also while a run is recovering from the kill before."""

from collections import Counter
from datetime import timedelta
from functools import partial
from itertools import pairwise
from random import Random

import pytest

from stagepost.pipeline.ingest import ingest
from stagepost.pipeline.prune import prune
from stagepost.pipeline.restore import restore
from tests.faults.processes import run_apart
from tests.faults.story import assert_sound, first_day, held, second_day, succeeded
from tests.support.soak import SEED, SOAK, shortened

KILLS_OF_EACH_STEP = 25 if SOAK else 1
STEPS = ("first load", "delta", "restore", "prune")


def job_of(step, project, first_run):
    if step == "first load":
        first_day(project)
    if step == "delta":
        second_day(project)
    undo, free = partial(restore, run_id=first_run), partial(prune, keep=timedelta(0), history=True)
    return {"restore": undo, "prune": free}.get(step, ingest)


@pytest.mark.parametrize("kind", shortened(1, ["sqlite", "mysql"]))
def test_runs_that_are_killed_at_random_end_where_unbroken_ones_do(new_project, kind):
    unbroken, expected, seconds = new_project(kind), {}, {}
    for step in STEPS:
        result, seconds[step] = run_apart(unbroken, job_of(step, unbroken, 1))
        succeeded(unbroken, result)
        expected[step] = held(unbroken)
    assert all(expected[one] != expected[other] for one, other in pairwise(STEPS))

    random, kills = Random(f"{SEED} {kind}"), Counter()
    while min(kills[step] for step in STEPS) < KILLS_OF_EACH_STEP:
        project, first_run = new_project(kind), None
        for step in STEPS:
            job, result = job_of(step, project, first_run), None
            for _ in range(min(random.randint(1, 4), KILLS_OF_EACH_STEP - kills[step])):
                result, worked = run_apart(project, job, kill_after=random.random() * seconds[step])
                if result:
                    seconds[step] = (seconds[step] + worked) / 2
                    break
                kills[step] += 1
            result = succeeded(project, result or project.run(job))
            first_run = first_run or result.run_id
            assert_sound(project, expected[step])
        assert project.rows("SELECT run_id FROM {run_history} WHERE run_status = 'running'") == []
    print(f"{kind}: killed {dict(kills)}")
