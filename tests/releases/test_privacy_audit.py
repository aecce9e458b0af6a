"""Quick forms of both privacy audits. `python -m benchmarks.privacy` runs the long ones."""

import pytest

from testkit.audited import AUDITED, FAULTS
from testkit.black_box import PAIRS, SHOWS, loss_at_least

ROUNDING = 1 + 1e-9


@pytest.mark.parametrize("name", AUDITED)
def test_no_value_moves_past_its_sensitivity_and_no_path_overspends(name):
    move, spent = AUDITED[name].worst_case(trials=25)
    assert 0 < move <= 1
    assert spent <= ROUNDING


@pytest.mark.parametrize("fault", FAULTS)
def test_comparing_neighbours_catches_a_planted_fault(fault):
    with FAULTS[fault]():
        move, _ = AUDITED["omnibus, one column"].worst_case(trials=60)
    assert move > 1


@pytest.mark.parametrize("name", PAIRS)
def test_releases_do_not_tell_neighbours_apart_better_than_epsilon_allows(name):
    """Fails on correct code with a chance under 1e-6, the bound's own."""
    assert loss_at_least(PAIRS[name], runs=80, risk=1e-6) <= 1


@pytest.mark.parametrize("fault", FAULTS)
def test_counting_releases_catches_a_planted_fault(fault):
    """Each fault's bound lies over six standard errors above 1, so this fails with a chance under 1e-6."""
    name, runs = SHOWS[fault]
    with FAULTS[fault]():
        assert loss_at_least(PAIRS[name], runs, risk=0.01) > 1
