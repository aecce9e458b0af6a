"""The first privacy audit: on neighbouring tables, with one deal, compare what is handed to the noise.

A recorder stands in for OpenDP. On the second table it replays the first table's releases, so that both
take one path through the gate, the verdict and the explanation.
"""

from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np

from dpw_tasks.privacy import noise
from dpw_tasks.releases.assess import assess
from testkit.running import tallies

AWKWARD = [np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 0.5, 3.0, -7.0, 1e12, "not a number"]


@dataclass
class Call:
    kind: str
    values: np.ndarray
    sensitivity: float
    epsilon: float
    released: object = None


@dataclass
class Recorder:
    rng: np.random.Generator
    first: list | None = None
    steer: dict = field(default_factory=dict)  # what some calls release, by their number
    calls: list = field(default_factory=list)

    def _record(self, call, fresh):
        place = len(self.calls)
        call.released = self.first[place].released if self.first else self.steer.get(place, fresh)
        self.calls.append(call)
        return call.released

    def laplace(self, values, sensitivity, epsilon):
        values = np.asarray(values, float)
        fresh = values + self.rng.laplace(0, sensitivity / epsilon, values.shape)
        return np.array(self._record(Call("sum", values, sensitivity, epsilon), fresh))

    def noisy_max(self, scores, sensitivity, epsilon):
        # Any candidate may be released, so any is worth following.
        fresh = int(self.rng.integers(len(scores)))
        return self._record(Call("max", np.asarray(scores, float), sensitivity, epsilon), fresh)


def record(design, counted, recorder, seed):
    with (
        patch.object(noise, "_laplace", lambda *cost: lambda values: recorder.laplace(values, *cost)),
        patch.object(noise, "_noisy_max", lambda *cost: lambda scores: recorder.noisy_max(scores, *cost)),
        patch("numpy.random.default_rng", return_value=np.random.default_rng(seed)),
    ):
        assess(design, *counted)
    return recorder.calls


def privacy_loss(design, tables, neighbours, steer, seed):
    """The largest move as a share of its declared sensitivity, and the epsilon that the path declares."""
    counted = [tallies(design, *pair, np.random.default_rng(seed)) for pair in (tables, neighbours)]
    if design.released:
        counted[1] = counted[1][0], counted[0][1]
    rng = np.random.default_rng(seed)
    first = record(design, counted[0], Recorder(rng, steer=steer), seed)
    second = record(design, counted[1], Recorder(rng, first), seed)
    worst = declared = 0.0
    for ours, theirs in zip(first, second, strict=True):
        assert (ours.kind, ours.sensitivity, ours.epsilon) == (
            theirs.kind,
            theirs.sensitivity,
            theirs.epsilon,
        )
        assert np.isfinite(ours.values).all()
        gaps = np.abs(ours.values - theirs.values)
        move = gaps.sum() if ours.kind == "sum" else gaps.max()
        worst = max(worst, move / ours.sensitivity)
        # Each side's histogram has its own call, and a row is on one side: a call that saw no change is free.
        declared += ours.epsilon if gaps.any() else 0
    return worst, declared


def awkward_column(rng, column, rows):
    """Ties, constants, absent values, and two sides that can lie wholly apart."""
    if "categories" in column:
        pool = [*column["categories"], "unlisted", None]
    else:
        pool = AWKWARD if rng.random() < 0.6 else [*rng.normal(rng.choice([-3, 0, 3]), 1, rows), np.nan]
    chances = rng.dirichlet(np.full(len(pool), rng.choice([0.02, 0.3, 5])))
    return [pool[place] for place in rng.choice(len(pool), rows, p=chances)]


def awkward_neighbours(rng, columns, sizes, private_sides):
    """Two lists of tables that differ in one row."""
    tables = [rows and {n: awkward_column(rng, c, rows) for n, c in columns.items()} for rows in sizes]
    if sizes[1] and len(columns) > 1 and rng.random() < 0.3:  # columns that move as one
        alike = [name for name, column in columns.items() if "categories" not in column]
        tables = [table | dict.fromkeys(alike, table[alike[0]]) for table in tables]
    side = rng.integers(private_sides)
    row, changed = rng.integers(sizes[side]), {name: list(cells) for name, cells in tables[side].items()}
    for name, column in columns.items():
        pool = [*column["categories"], "unlisted", None] if "categories" in column else AWKWARD
        changed[name][row] = pool[rng.integers(len(pool))]
    return tables, [changed if place == side else table for place, table in enumerate(tables)]
