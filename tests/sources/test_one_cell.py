"""Whatever one cell holds, the read completes, and every other cell is read as before."""

import csv
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.sources.rows import LONG_ROWS
from testkit.reading import INVALID, MISSING, NUMBER, cells_of, declared, read, saved, windowed_of

RULES = [
    {"type": "expect_column_values_to_be_between", "min_value": 2},
    {"type": "expect_column_values_to_match_regex", "regex": "^[a1]"},
    {"type": "expect_column_values_to_be_in_set", "value_set": [1, "a"]},
]
COLUMNS = {"x": NUMBER | {"expect": RULES}, "kind": {"categories": ["a", "0", "1", "01"], "expect": RULES}}
NAMES = ["w", "x", "kind", "note"]
BASE = [["w1", 1.234, "a", "n"], ["w1", "1,5", 1, "a, b"], ["w1", None, "01", ""], ["w1", 7, 1.0, 'say "x"']]
WINDOW = {"column": "w"}

TRICKY = st.lists(st.sampled_from([*'",;\t\n\r\\\0\x1f\ufeff .-e1', "NA", "w1", "kind"]), max_size=8).map(
    "".join
)
TEXT = TRICKY | st.text(max_size=12)
SCALARS = st.none() | TEXT | st.floats() | st.integers(-(2**63), 2**63 - 1) | st.booleans()
ANYTHING = st.recursive(
    SCALARS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=3
)
PLACES = st.tuples(st.integers(0, len(BASE) - 1), st.integers(1, 3))
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)


