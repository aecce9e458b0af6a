"""Derived columns, buckets and columns of text: each row's value is its own, and no cell raises."""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from dpw_tasks import InputError, two_sample_test
from dpw_tasks.config import Column
from dpw_tasks.config.columns import BUCKETS
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.sources.parse.kinds import check_kinds
from testkit.reading import INVALID, MISSING, UNLISTED, cells_of, declared, read

WIDE = {"bounds": [-1e6, 1e6]}


def values(column, **table):
    columns = declared({"out": column})
    return [row[0] for row in cells_of(rows_from_table(table, columns), columns)]


@pytest.mark.parametrize(
    ("derive", "a", "b", "expected"),
    [
        (
            {"difference": ["a", "b"]},
            [1, "$5", None, "x", "x"],
            [3, 1, 1, 1, ""],
            [-2, 4, MISSING, INVALID, MISSING],
        ),
        (
            {"absolute_difference": ["a", "b"]},
            [1.0, np.inf, np.inf],
            [3.0, 1.0, np.inf],
            [2, np.inf, INVALID],
        ),
        ({"squared_difference": ["a", "b"]}, [0.25, 1e200], [True, False], [0.5625, np.inf]),
        (
            {"days_between": ["a", "b"]},
            ["2024-02-28", date(2024, 1, 2), "soon", "NA"],
            ["2024-03-01T12:00", "2024-01-01", "2024-01-01", "2024-01-01"],
            [2.5, -1, INVALID, MISSING],
        ),
        ({"length": "a"}, ["a\u0302ge", " ab ", "", b"\xff"], [0] * 4, [3, 2, MISSING, INVALID]),
        (
            {"hour": "a", "timezone": "Asia/Kolkata"},
            ["2024-01-01T20:00:00Z", "2024-01-01 20:00", datetime(2024, 1, 1, tzinfo=UTC)],
            [0] * 3,
            [1, 20, 5],
        ),
        ({"weekday": ["a"]}, ["2024-01-01", "2024-01-07"], [0] * 2, [1, 7]),
    ],
)
def test_numbers(derive, a, b, expected):
    assert values({"derive": derive, **WIDE}, a=a, b=b) == expected


def test_agreement_does_not_depend_on_how_values_are_stored():
    same = {"derive": {"agrees": ["a", "b"]}}
    assert values(same, a=[1.0, "cat", "cat", True, "x"], b=["1", "cat", "dog", 1, None]) == [
        *("true", "true", "false", "true", MISSING)
    ]
    scored = {"derive": {"agrees": ["a", "b"], "threshold": 0.7}, "categories": ["yes", "no"]}
    scores = pl.Series([0.7, 0.7, 0.1, 0.1, 0.9, None], dtype=pl.Float32)
    assert values(scored, a=scores, b=["Yes", "0", "false", "1.0", "maybe", "1"]) == [
        *("yes", "no", "yes", "no", INVALID, MISSING)
    ]


def test_same_side_counts_a_centre_as_below():
    column = {"derive": {"same_side": ["a", "b"], "of": [168, 75]}}
    found = values(column, a=[170, 168, 170, None, "x"], b=[80, 60, 75, 80, 80])
    assert found == ["true", "true", "false", MISSING, INVALID]
    with pytest.raises(ValidationError, match="same_side and of go together"):
        Column.model_validate({"derive": {"same_side": ["a", "b"]}})


def test_times_as_categories_and_in_a_format():
    days = ["01/01/2024", "07/01/2024", "03/01/2024", "2024/13/13"]
    weekday = {"derive": {"weekday": "a"}, "format": "%d/%m/%Y"}
    assert values(weekday, a=days) == ["Monday", "Sunday", "Wednesday", INVALID]
    assert values(weekday | {"categories": ["mon", 7]}, a=days) == ["mon", "7", UNLISTED, INVALID]
    hour = {"derive": {"hour": "a"}, "format": "epoch_s", "categories": range(24)}
    assert values(hour, a=np.array([7200, 0])) == ["2", "0"]


