"""Each bound here is over six standard errors from what is expected, and fails with a chance under 1e-5."""

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.results import Estimate, Reading, Status
from dpw_tasks.wording import distance_words
from testkit.chance import THREE_TRIES
from testkit.running import finding, monitor_design, most_events

pytestmark = THREE_TRIES

ROWS = 20_000
COLUMNS = {
    "pay": {"bounds": [0, 500_000], "tolerance": 9000, "measured_in": "euros"},
    "kind": {"categories": list("abc"), "tolerance": 0.2},
}


def table(rng, rise=0.0, first=0.4, missing=0.0):
    pay = np.where(rng.random(ROWS) < missing, np.nan, rng.lognormal(10, 0.7, ROWS) + rise)
    return {"pay": pay, "kind": rng.choice(list("abc"), ROWS, p=[first, 0.7 - first, 0.3])}


@pytest.mark.parametrize("reference", ["private", "public", "released"])
def test_an_ok_window_reads_every_column(reference):
    rng, design = np.random.default_rng(), monitor_design(COLUMNS, reference=reference, alpha=1e-6)
    misses = 0
    for _ in range(8):
        found = finding(design, table(rng, 3500, 0.5, 0.04), table(rng))
        pay, kind = found.readings
        assert (found.status, pay.direction, pay.within_tolerance, pay.measured_in) == (
            Status.OK,
            "up",
            True,
            "euros",
        )
        assert (kind.category, kind.direction) in [("a", "up"), ("b", "down")]
        truths = [(pay.distance, 3500), (pay.missing, 0.04), (kind.distance, 0.1)]
        misses += sum(not estimate.low <= truth <= estimate.high for estimate, truth in truths)
    assert misses <= most_events(24, 0.05)


@pytest.mark.parametrize(
    ("method", "known"), [("minimax", False), ("minimax", True), ("fourier", True), ("omnibus", True)]
)
@pytest.mark.parametrize("shift", [0, 1])
def test_every_method_gives_readings(method, known, shift):
    rng, columns = np.random.default_rng(), {"x": {"bounds": [-6, 6]}, "y": {"bounds": [-6, 6]}}
    design = monitor_design(
        columns, dict.fromkeys(columns, stats.norm()) if known else None, method=method, alpha=1e-6
    )
    current, reference = ({"x": rng.normal(mean, 1, 8000), "y": rng.normal(size=8000)} for mean in (shift, 0))
    found = finding(design, current, None if known else reference)
    assert found.status is (Status.DRIFT if shift else Status.OK)
    assert [round(reading.distance.value) for reading in found.readings] == [shift, 0]


@pytest.mark.parametrize("reference", ["private", "public"])
@pytest.mark.parametrize("shift", [3, 40])
def test_values_that_leave_the_reference_behind_are_sized_in_full(reference, shift):
    rng, columns = (
        np.random.default_rng(),
        {"x": {"bounds": [-10, 100], "tolerance": 0.2, "measured_in": "kg"}},
    )
    current, before = ({"x": rng.normal(mean, 1, ROWS)} for mean in (shift, 0))
    (change,) = finding(monitor_design(columns, reference=reference), current, before).explanation.changes
    assert change.summary.startswith("x moved up by about") and " kg " in change.summary
    assert change.size.low < change.size.high
    assert change.size.value == pytest.approx(shift, rel=0.15)


def test_a_reading_of_few_rows_says_that_it_is_coarse():
    columns = {name: {"bounds": [0, 1], "tolerance": 0.01} for name in "abcdefghijkl"}
    found = finding(
        monitor_design(columns, alpha=1e-6), *[dict.fromkeys(columns, np.resize([0.0, 1.0], 100))] * 2
    )
    assert sum(reading.coarse for reading in found.readings) == len(columns)
    assert all(reading.distance.low < reading.distance.high for reading in found.readings)


@pytest.mark.parametrize(
    ("low", "high", "coarse", "words"),
    [(5, 15, False, "10 (5 to 15)"), (2, 18, True, "at least 2"), (0.5, 19.5, True, "too noisy to show")],
)
def test_a_wide_reading_still_shows_a_large_drift(low, high, coarse, words):
    distance, none = Estimate(value=10, low=low, high=high), Estimate(value=0, low=0, high=0)
    fixed = {"column": "x", "tolerance": 1, "measure": "distance", "missing": none, "invalid": none}
    assert distance_words(Reading(distance=distance, coarse=coarse, **fixed)) == words


