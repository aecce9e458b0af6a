"""The false-alarm rate. Rows are seeded and the noise is integrated out, so nothing here fails by chance."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.thresholds import threshold
from testkit.nulls import NULLS
from testkit.running import most_events

# Nulls at which a test uses most of its alpha, one for each way of setting a threshold: their runs, their
# alpha, and the most that they may show. The first two use all of it, so they are allowed their sampling
# error.
SHARP = {
    "sorted rows": (150, 0.25, most_events(150, 0.25) / 150),
    "fit: counts": (150, 0.25, most_events(150, 0.25) / 150),
    "at the tolerance: a shift, tight bounds": (400, 0.14, 0.14),
    "public: a shift": (400, 0.14, 0.14),
}


def too_many(name):
    """A chance lies between 0 and 1, so its mean varies no more than a count of rejections would."""
    runs, alpha, most = SHARP.get(name, (15, 0.1, most_events(15, 0.1) / 15))
    return NULLS[name].rate(runs, alpha) > most


@pytest.mark.parametrize("name", NULLS)
def test_a_true_null_is_rejected_no_more_often_than_alpha(name):
    assert not too_many(name)


@pytest.mark.parametrize("name", SHARP)
def test_a_doubled_false_alarm_rate_fails_that_test(name):
    with patch.object(Design, "alpha", property(lambda design: 2 * design.test.alpha)):
        assert too_many(name)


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
