"""The noise is integrated out, so nothing here fails by chance.

`python -m benchmarks.privacy` runs longer.
"""

import pytest

from dpw_tasks.privacy.definitions import Measure
from testkit.audited import AUDITED, noise_halved, tightest_losses, weight_from_data
from testkit.neighbours import MAY_BE_GAUSSIAN, release_sites

ROUNDING = 1 + 1e-9


@pytest.mark.parametrize("name", AUDITED)
def test_no_draw_and_no_path_loses_more_than_its_epsilon(name):
    draw, path = AUDITED[name].worst_case(trials=10)
    assert 0 < draw <= ROUNDING
    assert path <= ROUNDING


@pytest.mark.parametrize("measure", Measure)
def test_no_release_loses_more_than_its_epsilon_on_its_worst_neighbours(measure):
    assert max(tightest_losses(measure).values()) <= ROUNDING


def test_halved_noise_fails_the_audit_of_every_release():
    """A new place that draws noise fails here until `TIGHT` has neighbours for it."""
    with noise_halved():
        losses = tightest_losses()
    assert {site: losses[site] for site in release_sites() if losses[site] <= ROUNDING} == {}


def test_halved_gaussian_noise_fails_the_audit_of_every_release_that_draws_it():
    """Halved Laplace noise could only double a loss."""
    with noise_halved():
        losses = tightest_losses(Measure.ZCDP)
    assert min(losses[site] for site in release_sites(MAY_BE_GAUSSIAN)) > 2 * ROUNDING


def test_a_weight_read_from_the_data_fails_the_audit():
    with weight_from_data():
        tables = [{"t": [0.5] * 200}, {"t": [0.4] * 200}]
        by_site, _ = AUDITED["omnibus, one column"].loss(tables, [{"t": [-3.0] + [0.5] * 199}, tables[1]], {})
    assert max(by_site.values()) > ROUNDING
