"""One table, kept in every way that dpw reads, gives the same rows."""

import gzip
import os
import pickle
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from dpw_tasks import InputError
from dpw_tasks.config import Data
from dpw_tasks.counting.windows import windowed
from dpw_tasks.sources import columnar
from dpw_tasks.sources.frames import rows_from_table
from testkit.kept import KEEPERS
from testkit.reading import (
    INVALID,
    LETTER,
    MISSING,
    NUMBER,
    UNLISTED,
    by_window,
    cells_of,
    declared,
    read,
    saved,
    windowed_of,
)

SIZE = 90
TABLE = pl.DataFrame(
    {
        "person": [i % 40 for i in range(SIZE)],
        "wave": [f"w{i % 3 + 9}" for i in range(SIZE)],
        "seen": [datetime(2024, 1, 1) + timedelta(hours=31 * i) for i in range(SIZE)],
        "x": [None if i % 7 == 0 else i / 8 + 1e-12 * (i == 1) for i in range(SIZE)],
        "kind": [["a", "b", "d", None][i % 4] for i in range(SIZE)],
        "code": [[5620.0, 1.0, None][i % 3] for i in range(SIZE)],
        "flag": [[True, False, None, True, True][i % 5] for i in range(SIZE)],
    }
)
COLUMNS = {
    "x": NUMBER,
    "kind": LETTER,
    "code": {"categories": [5620, "01"]},
    "flag": {"categories": [True, False]},
}
EXPECTED = [
    (
        MISSING if row["x"] is None else row["x"],
        {"d": UNLISTED, None: MISSING}.get(row["kind"], row["kind"]),
        {5620: "5620", 1: "01", None: MISSING}[row["code"]],
        {True: "true", False: "false", None: MISSING}[row["flag"]],
    )
    for row in TABLE.iter_rows(named=True)
]
# Each setting, with the label that it gives a row.
WINDOWS = [
    (None, lambda row: None),
    ({"column": "wave"}, lambda row: row["wave"]),
    ({"column": "seen", "every": "1mo"}, lambda row: f"{row['seen']:%Y-%m}-01"),
    ({"column": "person", "every": "10"}, lambda row: str(row["person"] // 10 * 10)),
]
WRITERS = {
    "t.csv": TABLE.write_csv,
    "t.tsv": lambda path: TABLE.write_csv(path, separator="\t"),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(TABLE.write_csv().encode())),
    "t.parquet": lambda path: TABLE.write_parquet(path, row_group_size=16),
    "partitioned": lambda path: TABLE.write_parquet(path, partition_by="wave"),
    "t.ndjson": TABLE.write_ndjson,
    "t.jsonl.gz": lambda path: path.write_bytes(gzip.compress(TABLE.write_ndjson().encode())),
    "t.arrow": TABLE.write_ipc,
    "t.arrows": TABLE.write_ipc_stream,
    "t.xlsx": TABLE.write_excel,
}


def assert_same_rows(windows=WINDOWS, /, **data):
    for window, label_of in windows:
        expected, people = {}, {}
        for row, cells in zip(TABLE.iter_rows(named=True), EXPECTED, strict=True):
            expected.setdefault(label_of(row), []).append(cells)
            people.setdefault(label_of(row), set()).add(row["person"])
        taken = windowed_of(None, COLUMNS, window=window, **data)
        assert [window.label for window in taken.windows] == list(expected)
        sent = taken if "frame" in data else pickle.loads(pickle.dumps(taken))
        for wanted in ({*range(len(expected))}, {len(expected) // 2}):
            for label, rows in by_window(sent, wanted).items():
                assert Counter(rows) == Counter(expected[label])
        if not window or window["column"] != "person":
            kept = by_window(windowed_of(None, COLUMNS, window=window, unit={"column": "person"}, **data))
            assert {label: len(rows) for label, rows in kept.items()} == {
                k: len(v) for k, v in people.items()
            }


@pytest.mark.parametrize("name", WRITERS)
def test_files(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_same_rows(path=str(tmp_path / name))


@pytest.mark.parametrize(
    "name", ["t.csv", "t.csv.gz", "t.parquet", "partitioned", "t.ndjson", "t.arrow", "t.xlsx"]
)
def test_s3(tmp_path, bucket, name):
    client, root, storage = bucket
    WRITERS[name](tmp_path / name)
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        client.put(f"in/{file.relative_to(tmp_path)}", file.read_bytes())
    assert len(read(f"{root}/i*/**", COLUMNS, storage=storage)) == SIZE
    assert_same_rows(WINDOWS[1:2], path=f"{root}/in/{name}", storage=storage)


def sqlite_with(tmp_path, script, rows=()):
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
        connection.executescript(script)
        if rows:
            connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return {"url": f"sqlite:///{tmp_path / 't.db'}", "query": "SELECT * FROM t WHERE ':a%?' <> ''; -- all"}


def test_sqlite(tmp_path):
    rows = TABLE.cast({"seen": pl.String}).rows()
    assert_same_rows(**sqlite_with(tmp_path, f"CREATE TABLE t ({', '.join(TABLE.columns)})", rows))


@pytest.mark.parametrize("name", ["delta", "iceberg", "duckdb", "mariadb"])
def test_lakehouses_and_databases(tmp_path, request, name):
    assert_same_rows(**KEEPERS[name](TABLE, tmp_path, request))


def test_postgres(postgres):
    connection, url = postgres
    connection.execute(
        "CREATE TABLE t (person int, wave text, seen timestamp, x float8, "
        "kind varchar, code numeric(9,1), flag bool)"
    )
    connection.cursor().executemany("INSERT INTO t VALUES (%s, %s, %s, %s, %s, %s, %s)", TABLE.rows())
    assert_same_rows(url=url, query="SELECT * FROM t WHERE wave::text LIKE 'w%';")


@pytest.mark.parametrize("form", ["polars", "lazy", "lists", "pandas", "nullable pandas"])
def test_frames(form):
    import pandas as pd

    lists = TABLE.to_dict(as_series=False)
    forms = {"polars": TABLE, "lazy": TABLE.lazy(), "lists": lists, "pandas": pd.DataFrame(lists)}
    forms["nullable pandas"] = forms["pandas"].convert_dtypes()
    assert cells_of(rows_from_table(forms[form], declared(COLUMNS)), declared(COLUMNS)) == EXPECTED
    if form in ("lazy", "pandas"):
        assert_same_rows(path="absent.csv", frame=forms[form])


def test_a_frame_shows_in_no_form_of_its_config():
    plain = Data(path="t.csv")
    data = plain.with_frame(pl.DataFrame({"x": ["SECRET"]}))
    assert "SECRET" not in f"{data!r} {data.__getstate__()} {data.model_copy(deep=True).frame}"
    assert data.model_dump() == plain.model_dump()
    with pytest.raises(TypeError, match="stays in the process"):
        pickle.dumps(data)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2], "polars or pandas"),
        ({"x": [1], "kinds": ["a"]}, "Did you mean kinds"),
        ({"x": [1, 2], "kind": ["a"]}, "same length"),
        ({"x": np.zeros((1, 2)), "kind": ["a"]}, "one dimension"),
        ({"x": np.array(["2024-01-01"], "M8[D]"), "kind": ["a"]}, "x holds dates"),
    ],
)
def test_a_table_of_the_wrong_shape_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        rows_from_table(table, declared({"x": NUMBER, "kind": LETTER}))


