"""What discovery makes of the columns and windows of ordinary tables.

These tests spend so much that each decision lies over 12 scales of its noise from its limit, so together they
fail less than once in 10,000 runs. `python -m benchmarks.discovery` measures the same cases at epsilon 1.
"""

import json
from datetime import date, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from dpw_tasks.config import load_monitor
from testkit.chance import THREE_TRIES
from testkit.commands import dpw
from testkit.monitors import json_lines

pytestmark = THREE_TRIES

ROWS = 2000


def discover(table, *flags, data="t.parquet", first="w0", epsilon=30):
    getattr(pl.DataFrame(table), f"write_{data.partition('.')[2]}")(data)
    spend = ("--epsilon", epsilon, "--budget", 100)
    printed = dpw("init", data, "--window", "w", "--discover", first, *spend, *flags).output
    return load_monitor(Path("t.yaml")), printed + Path("t.yaml").read_text()


def labels(windows, rows=ROWS):
    return np.repeat([f"w{number}" for number in range(windows)], rows)


def days(count, rows):
    return pl.date_range(date(2024, 1, 1), date(2024, 1, 1) + timedelta(count - 1), eager=True).gather(
        np.repeat(np.arange(count), rows)
    )


def drifted():
    results = json_lines(dpw("backfill", "t.yaml", "--json", code=3).stdout)
    return {result["window"]: result["drifted_columns"] for result in results if result["status"] != "ok"}


def test_digits_typed_as_text_are_categories_unless_there_are_very_many():
    rng, w = np.random.default_rng(0), labels(3)
    unit = np.where(w == "w2", "102", rng.choice(["101", "102"], len(w)))
    unit[::10] = "900"
    monitor, _ = discover({"w": w, "unit": unit, "paid": rng.lognormal(3, 1, len(w)).round(2).astype(str)})
    assert monitor.columns["unit"].in_buckets and monitor.columns["paid"].bounds
    assert drifted() == {"w2": ["unit"]}


def test_amounts_that_are_mostly_zero_are_watched():
    rng, w = np.random.default_rng(0), labels(3)
    claims = rng.normal(400, 50, len(w)) * (np.arange(len(w)) % 33 == 0) * np.where(w == "w2", 100, 1)
    claim = discover({"w": w, "claim": claims})[0].columns["claim"]
    assert claim.bounds[0] == 0 and 450 < claim.bounds[1] < 1500 and claim.spike_tolerance is None
    assert drifted() == {"w2": ["claim"]}


