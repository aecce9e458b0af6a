"""Rows outside the bounds, on expected counts, so that nothing here fails by chance."""

import numpy as np
import pytest

from dpw_tasks.config import Column
from dpw_tasks.statistics.comparison import Comparison, ExactSide, PublicSide, ReleasedSide
from dpw_tasks.statistics.margins import critical_value
from dpw_tasks.statistics.tolerance import Alternative, margins
from testkit.running import like, monitor_design

AGE = {"bounds": (20, 80), "tolerance": 5}
NODES = np.array([20, 20, 50, 80, 80.0])
DESIGN = monitor_design(like("abcdef", AGE), alpha=0.01)
CRITICAL = critical_value(DESIGN, DESIGN.shares(2000).verdict)
REFERENCES = {
    "private": lambda shares: ExactSide(shares * 2000, 2000),
    "public": lambda shares: PublicSide(shares * 2000, 2000),
    "known": lambda shares: PublicSide(shares * 1e15, 10**15),
    "released": lambda shares: ReleasedSide(shares * 10_000, 10_000, noise=2 * 14**2),
}


def shares(below, above):
    return np.array([[below, 0.2 - below, 0.6, 0.2 - above, above, 0, 0]])


def compared(kind, now, before, segmented=False, **keys):
    sides = ExactSide(shares(*now) * 2000, 2000), REFERENCES[kind](shares(*before))
    return margins(Comparison(Column(**AGE, **keys), *sides, NODES, segmented=segmented), CRITICAL)[0]


@pytest.mark.parametrize("now", [(0, 0.05), (0.05, 0), (0.025, 0.025)])
@pytest.mark.parametrize("kind", REFERENCES)
def test_more_rows_outside_the_bounds_pass_that_tolerance_and_no_other(kind, now):
    found = compared(kind, now, (0, 0))
    assert found[Alternative.OUTSIDE] > 3 * CRITICAL.noise
    assert np.delete(found, Alternative.OUTSIDE).max() < 0


@pytest.mark.parametrize(
    ("now", "before"), [((0, 0.1), (0, 0.1)), ((0, 0), (0, 0.1)), ((0.1, 0), (0, 0.1)), ((0, 0.01), (0, 0))]
)
@pytest.mark.parametrize("kind", REFERENCES)
def test_a_share_that_is_steady_or_falls_or_is_tolerated_raises_no_alarm(kind, now, before):
    assert compared(kind, now, before).max() < -6 * CRITICAL.noise


def test_the_tolerance_is_the_columns_own():
    assert compared("public", (0, 0.1), (0, 0), outside_tolerance=0.1).max() < 0


def test_segments_are_tested_unless_the_reference_is_released():
    found = {kind: compared(kind, (0, 0.1), (0, 0), True)[Alternative.OUTSIDE] for kind in REFERENCES}
    assert found["private"] > 0 and found["public"] > 0
    assert found["released"] == -np.inf
