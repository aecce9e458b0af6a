"""Steady rows on the nights that clocks change. Volume is judged at alpha 1e-6."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from testkit.reading import NUMBER, windowed_of

BACK, FORWARD = datetime(2024, 10, 27, 1, tzinfo=UTC), datetime(2024, 3, 31, 1, tzinfo=UTC)
ZONE, HOUR = "Europe/Berlin", timedelta(hours=1)


def steady(change):
    times = pl.datetime_range(change - 3 * HOUR, change + 2 * HOUR, "4s", closed="left", eager=True)
    values = np.random.default_rng(0).normal(size=len(times))
    return pl.DataFrame({"at": times.dt.convert_time_zone(ZONE), "x": values})


def on_the_clock(frame):
    return frame.with_columns(pl.col("at").dt.replace_time_zone(None).cast(pl.String))


def alarms(site, frame, every="1h"):
    frame.write_parquet(site.folder / "table.parquet")
    config = site.monitor(
        data={"window": {"column": "at", "every": every, "timezone": ZONE}},
        reference={"window": frame["at"].cast(pl.String)[0][:16], "public": True},
        volume={"tolerance": 0.2},
    )
    return [(result.window, result.status) for result in site.backfill(config) if result.status != "ok"]


@pytest.mark.parametrize(("change", "every"), [(BACK, "1h"), (BACK, "30m"), (FORWARD, "1h")])
def test_steady_local_times_are_quiet(sqlite_site, change, every):
    assert alarms(sqlite_site, on_the_clock(steady(change)), every) == []


def test_an_outage_in_the_repeated_hour_is_found(sqlite_site):
    frame = steady(BACK).filter(
        ~pl.col("at").dt.convert_time_zone("UTC").is_between(BACK - HOUR, BACK + HOUR, "left")
    )
    assert alarms(sqlite_site, on_the_clock(frame)) == [("2024-10-27T02:00:00+02:00", "drift")]


def test_the_repeated_hour_is_complete_once_it_has_passed_twice():
    def complete(now):
        window = {"column": "at", "every": "1h", "timezone": ZONE}
        table = windowed_of("absent.csv", {"x": NUMBER}, now, frame=on_the_clock(steady(BACK)), window=window)
        return table.windows[table.index("2024-10-27T02:00+02:00")].complete

    assert [complete(BACK + HOUR / 2), complete(BACK + HOUR)] == [False, True]