@pytest.mark.parametrize("data", ["t.parquet", "t.csv"])
def test_numbers_that_only_mark_time_are_left_out_with_the_reason(data):
    rng, rows = np.random.default_rng(0), np.arange(3 * ROWS)
    table = {"w": labels(3), "a": 50_000 + rows // 5, "b": 1_704_067_200 + 300 * rows, "invoiceNo": rows // 5}
    table["__index_level_0__"] = 3 * rows
    table |= {"c": 20240101 + rows // 200, "d": 1000 * table["b"], "x": rng.integers(400, size=len(rows))}
    monitor, text = discover(pl.DataFrame(table).sample(fraction=1, shuffle=True, seed=0), data=data)
    assert list(monitor.columns) == ["x"]
    reasons = ["a (a serial number", "b (a date", "c (a date", "d (a date", "invoiceNo (an identifier"]
    assert all(f"Left out: {reason}" in text for reason in reasons)


def test_few_values_and_gaps_are_kept_and_a_nested_field_has_its_true_reason():
    rows = np.arange(2220)
    table = {"w": ["w0"] * 2220, "year": 2007 + rows % 3, "three": np.take(["a", "b", "c"], rows % 3)}
    table |= {"gaps": [row % 97 if row % 6 else None for row in rows], "nested": [{"a": 1}] * 2220}
    monitor, text = discover(table, data="t.ndjson")
    assert set(monitor.columns) == {"year", "three", "gaps"}
    assert "nested (lists, records or bytes that are not text: give each field" in text


def test_a_column_that_was_not_collected_at_first_is_learnt_from_later_rows_which_pay_once():
    w, x = labels(6, 500), np.random.default_rng(0).normal(70, 5, 3000)
    monitor, text = discover({"w": w, "x": x, "late": np.where(w < "w4", np.nan, -x)})
    assert monitor.columns["late"].bounds[1] < -40 and "3 windows from w3 to w5" in text
    assert json.loads(dpw("budget", "--json").stdout)["spent"] == 30
    Path("t.yaml").unlink()
    assert discover({"w": w, "x": x, "late": x})[0] == monitor  # replayed, with both looks


def test_numbers_whose_range_the_noise_hides_are_still_watched():
    with patch("dpw_tasks.measure.discovery.numbers.read_histogram", return_value=None):
        monitor, _ = discover({"w": labels(2), "x": np.arange(2 * ROWS) % 9 * np.repeat([1, 100], ROWS)})
    assert monitor.columns["x"].transform == "log1p" and drifted() == {"w1": ["x"]}


@pytest.mark.parametrize(("data", "listed"), [("t.ndjson", ("Minor", "None")), ("t.csv", ("Minor",))])
def test_none_is_a_category_where_a_source_has_nulls_and_missing_among_numbers(data, listed):
    table = {"w": labels(1), "harm": ["None", "Minor"] * 1000, "x": ["None", "1.5", "2", "7"] * 500}
    columns = discover(table, "--delta", "1e-6", data=data)[0].columns
    assert columns["harm"].categories == listed and columns["x"].bounds


def test_auto_reads_dates_that_are_written_as_text():
    table = {"w": days(9, 60).dt.strftime("%d %b %Y"), "x": np.arange(540) % 7}
    assert discover(table, data="t.csv", first="auto")[0].data.window.every == "1d"


def test_days_are_cut_in_the_zone_of_the_column():
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 4), "1m", eager=True)
    table = {"w": times.dt.replace_time_zone("Australia/Sydney"), "x": np.arange(len(times)) % 7}
    window = discover(table, first="2024-01-01")[0].data.window
    assert (window.every, window.timezone) == ("1d", "Australia/Sydney")


@pytest.mark.parametrize(
    ("w", "first", "flags", "history"),
    [
        (days(8, 100), "2024-01-01", (), True),
        (days(8, 100), "2024-01-01", ("--reference", "fixed"), False),
        (days(8, 100), "2024-01-01", ("--unit", "who"), False),  # the cap pays for three audits
        (days(200, 4), "2024-01-01", ("--every", "1q"), False),
        (labels(19, 60), "w0", (), False),
        (labels(20, 60), "w0", (), True),
        (labels(3, 60), "w0", ("--reference", "history"), True),
    ],
)
def test_short_or_many_windows_get_a_history(w, first, flags, history):
    monitor, text = discover({"w": w, "x": np.arange(len(w)) % 7, "who": range(len(w))}, *flags, first=first)
    assert (monitor.reference.history, bool(monitor.reference.release)) == (
        ("auto", False) if history else (None, True)
    )
    assert f"Its reference is {'the history' if history else 'fixed'}" in text
    assert not history or (monitor.volume.tolerance, monitor.test.cumulative) == (0.2, False)


@pytest.mark.parametrize(("rows", "every", "first"), [(60, "1d", "2024-01-02"), (8, "1w", "2024-01-01")])
def test_auto_picks_a_length_and_skips_stray_and_partial_windows(rows, every, first):
    w = pl.concat([pl.Series([date(1970, 1, 1)]), days(28, rows)[rows - 2 :]])
    monitor, text = discover({"w": w, "x": np.arange(len(w)) % 7}, first="auto")
    assert monitor.data.window.every == every and f"windows from {first} to" in text


def test_related_columns_get_a_column_that_a_shuffle_moves():
    rng, w = np.random.default_rng(0), labels(3)
    height = rng.normal(168, 10, len(w))
    weight = 75 + 12 * (0.067 * (height - 168) + 0.74 * rng.normal(size=len(w)))
    weight[-ROWS:] = rng.permutation(weight[-ROWS:])
    monitor, _ = discover({"w": w, "height": height, "weight": weight})
    assert monitor.columns["height_with_weight"].derive.same_side == ("height", "weight")
    assert monitor.columns["height"].spike_tolerance == 0.02
    assert drifted()["w2"] == ["height", "weight"]
