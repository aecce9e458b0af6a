"""`reference: {history: auto}`, through the engine.

Quiet windows are tested at alpha 1e-7 and faults are gross, so no test fails by chance once in 10,000.
"""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import accept_window
from dpw_tasks.plan.forecast import forecast
from testkit.chance import THREE_TRIES
from testkit.sites import DAILY
from testkit.streams import day, days

pytestmark = THREE_TRIES

SETTINGS = {"reference": {"history": "auto"}, "test": {"epsilon": 4, "alpha": 1e-7}, "data": DAILY}
COLUMNS = {"x": {"bounds": [-10, 100], "tolerance": 0.1}}
VOLUME = {"volume": {"tolerance": 0.2}}
LEARNED = 16  # days, with each weekday twice


def monitor(site, frame, **sections):
    frame.write_parquet(site.folder / "table.parquet")
    return site.monitor(**SETTINGS | {"columns": COLUMNS} | sections)


def shifted(shifts):
    return days([1_500] * len(shifts), shifts)


def nightly(site, config, shifts):
    """A backfill of the quiet days, and then a run a night, since a backfill sends one alert for all."""
    found = []
    for end in range(LEARNED, len(shifts) + 1):
        shifted(shifts[:end]).write_parquet(site.folder / "table.parquet")
        found += [site.run(config)] if found else site.backfill(config)
    return found


def alarms(results):
    return [place for place, result in enumerate(results) if result.status == "drift"]


def test_a_gross_fault_alarms_while_the_rest_is_learning(sqlite_site):
    shifts = [0] * 5 + [20] + [0] * 12
    statuses = sqlite_site.statuses(monitor(sqlite_site, shifted(shifts)))
    assert statuses[:8] == ["learning"] * 5 + ["drift"] + ["learning"] * 2
    assert statuses[-1] == "ok" and sqlite_site.spent() == 4


def test_each_return_of_a_fault_is_found_in_a_seasonal_series(sqlite_site):
    faults = [24, 30, 36, 42, 48]
    shifts = [0.8 * (place % 7 > 4) + 3 * (place in faults) for place in range(52)]
    results = sqlite_site.backfill(monitor(sqlite_site, shifted(shifts)))
    assert [place for place in alarms(results) if place > 20] == faults
    assert all(results[place].drifted_columns == ["x"] for place in faults)


def test_summaries_that_are_mostly_noise_raise_no_alarm(sqlite_site, rng):
    """A false alarm repeats for up to a week, until it is taken as usual. Two such weeks would fail."""
    frame, names = days([120] * 30), [f"x{place}" for place in range(12)]
    frame = frame.with_columns(pl.Series(name, rng.normal(size=frame.height)) for name in names)
    columns, test = dict.fromkeys(names, COLUMNS["x"]), {"epsilon": 1, "alpha": 1e-5}
    assert len(alarms(sqlite_site.backfill(monitor(sqlite_site, frame, columns=columns, test=test)))) <= 7


def test_a_lasting_change_is_told_once_and_then_becomes_usual(sqlite_site, receiver):
    config = monitor(sqlite_site, shifted([0]), alerts=[{"url": receiver.url}])
    results = nightly(sqlite_site, config, [0] * LEARNED + [4] * 10)
    assert alarms(results) == list(range(LEARNED, LEARNED + 7))
    told, accepted = receiver.messages
    assert day(LEARNED) in told["title"] and "has not gone back" in accepted["message"]


def test_an_accepted_change_is_usual_at_once_and_costs_nothing(sqlite_site):
    shifts = [0] * LEARNED + [4] * 5
    config = monitor(sqlite_site, shifted(shifts[:-3]))
    assert alarms(sqlite_site.backfill(config)) == [LEARNED, LEARNED + 1]
    accept_window(config, sqlite_site.store, day(LEARNED + 1), "a new sensor")
    assert alarms(sqlite_site.backfill(monitor(sqlite_site, shifted(shifts)))[-3:]) == []
    assert sqlite_site.spent() == 4


@pytest.mark.parametrize("reference", [{"history": "auto"}, {"window": day(0), "public": True}])
def test_a_drift_that_gets_far_worse_is_told_again(sqlite_site, receiver, reference):
    config = monitor(sqlite_site, shifted([0]), reference=reference, alerts=[{"url": receiver.url}])
    results = nightly(sqlite_site, config, [0] * LEARNED + [1.5, 1.5, 60, 60])
    assert results[-1].severity > 3 * results[-3].severity
    assert len(receiver.titles) == 2 and day(LEARNED + 2) in receiver.titles[1]


def test_a_target_can_ask_for_severe_drift_alone(sqlite_site, receiver):
    config = monitor(sqlite_site, shifted([0]), alerts=[{"url": receiver.url, "min_severity": 15}])
    assert alarms(nightly(sqlite_site, config, [0] * LEARNED + [1.5, 0, 60])) == [LEARNED, LEARNED + 2]
    assert len(receiver.titles) == 1 and day(LEARNED + 2) in receiver.titles[0]


def test_slow_drift_is_reported_against_the_start(sqlite_site):
    """It is reported after about 70 windows."""
    results = sqlite_site.backfill(monitor(sqlite_site, shifted(np.arange(90) * 0.03)))
    assert not alarms(results) and 1.3 < results[-1].readings[0].since_start.value < 2.3
    assert any("x has drifted slowly" in note for result in results for note in result.notes)