def test_an_inputs_own_marks_hold_and_none_applies_to_the_result():
    columns = declared(
        {
            "a": WIDE | {"missing": [999]},
            "out": WIDE | {"derive": {"difference": ["a", "b"]}, "missing": [-1]},
        }
    )
    rows = rows_from_table({"a": [999, 1, 1], "b": [1, -1, 2]}, columns)
    assert [row[1] for row in cells_of(rows, columns)] == [MISSING, MISSING, -1]


ODD = [None, "", "NA", "x", "\ud800", b"\xff", "1e999", "-inf", 10**400, -0.0, 0.5, True, [1], "\0", "(5)"]
ODD += ["9999-12-31T23:59:59-23:59", "0000-00-00", "2024-03-31T02:30:00", "8999-12-31T23:59:59Z", date.min]


def test_one_input_cell_changes_its_own_row_alone():
    pairs = "agrees", "difference", "absolute_difference", "squared_difference", "days_between"
    derives = [{name: ["a", "b"]} for name in pairs] + [{"agrees": ["a", "b"], "threshold": 0.5}]
    derives += [{"length": "a"}, {"hour": "a", "timezone": "Europe/Paris"}, {"weekday": "b"}]
    columns = declared(
        {f"out{place}": {"derive": derive, **WIDE} for place, derive in enumerate(derives)}
        | {"a": {"categories": "any"}, "b": {"missing_tolerance": 0.1}}
    )
    for table in (
        {"a": [0.25, 1.0, 7.0], "b": [0.0, 1.0, 1.0]},
        {"a": ["2024-01-01", "2024-01-02 10:00", "no"], "b": ["2024-01-05", "2024-01-02T10:00Z", "no"]},
    ):
        before = cells_of(rows_from_table(table, columns), columns)
        for place, name in enumerate(table):
            # Every odd cell in one input, among the same three rows.
            odd = {
                key: [*cells, *(ODD if key == name else cells[:1] * len(ODD))] for key, cells in table.items()
            }
            together = cells_of(rows_from_table(odd, columns), columns)
            assert together[:3] == before
            for row in range(3 + place, 3 + len(ODD), 7):
                alone = {key: [cells[row]] for key, cells in odd.items()}
                assert cells_of(rows_from_table(alone, columns), columns) == [together[row]]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"out": {"derive": {"ratio": ["a", "b"]}, **WIDE}}, "ratio is not an operation"),
        ({"out": {"derive": "a - b", **WIDE}}, "write an operation"),
        ({"out": {"derive": {"length": "a", "hour": "a"}, **WIDE}}, "exactly one operation"),
        ({"out": {"derive": {"difference": "a"}, **WIDE}}, "takes two columns"),
        ({"out": {"derive": {"length": "a", "threshold": 1}, **WIDE}}, "threshold applies"),
        ({"out": {"derive": {"length": "a"}, "missing_tolerance": 0.1}}, "exactly one of bounds"),
        ({"out": {"derive": {"length": "a"}, "categories": "any"}}, "do not fit length"),
        ({"out": {"derive": {"weekday": "a"}, "categories": range(7)}}, "7 for Sunday"),
        ({"out": {"derive": {"agrees": ["a", "b"]}, "categories": ["hit"]}}, "true and false"),
        ({"a": WIDE, "out": {"derive": {"hour": "a"}}}, "a is declared as numbers"),
        (
            {"a": {"categories": ["x"]}, "out": {"derive": {"difference": ["a", "b"]}, **WIDE}},
            "as categories",
        ),
        ({"a": {"derive": {"hour": "t"}}, "out": {"derive": {"agrees": ["a", "b"]}}}, "derived itself"),
        ({"a": {"missing_tolerance": 0.1, "tolerance": 1}}, "exactly one of bounds"),
    ],
)
def test_what_the_config_shows_to_be_wrong_is_named(columns, cause):
    with pytest.raises(ValidationError, match=cause):
        declared(columns)


