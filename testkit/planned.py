"""Monitors whose plan is checked against their real runs. `benchmarks.plan` runs them at length."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from dpw_tasks.plan.detectable import detectable_drift
from dpw_tasks.plan.trials import Trial
from dpw_tasks.results import Status
from testkit.running import TAIL, finding, like, monitor_design

AGE = {"bounds": [20, 80]}


def assumed(column, rows, drift, rng):
    """Written from what `dpw plan` prints, and not with its code."""
    if listed := column.get("categories"):
        first = 1 / len(listed) + drift
        return rng.choice(listed, rows, p=[first, *[(1 - first) / (len(listed) - 1)] * (len(listed) - 1)])
    mean, sd = (50, 10) if "bounds" in column else (0, 1)
    return rng.normal(mean + drift, sd, rows)


@dataclass
class Planned:
    columns: dict
    rows: tuple = (2000, 2000)
    known: dict | None = None
    reference: str = "private"
    settings: dict = field(default_factory=dict)

    def caught(self, runs):
        """The drift named for the first column, and how many real runs catch it."""
        design = monitor_design(self.columns, self.known, self.reference, **self.settings)
        first, rng = next(iter(self.columns)), np.random.default_rng()
        drift = detectable_drift(Trial(design, first, *self.rows, 1.0 if design.released else None))

        def table(rows, drift):
            return rows and {n: assumed(c, rows, drift * (n == first), rng) for n, c in self.columns.items()}

        found = (finding(design, table(self.rows[0], drift), table(self.rows[1], 0)) for _ in range(runs))
        return drift, sum(each.status is Status.DRIFT for each in found)


PLANNED = {
    "one column": Planned({"x": TAIL}),
    "five columns, alpha 0.01": Planned(like("abcde", AGE), settings={"alpha": 0.01}),
    "epsilon 0.2, unequal sizes": Planned({"x": TAIL, "y": AGE}, (1500, 9000), settings={"epsilon": 0.2}),
    "12 columns, epsilon 0.2": Planned(like("abcdefghijkl"), settings={"epsilon": 0.2}),
    "100,000 rows, alpha 1e-4": Planned({"x": TAIL}, (100_000, 100_000), settings={"alpha": 1e-4}),
    "a tolerance": Planned({"x": AGE | {"tolerance": 3}, "y": TAIL | {"tolerance": 0.2}}),
    "categories": Planned({"c": {"categories": list("abcd")}}, (1000, 1000)),
    "categories, a tolerance": Planned({"c": {"categories": list("ab"), "tolerance": 0.05}, "x": TAIL}),
    "goodness of fit": Planned({"x": TAIL}, (2000, None), {"x": stats.norm()}),
    "a released reference": Planned({"x": AGE, "y": TAIL}, (2000, 10_000), reference="released"),
    "minimax": Planned({"x": AGE}, settings={"method": "minimax"}),
    "fourier": Planned({"x": AGE}, (2000, None), {"x": stats.norm(50, 10)}, settings={"method": "fourier"}),
}
