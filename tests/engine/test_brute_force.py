"""The ledger against a sum kept for each row and person, of what was really handed to the noise.

The only column is each row's own id, as a category, so a tally's counts name the rows in it.
"""

import random
from collections import Counter
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import accept_window
from dpw_tasks.errors import InputError
from dpw_tasks.exact.sources.table import open_table
from dpw_tasks.exact.windows.windowed import split_into_windows
from dpw_tasks.results import Finding, Profile

DAYS, A_DAY = 8, 70
IDS = [str(row) for row in range(DAYS * A_DAY)]
UTC_DAYS = [{"column": "at", "every": every} for every in ("1d", "2d", "3d", "1w")]
OTHERS = [
    None,
    {"column": "at", "every": "2d", "timezone": "Asia/Tokyo"},
    {"column": "label"},
    {"column": "shelf"},
    {"column": "number", "every": 100},
    {"column": "number", "every": 150},
]


class World:
    def __init__(self, site, seed, monkeypatch, resident=False):
        self.site, self.random = site, random.Random(seed)
        self.rows, self.people, self.monitor = Counter(), Counter(), None
        self.cap = self.random.choice([30, 60, 1000])
        draw = np.random.default_rng(seed)
        numbers = np.arange(len(IDS))
        self.person = numbers // A_DAY * 40 + draw.integers(0, 200, len(IDS))
        if resident:  # one person is in every window, so the worst case is a real one
            self.person[::A_DAY] = -1
        self.frame = pl.DataFrame(
            {
                "id": IDS,
                "person": self.person,
                "number": numbers,
                "at": [
                    datetime(2024, 1, 1) + timedelta(days=1) * (row + 0.5) / A_DAY for row in range(len(IDS))
                ],
                "label": [f"w{row // (2 * A_DAY)}" for row in numbers],
                "shelf": draw.choice(list("abc"), len(IDS)),
            }
        )
        self.keep(self.frame)
        monkeypatch.setattr("dpw_tasks.releases.assess.assess", self.assess)
        monkeypatch.setattr("dpw_tasks.releases.profile.release_profile", self.release)

    def keep(self, frame):
        frame.write_parquet(self.site.folder / "table.parquet")

    def pay(self, epsilon, *tallies):
        rows = [
            row
            for tally in tallies
            for row in np.repeat(range(len(IDS)), tally.totals()["id"][: len(IDS)].round().astype(int))
        ]
        assert len(rows) == sum(tally.rows for tally in tallies)
        for row in rows:
            self.rows[row] += Fraction(str(epsilon))
        if self.monitor.data.unit:
            appearances = Counter(self.person[rows])
            assert max(appearances.values()) <= len(tallies)
            for person in appearances:
                self.people[person] += Fraction(str(epsilon))

    def assess(self, design, current, reference, grant):
        private = not (reference is None or isinstance(reference, Profile) or self.public)
        self.pay(design.test.epsilon, current, *[reference] * private)
        return Finding(status="ok")

    def release(self, design, tally, grant):
        epsilon = grant.left
        self.pay(epsilon, tally)
        return Profile(rows=tally.rows, epsilon=epsilon, columns={})

    def labels(self, config):
        monitor = load_monitor(config)
        return [w.label for w in split_into_windows(open_table(monitor.data, monitor.columns)).windows]

    def new_monitor(self, name, window, unit):
        pick = self.random.choice
        unit = unit if window or not unit else {"column": unit["column"]}  # max_windows needs windows
        settings = {
            "data": {"window": window, "unit": unit},
            "columns": {"id": {"categories": IDS, "tolerance": 0.1}},
            "epsilon": pick([7, 7.1, 12.3]),
            "cap": self.cap,
        }
        references = [{"distribution": {"id": dict.fromkeys(IDS, 1 / len(IDS))}}]
        if window:
            labels = self.labels(self.site.monitor(name, reference={"lag": 1}, **settings))
            fixed = {"window": pick(labels)}
            references += [fixed, {**fixed, "public": True}, {**fixed, "release": {"epsilon": 9.9}}]
            references += [{"lag": 1}, {"lag": 2}, *[{"from": labels[0], "to": labels[1]}] * (not unit)]
        return self.site.monitor(name, reference=pick(references), **settings)

    def act(self, config):
        self.monitor, label = load_monitor(config), self.random.choice(self.labels(config))
        accepted = any(
            e.kind == "accept" and e.monitor == self.monitor.name for e in self.site.store.entries()
        )
        self.public = self.monitor.reference.public and not accepted
        action = self.random.choice(["backfill", "backfill", "run", "rerun", "rerun", "accept"])
        try:
            if action == "backfill":
                self.site.backfill(config)
            elif action == "accept":
                accept_window(config, self.site.store, label or "", "a test")
            else:
                self.site.run(config, label, rerun=action == "rerun")
        except InputError as error:
            assert any(words in str(error) for words in ("reference", "accept", "fewer than"))

    def play(self, windows, units, between=lambda: None):
        """Yields the ledger's total and the true one, after each of some random commands."""
        pick = self.random.choice
        configs = [self.new_monitor(name, pick(windows), pick(units)) for name in "abc"]
        for _ in range(7):
            self.act(pick(configs))
            spent = Fraction(self.site.spent())
            assert spent <= self.cap
            yield spent, max([0, *self.rows.values(), *self.people.values()])
            between()
        assert self.rows


def people(*limits):
    return [{"column": "person", **({"max_windows": limit} if limit else {})} for limit in limits]


@pytest.mark.parametrize("seed", range(8))
def test_windows_of_one_column_are_charged_exactly(sqlite_site, monkeypatch, seed):
    windows = [*UTC_DAYS, None] if seed % 4 else OTHERS[-2:] if seed else [{"column": "label"}]
    for spent, true in World(sqlite_site, seed, monkeypatch).play(windows, [None]):
        assert spent == true


@pytest.mark.parametrize("seed", range(4))
def test_a_person_in_every_window_is_charged_exactly(sqlite_site, monkeypatch, seed):
    for spent, true in World(sqlite_site, seed, monkeypatch, resident=True).play(
        [*UTC_DAYS, None], people(None)
    ):
        assert spent == true


@pytest.mark.parametrize("seed", range(10))
def test_no_row_or_person_is_charged_more_than_the_ledger_says(sqlite_site, monkeypatch, seed):
    units = people(None, 1, 2, 3) if seed % 2 else [None]
    for spent, true in World(sqlite_site, seed, monkeypatch).play(UTC_DAYS + OTHERS, units):
        assert spent >= true


@pytest.mark.parametrize("seed", range(4))
def test_max_windows_holds_when_old_rows_are_deleted(site, monkeypatch, seed):
    world = World(site, seed, monkeypatch, resident=True)
    world.cap, starts = 1000, iter(range(1, 8))

    def forget_a_day():
        world.keep(world.frame.slice(min(next(starts), 5) * A_DAY))

    for spent, true in world.play(UTC_DAYS[:1], people(1 + seed % 2), forget_a_day):
        assert spent >= true
