"""No row loads untested, unless the caller allows that. tests/flows runs the same gate inside Prefect."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import polars as pl
import pytest

from dpw_tasks.errors import InputError
from dpw_tasks.library.gate import stopping_statuses, verdicts_on_load
from testkit.sites import DAILY, NORMAL, ROWS, table

RELEASED = {"window": "w0", "release": {"epsilon": 1}}


@pytest.fixture
def site(sqlite_site):
    return sqlite_site


def stops(site, config, frame=None, window=None, allow=()):
    """The status that stops the load, if any does."""
    stopping = stopping_statuses(("drift", "invalid"), allow)
    results = verdicts_on_load(site.hooks, config, window, frame, site.store.url, stopping)
    assert results
    return next((result.status for result in results if result.status in stopping), None)


def test_a_frame_never_loads_on_another_frame_s_verdict(site):
    config = site.monitor(cap=3)
    outcomes = [stops(site, config, table([0, shift])) for shift in (0, 5, 0, 0)]
    assert outcomes == [None, "drift", None, "refused"]
    assert stops(site, config, table([0, 5]), allow="refused") is None and site.heard("w1 loads untested")


@pytest.mark.parametrize("window", [None, "w2"])
def test_every_window_of_a_frame_is_tested(site, window):
    assert stops(site, site.monitor(), table([0, 5, 0]), window) == "drift"


@pytest.mark.parametrize(("shift", "status"), [(0, None), (5, "drift")])
def test_today_s_rows_are_tested(site, shift, status):
    config = site.monitor(data=DAILY | {"max_age": "2d"}, reference=NORMAL)
    assert stops(site, config, table([shift], first_day=datetime.now(UTC).date())) == status


def first_without(column):
    return pl.when(pl.int_range(pl.len()) > 0).then(column).alias(column)


@pytest.mark.parametrize(
    ("data", "frame", "status"),
    [
        ({}, table([0]).with_columns(first_without("label")), "insufficient"),
        ({"unit": {"column": "person"}}, table([0]).with_columns(first_without("person")), "insufficient"),
        ({"window": DAILY["window"] | {"start": "2024-01-02"}}, table([0, 0]), "insufficient"),
        ({"window": {"column": "label", "labels": ["w0"]}}, table([0, 0]), "insufficient"),
        (
            {"window": {"column": "label", "labels": ["w0"]}, "hide_membership": True},
            table([0]),
            "insufficient",
        ),
        ({}, table([0, 0]).head(ROWS + 5), "insufficient"),
        ({}, table([0]).clear(), "insufficient"),
        (DAILY | {"max_age": "2d"}, table([0]), "stale"),
    ],
)
def test_untested_rows_stop_the_load_before_anything_is_spent(site, data, frame, status):
    config = site.monitor(data=data, reference=NORMAL)
    assert (stops(site, config, frame), site.spent()) == (status, 0)
    assert stops(site, config, frame, allow=[status]) is None


def test_stale_rows_that_are_allowed_are_still_tested(site):
    config = site.monitor(data=DAILY | {"max_age": "2d"}, reference=NORMAL)
    assert stops(site, config, table([5]), allow=["stale"]) == "drift"


def test_rows_that_bear_the_reference_s_label_do_not_pass_for_it(site):
    assert stops(site, site.monitor("public"), table([5])) == "insufficient"
    site.write(0, 0)
    site.run(config := site.monitor(reference=RELEASED))
    assert [stops(site, config, table([shift, 0])) for shift in (0, 5)] == [None, "drift"]
    assert [entry.kind for entry in site.charges()].count("release") == 1


def test_a_file_is_replayed_only_until_it_is_written_again(site):
    site.write(0, 0, 0)
    config = site.monitor()
    assert ([stops(site, config) for _ in range(2)], site.spent()) == ([None, None], 1)
    site.write(0, 5, 0)
    assert stops(site, config, window="w2") is None
    assert ([stops(site, config) for _ in range(2)], site.spent()) == (["drift", "drift"], 2)


def test_only_untested_statuses_can_be_allowed():
    with pytest.raises(InputError, match="use stop_on"):
        stopping_statuses((), ["drift"])


def test_nightly_frames_of_new_windows_do_not_add_up(site):
    config = site.monitor(data=DAILY, reference=NORMAL, cap=1)
    nights = (table([0], first_day=date(2024, 1, day)) for day in (1, 2, 3))
    assert [stops(site, config, frame) for frame in nights] == [None] * 3


def test_a_gate_learns_from_its_frames_and_stops_a_gross_fault_while_it_does(site):
    config = site.monitor(data=DAILY, reference={"history": "auto"})
    nights = (table([shift], first_day=date(2024, 1, day)) for day, shift in enumerate((0, 0, 0, 5), 1))
    assert [stops(site, config, frame) for frame in nights] == [None, None, None, "drift"]


def test_the_named_window_s_result_comes_last(site):
    results = verdicts_on_load(
        site.hooks, site.monitor(), "w1", table([0, 0, 0]), site.store.url, frozenset()
    )
    assert [result.window for result in results] == ["w2", "w1"]


def test_a_database_is_tested_on_every_call_and_its_rows_in_no_window_stop_the_load(site):
    config = site.monitor(data={"path": None, "url": "sqlite:///rows.db", "table": "t"}, reference=NORMAL)
    with closing(sqlite3.connect(site.folder / "rows.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE t (x REAL, label TEXT)")
        db.execute("BEGIN")
        db.executemany("INSERT INTO t VALUES (?, ?)", table([0]).select("x", "label").rows())
        db.execute("COMMIT")
        assert stops(site, config) is None
        db.execute("UPDATE t SET x = x + 5")
        assert stops(site, config) == "drift"
        db.execute("INSERT INTO t VALUES (0, NULL)")
        assert stops(site, config) == "insufficient"
