"""The first privacy audit: on neighbouring tables, with one shuffle, work out each draw's true cost.

Nothing is sampled. The second table is given the first one's releases, so that both take one path. Each
draw's loss is then OpenDP's own figure for the measurement that was built, at the distance that the values
moved.
"""

import ast
import inspect
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import numpy as np

import dpw_tasks
from dpw_tasks.privacy import mechanisms
from dpw_tasks.privacy.definitions import Measure

AWKWARD = [np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 0.5, 3.0, -7.0, 1e12, "not a number"]
SOURCE = Path(dpw_tasks.__file__).parent
MAY_BE_GAUSSIAN = {"noise", "noise_disjoint"}
_DRAWS = MAY_BE_GAUSSIAN | {"laplace", "laplace_threshold", "noisy_max"}


def release_sites(draws=_DRAWS):
    """Every function outside the kernel that draws noise, as `file:function`."""
    return {
        f"{path.relative_to(SOURCE)}:{function.name}"
        for path in SOURCE.rglob("*.py")
        if path.parent.name != "privacy"
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        and any(_method_called(node) in draws for node in ast.walk(function))
    }


def _method_called(node):
    return getattr(node.func, "attr", None) if isinstance(node, ast.Call) else None


def _caller():
    """Its site, and the grant's debit: parts of disjoint rows share one."""
    frame, debit = inspect.currentframe(), None
    while True:
        frame = frame.f_back
        path = Path(frame.f_code.co_filename)
        if path.parent.name == "privacy" or frame.f_code.co_name.startswith("<"):
            debit = frame.f_locals.get("self", debit)
        elif SOURCE in path.parents:
            return f"{path.relative_to(SOURCE)}:{frame.f_code.co_name}", debit


@dataclass
class Draw:
    site: str
    debit: object
    values: np.ndarray
    paid: float  # an epsilon, or for Gaussian noise a rho, as are the cost and the loss
    unit_cost: float  # of a move of 1
    gaussian: bool
    released: object

    def loss(self, other):
        assert (self.site, self.paid, self.unit_cost) == (other.site, other.paid, other.unit_cost)
        moves = self.values - other.values
        if self.gaussian:
            return self.unit_cost * (moves**2).sum()
        # A noisy max is the same if all scores move together.
        return self.unit_cost * (np.ptp(moves) / 2 if isinstance(self.released, int) else np.abs(moves).sum())


_unit_costs = {}


def _unit_cost(measurement):
    if id(measurement) not in _unit_costs:
        _unit_costs[id(measurement)] = measurement, measurement.map(1.0)  # kept, so that its id is not reused
    return _unit_costs[id(measurement)][1]


@dataclass
class Recorder:
    rng: np.random.Generator
    steer: dict = field(default_factory=dict)  # what some functions release, by their name
    first: list | None = None
    draws: list = field(default_factory=list)

    def __call__(self, costed, values, paid):
        (site, debit), unit_cost = _caller(), _unit_cost(costed[0])
        gaussian = str(costed[0].output_measure).startswith("ZeroConcentrated")
        values, name = np.asarray(values, float).ravel(), site.partition(":")[2]
        assert np.isfinite(values).all()
        if self.first:
            released = self.first[len(self.draws)].released
        elif inspect.currentframe().f_back.f_code.co_name == "noisy_max":
            # Any candidate may be released, so any is worth following.
            released = self.steer.get(
                name, self.rng.choice([np.argmax(values), self.rng.integers(len(values))])
            )
            released = int(released) % len(values)
        elif gaussian:
            noise = self.rng.normal(0, (2 * unit_cost) ** -0.5, values.shape)
            released = self.steer.get(name, values) + noise
        else:
            released = self.steer.get(name, values) + self.rng.laplace(0, 1 / unit_cost, values.shape)
        self.draws.append(Draw(site, debit, values, float(paid), unit_cost, gaussian, released))
        return released


def record(release, recorder, seed):
    with (
        patch.object(mechanisms, "_draw", recorder),
        patch("numpy.random.default_rng", return_value=np.random.default_rng(seed)),
    ):
        release()
    return recorder.draws


def privacy_loss(release, on_neighbour, steer, seed):
    """For each site, the most that a debit lost as a share of what it paid; and the loss of the whole path.

    Under zCDP that is the epsilon of the pure draw that costs as much.
    """
    first = record(release, Recorder(np.random.default_rng(seed), steer), seed)
    return losses(first, record(on_neighbour, Recorder(None, first=first), seed))


def losses(first, second):
    by_debit, by_site, total = defaultdict(float), defaultdict(float), 0.0
    for ours, theirs in zip(first, second, strict=True):
        loss = ours.loss(theirs)
        by_debit[ours.debit] += loss / ours.paid
        by_site[ours.site] = max(by_site[ours.site], by_debit[ours.debit])
        total += loss if ours.gaussian else float(ours.debit.measure.cost(loss))
    return by_site, (2 * total) ** 0.5 if first and first[0].debit.measure is Measure.ZCDP else total


def awkward_column(rng, column, rows):
    """Ties, constants, absent values, and two sides that can lie wholly apart."""
    pool = _pool(column)
    if "categories" not in column and rng.random() < 0.4:
        pool = [*rng.normal(rng.choice([-3, 0, 3]), 1, rows), np.nan]
    chances = rng.dirichlet(np.full(len(pool), rng.choice([0.02, 0.3, 5])))
    return [pool[place] for place in rng.choice(len(pool), rows, p=chances)]


def _pool(column):
    return [*column["categories"], "unlisted", None] if "categories" in column else AWKWARD


def awkward_neighbours(rng, columns, sizes, sides):
    """Two lists of tables that differ in one row of one of the `sides`: in all of its cells, or in one."""
    tables = [rows and {n: awkward_column(rng, c, rows) for n, c in columns.items()} for rows in sizes]
    alike = [name for name, column in columns.items() if "categories" not in column]
    if sizes[1] and alike and rng.random() < 0.3:  # columns that move as one
        tables = [table | dict.fromkeys(alike, table[alike[0]]) for table in tables]
    side = rng.choice(sides)
    row, changed = rng.integers(sizes[side]), {name: list(cells) for name, cells in tables[side].items()}
    for name in columns if rng.random() < 0.7 else [rng.choice(list(columns))]:
        pool = _pool(columns[name])
        changed[name][row] = pool[rng.integers(len(pool))]
    return tables, [changed if place == side else table for place, table in enumerate(tables)]
