"""Both privacy audits, on tables that differ by an added row or person. They run the whole engine.

Every monitor here declares epsilon 1.
"""

import json
import os
import re
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from sqlalchemy import select

from dpw_tasks.config import load_monitor
from dpw_tasks.counting import local, resize
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.engine import Hooks, audit_window, backfill, pooling
from dpw_tasks.measure import row_counts
from dpw_tasks.privacy import mechanisms
from dpw_tasks.store import Store, draws, tables
from testkit.neighbours import Recorder, losses
from testkit.sites import write_monitor

LABELS = ["w0", "w1", "w2"]
HIDDEN = {"hide_membership": True, "window": {"column": "label", "labels": LABELS}}
# At alpha 0.01 a window is tested if its noised count is at least this: 114 rows, and 59 for the count's
# error.
JUST_ENOUGH = 173
COLUMNS = {
    "x": {"bounds": [0, 1]},
    "y": {"bounds": [0, 1], "tolerance": 0.01},
    "k": {"categories": ["a", "b"], "tolerance": 0.01},
}


def people(label, rows):
    """Values lie on the grid, so no row's cell depends on which random number it was given."""
    ids = np.arange(rows)
    cells = {"person": ids, "x": ids % 2 * 1.0, "y": (ids % 3 == 0) * 1.0, "k": np.where(ids % 2, "a", "b")}
    return pl.DataFrame(cells).with_columns(label=pl.lit(label))


@dataclass
class Added:
    """A table, and the same with one more person, who has a row in each of `joins`."""

    sizes: tuple[int, ...]  # of each of LABELS; no two within 1 of each other
    joins: tuple[str, ...] = ("w2",)
    settings: dict = field(default_factory=dict)
    unit: dict | None = None
    columns: dict = field(default_factory=lambda: COLUMNS)

    def tables(self):
        smaller = pl.concat(map(people, LABELS, self.sizes))
        odd = {"person": -1, "x": 1.0, "y": 1.0, "k": "unlisted"}
        added = pl.DataFrame([odd | {"label": label} for label in self.joins], schema=smaller.schema)
        return smaller, pl.concat([smaller, added])

    def monitor(self, folder, cap=100):
        test = {"epsilon": 1, "alpha": 0.01, **self.settings.get("test", {})}
        settings = {"columns": self.columns, **self.settings, "test": test}
        return write_monitor(Path(folder), data=HIDDEN | {"unit": self.unit}, cap=cap, **settings)

    def loss(self, steer, seed=0):
        """With the noise integrated out: by site, and in all as a share of what the ledger charged.

        Given the same releases, both tables must show and store the same, or the loss is infinite.
        """
        grown = {self.sizes[LABELS.index(label)] + 1 for label in self.joins if label in LABELS}
        with TemporaryDirectory() as folder:
            first = Recorder(np.random.default_rng(seed), steer)
            second = Recorder(None, first=first.draws)
            shown = []
            for side, (table, recorder) in enumerate(zip(self.tables(), (first, second), strict=True)):
                table.write_parquet(Path(folder, "table.parquet"))
                os.utime(Path(folder, "table.parquet"), (0, 0))  # when a file was written is public
                with (
                    patch("uuid.uuid4", lambda: uuid.UUID(int=1)),
                    patch.dict(os.environ, XDG_STATE_HOME=f"{folder}/{side}"),
                    Store.open(f"sqlite:///{folder}/{side}.db") as store,
                    patch.object(mechanisms, "_draw", recorder),
                    _paired_partitions(grown if side else set(), seed),
                ):
                    shown.append(_all_shown(self.monitor(folder), store))
                    (budget,) = store.budgets()
        if shown[0] != shown[1]:
            return {}, np.inf
        by_site, total = losses(first.draws, second.draws)
        return by_site, total / float(budget.spent)

    def releases(self, runs):
        """The shipped code's stored count of the last window, raised by 1,000 if that window was tested."""
        with TemporaryDirectory() as folder, Store.open(f"sqlite:///{folder}/store.db") as store:
            monitor = load_monitor(self.monitor(folder, cap=1000))

            def release():
                result = audit_window(monitor, store, window="w2", rerun=True)
                with store.reading() as db:
                    ((rows, _),) = draws.noised_counts(db, monitor.name).values()
                return rows + 1000 * (result.status != "insufficient")

            found = []
            for table in self.tables():
                table.write_parquet(Path(folder, "table.parquet"))
                found.append(np.array([release() for _ in range(runs)]))
            return found


