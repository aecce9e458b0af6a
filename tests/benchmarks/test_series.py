"""The benchmark on real series plants what it says, and counts what it says."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.series.incidents import KINDS, OTHER_KINDS, VOLUME, plant
from benchmarks.series.judging import Verdict, judge
from testkit.real_series import Series


def made_up():
    """Daily rows with no Sundays. `lapsed` is never collected."""
    rng = np.random.default_rng(0)
    days = [day for day in (date(2024, 1, 1) + timedelta(n) for n in range(110)) if day.weekday() != 6]
    size = 200 * len(days)
    return pl.DataFrame(
        {
            "day": pl.Series(days * 200),
            "a": rng.normal(50, 5, size),
            "b": rng.normal(9, 1, size),
            "lapsed": pl.Series([None] * size, dtype=pl.Float64),
            "site": rng.choice(["north", "south"], size),
        }
    )


SERIES = Series("made_up", made_up, "day", "1d", "2024-01-01", ("a", "b", "lapsed"), ("site",), "")


def in_window(rows, window):
    return rows.filter(SERIES.window == window)


@pytest.mark.parametrize("kinds", [KINDS, OTHER_KINDS])
def test_only_the_stated_windows_and_columns_change(kinds):
    clean, planted = SERIES.rows(), plant(SERIES, kinds)
    assert list(planted.incidents) == planted.windows[28:-1:6]
    assert {incident.kind for incident in planted.incidents.values()} == {kind.name for kind in kinds}
    for window in planted.windows:
        before, after = in_window(clean, window), in_window(planted.rows, window)
        changed = {name for name in SERIES.columns if not before[name].equals(after[name])}
        stated = planted.incidents[window].columns if window in planted.incidents else ()
        assert (changed if len(before) == len(after) else {VOLUME}) == set(stated)


def test_half_the_size_changes_half_as_much_in_the_same_places():
    clean, full, half = SERIES.rows(), plant(SERIES), plant(SERIES, size=0.5)
    assert full.incidents == half.incidents
    for window, incident in full.incidents.items():
        before, whole, halved = (
            in_window(rows, window)[incident.columns[0]] for rows in (clean, full.rows, half.rows)
        )
        shares = [cells.ne_missing(before).mean() for cells in (whole, halved)]
        if incident.kind == "unit":
            assert [(cells / before).mean() for cells in (whole, halved)] == pytest.approx([2.2, 1.6])
        elif incident.kind == "rename":
            assert shares[1] == pytest.approx(shares[0] / 2, abs=0.1)
        else:
            assert shares == pytest.approx([1, 0.5] if incident.kind == "swap" else [0.3, 0.15])


def test_an_incident_is_found_only_by_an_alarm_that_names_it():
    planted = plant(SERIES)
    (named, one), (misnamed, _), (silent, other), *_ = planted.incidents.items()
    verdicts = {
        named: Verdict("invalid", one.columns[:1]),
        misnamed: Verdict("drift", ("another",)),
        silent: Verdict("ok", other.columns),
    }
    score = judge(planted, verdicts)
    assert [window for window, found in score.found.items() if found] == [named]
    assert not any(score.all_quiet_alarms.values())
    assert [window for window, untested in score.untested.items() if not untested] == list(verdicts)


def test_quiet_alarms_include_closed_days_and_set_the_warm_up_apart():
    early, sunday = "2024-01-03", "2024-03-03"
    score = judge(plant(SERIES), dict.fromkeys([early, sunday], Verdict("drift")))
    assert [window for window, alarmed in score.quiet_alarms.items() if alarmed] == [sunday]
    assert [window for window, alarmed in score.all_quiet_alarms.items() if alarmed] == [early, sunday]
