"""Random histories of a table and its store: the ledger against the rows that each draw really read.

The test keeps its own copy of the table, and adds each result's epsilon to the rows that were in its window
and its reference at that moment. The monitor runs after each change, since row counts show a move only if
other rows have not yet filled its place.
"""

import random
import shutil
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from itertools import count

import polars as pl
import pytest

from dpw_tasks.engine import audit_window, backfill
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store
from testkit.sites import NORMAL, write_monitor

FIRST, A_DAY, STEPS = date(2024, 1, 1), 40, 8
CHANGES = ("append", "late_rows", "restate", "move", "move", "delete_old", "rename", "edit", "restore")


class History:
    def __init__(self, folder, seed):
        self.folder, self.random, self.ids = folder, random.Random(seed), count()
        self.url, self.cap = f"sqlite:///{folder}/store.db", self.random.choice([20, 45, 1000])
        self.name, self.file, self.every, self.epsilon, self.reference = "m", "table.parquet", 1, 5, NORMAL
        self.days, self.lost, self.today, self.backups = {}, Counter(), -1, []
        self.append()

    def append(self):
        """Two days, so that windows of either length are whole."""
        for _ in range(2):
            self.today += 1
            self.days |= {next(self.ids): self.today for _ in range(A_DAY)}

    def late_rows(self):
        day = self.random.choice(list(self.days.values()))
        self.days |= {next(self.ids): day for _ in range(self.random.choice([1, 20]))}

    def restate(self):
        """Each run writes new values."""

    def move(self):
        moved = self.random.sample(list(self.days), self.random.choice([1, 15]))
        self.append()
        self.days |= dict.fromkeys(moved, self.today)

    def delete_old(self):
        oldest = min(self.days.values())
        self.days = {row: day for row, day in self.days.items() if day != oldest}
        self.append()

    def rename(self):
        what = self.random.choice(["name", "file"])
        setattr(self, what, "x" + getattr(self, what))

    def edit(self):
        self.every, self.epsilon = self.random.choice([1, 2]), self.random.choice([4, 7])
        self.reference = self.random.choice([NORMAL, {"lag": 1}])

    def restore(self):
        shutil.copy(self.random.choice(self.backups), self.folder / "store.db")
        with suppress(InputError):
            self.run()
        self.check_cap()
        with Store.open(self.url) as store, store.writing() as db:
            store.ledger.reconcile(db, "a restore")
        self.random.choice([self.move, self.restate])()

    def run(self):
        days = [FIRST + timedelta(days=day) for day in self.days.values()]
        values = [self.random.gauss(0, 1) for _ in days]
        pl.DataFrame({"day": days, "x": values}).write_parquet(self.folder / self.file)
        data = {
            "path": self.file,
            "window": {"column": "day", "every": f"{self.every}d", "start": str(FIRST)},
        }
        config = write_monitor(self.folder, self.name, data, self.epsilon, self.cap, reference=self.reference)
        whole = self.random.random() < 0.6
        for result in backfill(config, self.url) if whole else [audit_window(config, self.url)]:
            if result.epsilon_spent and not result.replayed:
                labels = [result.window] + [result.reference.split()[-1]] * ("lag" in self.reference)
                read = {(date.fromisoformat(label) - FIRST).days // self.every for label in labels}
                rows = [row for row, day in self.days.items() if day // self.every in read]
                self.lost.update(dict.fromkeys(rows, result.epsilon_spent))

    def check_cap(self):
        assert max(self.lost.values()) <= self.cap

    def play(self):
        for step in range(STEPS):
            self.run()
            self.check_cap()
            with Store.open(self.url) as store:
                assert max(self.lost.values()) <= store.budgets()[0].spent
            self.backups.append(shutil.copy(self.folder / "store.db", self.folder / f"backup{step}"))
            getattr(self, self.random.choice(CHANGES))()


@pytest.mark.parametrize("seed", range(3))
def test_no_row_loses_more_than_the_ledger_says_or_the_cap(tmp_path, seed):
    History(tmp_path, seed).play()


def test_a_ledger_that_overlooks_moved_rows_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr("dpw_tasks.store.moves.find", lambda *_: None)
    history = History(tmp_path, 0)
    history.run()
    history.move()
    with pytest.raises(AssertionError):
        history.play()