def test_a_step_that_has_become_usual_is_no_slow_drift(sqlite_site):
    results = sqlite_site.backfill(monitor(sqlite_site, shifted([0] * LEARNED + [40] * 24)))
    assert not any("drifted slowly" in note for result in results for note in result.notes)
    assert abs(results[-1].readings[0].since_start.value) < 3


def test_a_plan_allows_for_missing_cells(sqlite_site):
    frame = shifted([0] * LEARNED).with_columns(x=pl.when(pl.int_range(pl.len()) % 5 > 1).then("x"))
    sqlite_site.backfill(config := monitor(sqlite_site, frame))
    (column,) = forecast(load_monitor(config), sqlite_site.store, None, {}).columns
    assert 0.2 < column.detectable < 3


def test_nightly_runs_and_a_backfill_agree(sqlite_site):
    shifts = [0] * LEARNED + [4, 0, 0]
    statuses = [result.status for result in nightly(sqlite_site, monitor(sqlite_site, shifted([0])), shifts)]
    assert statuses == sqlite_site.statuses(monitor(sqlite_site, shifted(shifts), name="later"))
    assert statuses[-4:] == ["ok", "drift", "ok", "ok"]


def test_earlier_rows_are_not_read(sqlite_site):
    frame, data = shifted([0] * LEARNED + [4]), {"window": DAILY["window"] | {"immutable": True}}
    last = pl.col("day") == frame["day"].max()
    sqlite_site.backfill(monitor(sqlite_site, frame.filter(~last), data=data))
    assert sqlite_site.run(monitor(sqlite_site, frame.filter(last), data=data)).drifted_columns == ["x"]


def test_small_weekends_and_closed_days_are_usual_and_a_double_load_is_not(sqlite_site):
    rows = [1_500, 1_500, 1_500, 1_500, 1_500, 300, 0] * 5 + [1_950, 1_500]
    results = sqlite_site.backfill(
        monitor(
            sqlite_site,
            days(rows),
            **VOLUME
            | {"test": {"epsilon": 4, "alpha": 1e-4}, "columns": {"x": {"bounds": [-5, 5], "tolerance": 2}}},
        )
    )
    (alarm,) = [result for result in results if result.status == "drift"]
    assert (alarm.window, alarm.explanation.changes[0].kind) == (day(35), "volume")


def test_partial_first_and_last_weeks_are_no_fault(sqlite_site):
    frame = days([0] * 5 + [300] * (2 + 7 * 12 + 2))
    config = monitor(sqlite_site, frame, data={"window": {"column": "day", "every": "1w"}}, **VOLUME)
    results = sqlite_site.backfill(config)
    assert len(results) == 14 and not alarms(results)


def test_the_hour_that_clocks_repeat_may_hold_twice_the_rows_and_no_other(sqlite_site, rng):
    ends = datetime(2024, 10, 6), datetime(2024, 10, 29)
    moments = pl.datetime_range(*ends, "20s", time_zone="Europe/Berlin", eager=True).dt.replace_time_zone(
        None
    )
    moments = pl.concat([moments, moments.filter(moments.dt.truncate("1h") == datetime(2024, 10, 28, 2))])
    frame = pl.DataFrame({"at": moments, "x": rng.normal(size=len(moments))})
    window = {"column": "at", "every": "1h", "timezone": "Europe/Berlin"}
    config = monitor(sqlite_site, frame, data={"window": window}, **VOLUME)
    results = [
        sqlite_site.run(config, at) for at in ("2024-10-27T02:00", "2024-10-27T03:00", "2024-10-28T02:00")
    ]
    assert alarms(results) == [2]


def test_a_segment_learns_its_own_level(sqlite_site, rng):
    frame = days([3_000] * (LEARNED + 2)).with_columns(
        ward=pl.Series(rng.choice(["a", "b", "c"], 3_000 * (LEARNED + 2)))
    )
    last, ward = pl.col("day") == frame["day"].max(), pl.col("ward")
    # Two wards trade levels, which leaves the whole table as it was.
    frame = frame.with_columns(
        x=pl.col("x") + 3 * (ward == pl.when(last).then(pl.lit("b")).otherwise(pl.lit("a")))
    )
    columns = COLUMNS | {"ward": {"categories": ["a", "b", "c"], "tolerance": 0.1}}
    results = sqlite_site.backfill(monitor(sqlite_site, frame, columns=columns, segments=["ward"]))
    assert alarms(results) == [LEARNED + 1]
    assert results[-1].explanation.changes[0].segment.value in ("a", "b")


def test_a_plan_judges_past_windows_by_new_settings_for_nothing(sqlite_site):
    frame = shifted([0] * LEARNED + [1.2, 0, 0, 30, 0])
    assert alarms(sqlite_site.backfill(monitor(sqlite_site, frame))) == [LEARNED, LEARNED + 3]
    config = monitor(sqlite_site, frame, columns={"x": COLUMNS["x"] | {"tolerance": 1.5}})
    charges = sqlite_site.charges()
    plan = forecast(load_monitor(config), sqlite_site.store, None, {"x": 2.5})
    assert [(each.window, each.columns) for each in plan.past.flagged] == [(day(LEARNED + 3), ["x"])]
    assert [each.window for each in plan.past.no_longer_flagged] == [day(LEARNED)]
    assert plan.needs[0].rows < 1_500
    assert 1.5 < plan.columns[0].detectable < 3 and sqlite_site.charges() == charges
