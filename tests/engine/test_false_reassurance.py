"""Faults that a reading on a clipped range would call harmless.

Each lies many times further past its limit than the noise reaches at this epsilon, and unchanged columns lie
as far within theirs. But at any epsilon, noise shows rows outside the bounds in one summary of 300, and that
summary gives no mean. With three tries, no test fails by chance once in 10,000.
"""

import numpy as np
import polars as pl
import pytest

from dpw_tasks.wording import distance_words
from testkit.chance import THREE_TRIES

pytestmark = THREE_TRIES

EPSILON = 8
PUBLIC = {"window": "w0", "public": True}
RELEASED = {"window": "w0", "release": {"epsilon": EPSILON}}
KNOWN = pytest.mark.parametrize("reference", [PUBLIC, RELEASED], ids=["public", "released"])
EVERY = pytest.mark.parametrize(
    "reference", [PUBLIC, RELEASED, {"window": "w0"}], ids=["public", "released", "private"]
)


def audited(site, windows, columns, reference, **sections):
    frames = [pl.DataFrame(own).with_columns(label=pl.lit(f"w{at}")) for at, own in enumerate(windows)]
    pl.concat(frames).write_parquet(site.folder / "table.parquet")
    test = {"epsilon": EPSILON, "alpha": 0.01}
    return site.backfill(site.monitor(columns=columns, reference=reference, test=test, cap=100, **sections))


def first(share, values, new):
    return np.where(np.arange(len(values)) < share * len(values), new, values)


def change_of(result):
    assert result.status == "drift"
    assert not any(each.within_tolerance for each in result.readings if each.column in result.drifted_columns)
    return result.explanation.changes[0]


@KNOWN
def test_a_far_tail_is_drift_that_stands_until_it_ends(sqlite_site, rng, reference):
    usual = [rng.normal(70, 12, 2_000) for _ in range(9)]
    windows = [{"x": first(0.03 * (0 < at < 6), x, np.minimum(100 * x, 9_999))} for at, x in enumerate(usual)]
    columns = {"x": {"bounds": [0, 10_000], "tolerance": 5}}
    results = audited(sqlite_site, windows, columns, reference)
    for result, window in zip(results[:5], windows[1:], strict=False):
        assert change_of(result).direction == "up"
        assert result.readings[0].mean.value == pytest.approx(window["x"].mean(), rel=0.5)
    assert [result.status for result in results[5:]] == ["ok"] * 3
    ended = [
        place
        for place, result in enumerate(results)
        if "has ended" in "".join(result.notes).replace("it has ended", "")
    ]
    assert len(ended) == 1 and ended[0] >= 5


@EVERY
def test_a_few_far_rows_are_never_within_the_tolerance(sqlite_site, rng, reference):
    before, after = rng.normal(0, 1, (2, 20_000))
    windows = [{"x": before}, {"x": first(0.002, after, 999)}]
    (result,) = audited(sqlite_site, windows, {"x": {"bounds": [-10, 1_000], "tolerance": 0.1}}, reference)
    (reading,) = result.readings
    assert not reading.within_tolerance
    assert reading.distance.high > 1.5 or (reading.clipped_to and reading.beyond.high > 0.0015)


@KNOWN
def test_a_rare_flag_that_grows_is_sized_in_full(sqlite_site, reference):
    zeros = np.zeros(5_000)
    others = dict.fromkeys("abc", first(0.3, zeros, 1))
    windows = [{"x": first(share, zeros, 1), **others} for share in (0.005, 0.05)]
    columns = {name: {"bounds": [0, 1], "tolerance": 0.02} for name in "xabc"}
    (result,) = audited(sqlite_site, windows, columns, reference)
    assert result.drifted_columns[0] == "x" and change_of(result).size.value == pytest.approx(
        0.045, abs=0.012
    )


