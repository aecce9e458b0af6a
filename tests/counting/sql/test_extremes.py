"""Cells that only some engines can hold make no query fail, and are counted as their rows are read."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.passes import Sample, count_sample
from dpw_tasks.counting.sql.support import counts_in_database
from testkit.engines import connected, opened, url_of

FAR = ["'infinity'", "'-infinity'", "'0001-01-01'", "'9999-12-31'"]
LAST_MOMENT = "'2024-01-01 23:59:59.999999999'"
NUMBERS = [
    ("postgres", "NUMERIC", ["'NaN'", "'1e999'", "'-1e-999'", "'Infinity'"]),
    ("postgres", "DOUBLE PRECISION", ["'5e-324'", "'1.7e308'"]),
    ("duckdb", "HUGEINT", [str(-(2**127) + 1)]),
    ("duckdb", "UBIGINT", [str(2**64 - 1)]),
    ("mysql", "BIGINT UNSIGNED", [str(2**64 - 1)]),
    ("mysql", "BIT(3)", ["b'111'"]),
    ("mysql", "BLOB", ["X'ff00'", "X'3100'", "REPEAT('9', 60000)"]),
    ("sqlite", "", ["X'ff00'", "X'31'", "CAST(X'ff2c25' AS TEXT)", "'1' || char(0) || '2'", "zeroblob(16)"]),
]
TIMES = [
    ("postgres", "DATE", [*FAR, "'5874897-01-01'"]),
    ("postgres", "TIMESTAMPTZ", [*FAR, "'294276-01-01'"]),
    ("duckdb", "DATE", [*FAR, "'5874897-01-01'"]),
    ("duckdb", "TIMESTAMPTZ", FAR),
    ("duckdb", "TIMESTAMP_NS", ["'infinity'", LAST_MOMENT]),
    ("duckdb", "TIMESTAMP_S", ["'infinity'", "NULL"]),
    ("mysql", "DATETIME", ["'0000-00-00'", "'2024-00-00'", "'9999-12-31'"]),
    ("mysql", "TIMESTAMP NULL", ["'0000-00-00'"]),
]


END_OF_DAY = ["1704067200000000000", "1704153599999999999", "1704153600000000000"]
WINDOWS = [
    *(
        (engine, "BIGINT", END_OF_DAY, window)
        for engine in ("duckdb", "postgres", "mysql")
        for window in ({"every": "1d", "format": "epoch_ns"}, {"every": 86_400 * 10**9})
    ),
    *(
        (engine, kind, list(map(str, cells)), {"every": 25, "start": -33})
        for engine, kind, cells in [
            ("postgres", "BIGINT", [*range(-60, 60), -(2**63), 2**63 - 1]),
            ("duckdb", "UBIGINT", [*range(60), 2**64 - 1]),
            ("mysql", "BIGINT UNSIGNED", [*range(60), 2**64 - 1]),
        ]
    ),
    ("duckdb", "FLOAT", ["1704070784", "1704067200", "1704070912"], {"every": 3600}),
    ("postgres", "DOUBLE PRECISION", ["1", "7", "1e-70", "-1e-70"], {"every": 5}),
    ("duckdb", "TIMESTAMP_NS", ["'1969-12-31 23:59:59.9999999'", "'1970-01-01 10:00'"], {"every": "1d"}),
    *((engine, "DATE", ["'2024-01-01'", "'9999-12-31'"], {}) for engine in ("duckdb", "postgres", "mysql")),
    ("sqlite", "REAL", ["0.3", "0.1 + 0.2", "1.5"], {}),
]
DECIMALS = [
    ("duckdb", "DECIMAL(2, 2)", ["0.25", "0"]),
    ("mysql", "DECIMAL(12, 9) ZEROFILL", ["0.25", "0"]),
    ("postgres", "NUMERIC(12, 9)", ["0.25", "0"]),
]


def table_of(engine, kind, cells, request):
    url = url_of(engine, request)
    with connected(engine, url) as execute:
        if engine == "mysql":
            execute("SET sql_mode = ''")
        execute(f"CREATE TABLE t (x {kind}, y INT)")
        execute(f"INSERT INTO t VALUES {', '.join(f'({cell}, 1)' for cell in cells)}")
    return {"url": url, "table": "t"}


def totals_both_ways(data, columns):
    for in_database in (True, False):
        windowed = opened(data, columns, in_database)
        assert bool(windowed.database) == in_database
        binning = Binning(windowed.table.columns, np.array(windowed.exact_rows[:1]))
        totals = count_sample(Sample(windowed, (0,)), binning).totals()
        yield windowed.windows, {name: counts.tolist() for name, counts in totals.items()}


@pytest.mark.parametrize(("engine", "kind", "cells"), NUMBERS, ids=lambda part: str(part)[:16])
def test_numbers(engine, kind, cells, request):
    columns = {
        "x": {"bounds": [0, 10]},
        "gap": {"derive": {"squared_difference": ["x", "y"]}, "bounds": [0, 9]},
    }
    inside, outside = totals_both_ways(table_of(engine, kind, ["1", *cells], request), columns)
    assert inside == outside


@pytest.mark.parametrize(("engine", "kind", "cells"), TIMES, ids=lambda part: str(part)[:16])
def test_times(engine, kind, cells, request):
    data = table_of(engine, kind, [*["'2024-01-01'"] * 30, *cells], request)
    inside, outside = totals_both_ways(data, {"day": {"derive": {"weekday": "x"}}})
    assert inside == outside
    inside, outside = totals_both_ways(
        data | {"window": {"column": "x", "every": "1d"}}, {"y": {"bounds": [0, 1]}}
    )
    assert inside == outside


def test_seconds_that_microseconds_cannot_hold(tmp_path):
    far = pa.table({"x": pa.array([0, None, 17 * 10**17], pa.timestamp("s"))})
    with duckdb.connect(tmp_path / "t.duckdb") as database:
        database.from_arrow(far).create("t")
    data = {"url": f"duckdb:///{tmp_path / 't.duckdb'}", "table": "t"}
    inside, outside = totals_both_ways(data, {"hour": {"derive": {"hour": "x"}}})
    assert inside == outside and inside[1]["hour"][-2:] == [1, 1]


def categories_by_window(data, listed):
    windowed = opened(data | {"window": {"column": "w"}}, {"x": {"categories": listed}}, False)
    assert not counts_in_database(windowed.table, "omnibus", [])
    binnings = (Binning(windowed.table.columns, np.array([rows])) for rows in windowed.exact_rows)
    return {
        window.label: count_sample(Sample(windowed, (index,)), binning).totals()["x"].tolist()
        for index, (window, binning) in enumerate(zip(windowed.windows, binnings, strict=True))
    }


@pytest.mark.parametrize(("encoding", "codec"), [("SQL_ASCII", "utf-8"), ("WIN1252", "cp1252")])
def test_a_byte_that_postgresql_cannot_convert_spoils_only_its_cell(postgresql_url, encoding, codec):
    url = sa.make_url(postgresql_url)
    name, server = f"{url.database}_text", sa.create_engine(url, isolation_level="AUTOCOMMIT")
    texts = (f"convert_from('\\x{raw.hex()}', '{encoding}')" for raw in ("é€".encode(codec), b"a\x81"))
    with server.connect() as database:
        database.exec_driver_sql(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        address = url.set(database=name).render_as_string(False)
        with connected("postgres", f"{address}?client_encoding=utf8") as execute:
            good, bad = texts
            execute(f"CREATE TABLE t (w, x) AS VALUES ('a', {good}), ('a', {bad}), ({good}, 'b')")
        found = categories_by_window({"url": address, "table": "t"}, ["é€", "b"])
        database.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    server.dispose()
    assert found == {"a": [1, 0, 0, 0, 1], "é€": [0, 1, 0, 0, 0]}


def test_sqlite_in_utf_16_is_read_as_rows(sqlite_url):
    with connected("sqlite", sqlite_url) as execute:
        execute("PRAGMA encoding = 'UTF-16'")
        execute("CREATE TABLE t AS SELECT 'a' AS w, 'é' AS x UNION ALL SELECT 'a' || char(9), 'b'")
    assert categories_by_window({"url": sqlite_url, "table": "t"}, ["é", "b"]) == {"a": [1, 1, 0, 0, 0]}


@pytest.mark.parametrize(("engine", "kind", "cells", "window"), WINDOWS, ids=lambda part: str(part)[:16])
def test_rows_at_the_edges_of_windows(engine, kind, cells, window, request):
    data, found = table_of(engine, kind, cells, request) | {"window": {"column": "x", **window}}, []
    for in_database in (True, False):
        windowed = opened(data, {"y": {"categories": [1]}}, in_database)
        assert bool(windowed.database) == in_database and len(windowed.windows) > 1
        for index, rows in enumerate(windowed.exact_rows):
            binning = Binning(windowed.table.columns, np.array([rows]))
            assert count_sample(Sample(windowed, (index,)), binning).totals()["y"][0] == rows
        found.append((windowed.windows, windowed.notes))
    assert found[0] == found[1]


@pytest.mark.parametrize(("engine", "kind", "cells"), DECIMALS, ids=lambda part: str(part)[:16])
def test_decimals_as_categories_and_as_labels(engine, kind, cells, request):
    data, columns = table_of(engine, kind, cells, request), {"x": {"categories": [0.25, 0]}}
    inside, outside = totals_both_ways(data, columns)
    assert inside == outside and inside[1]["x"][:2] == [1, 1]
    labelled = opened(data | {"window": {"column": "x"}}, {"y": {"categories": [1]}}, False)
    assert not counts_in_database(labelled.table, "omnibus", [])
