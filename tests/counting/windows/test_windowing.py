"""Labels stand in the order of their dates, and long numbers are placed exactly or refused."""

from datetime import datetime

import polars as pl
import pytest

from dpw_tasks import InputError
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.counting.windows.placement import windowing_for


def by(**settings):
    return windowing_for(WindowSettings(column="w", **settings))


@pytest.mark.parametrize(
    "labels",
    [
        ("Dec 2023", "Jan 2024", "Feb 2024", "Mar 2024", "Apr 2024"),
        ("Dec-99", "Jan-00", "Sept-00"),
        ("2023-Dec", "2024 February", "2024 April"),
        ("31 Dec 2023", "2 Jan 2024", "10JAN2024"),
        ("Dec 31, 2023", "January 2nd, 2024"),
        ("Jan", "Feb", "Mar"),
        ("Q4 2023", "Q1 2024"),
        ("Week 52 2023", "Week 1 2024"),
        ("Spring 2023", "Fall 2023", "Spring 2024"),
        ("12/2023", "01/2024"),
        ("31/12/2023", "01/01/2024"),
        ("12/31/2023", "1/2/2024"),
        ("01/12/2023", "01/01/2024", "01/02/2024"),
        ("w2", "w10", "w2024"),
        ("2023H2", "2024H1", "unknown"),
    ],
)
def test_labels_are_ordered_as_dates(labels):
    assert by().in_order(labels[::-1]) == by().in_order(sorted(labels)) == labels


def test_start_follows_that_order():
    assert [by(start="Mar 2024").before_start(label) for label in ("May 2023", "Apr 2024")] == [True, False]


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(InputError, match=r"data\.window\.every.*data\.window\.format"):
        by().in_order(["01/02/2024", "02/01/2024"])


@pytest.mark.parametrize(
    ("start", "every"), [("202401011200000000", "1"), ("202401011200000000", "1000"), ("1e15", "0.01")]
)
def test_edges_that_floats_cannot_hold_are_refused(start, every):
    start = f"{float(start):.0f}"
    with pytest.raises(InputError, match=r"data\.window\.start is too large"):
        by(start=start, every=every)
    assert by(every=every).keys(pl.Series([start]), ".").item() is None


@pytest.mark.parametrize("stored", [pl.Int64, pl.String])
def test_nanoseconds_are_placed_exactly(stored):
    day = 86_400 * 10**9
    windowing = by(every=str(day))
    assert windowing.keys(pl.Series([19_723 * day - 1, 19_723 * day]).cast(stored), ".").to_list() == [
        19_722,
        19_723,
    ]
    window = windowing.window(19_723, 1, datetime.now())
    assert (window.start, window.end) == (19_723 * day, 19_724 * day)