@contextmanager
def _paired_partitions(grown, seed):
    """The pairing of `counting.resize`: the added row, which comes last, always takes another's place."""

    class InOrder:
        def __init__(self, sizes, rng, real=True):
            self.parts = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
            if real and sizes.sum() in grown and sizes[-1]:
                last_kept = sizes[:-1].sum() - 1
                self.parts[[last_kept, -1]] = self.parts[[-1, last_kept]]

        def assign(self, rows):
            assigned, self.parts = np.split(self.parts, [rows])
            return assigned

    with (
        patch.object(local, "RandomPartition", InOrder),
        patch.object(resize, "RandomPartition", lambda sizes, rng: InOrder(sizes, rng, real=False)),
        patch.object(
            resize, "hypergeometric", lambda sizes, n, rng: np.diff(np.minimum(sizes.cumsum(), n), prepend=0)
        ),
        patch("numpy.random.default_rng", lambda *_: np.random.Generator(np.random.PCG64(seed))),
        patch("secrets.randbits", lambda bits: seed),
        patch.object(pooling, "MOST_WINDOWS", 2),
        patch("secrets.token_hex", lambda: "one reading"),
    ):
        yield


def _all_shown(config, store):
    """Every result, note, step and sign of progress of a backfill and its repeat, and the whole store, less
    times.
    """
    heard = []

    def step(name, window, work):
        heard.append((name, window))
        work()

    hooks = Hooks(step, heard.append, heard.append, lambda *rows: heard.append(rows))
    try:
        for _ in range(2):
            heard += [each.model_dump() for each in backfill(config, store, hooks=hooks)]
    except Exception as error:
        if "IndexError" not in repr(error):  # the second table asked for a draw that the first did not
            raise
        return None
    with store.reading() as db:
        for table in tables.metadata.sorted_tables:
            heard += map(tuple, db.execute(select(table)))
    return re.sub(r"\d\d:\d\d:\d\d(\.\d+)?", "", json.dumps(heard, default=str))


PRIVATE, PERSON = {"reference": {"window": "w0"}}, {"column": "person"}
AT_THE_MINIMUM, ALONE = (900, 400, JUST_ENOUGH - 1), (900, 400, 0)
ADDED = {
    "a row, where a window turns insufficient": Added(AT_THE_MINIMUM),
    "a row, alone in its window": Added(ALONE),
    "a person, where a window turns insufficient": Added(AT_THE_MINIMUM, ("w1", "w2"), unit=PERSON),
    "a person, alone in a window": Added(ALONE, ("w1", "w2"), unit=PERSON),
}
OTHER_DESIGNS = {
    "a row, under history": Added(
        AT_THE_MINIMUM, ("w1",), {"reference": {"history": "auto"}, "volume": {"tolerance": 0.2}}
    ),
    "a row, in no window": Added(AT_THE_MINIMUM, ("w9",), {"volume": {"tolerance": 0.2}}),
    "a row of a private reference": Added(AT_THE_MINIMUM, ("w0",), PRIVATE),
    "a row of a released reference": Added(
        AT_THE_MINIMUM, ("w0",), {"reference": {"window": "w0", "release": {"epsilon": 1}}}
    ),
    "a row of a rolling reference": Added(AT_THE_MINIMUM, ("w1",), {"reference": {"lag": 1}}),
    "a person on both sides": Added((900, 700, 0), tuple(LABELS), PRIVATE, PERSON),
    "a person, with max_windows": Added((900, 0, 700), ("w1", "w2"), unit=PERSON | {"max_windows": 1}),
    "a row, with segments and volume": Added(
        ALONE, settings={"segments": ["k"], "volume": {"tolerance": 0.2}}
    ),
    "a row, with a pooled look": Added(AT_THE_MINIMUM, settings={"test": {"cumulative": True}}),
    "a row, with minimax": Added(
        AT_THE_MINIMUM, settings={"test": {"method": "minimax"}}, columns={"x": COLUMNS["x"]}
    ),
    "a row, with fourier": Added(
        AT_THE_MINIMUM,
        settings={"test": {"method": "fourier"}, "reference": {"distribution": {"x": {"name": "uniform"}}}},
        columns={"x": COLUMNS["x"]},
    ),
}
# What the counts and verdicts release: near the truth, or such that samples are cut short, or padded.
PATHS = {
    "as it comes": {},
    "cut short, and drift": {"release_row_counts": 440.0, "fails": -1e9, "release_margin": 1e4},
    "padded, and ok": {"release_row_counts": 1200.0, "fails": -1e9, "release_margin": -1e9},
}


@contextmanager
def exact_count_released():
    real = row_counts.release_row_counts

    def exact(windowed, indexes, grant):
        noised = real(windowed, indexes, grant)
        return [(windowed.exact_rows[i], noise) for i, (_, noise) in zip(indexes, noised, strict=True)]

    with patch.object(row_counts, "release_row_counts", exact):
        yield


@contextmanager
def exact_count_decides():
    """The stored count has its noise, but a window is tested if it really has enough rows, or any at all."""
    real = WindowedTable.sample_rows

    def peeking(table, indexes):
        windows = tuple(
            replace(window, rows=JUST_ENOUGH if rows == 1 else rows)
            for window, rows in zip(table.windows, table.exact_rows, strict=True)
        )
        return real(replace(table, windows=windows), indexes)

    with patch.object(WindowedTable, "sample_rows", peeking):
        yield


COUNT_FAULTS = {
    "an exact count is stored": exact_count_released,
    "an exact count decides": exact_count_decides,
}
