"""The false-alarm rate. Each assertion fails on correct code with a chance under FLAKE."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.thresholds import threshold
from testkit.nulls import NULLS
from testkit.running import FLAKE, most_events


@pytest.mark.parametrize("name", NULLS)
def test_a_true_null_is_rejected_no_more_often_than_alpha(name):
    assert NULLS[name].rejections(runs=80, alpha=0.1) <= most_events(80, 0.1)


def test_re_splitting_uses_all_of_alpha():
    low, high = stats.binom.interval(1 - FLAKE, 300, 0.3)
    assert low <= NULLS["sorted rows"].rejections(runs=300, alpha=0.3) <= high


@pytest.mark.parametrize("rate", [0.1, 1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("sd", [0.05, 1, 3, 10, 100])
def test_an_allowance_covers_normal_error_plus_laplace_noise(rate, sd):
    bar = float(Level(rate, noise=2.0).allowance(sd**2, 1.0))
    chance, _ = quad(lambda z: stats.norm.pdf(z) * stats.laplace.sf(bar - sd * z, scale=2), -10, 10, epsabs=0)
    assert rate / 300 < chance <= rate


@pytest.mark.parametrize("rate", [1e-3, 1e-6, 1e-10])
def test_an_allowance_covers_a_rare_count(rate):
    means = np.geomspace(0.001, 1e4, 200)
    bars = means + Level(rate, noise=0.0).allowance(means, 1.0)
    assert stats.poisson.sf(bars, means).max() <= 1.5 * rate  # whole counts make the tail step


def test_the_threshold_gives_exactly_alpha_and_follows_a_shift():
    statistics = np.random.default_rng(0).gumbel(size=500)
    bar = threshold(statistics, 0.7, 0.03)
    assert stats.laplace.sf(bar - statistics, scale=0.7).mean() == pytest.approx(0.03, rel=1e-5)
    assert threshold(statistics + 5, 0.7, 0.03) == pytest.approx(bar + 5)
