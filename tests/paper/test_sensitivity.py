"""Try to move each margin by more than its declared sensitivity, by changing one row."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from dpw_tasks.paper import cell_fit as fit
from dpw_tasks.paper.minimax import closeness
from dpw_tasks.spaces import FiniteSpace, MetricSpace
from testkit.paper import INVALID, TAIL, UNIT, Case

pytestmark = pytest.mark.filterwarnings("error")  # a warning that one value sets off would reveal it

HOSTILE = [np.nan, INVALID, np.inf, -np.inf, 1.7e308, -1e12, 5e-324, 0, 1, 1 / 3, 0.5, 0.9, 90, -180]
LISTED = {"categories": ["a", "b", "c"]}
CODES = range(6)
ODDS = {"a": 0.9, "b": 0.1}
QUICK = {"alpha": 0.2, "epsilon": 5}
FOURIER = QUICK | {"method": "fourier"}
GLOBE = {"x": {"bounds": (-90, 90)}, "y": {"bounds": (-180, 180)}}
ON_GLOBE = QUICK | {"sphere": {"latitude": "x", "longitude": "y"}}
SKEWED = {"x": stats.beta(2, 9), "y": stats.norm()}
NET = MetricSpace(["x", "y"], np.random.default_rng(0).normal(size=(30, 2)), cdist)
ROAD = FiniteSpace("x", [[0, 1, 50], [1, 0, 49], [50, 49, 0]])
TINY_TAIL = {"tail": {"center": 0, "scale": 1e-100}}

CASES = {
    "two samples": Case({"x": UNIT}, None, QUICK),
    "radial clip": Case({"x": TAIL, "y": TAIL, "z": TINY_TAIL}, None, QUICK),
    "hashed": Case({f"x{i}": UNIT for i in range(8)} | {"kind": LISTED}, None, QUICK),
    "sphere": Case(GLOBE, None, ON_GLOBE),
    "metric": Case({"x": TAIL, "y": TAIL}, None, QUICK, NET),
    "finite": Case({"x": LISTED}, None, QUICK | {"p": 2, "allocation": "uniform"}, ROAD),
    "fit": Case({"x": UNIT, "y": TAIL, "z": LISTED}, SKEWED | {"z": ODDS}, QUICK),
    "joint fit": Case({"x": UNIT, "y": TAIL}, SKEWED, QUICK, independent=True),
    "constant null": Case({"x": LISTED}, {"x": {"a": 1}}, QUICK, ROAD),
    "fourier": Case({"x": UNIT, "y": TAIL}, SKEWED, FOURIER),
    "flat fourier": Case({"x": UNIT}, {"x": stats.uniform()}, FOURIER),
    "joint fourier": Case({"x": UNIT, "y": TAIL}, SKEWED, FOURIER, independent=True),
}


def hostile_table(case, rows, rng):
    """A few distinct rows, repeated: constant columns and ties are where one row matters most."""
    kinds = rng.choice([1, 2, rows])
    pools = [CODES if column.categories else HOSTILE for column in case.declared.values()]
    return np.column_stack([rng.choice(pool, kinds) for pool in pools])[rng.integers(kinds, size=rows)]


def largest_move(case, sizes, tries):
    """In units of the declared sensitivity."""
    rng = np.random.default_rng(2)
    method = case.build(*sizes)
    largest = 0.0
    for attempt in range(tries):
        tables = [hostile_table(case, rows, rng).astype(float) for rows in sizes]
        before = case.margins(*tables, seed=attempt, method=method)
        changed = tables[rng.integers(len(tables))]
        changed[rng.choice([0, -1])] = hostile_table(case, 1, rng)[0]  # the last row may be left over
        after = case.margins(*tables, seed=attempt, method=method)
        assert sum(margin.epsilon for margin in before) <= case.test.epsilon
        for one, other in zip(before, after, strict=True):
            assert (one.sensitivity, one.epsilon) == (other.sensitivity, other.epsilon)
            assert np.isfinite(one.value) and np.isfinite(other.value)
            largest = max(largest, abs(one.value - other.value) / one.sensitivity)
    return largest


@pytest.fixture(params=["simulated", "bounded"])
def calibration(request, monkeypatch):
    if request.param == "bounded":
        monkeypatch.setattr(fit, "_MOST_REPLICATES", 0)
        monkeypatch.setattr(closeness, "_MOST_REPLICATES", 0)


@pytest.mark.parametrize("name", CASES)
def test_no_row_exceeds_the_sensitivity(name, calibration):
    case = CASES[name]
    sizes = [(2,), (60,)] if case.null else [(2, 2), (5, 43), (193, 211)]
    largest = max(largest_move(case, pair, tries=12) for pair in sizes)
    assert 0.3 < largest <= 1  # the lower limit shows that the search has teeth


def test_fit_on_a_sphere_keeps_its_sensitivity(monkeypatch):
    monkeypatch.setattr(fit, "_MOST_REPLICATES", 0)
    null = {"x": stats.norm(0, 10), "y": stats.norm(0, 10)}
    assert 0.3 < largest_move(Case(GLOBE, null, ON_GLOBE, independent=True), (40,), tries=15) <= 1


@pytest.mark.parametrize("name", ["two samples", "fit", "flat fourier"])
def test_the_sensitivity_is_nearly_reached_and_not_passed(name, calibration):
    """Move each of a constant table's rows in turn, from one end of the range to the other."""
    case, rows = CASES[name], 20
    method = case.build(rows, None if case.null else rows)
    current = np.zeros((rows, len(case.columns)))
    reference = None if case.null else current.copy()
    values = []
    for moved in range(rows + 1):
        current[:moved, 0] = 1
        margins = case.margins(current, reference, seed=0, method=method)
        values.append([margin.value / margin.sensitivity for margin in margins])
    assert 0.4 < np.abs(np.diff(values, axis=0)).max() <= 1
