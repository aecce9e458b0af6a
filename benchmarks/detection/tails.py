"""Readings of columns whose drift lies in a few rows."""

import numpy as np
from scipy import stats

from dpw_tasks.results import Status
from testkit.running import finding, monitor_design

ROWS, REFERENCE_ROWS, OTHERS = 5_000, 10_000, 3


def _some(share, usual, rare):
    return lambda rng, rows: np.where(rng.random(rows) < share, rare(rng, rows), usual(rng, rows))


def _normal(mean, sd):
    return lambda rng, rows: rng.normal(mean, sd, rows)


def _claims(mean):
    return lambda rng, rows: rng.gamma(4, mean / 4, rows)


ZERO, ONE = _normal(0, 0), _normal(1, 0)
# The bounds and tolerance, and how the reference and the window are drawn.
CASES = {
    "3% of values times 100": (
        (0, 10_000), 5, _normal(70, 12), _some(0.03, _normal(70, 12), _normal(7_000, 1_000)),
    ),
    "0.2% of rows at 999": ((-10, 1_000), 0.1, _normal(0, 1), _some(0.002, _normal(0, 1), _normal(999, 0))),
    "a flag goes from 0.5% to 5%": ((0, 1), 0.02, _some(0.005, ZERO, ONE), _some(0.05, ZERO, ONE)),
    "97% zeros; the rest grow 10 times": (
        (0, 20_000), 10, _some(0.03, ZERO, _claims(400)), _some(0.03, ZERO, _claims(4_000)),
    ),
}  # fmt: skip


def outcomes(label, reference, runs):
    """The shares of runs that alarm, whose interval covers, that cover or are clipped, and say "within"."""
    (bounds, tolerance, before, after), rng, found = CASES[label], np.random.default_rng(), []
    truth = stats.wasserstein_distance(*(side(rng, 2_000_000).clip(*bounds) for side in (before, after)))
    others = {f"x{place}": {"bounds": [-5, 5], "tolerance": 0.1} for place in range(OTHERS)}
    columns = {"x": {"bounds": bounds, "tolerance": tolerance}, **others}
    design = monitor_design(columns, reference=reference, alpha=0.01)
    for _ in range(runs):
        tables = (
            {"x": side(rng, rows), **{name: rng.normal(size=rows) for name in others}}
            for side, rows in ((after, ROWS), (before, REFERENCE_ROWS))
        )
        result = finding(design, *tables)
        reading = result.readings[0]
        covers = reading.distance.low <= truth <= reading.distance.high
        says = covers or reading.clipped_to is not None
        found.append([result.status is Status.DRIFT, covers, says, reading.within_tolerance])
    return np.mean(found, axis=0)
