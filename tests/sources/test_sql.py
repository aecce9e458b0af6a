"""Queries: each database's types, its refusals, and the SQL that dpw puts around the user's."""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa

from dpw_tasks import InputError
from dpw_tasks.sources.sql import duck
from dpw_tasks.sources.sql.query import Query
from testkit.kept import in_database, in_duckdb
from testkit.reading import MISSING, NUMBER, UNLISTED, by_window, read, windowed_of

ROW = pl.DataFrame({"x": [1.0], "kind": ["a"]})
MEMORY = "duckdb:///:memory:"


@pytest.fixture
def duckdb_url(tmp_path):
    return f"duckdb:///{tmp_path / 't.duckdb'}"


@pytest.fixture(params=["sqlite", "postgresql", "mariadb", "duckdb"])
def keep(request, tmp_path):
    """Keeps a frame as the table t, and gives the database's URL."""
    url = request.getfixturevalue(f"{request.param}_url")
    return lambda frame: (in_duckdb(frame, tmp_path) if "duckdb:" in url else in_database(frame, url))["url"]


def test_a_query_may_end_in_comments_and_hold_any_text(keep):
    url = keep(ROW)
    for ending in ("; -- it's", "; /* c; */\n;", " -- it's", "\n/* '; */; -- a\n-- b"):
        query = f"SELECT * FROM t WHERE kind <> ':a %s ? $1 '' ; -- /*'{ending}"
        assert read(None, url=url, query=query) == [(1, "a")]


def test_a_table_is_named_in_place_of_a_query(keep):
    assert read(None, url=keep(ROW), table="t") == [(1, "a")]


def test_only_the_wanted_windows_are_fetched_whatever_their_labels(keep, monkeypatch):
    labels = ["w1", "W1", "it's", "100%", "a\\", ":b", "z"]
    days = [date(2024, month + 1, 15) for month in range(len(labels))]
    url = keep(pl.DataFrame({"the label": labels, "day": days, "x": range(len(labels)), "kind": "a"}))
    fetched, fetch = [], Query.read
    for window, rows in (({"column": "the label"}, 3), ({"column": "day", "every": "1mo"}, 2)):
        taken = windowed_of(None, url=url, query="SELECT * FROM t", window=window)
        wanted = {
            taken.index(label) for label in (("2024-01-01", "2024-07-01") if rows == 2 else ("w1", "z"))
        }
        with monkeypatch.context() as patch:
            patch.setattr(Query, "read", lambda *call: fetched.extend(fetch(*call)) or fetched)
            assert list(by_window(taken, wanted).values()) == [[(0, "a")], [(6, "a")]]
        assert sum(batch.cells.height for batch in fetched) <= rows
        fetched.clear()


@pytest.mark.parametrize("bulk", [True, False])
def test_postgres_cells_that_python_lacks(postgres, monkeypatch, bulk):
    if not bulk:
        monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    query = """SELECT x::numeric, 'a' AS kind, seen::timestamptz FROM (VALUES
        ('NaN', '2024-02-02 23:30-02'), ('1e999', '2024-02-02Z'), ('1', '2024-02-02Z'), ('1', '2024-02-02Z'),
        ('2', 'infinity')) AS v (x, seen)"""
    taken = windowed_of(None, url=postgres[1], query=query, window={"column": "seen", "every": "1mo"})
    assert by_window(taken) == {"2024-02-01": [(MISSING, "a"), (np.inf, "a"), (1, "a"), (1, "a")]}


def test_duckdb_types():
    query = """SELECT (2::HUGEINT << 125) AS x, 'a'::ENUM('a') AS kind,
        md5(range::TEXT)::UUID AS p, 'infinity'::DATE AS d,
        '2024-02-01 01:00+05:30'::TIMESTAMPTZ AS seen, INTERVAL 1 DAY AS unread FROM range(3)"""
    columns = {"x": NUMBER, "kind": {"categories": ["a"]}, "d": {"categories": ["a"]}}
    window = {"column": "seen", "every": "1mo"}
    taken = windowed_of(None, columns, url=MEMORY, query=query, window=window, unit={"column": "p"})
    assert by_window(taken) == {"2024-01-01": [(2.0**126, "a", UNLISTED)] * 3}
    assert windowed_of(None, {"unread": NUMBER}, url=MEMORY, query=query).table.kinds == {("unread", "other")}


