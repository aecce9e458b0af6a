"""Inputs that have broken other drift tools. At alpha 1e-6, each `ok` fails with a chance of at most that."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from dpw_tasks import InputError, goodness_of_fit_test, two_sample_test
from dpw_tasks.results import Status
from testkit.running import TAIL, finding, like, monitor_design, normals

RARE = 1e-6
ABC = {"categories": ["a", "b", "c"]}


def audit(columns, current, reference):
    return finding(monitor_design(columns, alpha=RARE), current, reference)


def test_a_column_that_empties_is_drift_by_name(rng):
    reference = {"c": ["a", "b"] * 2000, "x": rng.normal(size=4000)}
    found = audit({"c": ABC, "x": TAIL}, reference | {"c": ["a", "b"] * 100 + [None] * 3800}, reference)
    assert found.status is Status.DRIFT
    assert ("c", "missing", "up") in [(c.columns[0], c.kind, c.direction) for c in found.explanation.changes]


@pytest.mark.parametrize("declared", [TAIL, TAIL | {"tolerance": 0.1}])
@pytest.mark.parametrize(("shift", "status"), [(0, Status.OK), (1, Status.DRIFT)])
def test_a_column_of_nulls_leaves_the_others_tested(rng, declared, shift, status):
    empty = {"empty": [None] * 3000}
    current = empty | {"x": rng.normal(shift, 1, 3000)}
    assert audit(like(current, declared), current, empty | {"x": rng.normal(size=3000)}).status is status


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e12, -1e308, 5e-324])
def test_one_wild_value_raises_no_error_and_no_alarm(rng, value):
    current = normals(rng, 2000)
    current["x0"][0] = value
    assert audit(like(current), current, normals(rng, 2000)).status is Status.OK


@pytest.mark.parametrize("method", ["omnibus", "minimax"])
@pytest.mark.parametrize("value", [3.0, math.nan, math.inf])
def test_identical_constant_tables_give_a_finite_margin(method, value):
    table = {"x": np.full(500, value), "y": np.zeros(500)}
    result = two_sample_test(table, table, columns=like(table), epsilon=1, alpha=RARE, method=method)
    assert -math.inf < result.margin <= 0


def test_one_unlisted_value_is_no_alarm_and_is_not_named():
    found = audit({"c": ABC}, {"c": ["a", "b", "c"] * 100 + ["stranger"]}, {"c": ["a", "b", "c"] * 100})
    assert found.status is Status.OK
    assert "stranger" not in repr(found)


@pytest.mark.parametrize("repeats", [100, 100_000])
def test_a_change_within_the_tolerance_is_ok_at_any_size(repeats):
    values = np.tile([1.0, 2.0, 3.0], repeats)
    columns = {"x": {"bounds": [0, 1000], "tolerance": 0.1}}
    assert audit(columns, {"x": values + 0.001}, {"x": values}).status is Status.OK


@pytest.mark.parametrize(("shift", "status"), [(0, Status.OK), (0.06, Status.DRIFT)])
def test_50_000_rows_against_560_000(rng, shift, status):
    current = {name: values + shift for name, values in normals(rng, 50_000, 2).items()}
    assert audit(like(current), current, normals(rng, 560_000, 2)).status is status


def test_rows_past_the_head_are_re_split_too(rng):
    """With alpha 0.001 and a shift of 13 standard errors, this fails with a chance under 1e-9."""
    current = {"x0": np.sort(rng.normal(0.05, 1, 130_000))}
    assert two_sample_test(
        normals(rng, 170_000), current, columns=like(current), epsilon=1, alpha=0.001
    ).reject


def test_the_whole_run_has_one_alpha(rng):
    """Were alpha for each of 20 columns, 99% of these runs would reject. 17 of 25 has a chance under 1e-5."""
    tables = [normals(rng, 100, 20) for _ in range(25)]
    results = [
        two_sample_test(t, normals(rng, 100, 20), columns=like(t), epsilon=1, alpha=0.2) for t in tables
    ]
    assert sum(result.reject for result in results) < 17


def test_a_tolerance_lets_drift_past_it_through(rng):
    columns = {"x0": TAIL | {"tolerance": 0.1}}
    current = {"x0": rng.normal(0.17, 1, 100_000)}
    assert two_sample_test(normals(rng, 100_000), pl.DataFrame(current), columns=columns, epsilon=1).reject
    assert goodness_of_fit_test(
        pd.DataFrame(current), {"x0": stats.norm()}, columns=columns, epsilon=1
    ).reject


def test_a_result_carries_its_settings(rng):
    result = two_sample_test(
        normals(rng, 50), normals(rng, 50), columns={"x0": TAIL}, epsilon=np.float32(0.5)
    )
    assert (result.epsilon, result.alpha, result.method) == (0.5, 0.05, "omnibus")
    assert result.reject is (result.margin > 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": math.inf}, "epsilon"),
        ({"alpha": 1.5}, "alpha"),
        ({"method": "fourier"}, "fourier"),
        ({"columns": {"x0": {}}}, "bounds, tail and categories"),
        ({"columns": {"other": TAIL}}, "other"),
        ({"current": {"x0": []}}, "no rows"),
    ],
)
def test_bad_arguments_are_refused_by_name(rng, change, cause):
    good = {"reference": normals(rng, 50), "current": normals(rng, 50), "columns": {"x0": TAIL}, "epsilon": 1}
    with pytest.raises(InputError, match=cause):
        two_sample_test(**good | change)
