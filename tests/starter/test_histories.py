"""Monitors of daily windows, from `init` through `backfill` with nothing edited.

Each planted fault passes its limit by over 12 scales of the noise, so it is missed less than once in 10,000.
"""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from dpw_tasks.config import load_monitor
from testkit import real_tables
from testkit.chance import THREE_TRIES
from testkit.commands import dpw
from testkit.monitors import json_lines

pytestmark = THREE_TRIES

FIRST = date(2024, 1, 1)
PEOPLE = ("--unit", "patient_id", "--budget", 8, "--delta", "1e-6", "--per", "1y")


def bodies(days, rows, first=FIRST):
    rng = np.random.default_rng(0)
    height = rng.normal(168, 10, days * rows)
    return pl.DataFrame(
        {
            "day": pl.date_range(first, first + timedelta(days - 1), eager=True).gather(
                np.arange(days * rows) // rows
            ),
            "height": height,
            "weight": 75 + 12 * (0.067 * (height - 168) + 0.74 * rng.normal(size=len(height))),
        }
    )


def audited(table, *flags):
    table.write_parquet("t.parquet")
    printed = dpw("init", "t.parquet", "--window", "day", "--discover", table["day"].min(), *flags).output
    return printed, json_lines(dpw("backfill", "t.yaml", "--json", code=3).stdout)


def test_the_same_people_are_watched_every_day_and_into_the_next_year():
    table = bodies(22, 2000, date(2023, 12, 14)).with_columns(patient_id=pl.int_range(pl.len()) % 2000)
    last = pl.col("day") == pl.col("day").max()
    printed, results = audited(table.with_columns(pl.col("weight") * (1 + 1.2 * last)), *PEOPLE)
    monitor = load_monitor(Path("t.yaml"))
    assert (monitor.budget.accounting, monitor.budget.per, monitor.test.epsilon) == ("zcdp", "1y", "auto")
    assert "weight: every value moving by" in printed
    assert {result["status"] for result in results} <= {"learning", "ok", "drift"}
    assert "weight" in results[-1]["drifted_columns"]
    assert json.loads(dpw("budget", "--json").stdout)["spent"] < 3
    again = ("init", "t.parquet", "--window", "day", "--discover", "auto", "-o", "more.yaml", *PEOPLE)
    assert "was opened with --per 1y" in dpw(*again, "--per", "1mo", code=2).output
    assert "delta" not in dpw(*again, "-c", "height", "--dry-run").output  # the first discovery took it


def test_a_broken_join_a_default_value_and_a_double_load_are_found_and_named():
    days = bodies(24, 5000).partition_by("day")
    days[-5] = days[-5].with_columns(pl.col("weight").shuffle(0))
    days[-3] = days[-3].with_columns(
        height=pl.when(pl.int_range(pl.len()) < 150).then(-999).otherwise("height")
    )
    days[-1] = pl.concat([days[-1], days[-1].head(1500)])
    results = audited(pl.concat(days), "--epsilon", 5, "--budget", 20)[1]
    assert {"height", "weight"} <= set(results[-5]["drifted_columns"])
    assert "height" in results[-3]["drifted_columns"]
    assert "volume" in [change["kind"] for change in results[-1]["explanation"]["changes"]]
    dpw("report")
    assert "what earlier windows make usual" in Path("dpw-report.html").read_text()


def test_daily_flights_are_taken_whole_at_epsilon_1():
    columns = ["dep_delay", "arr_delay", "air_time", "distance", "hour", "carrier", "origin"]
    flights = real_tables.table("flights").select(*columns, day=pl.date("year", "month", "day"))
    flights.write_parquet("t.parquet")
    dpw("init", "t.parquet", "--window", "day", "--discover", "2013-01-01", "--epsilon", 1, "--budget", 10)
    monitor = load_monitor(Path("t.yaml"))
    assert list(monitor.columns)[:7] == columns and monitor.reference.history == "auto"
    assert monitor.columns["air_time_with_distance"].derive.same_side
