"""Commands and mishaps in any order, against a plain model of what each table must then hold."""

import shutil
from collections import Counter
from datetime import timedelta
from functools import partial
from random import Random

import pytest

from stagepost.pipeline.prune import prune
from stagepost.pipeline.replay import replay
from stagepost.pipeline.republish import republish
from stagepost.pipeline.restore import restore, restore_from_target
from stagepost.pipeline.verify import verify
from tests.faults.story import succeeded
from tests.support.soak import SEED, shortened, soak_only

# Cleaning a value twice shows, so a command that takes a cleaned value for a raw one is caught.
COLUMNS = {"id": {"type": "int"}, "v": {"clean_sql": "v || '!'"}}
TABLES = {
    "versions": {"load": "incremental", "key": "id"},
    "latest": {"load": "upsert", "key": "id"},
    "snapshot": {"load": "truncate"},
    "log": {"load": "append"},
}


class History:
    def __init__(self, project, random):
        self.project, self.random = project, random
        self.held, self.after_run = {name: set() for name in TABLES}, {}
        tables = {name: {"from": "item.csv", "columns": COLUMNS, **spec} for name, spec in TABLES.items()}
        project.contract(tables, source={"path": "data"})
        self.ingest()
        self.back_up()

    def run(self, job):
        self.after_run[succeeded(self.project, self.project.run(job)).run_id] = self.held

    def ingest(self):
        source = {key: self.random.choice("abc") for key in self.random.sample(range(8), 6)}
        self.project.write("data/item.csv", "id,v\n" + "".join(f"{key},{v}\n" for key, v in source.items()))
        rows = {(key, f"{v}!") for key, v in source.items()}
        latest = set((dict(self.held["latest"]) | dict(rows)).items())
        self.held = {"versions": rows, "latest": latest, "snapshot": rows, "log": self.held["log"] | rows}
        self.after_run[succeeded(self.project, self.project.run()).run_id] = self.held

    def undo(self):
        different = [run for run, held in self.after_run.items() if held != self.held]
        run_id = self.random.choice(different or [max(self.after_run)])
        self.held = self.after_run[run_id]
        self.run(partial(restore, run_id=run_id))

    def replay(self):
        self.run(replay)

    def prune(self):
        self.run(partial(prune, keep=timedelta(0)))

    def prune_history(self):
        self.after_run.clear()
        self.run(partial(prune, keep=timedelta(0), history=True))

    def lose_staging(self):
        shutil.rmtree(self.project.folder / "staging")
        self.after_run.clear()
        self.ingest()

    def rebuild_staging(self):
        self.after_run.clear()
        self.run(restore_from_target)
        # Until the source has been read again, there is nothing to replay.
        self.ingest()

    def lose_target(self):
        (self.project.folder / "target.sqlite").unlink()
        self.run(republish)

    def back_up(self):
        shutil.copyfile(self.project.folder / "target.sqlite", self.project.folder / "backup")

    def return_to_backup(self):
        shutil.copyfile(self.project.folder / "backup", self.project.folder / "target.sqlite")
        self.ingest()

    def damage_target(self):
        self.project.execute(*(f"UPDATE {name} SET v = 'bent' WHERE id < 4" for name in TABLES))
        self.run(partial(verify, repair=True))

    def play(self, steps):
        for done, step in enumerate(steps, 1):
            getattr(self, step)()
            for name, rows in self.held.items():
                current = self.project.rows(f"SELECT id, v FROM {name} {'WHERE current_record' * (name == 'versions')}")
                assert Counter(current) == Counter(rows), f"{name} after {steps[:done]}"
        succeeded(self.project, self.project.run(verify))


STEPS = [name for name in vars(History) if name not in ("run", "play") and not name.startswith("_")]
KNOWN = [
    "ingest prune undo replay",
    "lose_staging replay return_to_backup undo",
    "ingest rebuild_staging ingest prune_history return_to_backup damage_target",
    "lose_staging lose_staging return_to_backup lose_target ingest",
]


@pytest.mark.parametrize("steps", shortened(2, KNOWN))
def test_commands_that_build_on_each_other_bend_no_row(project, steps):
    History(project, Random(1)).play(steps.split())


@soak_only
@pytest.mark.parametrize("number", range(10))
def test_commands_in_any_order_bend_no_row(project, number):
    random = Random(f"{SEED} {number}")
    History(project, random).play(random.choices([*STEPS, "ingest", "ingest", "undo"], k=15))