def as_csv(folder, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([NAMES, *rows])
    return {"path": str(saved(folder, text.getvalue()))}


def as_ndjson(folder, rows):
    lines = [json.dumps(dict(zip(NAMES, row, strict=True))) for row in rows]
    return {"path": str(saved(folder, "\n".join(lines), "t.ndjson"))}


def as_sqlite(folder, rows):
    with closing(sqlite3.connect(folder / "t.db")) as connection, connection:
        connection.executescript(
            f"PRAGMA synchronous = 0; DROP TABLE IF EXISTS t; CREATE TABLE t ({', '.join(NAMES)})"
        )
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    return {"url": f"sqlite:///{folder / 't.db'}", "query": "SELECT * FROM t"}


def as_excel(folder, rows):
    with xlsxwriter.Workbook(folder / "t.xlsx", {"nan_inf_to_errors": True, "in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([NAMES, *rows]):
            sheet.write_row(number, 0, row)
    return {"path": str(folder / "t.xlsx")}


def outcomes(batches):
    """Each row's cells, and the rules that it fails."""
    return [
        (cells, [bool(failed[number]) for rule, failed in rows.failures.items() if rule != LONG_ROWS])
        for rows in batches
        for number, cells in enumerate(cells_of(rows, declared(COLUMNS)))
    ]


def read_all(data):
    taken = windowed_of(None, COLUMNS, window=WINDOW, **data)
    assert [(window.label, window.rows) for window in taken.windows] == [("w1", len(BASE))]
    return outcomes(rows for shard in taken.shards for rows, _ in shard.batches({0}))


def assert_only_its_row_changes(reader, place, value):
    changed = [list(row) for row in BASE]
    changed[place[0]][place[1]] = value
    before, after = reader(BASE), reader(changed)
    del before[place[0]], after[place[0]]
    assert before == after


@pytest.mark.parametrize(
    ("write", "values"),
    [
        (as_csv, SCALARS),
        (lambda folder, rows: as_csv(folder, rows, ";"), SCALARS),
        (as_ndjson, ANYTHING),
        (as_sqlite, SCALARS | st.binary(max_size=8)),
        (as_excel, SCALARS),
    ],
    ids=["csv", "semicolons", "ndjson", "sqlite", "excel"],
)
@seeded
@given(place=PLACES, draw=st.data())
def test_any_value_in_a_well_formed_source(tmp_path, write, values, place, draw):
    assert_only_its_row_changes(lambda rows: read_all(write(tmp_path, rows)), place, draw.draw(values))


@seeded
@given(place=PLACES, value=ANYTHING | st.binary() | st.decimals() | st.datetimes() | st.complex_numbers())
@example(place=(0, 2), value="\ud800")
@example(place=(0, 1), value=10**5000)
def test_any_object_in_a_list(place, value):
    def reader(rows):
        return outcomes(
            [rows_from_table(dict(zip(NAMES, zip(*rows, strict=True), strict=True)), declared(COLUMNS))]
        )

    assert_only_its_row_changes(reader, place, value)


@pytest.mark.parametrize("write", [as_csv, as_ndjson])
@seeded
@given(place=PLACES, raw=TRICKY.map(str.encode) | st.binary(max_size=8))
def test_any_bytes_left_unescaped_on_a_line(tmp_path, write, place, raw):
    def reader(rows):
        data = write(tmp_path, rows)
        path = tmp_path / data["path"]
        path.write_bytes(path.read_bytes().replace(b"HERE", raw.replace(b"\n", b"")))
        return read_all(data)

    assert_only_its_row_changes(reader, place, "HERE")


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series([2**31 - 1, -(2**31), 0], dtype=pl.Int32).cast(pl.Date),
        pl.Series([2**63 - 1, -(2**63), 0]).cast(pl.Datetime("ms")),
        pl.Series([2**63 - 1, -(2**63), 0]).cast(pl.Datetime("ns", "Asia/Tokyo")),
        pl.Series([2**63 - 1, -(2**63), 0]).cast(pl.Datetime("us", "UTC")),
        pl.Series([b"\xff", None, b"1"]),
        pl.Series([float("nan"), -0.0, 1], dtype=pl.Float32),
        pl.Series([float("inf"), None, 1], dtype=pl.Float16),
        pl.Series([2**64 - 1, None, 1], dtype=pl.UInt64),
        pl.Series(["9" * 37, None, "1"]).cast(pl.Decimal(38, 1)),
        pl.Series(["z", None, "1"], dtype=pl.Categorical),
        pl.Series(["z", None, "1"], dtype=pl.Enum(["1", "z"])),
        pl.Series([None, None, None]),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_extremes_of_every_parquet_type(tmp_path, cells):
    columns = {"kind": COLUMNS["kind"]} if cells.dtype.is_temporal() else COLUMNS
    pl.DataFrame({"x": cells, "kind": cells}).write_parquet(tmp_path / "all.parquet")
    pl.DataFrame({"x": cells[2:], "kind": cells[2:]}).write_parquet(tmp_path / "last.parquet")
    rows = read(tmp_path / "all.parquet", columns)
    assert len(rows) == 3
    assert rows[2:] == read(tmp_path / "last.parquet", columns)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ('t="e"><f>A1:A9</f><v>#SPILL!</v>', MISSING),
        ('t="e"><v>#N/A</v>', MISSING),
        ('t="e"><v>#BLOCKED!</v>', INVALID),
        ("><v>-1E+300</v>", -1e300),
        ("><f>1</f><v>-999999999999</v>", -999999999999),
    ],
)
def test_a_cell_that_excels_decoder_does_not_know(tmp_path, stored, expected):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1])
        sheet.write_column(0, 1, ["kind", "a", "b"])
        sheet.write_number(2, 0, 77, book.add_format({"num_format": "yyyy-mm-dd"}))
    with zipfile.ZipFile(content) as before, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(b"><v>77</v>", f" {stored}".encode()))
    assert read(tmp_path / "t.xlsx") == [(1, "a"), (expected, "b")]


def test_a_signalling_nan_in_a_frame():
    frame = pd.DataFrame({"x": [Decimal(1), Decimal("sNaN")]})
    assert read("absent.csv", {"x": NUMBER}, frame=frame) == [(1,), (MISSING,)]
