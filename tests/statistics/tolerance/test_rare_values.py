"""Small references and rare values. Counts are seeded and the verdict's noise is integrated out."""

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.config import Column
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.statistics import tolerance
from dpw_tasks.statistics.comparison import Comparison, ExactSide, PublicSide
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from testkit.nulls import NULLS, WEIGHTS, counted_numbers, with_far_rows

# A column, its nodes, and its cells when a share of the rows holds the rare value.
RARE = {
    "flag": (lambda t: Column(bounds=(0, 1), tolerance=t), [0, 0, 1, 1], lambda p: [0, 1 - p, p, 0, 0, 0]),
    "category": (lambda t: Column(categories=["a", "b"], tolerance=t), None, lambda p: [1 - p, p, 0, 0, 0]),
    "missing": (
        lambda t: Column(categories=["a"], tolerance=0.9, missing_tolerance=t),
        None,
        lambda p: [1 - p, 0, p, 0],
    ),
    "outside": (
        lambda t: Column(bounds=(0, 1), tolerance=1, outside_tolerance=t),
        [0, 0, 1, 1],
        lambda p: [0, 1 - p, 0, p, 0, 0],
    ),
}


@pytest.mark.parametrize("alpha", [0.05, 0.01, 0.001])
@pytest.mark.parametrize("allowed", [0.01, 0.3])
@pytest.mark.parametrize("kind", RARE)
def test_a_rare_value_that_a_small_public_reference_missed_raises_at_most_alpha(kind, allowed, alpha):
    """The window is right at the tolerance. The reference's 1,000 rows are summed over, and not drawn."""
    column, nodes, cells = RARE[kind]
    critical, rng = tolerance.CriticalValue(alpha, 2.0), np.random.default_rng(0)

    def chance(share, seen):
        ours = ExactSide(1.0 * rng.multinomial(100_000, cells(share + allowed), 1), 100_000)
        theirs = PublicSide(1000 * np.array([cells(seen / 1000)]), 1000)
        compared = Comparison(column(allowed), ours, theirs, nodes and np.array(nodes, float))
        return chance_of_rejecting([Margin(tolerance.margins(compared, critical).max(), 1.0, 0.5)])

    for expected in (2, 3, 4, 6, 9):
        share, seen = expected / 1000, np.arange(expected + 1)
        assert stats.binom.pmf(seen, 1000, share) @ [chance(share, count) for count in seen] <= alpha


def test_many_categories_with_no_drift_against_a_small_public_reference_raise_at_most_alpha():
    assert NULLS["small reference: 10,000 equal categories"].rate(10, alpha=0.01) <= 0.01


def test_a_far_tail_counts_against_a_released_reference():
    """3% of 2,000 values are 100 times too large. One column is released at epsilon 1."""
    current = with_far_rows(0.03, 2500) * 0.4 + with_far_rows(0.03, 10_000) * 0.6
    drifted = counted_numbers(
        WEIGHTS, current, with_far_rows(0, 0), 5, (2000, 2000), reference="released", release_noise=2.9
    )
    assert drifted.rate(100, alpha=0.01) > 0.9


def test_a_flag_that_goes_from_rare_to_5_percent_alarms_against_a_released_reference():
    """It is one of four columns, which share alpha and the release's epsilon of 1."""
    values, now, before = [0, 0.001, 0.002, 0.03, 1], [950, 0, 0, 0, 50], [995, 0, 0, 0, 5]
    drifted = counted_numbers(values, now, before, 0.02, (5000, 5000), reference="released", release_noise=8)
    assert drifted.rate(100, alpha=0.01 / 4, depth=26) > 0.9
