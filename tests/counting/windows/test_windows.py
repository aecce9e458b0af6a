from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from dpw_tasks import InputError
from testkit.reading import NUMBER, by_window, saved, windowed_of


def split(tmp_path, cells, now=None, **window):
    """A windowed of rows whose x is their number."""
    if isinstance(cells, pl.Series):
        pl.DataFrame({"w": cells, "x": range(len(cells))}).write_parquet(path := tmp_path / "t.parquet")
    else:
        path = saved(tmp_path, "w,x\n" + "".join(f'"{cell}",{number}\n' for number, cell in enumerate(cells)))
    return windowed_of(path, {"x": NUMBER}, now, window={"column": "w", **window})


def members(windowed):
    return {label: [int(row[0]) for row in rows] for label, rows in by_window(windowed).items()}


def test_labels_go_in_natural_order(tmp_path):
    windowed = split(tmp_path, ["w10", " w2 ", "NA", "w1", "w", "w2", "2019.0", "2019"])
    assert list(members(windowed).items()) == [("2019", [6, 7]), ("w1", [3]), ("w2", [1, 5]), ("w10", [0])]
    assert windowed.between("w1", "w10") == (1, 2, 3)
    assert "2." in windowed.notes[0]
    with pytest.raises(InputError, match=r"no window w3 .* are 2019, w1, w2, w10"):
        windowed.index("w3")
    with pytest.raises(InputError, match="comes after"):
        windowed.between("w10", "w1")
    assert list(members(split(tmp_path, ["w10", "w2", "w1"], start="w2"))) == ["w2", "w10"]


def test_numbers_on_an_edge_open_the_next_window(tmp_path):
    windowed = split(tmp_path, ["0.3", "0.29999", "-0.1", "0.7", "inf"], every="0.1")
    assert members(windowed) == {"-0.1": [2], "0.2": [1], "0.3": [0], "0.7": [3]}
    assert windowed.index("0.30") == 2
    assert members(split(tmp_path, pl.Series([4, 5, 104, 105]), every="100", start="5")) == {
        "5": [1, 2],
        "105": [3],
    }


def test_dates_in_an_unknown_order_ask_for_the_format(tmp_path):
    for cells in (["01-09-2018", "02-09-2018"], ["01-09-18"], ["1/9/2018"], ["20180901"]):
        with pytest.raises(InputError, match=r"data\.window\.format") as refusal:
            split(tmp_path, cells, every="1mo")
        assert "18" not in str(refusal.value)
    with pytest.raises(InputError, match=r"data\.window\.format"):
        split(tmp_path, ["01-09-2018", "13-09-2018"], every="1mo", format="%m-%d-%Y")


@pytest.mark.parametrize(
    ("cell", "format"),
    [
        ("2018-09-01", None),
        ("2018/9/1 7:05", None),
        ("2018-09-01T23:59:59.9999999", None),
        ("2018-08-31T23:30:00-01:00", None),
        ("2018-09-02 01:00:00+02", None),
        ("2018-09-01T10:00:00Z", None),
        ("01-09-2018", "%d-%m-%Y"),
        ("9/1/2018 11:00 PM", "%m/%d/%Y %I:%M %p"),
        ("01.09.18 13", "%d.%m.%y %H"),
        ("1 Sep 2018 10:00:00.25", "%d %b %Y %H:%M:%S.%f"),
        ("31/08/2018 23:30 -0100", "%d/%m/%Y %H:%M %z"),
        ("20180901", "%Y%m%d"),
        ("09/2018", "%m/%Y"),
        ("1535760000", "%s"),
        ("2018-09-01", "%d/%m/%Y"),
    ],
)
def test_ways_to_write_a_time(tmp_path, cell, format):
    assert members(split(tmp_path, [cell], every="1d", format=format)) == {"2018-09-01": [0]}


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({"every": "15m"}, "2024-05-15T13:30:00+00:00"),
        ({"every": "1h", "timezone": "Asia/Kolkata"}, "2024-05-15T13:00:00+05:30"),
        ({"every": "6h", "timezone": "Europe/Paris"}, "2024-05-15T12:00:00+02:00"),
        ({"every": "1d", "start": "2024-01-01T18:00"}, "2024-05-14T18:00:00+00:00"),
        ({"every": "1w"}, "2024-05-13"),
        ({"every": "1mo", "start": "2023-01-20"}, "2024-04-20"),
        ({"every": "1q"}, "2024-04-01"),
        ({"every": "1y", "start": "2020-07"}, "2023-07-01"),
    ],
)
def test_a_window_is_named_by_its_start(tmp_path, settings, label):
    windowed = split(tmp_path, ["2024-05-15 13:40:00"], **settings)
    assert members(windowed) == {label: [0]}
    assert windowed.index(label) == 0


@pytest.mark.parametrize("every", ["30m", "1h", "90m", "2h", "1d", "1mo"])
@pytest.mark.parametrize(
    "zone", ["America/New_York", "Australia/Lord_Howe", "America/Havana", "Pacific/Apia"]
)
def test_across_clock_changes_each_row_lies_within_its_one_window(tmp_path, every, zone):
    days = [
        datetime(2011, month, day, tzinfo=UTC)
        for month, day in [(3, 12), (4, 1), (10, 1), (11, 5), (11, 12), (12, 29)]
    ]
    times = [day + timedelta(minutes=25 * step) for day in days for step in range(120)]
    windowed = split(tmp_path, pl.Series(times), every=every, timezone=zone)
    found = members(windowed)
    assert sorted(row for rows in found.values() for row in rows) == list(range(len(times)))
    assert all(w.start <= times[row] < w.end for w in windowed.windows for row in found[w.label])
    assert all(a.end <= b.start for a, b in zip(windowed.windows, windowed.windows[1:], strict=False))


def test_the_configured_zone_reads_timestamps_that_name_none(tmp_path):
    cells = ["2024-03-10 02:30:00", "2024-11-03 01:30:00", "2024-11-03 23:59:59", "2024-11-04T04:59:00Z"]
    days = split(tmp_path, cells, every="1d", timezone="America/New_York")
    assert members(days) == {"2024-03-10": [0], "2024-11-03": [1, 2, 3]}
    assert [(window.end - window.start) / timedelta(hours=1) for window in days.windows] == [23, 25]
    hours = split(tmp_path, [*cells[:2], "2024-11-03T06:30Z"], every="1h", timezone="America/New_York")
    labels = ["2024-03-10T03:00:00-04:00", "2024-11-03T01:00:00-04:00", "2024-11-03T01:00:00-05:00"]
    assert [hours.index(label) for label in labels] == [0, 1, 2]


def test_delay_and_start(tmp_path):
    cells = [
        "2023-12-31",
        "2024-01-01",
        "2024-01-02",
        "2024-01-03",
        "9999-12-31",
        "soon",
        "",
        "2024-01-03",
    ] + ["2024-01-01"] * 4
    windowed = split(
        tmp_path, cells, datetime(2024, 1, 3, 5, tzinfo=UTC), every="1d", delay="6h", start="2024-01-01"
    )
    assert [(w.rows, w.complete) for w in windowed.windows] == [(5, True), (1, False), (2, False)]
    assert len(windowed.notes) == 1


@pytest.mark.parametrize("window", [None, {"column": "w"}, {"column": "w", "every": "1d"}])
def test_a_table_with_no_rows(tmp_path, window):
    windowed = windowed_of(saved(tmp_path, "w,p,x,kind\n"), window=window, unit={"column": "p"})
    assert by_window(windowed) == ({} if window else {None: []})
