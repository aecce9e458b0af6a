"""Each kind of reference, and whom it charges."""

from datetime import date

import polars as pl
import pytest

from dpw_tasks.engine import accept_window, cost
from dpw_tasks.errors import InputError
from testkit.sites import DAILY, DRIFT, NORMAL, table

RELEASED = {"window": "w0", "release": {"epsilon": 1.5}}
PERSON = {"unit": {"column": "person"}}


@pytest.mark.parametrize(
    ("reference", "statuses", "spent", "elsewhere"),
    [
        ({"window": "w0", "public": True}, "ok ok drift", 1, 0),
        ({"window": "w0"}, "ok ok drift", 3, 0),
        ({"from": "w0", "to": "w1"}, "ok drift", 2, 0),
        ({"lag": 1}, "ok ok drift", 2, 0),
        (RELEASED, "ok ok drift", 1.5, 0),
        (NORMAL, "ok ok ok drift", 1, 0),
        ({"path": "old.parquet", "public": True}, "ok ok ok drift", 1, 0),
        ({"path": "old.parquet", "dataset": "old"}, "ok ok ok drift", 1, 4),
        ({"path": "old.parquet", "dataset": "old", "release": {"epsilon": 2}}, "ok ok ok drift", 1, 2),
    ],
)
def test_what_each_reference_costs(sqlite_site, reference, statuses, spent, elsewhere):
    sqlite_site.write(0, 0, 0, DRIFT)
    sqlite_site.write(0, file="old.parquet")
    config = sqlite_site.monitor(reference=reference)
    foreseen = {each.dataset: each.spent_after for each in cost(config, sqlite_site.store).datasets}
    assert sqlite_site.statuses(config) == statuses.split()
    assert (sqlite_site.spent(), sqlite_site.spent("old")) == (spent, elsewhere)
    assert (foreseen["d"], foreseen.get("old", 0)) == (spent, elsewhere)


def test_a_spent_reference_refuses_the_run_and_charges_neither_side(site):
    site.write(0, 0, 0)
    site.write(0, file="old.parquet")
    config = site.monitor(reference={"path": "old.parquet", "dataset": "old"}, cap=2)
    assert site.statuses(config) == ["ok", "ok", "refused"]
    assert [entry.window for entry in site.charges()] == ["w0", "w0", "w1", "w1"]


def test_a_release_is_paid_once_and_outlives_its_rows(site):
    site.write(0, 0)
    config = site.monitor(reference=RELEASED)
    site.run(config)
    table([0, 0, DRIFT]).filter(pl.col("label") != "w0").write_parquet(site.folder / "table.parquet")
    assert site.statuses(config) == ["ok", "drift"]
    assert site.run(config, rerun=True).reference == "the released summary of window w0"
    assert [entry.kind for entry in site.charges()] == ["release", "audit", "audit", "rerun"]


def test_other_bounds_need_another_release(sqlite_site):
    sqlite_site.write(0, 0, 0, 0)
    for window, bound, epsilon in (("w1", 6, 1), ("w2", 6, 2), ("w3", 7, 1)):
        columns = {"x": {"bounds": [-6, bound], "tolerance": 0.5}}
        sqlite_site.run(sqlite_site.monitor(reference=RELEASED, columns=columns, epsilon=epsilon), window)
    assert [entry.kind for entry in sqlite_site.charges()] == [
        "release",
        "audit",
        "audit",
        "release",
        "audit",
    ]


def test_another_mark_for_missing_needs_another_release(sqlite_site):
    sqlite_site.write(0, 0, 0)
    for window, marks in (("w1", []), ("w2", [999])):
        columns = {"x": {"bounds": [-6, 6], "tolerance": 0.5, "missing": marks}}
        sqlite_site.run(sqlite_site.monitor(reference=RELEASED, columns=columns), window)
    assert [entry.kind for entry in sqlite_site.charges()].count("release") == 2


def test_no_release_is_paid_for_if_no_window_can_follow(sqlite_site):
    sqlite_site.write(0, 0)
    config = sqlite_site.monitor(data=PERSON, reference=RELEASED, cap=2)
    assert (sqlite_site.statuses(config), sqlite_site.spent()) == (["refused"], 0)


def test_a_longer_lag_keeps_its_season_across_a_gap(sqlite_site):
    frame = table([0] * 5).filter(pl.col("day") != date(2024, 1, 2))
    frame.write_parquet(sqlite_site.folder / "table.parquet")
    weekly = sqlite_site.backfill(sqlite_site.monitor(data=DAILY, reference={"lag": 2}))
    assert [(result.window[-1], result.status, result.reference) for result in weekly] == [
        ("3", "ok", "window 2024-01-01"),
        ("4", "insufficient", None),
        ("5", "ok", "window 2024-01-03"),
    ]
    daily = sqlite_site.monitor("daily", data=DAILY, reference={"lag": 1})
    assert sqlite_site.run(daily, "2024-01-03").reference == "window 2024-01-01"


