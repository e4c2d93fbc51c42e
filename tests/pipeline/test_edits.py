"""However a feed and its contract were edited on the way, the table ends as if it had been loaded by the last one."""

from datetime import date, timedelta
from functools import partial
from random import Random

import pytest

from stagepost.pipeline.prune import prune
from stagepost.pipeline.restore import restore
from tests.faults.story import succeeded
from tests.pipeline.test_recleaning import APPEND, KEYLESS, LOWER, UPSERT, contract, held, replayed
from tests.support.soak import shortened

SEEDS = shortened(1, range(150))


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_in_any_order_neither_lose_a_value_nor_double_a_row(project, seed):
    random, table = Random(seed), (APPEND, KEYLESS, UPSERT)[seed % 3]
    columns = {"a": {}, "v": {"from": "v0"}, "n": {"type": "int"}, "d": {"type": "date"}}
    sent, runs = [], []
    for day in range(6):
        edit = random.choice(["a", "v", "rename", "to text", None])
        if edit in ("a", "v"):
            columns[edit]["clean"] = random.choice([[], ["lower"], ["upper"]])
        elif edit == "rename":
            columns["v"]["from"] = f"v{day}"
        elif edit == "to text":
            columns["n"] = {}
        contract(project, table, **columns)
        month_first, has_n = random.random() < 0.5, random.random() < 0.7
        rows = [(f"Key{day}{at}", f"Value{day}", f"00{day}" * has_n, date(2025, 3, at)) for at in (4, 25)]
        lines = [["a", columns["v"]["from"], "d", "n"]]
        lines += [[a, v, f"{d:%m/%d/%Y}" if month_first else f"{d:%d/%m/%Y}", n] for a, v, n, d in rows]
        for path in project.folder.glob("*.csv"):
            path.unlink()
        project.write(random.choice(["feed.csv", f"{day}.csv"]), "\n".join(",".join(one[: 3 + has_n]) for one in lines))
        runs.append(succeeded(project, project.run()).run_id)
        sent.append(rows)
        chore = random.choice(["replay", "prune", "restore", None])
        if chore == "replay":
            replayed(project)
        elif chore == "prune":
            succeeded(project, project.run(partial(prune, keep=timedelta(0))))
            runs = [None] * len(runs)
        elif chore == "restore" and (earlier := [at for at, run in enumerate(runs) if run]):
            back = random.choice(earlier)
            succeeded(project, project.run(partial(restore, run_id=runs[back])))
            runs, sent = runs[: back + 1], sent[: back + 1]
    columns["a"], columns["v"], columns["n"] = LOWER, columns["v"] | {"clean": ["upper"]}, {}
    contract(project, table, **columns)
    replayed(project)
    expected = sorted((a.lower(), v.upper(), n or None, d) for rows in sent for a, v, n, d in rows)
    assert held(project, "a, v, n, d") == expected
