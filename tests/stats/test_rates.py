"""The rates, at points where the paper's formulas can be worked by hand."""

import math

import pytest

from dpw_tasks.errors import InputError
from dpw_tasks.stats.rates import bounded_density_rate, goodness_of_fit_rate, two_sample_rate


@pytest.mark.parametrize(
    ("rate", "epsilon", "d", "p", "value", "regime"),
    [
        (two_sample_rate, 1, 1, 1, 1e-4, "sampling"),
        (two_sample_rate, 1, 6, 1, 1e-2, "sampling"),
        (two_sample_rate, 1, 6, 2, 1e-4, "sampling"),
        (goodness_of_fit_rate, 1, 3, 1, 1e-4, "sampling"),
        (goodness_of_fit_rate, 4, 8, 1, 1e-2, "sampling"),
        (goodness_of_fit_rate, 1e-4, 8, 1, 10**-1.5, "sparse privacy"),
        (two_sample_rate, 1e-6, 1, 1, 1e-2, "privacy"),
        (two_sample_rate, 1e-9, 1, 1, 1, "trivial"),
    ],
)
def test_corollary_1(rate, epsilon, d, p, value, regime):
    result = rate(1e8, epsilon, d, p)
    assert (result.lower, result.upper) == pytest.approx((value, value))
    assert result.regime == regime


def test_the_critical_dimension_has_logarithms_on_both_sides():
    result, log = goodness_of_fit_rate(1e8, 1, 4), math.log(1e8)
    assert result.lower == pytest.approx(1e-4 * log**0.25) == bounded_density_rate(1e8, 4)
    assert result.upper == pytest.approx(1e-4 * log * math.log(log))
    assert goodness_of_fit_rate(1e8, 1, 8, p=2).lower == pytest.approx(1e-4)


def test_tails_cost_a_logarithm_to_the_p():
    result = two_sample_rate(1e8, 1, 1, p=2, tails=True)
    assert (result.lower, result.upper) == pytest.approx((1e-4, 1e-4 * math.log(1e8) ** 2))


@pytest.mark.parametrize(
    "arguments", [(10, 1, 1), (100, 0, 1), (100, math.nan, 1), (100, 1, 0), (100, 1, 1, 0.5)]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        two_sample_rate(*arguments)