def test_a_share_that_falls_is_found_against_a_small_released_reference():
    """72% to 48% in 4,500 rows, against 1,500 released at epsilon 1 with six columns."""
    rng, columns = (
        np.random.default_rng(),
        {f"x{place}": {"bounds": [0, 100], "tolerance": 2} for place in range(5)},
    )
    columns["insured"] = {"categories": ["yes", "no"], "tolerance": 0.05}

    def rows(count, share):
        return {name: rng.normal(50, 15, count) for name in columns} | {
            "insured": np.where(rng.random(count) < share, "yes", "no")
        }

    design = monitor_design(columns, reference="released", alpha=0.01)
    found = [finding(design, rows(4500, 0.48), rows(1500, 0.72)) for _ in range(10)]
    named = sum(
        bool(each.explanation) and any(c.columns == ["insured"] for c in each.explanation.changes)
        for each in found
    )
    assert 10 - named <= most_events(10, 0.1)


def test_a_second_column_is_named_beside_a_far_larger_drift():
    rng, columns = (
        np.random.default_rng(),
        {f"x{place}": {"bounds": [-10, 10], "tolerance": 0.1} for place in range(6)},
    )
    design, named = monitor_design(columns, reference="public", alpha=0.01), 0
    for _ in range(10):
        shifts = {"x0": 3, "x1": 0.8}
        current, reference = (
            {name: rng.normal(by.get(name, 0), 1, rows) for name in columns}
            for by, rows in ((shifts, 1000), ({}, 10_000))
        )
        named += {"x0", "x1"} <= {
            c.columns[0] for c in finding(design, current, reference).explanation.changes
        }
    assert 10 - named <= most_events(10, 0.1)


def test_bars_under_log1p_are_in_the_columns_own_units():
    rng, columns = (
        np.random.default_rng(),
        {"pay": {"bounds": [0, 15], "transform": "log1p", "tolerance": 0.1}},
    )
    current, reference = ({"pay": rng.lognormal(mean, 1, ROWS)} for mean in (10.5, 10))
    (change,) = finding(monitor_design(columns, reference="public"), current, reference).explanation.changes
    values = [float(bar.label.split()[1].replace(",", "")) for bar in change.bars if "near" in bar.label]
    assert any(15_000 < value < 60_000 for value in values)


@pytest.mark.parametrize("reference", ["private", "public", "released"])
def test_bounds_that_floats_can_hardly_tell_apart_end_in_a_result(reference):
    columns, rows = {"x": {"bounds": [1e15, 1e15 + 1], "tolerance": 0.02}}, {"x": np.full(3000, 1e15)}
    assert finding(monitor_design(columns, reference=reference, alpha=1e-6), rows, rows).status is Status.OK


@pytest.mark.parametrize(("bounds", "rise"), [((0, 500), 84), ((0, 730), 60)])
def test_sizes_of_skewed_columns_at_a_thousand_rows_a_side_cover_the_truth(bounds, rise):
    rng, columns = (
        np.random.default_rng(),
        {f"x{place}": {"bounds": bounds, "tolerance": 6} for place in range(6)},
    )
    design, sizes = monitor_design(columns, alpha=0.01), []
    for _ in range(10):
        current, reference = (
            {name: np.minimum(rng.gamma(2, 40, 1000), 400) for name in columns} for _ in range(2)
        )
        found = finding(design, current | {"x0": current["x0"] + rise}, reference)
        sizes += [
            change.size for change in found.explanation.changes if change.columns == ["x0"] and change.size
        ]
    assert all(size.low < size.high < size.low + 0.4 * bounds[1] for size in sizes)
    assert 10 - sum(size.low <= rise <= size.high for size in sizes) <= most_events(10, 0.15)


def test_empty_buckets_do_not_drown_the_reading_of_a_few_values(rng):
    """At this epsilon, 32 buckets of noise alone would add up to over 0.25."""
    design = monitor_design(
        {"sex": {"categories": "any", "tolerance": 0.05}}, reference="public", epsilon=0.06, alpha=1e-6
    )
    current, reference = ({"sex": rng.choice(["f", "m"], 6_000)} for _ in range(2))
    highs = [
        reading.distance.high for _ in range(15) for reading in finding(design, current, reference).readings
    ]
    assert np.median(highs) < 0.2
