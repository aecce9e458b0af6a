"""Random histories: the ledger against what each row and person really lost.

The only column is each row's own id, as a category, so a histogram's counts name the rows in it. The real
releases run, and every call to a sampler is added to the loss of the rows that the release was given.
"""

import random
import re
from collections import Counter
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.windows.windowed import split_into_windows
from dpw_tasks.engine import accept_window, cost, link_source, pooling
from dpw_tasks.errors import InputError
from dpw_tasks.measure import assess, summary
from dpw_tasks.plan.lifetime import budget_forecast
from dpw_tasks.privacy import mechanisms
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.sources.table import open_table
from dpw_tasks.store import reserves, spending

DAYS, A_DAY = 6, 45
IDS = [str(row) for row in range(DAYS * A_DAY)]
UNIFORM = {"distribution": {"id": dict.fromkeys(IDS, 1 / len(IDS))}}
UTC_DAYS = [{"column": "at", "every": every} for every in ("1d", "2d", "3d")]
LABELS = {"column": "label"}
NUMBERS = [{"column": "number", "every": 60}, {"column": "number", "every": 100}]
OTHERS = [
    None,
    {"column": "at", "every": "2d", "timezone": "Asia/Tokyo"},
    {"column": "at", "every": "1d", "start": "2024-01-02"},
    {"column": "Label"},
    *[LABELS] * 3,
    *NUMBERS,
]


class Losses:
    """`granted` is all that the releases were allowed to spend, and `drawn` what they did."""

    def __init__(self, site, monkeypatch, person):
        self.granted, self.drawn, self.monitor, self._person = Counter(), Counter(), None, person
        self._site, self._costs = site, []
        for name in ("add_noise", "noisy_max"):
            monkeypatch.setattr(mechanisms, name, self._sampler(getattr(mechanisms, name)))
        monkeypatch.setattr(Grant, "_release", self._disjoint(Grant._release))
        for module, name in ((assess, "assess"), (assess, "assess_pool"), (summary, "release_reference")):
            monkeypatch.setattr(module, name, self._release(getattr(module, name)))

    def _public(self):
        """Acceptances here are private, and the ledger's entry says which reference was used."""
        return self.monitor.reference.public and self._site.charges()[-1].settings["reference"].get("public")

    def _sampler(self, real):
        return lambda *given: self._costs.append(given[-1]) or real(*given)

    def _disjoint(self, real):
        def draw(*given):
            before, noised = len(self._costs), real(*given)
            self._costs[before:] = [max(self._costs[before:], default=0)]
            return noised

        return draw

    def _release(self, real):
        def release(design, *samples_and_grant, **options):
            *samples, grant = samples_and_grant
            self._costs, granted = [], grant.unspent
            released = real(design, *samples, grant, **options)
            assert self._costs
            private = [each for each in samples[: 1 if self._public() else 2] if isinstance(each, Histogram)]
            counts = [np.rint(histogram.totals()["id"][: len(IDS)]).astype(int) for histogram in private]
            rows = np.repeat(range(len(IDS)), sum(counts))
            assert len(rows) == sum(histogram.rows for histogram in private)
            people = [f"person {each}" for each in self._person[rows]] if self.monitor.data.unit else []
            for whose, times in Counter([*rows, *people]).items():
                self.drawn[whose] += times * sum(self._costs)
                self.granted[whose] += granted
            return released

        return release


