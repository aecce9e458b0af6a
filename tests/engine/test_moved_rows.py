"""Rows that may have changed window, and the other ways in which a row could pay more than is recorded."""

from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from dpw_tasks import audit
from dpw_tasks.config import load_monitor
from dpw_tasks.errors import InputError
from dpw_tasks.measure.assess import assess
from dpw_tasks.plan.lifetime import budget_forecast
from dpw_tasks.store import reserves
from testkit.sites import FIRST_DAY, NORMAL, table

ROWS = 200
DAYS = {"column": "day", "every": "1d"}


def days(count, first=0):
    return table([0] * count, ROWS, FIRST_DAY + timedelta(days=first))


def run_on(site, frame, window=DAYS, data=(), **settings):
    frame.write_parquet(site.folder / "table.parquet")
    return site.run(site.monitor(data={"window": window, **dict(data)}, reference=NORMAL, **settings))


def nights_of_updates(column):
    """Each night, a tenth of all rows are touched."""
    rng, frame = np.random.default_rng(0), table([0], 10 * ROWS).rename({"day": column})
    for night in range(1, 5):
        touched = pl.Series(rng.random(frame.height) < 0.1)
        today = FIRST_DAY + timedelta(days=night)
        frame = frame.with_columns(pl.when(touched).then(today).otherwise(column).alias(column))
        yield frame


def test_charges_add_once_a_charged_window_has_lost_rows(site):
    results = [run_on(site, frame, cap=2) for frame in nights_of_updates("day")]
    assert [result.status for result in results] == ["ok", "ok", "refused", "refused"]
    assert site.spent() == 2
    assert site.heard("The window 2024-01-02 has lost rows since it was charged.")
    assert "data.window.immutable: true" in results[-1].notes[0]
    assert [entry.kind for entry in site.store.entries()][:3] == ["open", "audit", "moved"]


def test_declaring_windows_immutable_lets_a_refused_monitor_go_on(sqlite_site):
    assert [run_on(sqlite_site, days(2, first), cap=1).status for first in (0, 2)] == ["ok", "refused"]
    _, forecast = budget_forecast(load_monitor(sqlite_site.folder / "m.yaml"), sqlite_site.store)
    assert "data.window.immutable" in forecast
    declared = [run_on(sqlite_site, days(2, first), DAYS | {"immutable": True}, cap=1) for first in (2, 4)]
    assert ([result.status for result in declared], sqlite_site.spent()) == (["ok", "ok"], 1)
    assert "relies on a declaration" in sqlite_site.store.budgets()[0].statement


@pytest.mark.parametrize("window", [DAYS, {"column": "label"}])
def test_a_table_that_only_grows_is_not_drained(sqlite_site, window):
    for count in (1, 2, 3):
        assert run_on(sqlite_site, pl.concat([days(count), days(1).head(count)]), window).status == "ok"
    later = window | {"start": "2024-01-03" if "every" in window else "w2"}
    run_on(sqlite_site, pl.concat([days(4), days(1).head(3)]), later)
    assert sqlite_site.spent() == 1


def test_a_loss_is_seen_against_the_most_rows_that_a_window_had(sqlite_site):
    for late in (0, 10, 5):
        run_on(sqlite_site, pl.concat([days(2), days(1, 1).head(late)]))
    run_on(sqlite_site, pl.concat([days(3), days(1, 1).head(10)]))
    assert sqlite_site.spent() == 2


def test_a_monitor_with_other_windows_sees_the_loss(sqlite_site):
    run_on(sqlite_site, days(2))
    run_on(sqlite_site, days(4).filter(pl.int_range(pl.len()) != ROWS), DAYS | {"every": "2d"}, name="n")
    assert sqlite_site.spent() == 2


@pytest.mark.parametrize(("whole", "spent"), [(True, 3), (False, 1)])
def test_only_a_frame_that_holds_every_charged_window_shows_a_loss(sqlite_site, whole, spent):
    config = sqlite_site.monitor(data={"window": DAYS}, reference=NORMAL)
    for night, frame in zip(range(3), nights_of_updates("day"), strict=False):
        audit(config, data=frame if whole else days(1, night), store=sqlite_site.store.url)
    assert sqlite_site.spent() == spent


