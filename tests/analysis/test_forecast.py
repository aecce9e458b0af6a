"""What earlier windows make usual for one figure."""

import numpy as np
import pytest

from dpw_tasks.analysis.forecast import Forecast, Series, forecast
from dpw_tasks.analysis.limits import Level, limits_of
from dpw_tasks.analysis.seasons import Calendar, Moment, Season
from dpw_tasks.analysis.usual_rows import Size, departure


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


def test_half_of_the_rows_lost_is_unusual_where_their_number_varies_by_a_tenth():
    rng = np.random.default_rng(0)
    earlier = [Size(Moment(place), 4_000 * rng.lognormal(0, 0.1)) for place in range(60)]
    found = [departure(earlier, Size(Moment(60), rows), Calendar(), 0.2, 2.5e-4) for rows in (2_000, 3_300)]
    assert found[0].ratio == pytest.approx(0.5, abs=0.05) and found[1] is None


@pytest.mark.parametrize(("error", "row_variance"), [(0.04, 0.003), (0, 0.25)], ids=["convex", "concave"])
def test_a_limit_is_wide_enough_for_any_likely_number_of_rows(error, row_variance):
    usual, level = Forecast(np.zeros(1), np.array([error]), np.zeros(1)), Level(1e-5, 20)
    settings = {"forecast": usual, "row_variance": row_variance, "least_change": 0, "level": level}
    line = limits_of(rows=np.array([30.0]), doubt=270, **settings)
    rows = np.arange(1.0, 300)
    assert (line.per_row * rows + line.fixed >= 0.9 * limits_of(rows=rows, **settings).width * rows).all()
