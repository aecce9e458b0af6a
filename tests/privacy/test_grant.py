import copy
import pickle
import re
from fractions import Fraction
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.errors import Fault
from dpw_tasks.measure import row_counts
from dpw_tasks.measure.verdict import release_margin
from dpw_tasks.privacy import mechanisms, sensitive
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Margin, Scores, Sensitive
from testkit.audited import noise_halved
from testkit.neighbours import SOURCE, privacy_loss

ONE = Sensitive(0.0, 1.0)
HISTOGRAM = Sensitive(np.zeros(1000), 2.0, l2=2**0.5)


def rho(amount):
    return Grant(amount, measure=Measure.ZCDP)


def test_parts_add_up_exactly():
    grant = Grant(Fraction(3, 10))
    parts = [grant.share(0.1), *grant.split(1, 0.7, 1 / 3)]
    assert (sum(part.left for part in parts), grant.left) == (Fraction(3, 10), 0)


@pytest.mark.parametrize("epsilons", [[1 + 1e-15], [0.5, 0.5, 1e-300], [0.1] * 10])
def test_an_overspend_fails_before_any_noise_is_drawn(epsilons):
    """The float 0.1 is a little over a tenth."""
    with patch.object(mechanisms, "_draw") as draw, pytest.raises(Fault, match="more than was charged"):
        release_margin([Margin(0.0, 1.0, epsilon) for epsilon in epsilons], Grant(1))
    draw.assert_not_called()


@pytest.mark.parametrize("epsilon", [0, -1])
@pytest.mark.parametrize("grant", [Grant, rho])
def test_nothing_is_drawn_for_free(grant, epsilon):
    with pytest.raises(Fault):
        grant(1).take(epsilon)


def test_a_pure_draw_costs_half_its_square_in_rho():
    grant = rho(Fraction(1, 2))
    assert (grant.left, grant.take(0.5).left, grant.unspent) == (1, 0.5, Fraction(3, 8))
    assert grant.left**2 / 2 <= grant.unspent < (grant.left + Fraction(1, 10**15)) ** 2 / 2
    assert [part.unspent for part in grant.split(1, 2)] == [Fraction(1, 8), Fraction(1, 4)]
    assert rho(2).share(0.25).laplace(ONE).scale == pytest.approx(1)
    with pytest.raises(Fault, match="more than was charged"):
        rho(2).take(2 + 1e-15)


def test_a_person_of_two_rows_costs_four_times_the_rho():
    grant = rho(2)
    grant.protect_groups_of(2)
    assert (grant.left, grant.take(0.5).left, grant.unspent) == (1, 0.5, Fraction(3, 2))


@pytest.mark.parametrize(("grant", "variance", "gaussian"), [(Grant, 32, False), (rho, 2, True)])
def test_noise_is_the_least_that_the_measure_allows(grant, variance, gaussian):
    foreseen, noised = grant(0.5).variance(2, 2**0.5), grant(0.5).noise(HISTOGRAM)
    assert (noised.gaussian, noised.variance, foreseen) == (
        gaussian,
        pytest.approx(variance),
        noised.variance,
    )
    assert noised.variance <= grant(0.5).laplace(HISTOGRAM).variance


def test_a_grant_is_used_once():
    with Grant(1) as grant:
        spent, kept = grant.share(0.5), grant.share(0.5)
        spent.laplace(ONE)
        with pytest.raises(Fault, match="more than was charged"):
            spent.laplace(ONE)
    for ended in (grant, kept):
        with pytest.raises(Fault, match="has been used"):
            ended.laplace(ONE)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_grant_cannot_be_copied(duplicate):
    with pytest.raises(Fault):
        duplicate(Grant(1))


def test_a_person_of_two_rows_doubles_every_debit():
    grant = Grant(1)
    grant.protect_groups_of(2)
    assert grant.take(Fraction(1, 8)).laplace(ONE).scale == pytest.approx(8)
    assert (grant.unspent, grant.left) == (Fraction(3, 4), Fraction(3, 8))


def test_disjoint_sides_each_get_all_of_the_epsilon():
    assert [side.scale for side in Grant(2).noise_disjoint([ONE, Sensitive(0.0, 4.0)])] == pytest.approx(
        [0.5, 2]
    )


@pytest.mark.parametrize("grant", [Grant(1), rho(0.5)])
def test_noise_that_would_cost_more_than_was_paid_is_refused(grant):
    with patch.object(sensitive, "laplace_scale", return_value=0.99), pytest.raises(Fault, match="OpenDP"):
        grant.noise(ONE)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_refused(value):
    with pytest.raises(Fault, match="not finite"):
        Grant(1).laplace(Sensitive(value, 1.0))


def test_an_exact_value_does_not_print():
    assert "12.5" not in repr([Sensitive(12.5, 1), Margin(12.5, 1, 1), Scores(np.array([12.5]), 1)])


def samplers_are_as_noisy_as_declared():
    """Each of three checks fails on correct code with a chance of 1e-6."""
    sizes = np.abs(Grant(0.5).laplace(Sensitive(np.zeros(1000), 1.0)).values)
    upsets = sum(Grant(1).noisy_max(Scores(np.array([2.0, 0.0]), 1.0)) for _ in range(1000))
    squares = rho(1).noise(HISTOGRAM).values ** 2
    return (
        sizes.sum() > stats.gamma.ppf(1e-6, 1000, scale=2),
        upsets >= stats.binom.ppf(1e-6, 1000, np.exp(-1) / 2),
        squares.sum() > stats.chi2.ppf(1e-6, 1000),
    )


def test_the_samplers_are_as_noisy_as_declared():
    assert all(samplers_are_as_noisy_as_declared())


def test_halved_noise_is_seen_in_the_samplers():
    """Each lies over 7 standard errors short, which fails with a chance under 1e-9."""
    with noise_halved():
        assert not any(samplers_are_as_noisy_as_declared())


def test_only_the_ledger_the_plain_calls_and_simulations_make_grants():
    def holding(pattern):
        found = (path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text()))
        return {path.relative_to(SOURCE).parts[0] for path in found}

    assert holding(r"\bGrant\(") == {"privacy", "store", "api.py"}
    assert holding(r"class \w+\(Grant\)") == {"plan"}


def test_the_audit_works_out_what_a_gaussian_draw_loses():
    def loss():
        def counts(rows):
            return lambda: row_counts.release_row_counts(SimpleNamespace(exact_rows=rows), [0], rho(0.5))

        with patch.object(Grant, "laplace", Grant.noise):
            by_site, total = privacy_loss(counts([7]), counts([8]), {}, 0)
        return *by_site.values(), total

    assert loss() == pytest.approx((1, 1))
    with noise_halved():
        assert loss() == pytest.approx((4, 2))