def test_a_spreadsheet_with_a_title_mixed_cells_and_several_sheets(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        for name in ("old", "new"):
            sheet = book.add_worksheet(name)
            cells = [
                ["Title"],
                ["X ", "kind"],
                [1.5, "a"],
                [],
                ["2", 3],
                ["two", True],
                [datetime(2024, 1, 1), "b"],
            ]
            dated = book.add_format({"num_format": "yyyy-mm-dd"})
            for number, row in enumerate(cells):
                sheet.write_row(number + 2, 1, row, dated if number == 6 else None)
            sheet.write_row(9, 1, [1e300, "c"], dated)
    with pytest.raises(InputError, match=r"data\.sheet to one of: old, new"):
        read(path)
    rows = read(path, sheet="new")
    assert rows[:4] == [(1.5, "a"), (2, UNLISTED), (INVALID, UNLISTED), (INVALID, "b")]
    assert rows[4][1] == "c"


def test_ndjson_lines_are_read_alone(tmp_path):
    lines = [
        b'\xef\xbb\xbf{"w": "w1", "X ": 1, "kind": "a"}\r',
        b'{"w": "w1", "x": oops, "kind": "a"}',
        b'{"w": "w1", "x": "2", "kind": ["a"]}',
        b"",
        b'{"w": "w1", "x": ' + b"[" * 100_000,
        b'{"w": "w1", "kind": "\xff"}',
        b'{"x": "has", "w": "SECRET", oops',
        b'{"w": "w1", "x": 1' + b"0" * 400 + b"}",
    ]
    taken = windowed_of(saved(tmp_path, b"\n".join(lines), "t.ndjson"), window={"column": "w"})
    broken = (INVALID, INVALID)
    assert by_window(taken) == {
        "w1": [(1, "a"), broken, (2, INVALID), broken, (MISSING, INVALID), (np.inf, MISSING)]
    }
    with pytest.raises(InputError, match="no column kind"):
        read(saved(tmp_path, '{"x": 1}\n', "t.ndjson"))


@pytest.mark.parametrize(
    "value", [r'"\ud83d"', "[" * 5000 + "]" * 5000, "9" * 5000, '"\t"', r'{"w": "x", "p": "\ud83d"}', "oops"]
)
def test_no_ndjson_value_changes_the_windows(tmp_path, value):
    def facts(value):
        lines = [f'{{"note": {v}, "w": "\\u00e9\\/{w}", "p": 7, "x": 1}}' for w, v in ((1, 0), (2, value))]
        path = saved(tmp_path, "\n".join(lines), "t.ndjson")
        taken = windowed_of(path, {"x": NUMBER}, window={"column": "w"}, unit={"column": "p"})
        return (
            taken.windows,
            taken.notes,
            value == "oops" or by_window(taken) == {f"é/{w}": [(1,)] for w in (1, 2)},
        )

    assert facts(value) == facts(0)
    assert facts(0)[2]


def test_only_the_needed_parts_are_read(tmp_path, monkeypatch):
    table = pl.DataFrame({"w": np.repeat([1, 2, 3], 4096), "x": 1.0, "kind": "a", "other": 0})
    table.write_parquet(tmp_path / "t.parquet", row_group_size=1024)
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 1)
    monkeypatch.setattr(windowed, "SHARD_ROWS", 6000)
    taken, asked = windowed_of(tmp_path, window={"column": "w"}), []
    read_own = columnar.Columnar.read_own
    monkeypatch.setattr(
        columnar.Columnar, "read_own", lambda *call: asked.append(call[1:]) or read_own(*call)
    )
    assert len(by_window(taken, {2})["3"]) == 4096
    assert asked == [(["x", "kind"], (8192, 12288))]


def test_a_file_that_changes_gives_an_error(tmp_path):
    path = saved(tmp_path, "x,kind\n1,a\n2,b\n")
    taken = windowed_of(path)
    path.write_text("x,kind\n1,a\n")
    os.utime(path, (0, 0))
    for notice in (taken.verify_unchanged, lambda: by_window(taken)):
        with pytest.raises(InputError, match="changed"):
            notice()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.parquet", "as Parquet"),
        ("t.arrow", "as Arrow"),
        ("t.xlsx", "as Excel"),
        ("t.csv.gz", "gzip"),
        ("t.dat", "data.format"),
    ],
)
def test_a_file_of_another_format_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(saved(tmp_path, "x,kind\n1,SECRET\n", name))
    assert "SECRET" not in str(refusal.value)


def test_a_missing_driver_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r"pip install 'dpw\[excel\]'"):
        read(saved(tmp_path, "PK", "t.xlsx"))