def test_duckdb_keeps_no_blocks_that_were_read_and_loses_no_row(tmp_path, monkeypatch):
    import duckdb

    monkeypatch.setattr(duck, "_SECONDS_BETWEEN_EVICTIONS", 0.001)
    monkeypatch.setattr(duck, "_BATCH_CELLS", 1 << 19)
    x = np.random.default_rng(0).random(3_000_000)
    data = in_duckdb(pl.DataFrame({"x": x}), tmp_path)
    source, given = windowed_of(None, {"x": NUMBER}, **data).table.sources[0], []
    with duckdb.connect(source.database_file("DuckDB"), read_only=True, config=duck._CONFIG) as watcher:
        limit = watcher.sql("SELECT current_setting('memory_limit')").fetchall()
        given += [batch.cells["x"].to_numpy() for batch in source.read(["x"])]
        [[cached]] = watcher.sql("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()
        assert watcher.sql("SELECT current_setting('memory_limit')").fetchall() == limit
    assert cached < x.nbytes / 2
    assert np.array_equal(np.concatenate(given), x)


def test_mariadb_types(mariadb_url):
    with sa.create_engine(mariadb_url, poolclass=sa.NullPool).begin() as database:
        database.exec_driver_sql("CREATE TABLE t (x BIT(1), kind DATE, seen TIMESTAMP, span TIME)")
        database.exec_driver_sql("SET time_zone = '+00:00', sql_mode = ''")
        database.exec_driver_sql("INSERT INTO t VALUES (1, '0000-00-00', '2024-01-31 20:00', '01:00')")
    data = {"url": mariadb_url.replace("mysql+pymysql", "mariadb"), "query": "SELECT * FROM t; # it's all"}
    window = {"column": "seen", "every": "1d", "timezone": "Asia/Tokyo"}
    assert by_window(windowed_of(None, window=window, **data)) == {"2024-02-01": [(1, UNLISTED)]}
    assert windowed_of(None, {"span": NUMBER}, **data).table.kinds == {("span", "other")}


def test_any_dialect_that_sqlalchemy_can_load(mariadb_url):
    sa.dialects.registry.register("warehouse", "sqlalchemy.dialects.mysql.pymysql", "dialect")
    url = in_database(ROW, mariadb_url)["url"].replace("mysql+pymysql", "warehouse")
    assert read(None, url=url, query="SELECT * FROM t;", window={"column": "x", "every": 1}) == [(1, "a")]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("teradata://u:SECRET@127.0.0.1/d", "no dialect teradata.*install"),
        ("mssql+pymssql://u:SECRET@127.0.0.1/d", "needs the driver pymssql"),
        ("SECRET", "no database URL"),
        ("duckdb:///absent.duckdb", "names no DuckDB file"),
        ("sqlite:///absent.db", "names no SQLite file"),
    ],
)
def test_a_url_that_cannot_be_used_says_why(url, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(None, url=url, query="SELECT 1")
    assert "SECRET" not in str(refusal.value)


def test_a_failing_query_quotes_no_cell_and_writes_nothing(
    tmp_path, capfd, postgres, sqlite_url, mariadb_url
):
    table = pl.DataFrame({"x": ["SECRET"], "kind": ["a"]})
    connection, url = postgres
    for address in (url.replace(":", "+psycopg:", 1), sqlite_url, mariadb_url):
        in_database(table, address)
    connection.execute("CREATE SEQUENCE s")
    with sa.create_engine(mariadb_url, poolclass=sa.NullPool).begin() as database:
        database.exec_driver_sql("CREATE SEQUENCE s")
    duck_url = in_duckdb(table, tmp_path)["url"]
    attempts = [
        (url, "SELECT x::int, kind FROM t", "InvalidTextRepresentation"),
        (url, "SELECT nextval('s') AS x, kind FROM t", "ReadOnly"),
        (url.replace("@", ":SECRET@") + "absent", "SELECT 1", "Cannot connect"),
        (sqlite_url, "SELECT json_extract('{}', x) AS x, kind FROM t", "SQLITE_ERROR"),
        (mariadb_url, "SELECT nextval(s) AS x, kind FROM t", "1792"),
        (mariadb_url.replace("@", ":SECRET@"), "SELECT 1", "Cannot connect"),
        (duck_url, "SELECT x::int AS x, kind FROM t", "Conversion Error"),
        (duck_url, "SELECT * FROM u", "Table with name u does not exist"),
    ]
    for address, query, cause in attempts:
        with pytest.raises(InputError, match=cause) as refusal:
            read(None, url=address, query=query)
        assert "SECRET" not in str(refusal.value) + "".join(capfd.readouterr())
        assert refusal.value.__context__ is None


def test_a_query_may_gain_rows_only_in_other_windows(sqlite_url):
    data = in_database(pl.DataFrame({"w": ["w1", "w2"], "x": [1, 2], "kind": "a"}), sqlite_url)
    taken = windowed_of(None, window={"column": "w"}, **data)
    with sa.create_engine(sqlite_url, poolclass=sa.NullPool).begin() as database:
        database.exec_driver_sql("INSERT INTO t VALUES ('w2', 3, 'c'), ('w3', 4, 'c')")
    assert by_window(taken, {0}) == {"w1": [(1, "a")]}
    with pytest.raises(InputError, match="changed"):
        by_window(taken, {1})


@pytest.mark.filterwarnings("error")
def test_a_read_may_stop_early(keep):
    url = keep(pl.DataFrame({"x": [1.0] * 50, "kind": "a"}))
    query = "SELECT a.* FROM t a, t b, t c"
    batches = windowed_of(None, url=url, query=query).table.sources[0].read(["x"])
    assert next(batches).cells.height
    batches.close()


def test_the_sessions_zone_is_part_of_the_origin_and_the_password_is_not(postgres, monkeypatch):
    origins = set()
    for zone in ("UTC", "Asia/Tokyo"):
        monkeypatch.setenv("PGTZ", zone)
        url = postgres[1].replace("@", ":SECRET@")
        origins |= windowed_of(None, url=url, query="SELECT 1 AS x, 'a' AS kind").table.origins
    assert len(origins) == 2
    assert "SECRET" not in str(origins)


def test_a_sqlite_file_in_wal_mode_in_a_read_only_folder():
    def read_without_writing(folder):
        folder.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            return read(None, url=f"sqlite:///{folder / 't.db'}", query="SELECT * FROM t")
        finally:
            os.seteuid(user)
            folder.chmod(0o755)

    with tempfile.TemporaryDirectory() as name, closing(sqlite3.connect(Path(name, "t.db"))) as database:
        folder = Path(name)
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS x, 'a' AS kind")
        assert read(None, url=f"sqlite:///{folder / 't.db'}", query="SELECT * FROM t") == [(1, "a")]
        (folder / "t.db-shm").unlink()
        with pytest.raises(InputError, match="write-ahead log"):
            read_without_writing(folder)
        database.close()
        assert read_without_writing(folder) == [(1, "a")]


@pytest.mark.parametrize("odd", ["2024-03-5 10:00", "2024-03-5T10:00", "2024-03-5\t", "2024-03-09 10:00+99"])
def test_no_spelling_of_a_time_is_dropped_by_the_narrowed_query(keep, odd):
    times = ["2024-03-05 09:00:00", odd, "2024-04-20 09:00:00"]
    url = keep(pl.DataFrame({"seen": times, "x": [1, 2, 3], "kind": "a"}))
    taken = windowed_of(None, url=url, table="t", window={"column": "seen", "every": "1d"})
    assert by_window(taken, {0}) == {"2024-03-05": [(1, "a"), (2, "a")]}


def test_a_mysql_float_keeps_all_its_digits(mariadb_url):
    with sa.create_engine(mariadb_url, poolclass=sa.NullPool).begin() as database:
        database.exec_driver_sql("CREATE TABLE t (x FLOAT, kind FLOAT)")
        database.exec_driver_sql("INSERT INTO t VALUES (1234567.5, 0.1), (-99.9, NULL)")
    columns = {"x": NUMBER | {"missing": [-99.9]}, "kind": {"categories": [0.1]}}
    assert read(None, columns, url=mariadb_url, table="t") == [(1234567.5, "0.1"), (MISSING, MISSING)]


@pytest.mark.parametrize("option", ["ssl-mode", "sslMode", "useUnicode"])
def test_an_option_that_the_driver_lacks_is_named(mariadb_url, postgresql_url, option):
    for url in (mariadb_url, postgresql_url):
        with pytest.raises(InputError, match=f"does not take the option {option}") as refusal:
            read(None, url=f"{url}?{option}=SECRET", query="SELECT 1")
        assert "SECRET" not in str(refusal.value)


def test_a_tables_name_is_never_sql_and_is_found_in_either_case(postgres):
    connection, url = postgres
    connection.execute("CREATE SCHEMA clinical")
    for x, name in enumerate(("visits", '"Stays"', '"a.b ""c"""', '"user"', '"t; DROP TABLE t"')):
        connection.execute(f"CREATE TABLE clinical.{name} AS SELECT {x} AS x, 'a' AS kind")
    for x, name in enumerate(("Visits", "Stays", '"a.b ""c"""', "user", "t; DROP TABLE t")):
        assert read(None, url=url, table=f"clinical.{name}") == [(x, "a")]
    with pytest.raises(InputError, match="could not read absent: UndefinedTable"):
        read(None, url=url, table="absent")
