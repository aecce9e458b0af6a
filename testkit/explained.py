"""Drifts of known size, for measuring the explanation. `benchmarks.explanation` runs them at length."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dpw_tasks.results import Status
from testkit.running import TAIL, finding, like, monitor_design, normals


@dataclass
class Planted:
    change: Callable  # of the first column, given the table and a generator
    kind: str
    size: float
    rows: int = 5000
    width: int = 20
    declared: dict = field(default_factory=lambda: TAIL)
    columns: tuple = ("x0",)

    def outcomes(self, runs, alpha=0.01):
        """For each rejection: was it named, was another, is the kind right, does the interval cover?"""
        rng, found = np.random.default_rng(), []
        design = monitor_design(like(normals(rng, 1, self.width), self.declared), alpha=alpha)
        for _ in range(runs):
            current = normals(rng, self.rows, self.width)
            current["x0"] = self.change(current, rng)
            result = finding(design, current, normals(rng, self.rows, self.width))
            if result.status is Status.DRIFT:
                found.append(self._judge(result.explanation.changes))
        return np.array(found, float)

    def _judge(self, changes):
        right = next((change for change in changes if tuple(change.columns) == self.columns), None)
        wrong = any(set(change.columns) - set(self.columns) for change in changes)
        if right is None:
            return False, wrong, np.nan, np.nan
        # A distance is among the values, and they are unchanged when cells only go missing.
        truth = 0 if self.kind == "missing" and right.measure == "distance" else self.size
        covers = right.size.low <= truth <= right.size.high if right.size else np.nan
        return True, wrong, (right.kind, right.direction) == (self.kind, "up"), covers


def some(share, new):
    return lambda table, rng: np.where(rng.random(len(table["x0"])) < share, new(table["x0"]), table["x0"])


MEAN_ABSOLUTE = np.sqrt(2 / np.pi)
PLANTED = {
    "shift of 0.2 sd": Planted(lambda table, rng: table["x0"] + 0.2, "shift", 0.2),
    "shift of 0.3 sd": Planted(lambda table, rng: table["x0"] + 0.3, "shift", 0.3),
    "sd x 1.4": Planted(lambda table, rng: table["x0"] * 1.4, "spread", 0.4 * MEAN_ABSOLUTE),
    "10% of cells missing": Planted(some(0.1, lambda x: np.nan), "missing", 0.1),
    "5% of rows + 5, 50,000 rows": Planted(some(0.05, lambda x: x + 5), "tail", 0.25, 50_000, 5),
    "shift of 1 sd, 1,000 rows": Planted(lambda table, rng: table["x0"] + 1, "shift", 1, rows=1000),
    "shift of 0.5 sd, tolerance 0.1": Planted(
        lambda table, rng: table["x0"] + 0.5, "shift", 0.5, declared=TAIL | {"tolerance": 0.1}
    ),
    "correlation 0.6": Planted(
        lambda table, rng: 0.8 * table["x0"] + 0.6 * table["x1"], "relation", 0.567, columns=("x0", "x1")
    ),
}
