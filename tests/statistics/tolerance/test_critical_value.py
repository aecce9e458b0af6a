"""The steps of the tolerance test's level that are checked by calculation."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from dpw_tasks.statistics.tolerance.categories import debiased
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue, quantile


@pytest.mark.parametrize("rate", [0.1, 1e-3, 1e-8])
@pytest.mark.parametrize("sd", [0.05, 3, 10, 1000])
def test_the_quantile_is_that_of_normal_error_plus_laplace_noise(rate, sd):
    (critical,) = quantile(np.array([sd**2]), 2.0, rate)
    edge = [min(critical / sd, 11)]
    chance, _ = quad(
        lambda z: stats.norm.pdf(z) * stats.laplace.sf(critical - sd * z, scale=2),
        -12,
        12,
        points=edge,
        epsabs=0,
    )
    assert 0.85 * rate < chance <= rate


@pytest.mark.parametrize("noise", [0.01, 2, 50])
@pytest.mark.parametrize("rate", [0.25, 1e-3, 1e-12])
def test_an_allowance_rises_no_faster_than_its_stated_slope(rate, noise):
    critical, variances = CriticalValue(rate, noise), np.append(0, np.geomspace(1e-3, 1e12, 3000))
    slopes = -np.diff(critical.margin(0.0, 0.0, variances, 1.0)) / np.diff(variances)
    assert np.diff(critical.margin(0.0, 0.0, variances, 1.0, skew=-0.6)).max() <= 0 <= slopes.min()
    assert 0.5 < slopes.max() / critical.slope(1.0) <= 1 + 1e-4  # far inside SLACK


@pytest.mark.parametrize("ratio", [1, 10])
def test_a_debiased_change_averages_at_most_the_true_one(ratio):
    """For Poisson counts, against a reference of `ratio` times the rows.

    The slack is a fiftieth of an error.
    """
    for ours in (0.02, 0.3, 1, 3, 10, 60):
        for theirs in ours * np.array([0, 0.1, 0.5, 0.8, 1, 1.3, 2, 10]):
            x, y = np.arange(int(2 * ours + 30))[:, None], np.arange(int(2 * ratio * theirs + 30))
            chances = stats.poisson.pmf(x, ours) * stats.poisson.pmf(y, ratio * theirs)
            mean = (chances * debiased(x - y / ratio, (x + y) / ratio)).sum()
            assert mean <= abs(ours - theirs) + 0.02 * np.sqrt(ours + theirs / ratio)
