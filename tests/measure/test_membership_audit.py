"""Both privacy audits, on an added row or person. `python -m benchmarks.privacy membership` runs longer."""

import pytest

from testkit.black_box import loss_at_least
from testkit.membership import ADDED, COUNT_FAULTS, OTHER_DESIGNS, PATHS
from testkit.running import FLAKE

ROUNDING = 1 + 1e-9
COUNT = "measure/row_counts.py:release_row_counts"


@pytest.mark.parametrize("name", ADDED | OTHER_DESIGNS)
def test_an_added_row_or_person_loses_no_more_than_was_charged(name):
    """The noise is integrated out, so this does not fail by chance."""
    for seed, path in enumerate(PATHS.values()):
        by_site, share = (ADDED | OTHER_DESIGNS)[name].loss(path, seed)
        assert share <= ROUNDING
        # A person is a row on each side of one draw, and its grant pays for two.
        assert max(by_site.values()) <= ROUNDING * (1 + (name == "a person on both sides"))
        assert (share == 0) == (name == "a row, in no window")


@pytest.mark.parametrize("name", ["a row, alone in its window", "a person, alone in a window"])
def test_one_row_or_person_moves_a_release_of_counts_by_at_most_one(name):
    assert ADDED[name].loss({})[0][COUNT] == pytest.approx(1)


@pytest.mark.parametrize("name", ADDED)
@pytest.mark.parametrize("fault", COUNT_FAULTS)
def test_an_exact_count_fails_the_audit_with_the_noise_integrated_out(name, fault):
    with COUNT_FAULTS[fault]():
        assert ADDED[name].loss({})[1] > ROUNDING


def test_the_black_box_tells_an_exact_count_from_a_noised_one():
    """Under the fault the two sides never overlap. Without it, this fails with a chance under FLAKE."""
    alone = ADDED["a row, alone in its window"]
    assert loss_at_least(alone, 45, FLAKE) <= 1
    with COUNT_FAULTS["an exact count is stored"]():
        assert loss_at_least(alone, 45, FLAKE) > 1