@pytest.mark.parametrize(
    ("derive", "cause"),
    [
        ({"difference": ["day", "n"]}, "day holds dates or times, which cannot be read as numbers"),
        ({"days_between": ["day", "n"]}, "n holds numbers, which cannot be read as times"),
        ({"length": "n"}, "n holds numbers, which cannot be read as text"),
        ({"length": "note"}, "There is no column note"),
    ],
)
def test_inputs_of_the_wrong_type_are_named(derive, cause):
    with pytest.raises(InputError, match=cause):
        values({"derive": derive, **WIDE}, day=pl.Series([date(2024, 1, 1)]), n=pl.Series([1]))


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson", "sql"])
def test_every_reader_fetches_inputs_and_times_follow_the_window(tmp_path, form):
    table = pl.DataFrame({"at": ["01/02/2024 23:30Z", "02/02/2024 05:00Z"], "a": [1.5, None], "b": [4, 1]})
    columns = {"gap": WIDE | {"derive": {"difference": ["a", "b"]}}, "at": {"derive": {"hour": "at"}}}
    window = {"column": "at", "every": "1mo", "format": "%d/%m/%Y %H:%MZ", "timezone": "Europe/Paris"}
    path, data = tmp_path / f"t.{form}", {}
    if form == "sql":
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("create table t (at, a, b)")
            db.executemany("insert into t values (?, ?, ?)", table.rows())
        path, data = None, {"url": f"sqlite:///{path}", "query": "select * from t"}
    else:
        getattr(table, f"write_{form}")(path)
    assert read(path, columns, window=window, **data) == [(-2.5, 0), (MISSING, 6)]


def test_an_unusable_format_is_refused_before_any_row_is_read():
    with pytest.raises(InputError, match="%I:%M is not usable"):
        check_kinds([], declared({"out": {"derive": {"hour": "a"}, "format": "%I:%M"}}), "the table")


def test_the_plain_call_finds_a_fall_in_accuracy_alone():
    # Accuracy falls from 1 to 0.5 on 2,000 rows: a miss is far rarer than 1 in 10,000.
    labels = np.arange(2000) % 2
    before, after = (
        {"score": labels * 0.9, "label": labels},
        {"score": np.sort(labels) * 0.9, "label": labels},
    )
    columns = {"right": {"derive": {"agrees": ["score", "label"], "threshold": 0.5}, "tolerance": 0.02}}
    assert two_sample_test(before, after, columns=columns, epsilon=1).reject


def test_buckets_follow_the_documented_hash_in_any_storage():
    def bucket(text):
        return BUCKETS[hashlib.sha256(text.encode()).digest()[0] % 32]

    column = {"categories": "any", "missing": [99]}
    assert values(column, out=["Lloyd's", " 007", "TRUE", None, "99.0", b"\xff"]) == [
        *(bucket("lloyd's"), bucket("7"), bucket("1"), MISSING, MISSING, INVALID)
    ]
    for stored in (pl.Int8, pl.Float32, pl.String):
        assert values(column, out=pl.Series([7, None, 99]).cast(stored)) == [bucket("7"), MISSING, MISSING]


def test_text_and_dates_need_no_categories():
    assert values({"missing_tolerance": 0.1}, out=["a note", " ", b"\xff"])[1:] == [MISSING, INVALID]
    dates = {"expect": "expect_column_values_to_not_be_null", "format": "%d/%m/%Y"}
    assert values(dates, out=["31/01/2024", None, "01/31/2024"])[1:] == [MISSING, INVALID]


@pytest.mark.parametrize(
    ("written", "named"),
    [({"categories": "any"}, False), ({"missing_tolerance": 0.1}, False), ({"categories": ["any"]}, True)],
)
def test_stand_in_categories_are_never_named_or_stored(written, named):
    column = Column.model_validate(written)
    assert (bool(column.categories), column.names_categories) == (True, named)
    stored = json.loads(column.model_dump_json(exclude_defaults=True))
    assert {key: value for key, value in stored.items() if value} == written
    assert Column.model_validate(stored) == column
