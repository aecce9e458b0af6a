"""Numbers and times as people and programs write them."""

from datetime import datetime
from uuid import UUID

import numpy as np
import polars as pl
import pytest

from dpw_tasks.sources.parse.cells import as_text
from dpw_tasks.sources.parse.numbers import parse_numbers
from dpw_tasks.sources.parse.times import on_clock, parse_times

AMOUNTS = {
    ".": {
        1250: ["$1,250.00", "US$ 1,250", "1,250 USD", "£1250", "+ 1,250", "₹1,250"],
        -1250: [
            "($1,250.00)",
            "$(1,250)",
            "( 1,250 )",
            "1,250.00-",
            "-$1,250",
            "$-1,250",
            "\u20131250",
            "△1,250",
        ],
        30: ["30.00%", "30 %"],
        -0.5: ["(0.5%)", "(.5)%", "\u2212 0.5 %"],
        0: [" $ -   "],
    },
    ",": {1250.5: ["1.250,50 €", "R$ 1.250,5", "CHF 1'250,50"], -3.5: ["3,5-", "- 3,5 %", "3,50- €"]},
}


@pytest.mark.parametrize("decimal", AMOUNTS)
def test_amounts(decimal):
    for value, texts in AMOUNTS[decimal].items():
        assert parse_numbers(pl.Series(texts), decimal).values.tolist() == [value] * len(texts)


def test_what_is_no_amount_is_invalid_and_a_spreadsheets_error_is_missing():
    assert parse_numbers(
        pl.Series(["$", "%", "()", "(-5)", "-5-", "5$5", "1-2", "(5", "5 kg", "<5"])
    ).invalid.all()
    assert parse_numbers(pl.Series(["#DIV/0!", "#VALUE!", "#Ref!", "-", "\u2013", ":"])).missing.all()


@pytest.mark.parametrize(
    ("format", "cell", "hour_in_sydney"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", "2024-01-01T03:00:00Z", 14),
        ("%Y-%m-%dT%H:%M:%S.%fZ", "2024-01-01T03:00:00.250Z", 14),
        ("%d/%m/%Y %H:%M UTC", "01/01/2024 03:00 UTC", 14),
        ("%d/%m/%Y %H:%M %Z", "01/01/2024 03:00 GMT", 14),
        ("%d/%m/%Y %H:%M %Z", "01/01/2024 03:00 EST", None),
        ("%d/%m/%Y %H:%M%z", "01/01/2024 03:00Z", 14),
        ("%d/%m/%Y %H:%M%z", "01/01/2024 08:30+05:30", 14),
        ("%d/%m/%Y %H:%M+01:00", "01/01/2024 04:00+01:00", 14),
        ("%d/%m/%Y %HZ", "01/01/2024 03Z", 14),
        ("%d/%m/%Y %H:%M", "01/01/2024 03:00", 3),
        ("epoch_s", 1704078000, 14),
        ("epoch_ms", "1704078000000", 14),
        ("epoch_us", 1704078000e6, 14),
        ("epoch_ns", 1704078000 * 10**9 - 1, 13),
        ("epoch_ms", 1e300, None),
        ("excel", 45292.0416666666, 1),
        ("excel_1904", "43830.5", 12),
    ],
)
def test_a_cells_own_zone_holds(format, cell, hour_in_sydney):
    time = on_clock(parse_times(pl.Series([cell, None]), format), "Australia/Sydney")[0]
    expected = None if hour_in_sydney is None else datetime(2024, 1, 1, hour_in_sydney)
    assert (time and time.replace(minute=0, second=0, microsecond=0)) == expected


def test_binary_uuids_stay_distinct():
    ids = [UUID(bytes=np.random.default_rng(seed).bytes(16)) for seed in range(200)] + [UUID(int=1)]
    assert as_text(pl.Series([one.bytes for one in ids])).to_list() == list(map(str, ids))


def test_a_neighbour_with_a_sign_changes_no_other_number():
    for cell in ("$inf", "true%", "1,250", ".", "1.2.3"):
        alone, beside = (parse_numbers(pl.Series([cell, *others])).values[0] for others in ([], ["($5)"]))
        np.testing.assert_equal(alone, beside)


WRITTEN_TIMES = {
    datetime(2024, 1, 31): [
        *("31 Jan 2024", "31 January 2024", "31-JAN-2024", "31JAN2024", "31/jan/2024", "31st Jan. 2024"),
        *("Jan 31, 2024", "Wednesday, January 31st, 2024", "2024-Jan-31", "31 Jan 2024 12:00 AM"),
    ],
    datetime(2024, 9, 1): ["1 Sept 2024", "Sep 2024", "September-2024", "2024 Sep"],
    datetime(2024, 1, 31, 15, 5): [
        *("31 Jan 2024 15:05", "Jan 31, 2024, 3:05 PM", "31JAN2024:15:05:00", "2024-01-31 3:05pm"),
        *("Wed, 31 Jan 2024 15:05:00 GMT", "31/Jan/2024:16:05:00 +0100"),
    ],
    None: ["31 Feb 2024", "31 Jam 2024", "24-Jan-31", "31 Jan", "01/02/2024", "31 Jan 2024 15:05 EST"],
}


@pytest.mark.parametrize("time", WRITTEN_TIMES)
def test_a_date_that_names_its_month_needs_no_format(time):
    assert set(parse_times(pl.Series(WRITTEN_TIMES[time]), None)["time"]) == {time}