def test_a_reference_file_inside_the_data_is_not_audited_against_itself(sqlite_site):
    (folder := sqlite_site.folder / "parts").mkdir()
    for (label,), part in table([0, 0]).group_by("label"):
        part.write_parquet(folder / f"{label}.parquet")
    settings = {"data": {"path": "parts"}, "reference": {"path": "parts/w0.parquet", "public": True}}
    assert [result.window for result in sqlite_site.backfill(sqlite_site.monitor(**settings))] == ["w1"]
    settings["data"]["window"] = None
    with pytest.raises(InputError, match="may not overlap"):
        sqlite_site.run(sqlite_site.monitor(**settings))


def test_a_private_reference_file_inside_the_data_is_charged_to_both_budgets(sqlite_site):
    (folder := sqlite_site.folder / "parts").mkdir()
    for (label,), part in table([0, 0, 0]).group_by("label"):
        part.write_parquet(folder / f"{label}.parquet")
    reference = {"path": "parts/w0.parquet", "dataset": "base"}
    sqlite_site.backfill(sqlite_site.monitor(data={"path": "parts"}, reference=reference))
    assert (sqlite_site.spent(), sqlite_site.spent("base")) == (2, 2)


def test_an_accepted_window_is_the_reference_and_is_private(site):
    site.write(0, DRIFT)
    config = site.monitor()
    assert site.run(config).status == "drift"
    accept_window(config, site.store, "w1", "a new sensor")
    assert site.run(config).replayed
    site.write(0, DRIFT, DRIFT)
    result = site.run(config)
    assert (result.status, result.reference, site.spent()) == ("ok", "window w1", 2)
    assert [(e.window, e.reason) for e in site.store.entries() if e.kind == "accept"] == [
        ("w1", "a new sensor")
    ]


def test_a_backfill_after_accept_does_not_go_back_to_the_old_normal(sqlite_site):
    sqlite_site.write(0, 0, DRIFT, DRIFT)
    config = sqlite_site.monitor()
    sqlite_site.run(config, "w1")
    accept_window(config, sqlite_site.store, "w2", "a new sensor")
    assert [(r.window, r.replayed) for r in sqlite_site.backfill(config)] == [("w1", True), ("w3", False)]


def test_accept_inherits_a_release_and_yields_to_a_later_edit(sqlite_site):
    sqlite_site.write(0, DRIFT, DRIFT, DRIFT)
    config = sqlite_site.monitor(reference=RELEASED)
    accept_window(config, sqlite_site.store, "w1", "a new sensor")
    assert sqlite_site.run(config, "w2").reference == "the released summary of window w1"
    assert sqlite_site.run(sqlite_site.monitor(reference={"window": "w2"})).reference == "window w2"


@pytest.mark.parametrize(
    ("reference", "window", "reason", "words"),
    [
        ({"lag": 1}, "w1", "why", "rolling"),
        (RELEASED, "w7", "why", "no window w7"),
        (RELEASED, "w1", " ", "reason"),
    ],
)
def test_accept_refuses(sqlite_site, reference, window, reason, words):
    sqlite_site.write(0, 0)
    with pytest.raises(InputError, match=words):
        accept_window(sqlite_site.monitor(reference=reference), sqlite_site.store, window, reason)
    assert sqlite_site.store.entries() == []


@pytest.mark.parametrize(("max_windows", "spent"), [(None, 3), (2, 2)])
def test_a_persons_windows_add_up(sqlite_site, max_windows, spent):
    # Half of the people change from each window to the next.
    step = pl.col("label").str.slice(1).cast(int) * 750
    table([0] * 4).with_columns(pl.col("person") + step).write_parquet(sqlite_site.folder / "table.parquet")
    unit = {"column": "person", **({"max_windows": max_windows} if max_windows else {})}
    results = sqlite_site.backfill(sqlite_site.monitor(data={"unit": unit}))
    assert ([result.status for result in results], sqlite_site.spent()) == (["ok"] * 3, spent)
    assert any("left out 50%" in note for note in results[-1].notes) == (max_windows == 1)


def test_a_budget_for_people_takes_no_run_on_rows(sqlite_site):
    sqlite_site.write(0, 0)
    sqlite_site.run(sqlite_site.monitor(data=PERSON))
    with pytest.raises(InputError, match="protects people"):
        sqlite_site.run(sqlite_site.monitor("rows"))