@pytest.mark.parametrize(
    ("column", "immutable", "spent"), [("updated_at", False, 2), ("updated_at", True, 1), ("day", False, 1)]
)
def test_hidden_row_counts_leave_only_the_columns_name(sqlite_site, column, immutable, spent):
    for count in (1, 2):
        labels = [str(date(2024, 1, day + 1)) for day in range(count)]
        window = {"column": column, "every": "1d", "labels": labels, "immutable": immutable}
        run_on(sqlite_site, table([0, 0]).rename({"day": column}), window, {"hide_membership": True})
    assert sqlite_site.spent() == spent


def test_max_windows_is_refused_where_a_rows_membership_is_hidden(sqlite_site):
    window, hidden = {"column": "label", "labels": ["w0"]}, {"hide_membership": True}
    run_on(sqlite_site, table([0]), window, hidden)
    with pytest.raises(InputError, match=r"data\.unit\.max_windows"):
        run_on(
            sqlite_site,
            table([0]),
            window,
            hidden | {"unit": {"column": "person", "max_windows": 1}},
            name="n",
        )


@pytest.mark.parametrize(
    "window",
    [
        {"column": "label", "start": "w1"},
        {"column": "label", "labels": ["w1", "w2", "w3"]},
        DAYS | {"labels": ["2024-01-02", "2024-01-03", "2024-01-04"]},
    ],
)
def test_a_reference_file_of_the_table_is_charged_though_it_lies_in_no_window(sqlite_site, window):
    (sqlite_site.folder / "t").mkdir()
    for (label,), part in days(4).group_by("label"):
        part.write_parquet(sqlite_site.folder / "t" / f"{label}.parquet")
    reference = {"path": "t/w0.parquet", "dataset": "old"}
    sqlite_site.backfill(sqlite_site.monitor(data={"path": "t", "window": window}, reference=reference))
    assert (sqlite_site.spent(), sqlite_site.spent("old")) == (3, 3)


@pytest.mark.parametrize("count", [3, 28])
def test_reserves_do_not_pay_for_a_row_that_has_moved_in(site, count):
    """With 28 days, the run that sees the move would also have ended the block."""
    test, frame = {"epsilon": 1, "alpha": 1e-6, "cumulative": True}, table([0] * count, 120)
    last = pl.col("day") == frame["day"].max()
    frame.filter(~last).write_parquet(site.folder / "table.parquet")
    site.backfill(site.monitor(data={"window": DAYS}, reference=NORMAL, test=test))
    moved = pl.when(pl.int_range(pl.len()) == 0).then(FIRST_DAY + timedelta(days=1)).otherwise("day")
    assert run_on(site, frame.with_columns(day=moved), test=test).status == "ok"
    kinds = [entry.kind for entry in site.store.entries()]
    assert "moved" in kinds and "pool" not in kinds[kinds.index("moved") :]
    with site.store.reading() as db:
        assert len(reserves.unused(db, "m")) == 1


@pytest.mark.parametrize("count", [3, 28])
def test_a_move_that_another_monitor_sees_during_a_draw_ends_the_reserves(sqlite_site, count):
    """With 28 days, that draw would have ended the block."""
    site, frame = sqlite_site, table([0] * count, 120)
    test = {"epsilon": 1, "alpha": 1e-6, "cumulative": True}
    settings = {"data": {"window": DAYS}, "reference": NORMAL}
    frame.filter(pl.col("day") < frame["day"].max()).write_parquet(site.folder / "table.parquet")
    site.backfill(config := site.monitor(test=test, **settings))
    frame.write_parquet(site.folder / "table.parquet")

    def move_a_row_and_assess(*given, **options):
        moved = pl.when(pl.int_range(pl.len()) == 0).then(frame["day"].max()).otherwise("day")
        frame.with_columns(day=moved).write_parquet(site.folder / "table.parquet")
        with patch("dpw_tasks.measure.assess.assess", assess):
            site.run(site.monitor("other", **settings), str(FIRST_DAY))
        return assess(*given, **options)

    with patch("dpw_tasks.measure.assess.assess", move_a_row_and_assess):
        assert site.run(config).status == "ok"
    kinds = [entry.kind for entry in site.store.entries()]
    assert "moved" in kinds and "pool" not in kinds[kinds.index("moved") :]
    with site.store.reading() as db:
        assert reserves.unused(db, "m") == []