class World:
    """One table, kept as two files: its first day, and the rest."""

    def __init__(self, site, seed, monkeypatch, resident=False):
        self.site, self.random, self.settings = site, random.Random(seed), {}
        self.cap, self.folder, self.form = self.random.choice([40, 80, 1000]), "first", "csv"
        draw, numbers = np.random.default_rng(seed), np.arange(len(IDS))
        person = numbers // A_DAY * 400 + draw.integers(0, 600, len(IDS))
        if resident:  # one person is in every window, so the worst case is a real one
            person[::A_DAY] = -1
        start, step = datetime(2024, 1, 1), timedelta(days=1) / A_DAY
        self.frame = pl.DataFrame(
            {
                "id": IDS,
                "person": person,
                "number": numbers,
                "at": [start + step * (row + 0.5) for row in range(len(IDS))],
                "label": [f"{1 + row // A_DAY:02}" for row in numbers],
                "Label": [f"{11 + row % 3}" for row in numbers],
            }
        )
        self.write()
        self.losses = Losses(site, monkeypatch, person)
        monkeypatch.setattr(pooling, "MOST_WINDOWS", 2)

    def write(self):
        (folder := self.site.folder / self.folder).mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        for name, part in (("a", self.frame.head(A_DAY)), ("b", self.frame.slice(A_DAY))):
            getattr(part, f"write_{self.form}")(folder / f"{name}.{self.form}")

    def respell(self):
        label = pl.col("label")
        padded = self.frame["label"].dtype == pl.String
        self.frame = self.frame.with_columns(label.cast(int) if padded else label.cast(str).str.zfill(2))
        self.write()

    def convert(self):
        self.form = {"csv": "parquet", "parquet": "csv"}[self.form]
        self.respell()

    def move(self):
        self.folder += "m"
        self.write()

    def symlink(self):
        (self.site.folder / f"{self.folder}s").symlink_to(self.site.folder / self.folder)
        self.folder += "s"

    def config(self, name):
        settings = dict(self.settings[name])
        data, reference = {"path": self.folder, **settings.pop("data")}, settings.pop("reference")
        if "dataset" in reference:
            reference = {"path": f"{self.folder}/a.{self.form}", **reference}
        return self.site.monitor(name, data, reference=reference, cap=self.cap, **settings)

    def labels(self, name):
        monitor = load_monitor(self.config(name))
        return [w.label for w in split_into_windows(open_table(monitor.data, monitor.columns)).windows]

    def edit(self, name, window, unit=None, reference=None, cumulative=False, files=False):
        pick = self.random.choice
        unit = unit if window or not unit else {"column": unit["column"]}  # max_windows needs windows
        test = {"epsilon": pick([7, 7.1, 12.3]), "alpha": 1e-6}
        self.settings[name] = settings = {
            "data": {"window": window, "unit": unit},
            "columns": {"id": {"categories": IDS, "tolerance": 0.99 if cumulative else pick([0.01, 0.99])}},
            "reference": UNIFORM,
            "test": test,
        }
        cumulative = bool(cumulative and window and (not unit or unit.get("max_windows") == 1))
        references = [UNIFORM]
        if window and not reference:
            labels, release = self.labels(name), {"release": {"epsilon": 9.9}}
            fixed = {"window": pick(labels)}
            references += [fixed, fixed | {"public": True}, fixed | release]
            references += [{"lag": 1}, {"lag": 2}] * (not cumulative)
            references += [{"from": labels[0], "to": labels[1]}] * (not unit)
            references += [{"dataset": "old"}, {"dataset": "old"} | release] * files
        settings["reference"], test["cumulative"] = reference or pick(references), cumulative

    def act(self, name, action):
        config, store = self.config(name), self.site.store
        self.losses.monitor = monitor = load_monitor(config)
        label = self.random.choice(self.labels(name))
        try:
            if action == "accept":
                accept_window(config, store, label or "", "a test")
            elif action == "link":
                link_source(config, store, "a test")
            elif action == "backfill":
                foreseen = cost(config, store).datasets[0].spent_after
                planned = re.search(r"at most ([\d.]+) of", budget_forecast(monitor, store)[1])
                self.site.backfill(config)
                assert self.site.spent() == foreseen
                assert not planned or float(self.site.spent()) <= float(planned[1])
            else:
                self.site.run(config, label, rerun=action == "rerun")
        except InputError as error:
            assert re.search("reference|accept|fewer than|to link|already linked", str(error))

    def totals(self):
        """The ledger's, the most that was granted for one row or person, and the most that one lost."""
        spent = Fraction(self.site.spent())
        assert spent <= self.cap
        return spent, *(max(each.values(), default=0) for each in (self.losses.granted, self.losses.drawn))

    def play(self, windows, units, changes=(), **features):
        pick = self.random.choice
        for name in "ab":
            self.edit(name, pick(windows), pick(units), **features)
        for _ in range(6):
            name = pick("ab")
            if changes and self.random.random() < 0.6:
                pick([*changes, lambda: self.edit(name, pick(windows), pick(units), **features)])()  # noqa: B023
            # The declaration must be true: `Label` is another column than `label`.
            actions = ["backfill"] * 3 + ["run", "rerun", "rerun", "accept"] + ["link"] * (len(windows) == 1)
            self.act(name, pick(actions))
            yield self.totals()
        assert self.losses.drawn


def people(*limits):
    return [{"column": "person", **({"max_windows": limit} if limit else {})} for limit in limits]


@pytest.mark.parametrize(
    ("seed", "windows", "units"),
    [
        (0, [LABELS], [None]),
        (1, NUMBERS, [None]),
        (2, [*UTC_DAYS, None], [None]),
        (3, UTC_DAYS, people(None)),
    ],
)
def test_windows_of_one_column_are_charged_exactly(sqlite_site, monkeypatch, seed, windows, units):
    for spent, granted, lost in World(sqlite_site, seed, monkeypatch, resident=True).play(windows, units):
        assert spent == granted >= lost


@pytest.mark.parametrize("seed", range(6))
def test_nobody_loses_more_than_the_ledger_says(sqlite_site, monkeypatch, seed):
    world = World(sqlite_site, seed, monkeypatch)
    windows = [[LABELS], UTC_DAYS + OTHERS, UTC_DAYS[:1]][seed % 3]
    units = people(None, 1, 1, 2) if seed % 2 else [None]
    changes = (world.respell, world.convert, world.move, world.symlink)
    for spent, granted, lost in world.play(windows, units, changes, cumulative=seed > 2, files=True):
        assert spent >= lost and (seed > 2 or spent >= granted)


@pytest.mark.parametrize("limit", [1, 2])
def test_max_windows_holds_when_old_rows_are_deleted(sqlite_site, monkeypatch, limit):
    world = World(sqlite_site, limit, monkeypatch, resident=True)
    world.cap = 1000
    world.edit("a", UTC_DAYS[0], *people(limit), reference=UNIFORM)
    whole = world.frame
    for day in range(4):
        world.frame = whole.slice(day * A_DAY, 3 * A_DAY)
        world.write()
        world.act("a", "backfill")
        spent, granted, _ = world.totals()
        assert spent >= granted


def forget_spellings(monkeypatch):
    monkeypatch.setattr(spending._Spellings, "alike", lambda *_: set())


def overstate_reserves(monkeypatch):
    real = reserves.keep
    monkeypatch.setattr(reserves, "keep", lambda db, draw, grant, terms: real(db, draw, Grant(7), terms))


@pytest.mark.parametrize("fault", [None, forget_spellings, overstate_reserves])
def test_a_planted_fault_is_caught(sqlite_site, monkeypatch, fault):
    world = World(sqlite_site, 0, monkeypatch)
    world.frame = world.frame.head(2 * A_DAY)
    world.edit("a", LABELS, reference=UNIFORM, cumulative=True)
    if fault:
        fault(monkeypatch)
    for _ in range(2):
        world.respell()
        world.act("a", "backfill")
    assert [entry.kind for entry in sqlite_site.store.entries()].count("pool") == 2
    spent, _, lost = world.totals()
    assert (lost > spent) == bool(fault)