@EVERY
def test_a_code_above_the_bounds_is_a_share_of_its_own(sqlite_site, rng, reference):
    before, after = rng.uniform(20, 80, (2, 5_000))
    windows = [{"age": before}, {"age": first(0.05, after, 999)}]
    (result,) = audited(sqlite_site, windows, {"age": {"bounds": [20, 80], "tolerance": 3}}, reference)
    change = change_of(result)
    assert change.kind == "outside" and "above its bounds" in change.summary
    assert change.after.value == pytest.approx(0.05, abs=0.01) and result.readings[0].mean is None


def test_rows_beyond_the_bounds_leave_a_size_open_in_the_table_and_in_a_segment(sqlite_site, rng):
    site = np.resize(list("abc"), 9_000)
    windows = [{"site": site, "x": rng.normal(50 + far * (site == "a"), 5)} for far in (0, 10_000)]
    columns = {
        "x": {"bounds": [0, 100], "tolerance": 1},
        "site": {"categories": list("abc"), "tolerance": 0.1},
    }
    (result,) = audited(sqlite_site, windows, columns, PUBLIC, segments=["site"])
    moved = [each for each in result.explanation.changes if each.measure == "distance"]
    assert moved and all("at least" in each.summary and each.after is None for each in moved)
    assert distance_words(result.readings[-1]).startswith("at least")


@EVERY
def test_a_printed_mean_is_the_columns_mean(sqlite_site, rng, reference):
    windows = [{"x": rng.normal(mean, 6, 5_000)} for mean in (36, 74)]
    (result,) = audited(sqlite_site, windows, {"x": {"bounds": [0, 110], "tolerance": 2}}, reference)
    change = change_of(result)
    assert (change.before.value, change.after.value) == pytest.approx((36, 74), abs=1.5)


@EVERY
def test_fewer_missing_cells_are_told_as_that(sqlite_site, rng, reference):
    windows = [{"x": first(share, rng.normal(50, 10, 1_000), np.nan)} for share in (0.31, 0.12)]
    (result,) = audited(sqlite_site, windows, {"x": {"bounds": [0, 100], "tolerance": 2}}, reference)
    assert [(each.kind, each.direction) for each in result.explanation.changes] == [("missing", "down")]


@EVERY
def test_a_constant_that_changes_has_moved(sqlite_site, reference):
    windows = [{"x": np.full(2_000, value)} for value in (0.0, 1.0)]
    (result,) = audited(sqlite_site, windows, {"x": {"bounds": [-1, 2], "tolerance": 0.1}}, reference)
    assert "moved up" in change_of(result).summary


def test_one_segment_of_twenty_is_found_against_a_release(sqlite_site, rng):
    sites = [f"s{place}" for place in range(20)]
    site = np.repeat(sites, 1_000)
    windows = [{"site": site, "x": rng.normal(shift * (site == "s7"), 1)} for shift in (0, 0.6)]
    columns = {"x": {"bounds": [-10, 10], "tolerance": 0.1}, "site": {"categories": sites, "tolerance": 0.05}}
    (result,) = audited(sqlite_site, windows, columns, RELEASED, segments=["site"])
    change = result.explanation.changes[0]
    assert (change.columns, change.segment.value) == (["x"], "s7")


def test_an_edited_column_is_released_again_alone(sqlite_site, rng):
    windows = [{name: rng.choice(["a", "b"], 2_000) for name in "wxyz"} for _ in range(3)]
    columns = {name: {"categories": ["a", "b"], "tolerance": 0.1} for name in "wxyz"}
    audited(sqlite_site, windows[:2], columns, RELEASED)
    columns["z"] = {"categories": ["a", "b", "c"], "tolerance": 0.1}
    assert audited(sqlite_site, windows, columns, RELEASED)[-1].status == "ok"
    releases = [entry.epsilon for entry in sqlite_site.charges() if entry.kind == "release"]
    assert releases == pytest.approx([EPSILON, EPSILON / 4])
