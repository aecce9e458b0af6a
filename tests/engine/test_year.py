"""A year of daily windows against one released reference."""

import numpy as np

from testkit.chance import THREE_TRIES
from testkit.year import audit

pytestmark = THREE_TRIES


def test_a_year_fits_a_budget_of_two_and_catches_a_planted_drift():
    """By Markov, three false alarms have a chance under 360 alpha / 3 = 0.00006, however they depend."""
    results, spent = audit([0.0] * 360 + [2.0] * 5, True, np.random.default_rng(1), alpha=5e-7, only="sleep")
    assert (len(results), spent) == (365, 2)
    assert sum(result.status != "ok" for result in results[:360]) < 3
    assert all(result.status == "drift" and "sleep" in result.drifted_columns for result in results[360:])
