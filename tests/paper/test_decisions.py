"""Level and power. Every draw is seeded and the noise is integrated out, so no test fails by chance."""

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.paper import cell_fit as fit
from dpw_tasks.paper.minimax import closeness
from dpw_tasks.spaces import FiniteSpace, Sphere
from testkit.paper import INVALID, TAIL, UNIT, Case, chance_of_rejecting

PAIR = {"x": UNIT, "y": UNIT}
BETAS = {"x": stats.beta(2, 2), "y": stats.beta(2, 2)}
NORMALS = {"x": stats.norm(), "y": stats.norm()}
VARIANTS = {
    "two samples": (None, "minimax", False),
    "fit": (BETAS, "minimax", False),
    "joint fit": (BETAS, "minimax", True),
    "fourier": (BETAS, "fourier", False),
    "joint fourier": (BETAS, "fourier", True),
}


def variant(name, **settings):
    null, method, independent = VARIANTS[name]
    return Case(PAIR, null, {"method": method, **settings}, independent=independent)


def rejection_rate(case, current, reference, runs):
    rng = np.random.default_rng(3)
    method = case.build(len(current(rng)), None if case.null else len(reference(rng)))
    samples = ((current(rng), None if case.null else reference(rng)) for _ in range(runs))
    return np.mean([chance_of_rejecting(case.margins(*pair, seed=rng, method=method)) for pair in samples])


def betas(rows, first=2.0):
    return lambda rng: rng.beta([first, 2], 2, (rows, 2))


def assert_level(case, current, reference=None, runs=120, least=0.1):
    """At alpha 0.3, where a fault shows in few runs. The margin is three standard errors."""
    assert case.test.alpha == 0.3
    assert least <= rejection_rate(case, current, reference, runs) <= 0.3 + 3 * np.sqrt(0.21 / runs)


@pytest.mark.parametrize("name", VARIANTS)
def test_level(name):
    assert_level(variant(name, alpha=0.3), betas(100), betas(700))


@pytest.mark.parametrize("name", VARIANTS)
def test_level_of_the_tail_bound(name, monkeypatch):
    monkeypatch.setattr(fit, "_MOST_REPLICATES", 0)
    monkeypatch.setattr(closeness, "_MOST_REPLICATES", 0)
    assert_level(variant(name, alpha=0.3, epsilon=50), betas(200), betas(900), least=0)


@pytest.mark.parametrize("method", ["minimax", "fourier"])
def test_marginals_keep_their_level_under_correlation(method):
    case = Case({"x": TAIL, "y": TAIL}, NORMALS, {"method": method, "alpha": 0.3})
    assert_level(case, lambda rng: rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 100))


@pytest.mark.parametrize("method", ["minimax", "fourier"])
def test_a_null_that_is_mostly_clipped_or_lies_on_edges_keeps_its_level(method):
    columns = {"x": TAIL, "y": {"bounds": (0, np.log(27)), "transform": "log1p"}}
    case = Case(columns, {"x": stats.cauchy(0, 30), "y": stats.poisson(3)}, {"method": method, "alpha": 0.3})

    def draw(rng):
        return np.column_stack([30 * rng.standard_cauchy(300), np.log1p(rng.poisson(3, 300))])

    assert_level(case, draw, runs=60)


@pytest.mark.parametrize("name", VARIANTS)
def test_power_at_a_monitors_share_of_epsilon(name):
    assert rejection_rate(variant(name, epsilon=0.5), betas(2000, 2.8), betas(2000), runs=5) > 0.95


@pytest.mark.parametrize("name", VARIANTS)
def test_the_smallest_alpha_still_tells_drift_from_none(name):
    case = variant(name, alpha=1e-12)
    assert rejection_rate(case, betas(30_000), betas(30_000), runs=1) < 1e-9
    assert rejection_rate(case, betas(30_000, 2.8), betas(30_000), runs=1) > 0.99


@pytest.mark.parametrize("gap", [np.nan, INVALID])
@pytest.mark.parametrize("name", VARIANTS)
def test_cells_that_go_missing_are_drift(name, gap):
    def emptied(rng):
        return np.where(rng.random((2000, 2)) < [0.3, 0], gap, betas(2000)(rng))

    assert rejection_rate(variant(name), emptied, betas(2000), runs=1) > 0.99


def test_missing_and_invalid_are_told_apart():
    missing, invalid = np.full((500, 2), np.nan), np.full((500, 2), INVALID)
    assert chance_of_rejecting(variant("two samples").margins(missing, invalid, seed=0)) > 0.99


@pytest.mark.parametrize("name", ["two samples", "joint fit", "joint fourier"])
def test_joint_tests_see_dependence_alone(name):
    def tied(rng):
        return np.repeat(rng.beta(2, 2, (2000, 1)), 2, axis=1)

    assert rejection_rate(variant(name), tied, betas(2000), runs=1) > 0.99


def test_emptying_light_categories_is_drift():
    """Plain l1 falls under this change, since the light cells' rows were most of its sampling error."""
    odds = {"common": 0.5} | {f"rare{i}": 0.5 / 2000 for i in range(2000)}
    case = Case({"x": {"categories": list(odds)}}, {"x": odds})
    codes = np.random.default_rng(4).integers(1, 2001, (1000, 1))
    codes[:650] = 0
    assert chance_of_rejecting(case.margins(codes, seed=0)) > 0.99


def test_a_finite_space_finds_a_move_between_towns_that_flat_categories_miss():
    town = np.arange(2000) // 1000
    distances = np.where(town[:, None] == town, 1.0, 1000.0) - np.eye(2000)
    columns = {"x": {"categories": [f"clinic{i}" for i in range(2000)]}}

    def clinics(share):
        return lambda rng: rng.integers(1000, size=(1500, 1)) + 1000 * (rng.random((1500, 1)) < share)

    rates = [
        rejection_rate(Case(columns, space=space), clinics(0.62), clinics(0.5), runs=5)
        for space in (FiniteSpace("x", distances), None)
    ]
    assert rates[0] > 0.9 and rates[1] < 0.6


def test_fit_on_the_sphere():
    columns = {"x": {"bounds": (-90, 90)}, "y": {"bounds": (-180, 180)}}
    even = {"x": stats.anglit(scale=360 / np.pi), "y": stats.uniform(-180, 360)}
    case = Case(columns, even, {"alpha": 1e-6}, Sphere("x", "y"), independent=True)

    def points(southmost):
        return lambda rng: np.column_stack(
            [np.degrees(np.arcsin(rng.uniform(southmost, 1, 5000))), rng.uniform(0, 360, 5000)]
        )

    assert rejection_rate(case, points(-1), None, runs=1) < 1e-4
    assert rejection_rate(case, points(-0.3), None, runs=1) > 0.99
