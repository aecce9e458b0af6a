"""What earlier windows make usual for one figure."""

import numpy as np
import pytest

from dpw_tasks.analysis.forecast import Series, forecast
from dpw_tasks.analysis.seasons import Season


def next_of(values, cycle):
    count = len(values)
    series = Series(
        np.array(values)[:, None],
        np.where(np.isnan(values), np.inf, 1e-5)[:, None],
        np.array([0.01]),
        np.zeros(count, int),
    )
    found = forecast(series, [Season(np.arange(count + 1) % cycle, count / cycle)])
    return found.value[0], np.sqrt(found.error[0])


def test_a_season_that_repeats_is_expected_again():
    value, error = next_of([0.5, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1] * 4, 7)
    assert value == pytest.approx(0.5, abs=0.02) and error < 0.02


def test_one_odd_window_is_not_taken_for_a_season():
    value, error = next_of([np.nan] + [0.1] * 11 + [0.5] + [0.1] * 11, 12)
    assert abs(value - 0.1) < 0.03 + 2 * error
