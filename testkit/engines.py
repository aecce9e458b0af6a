"""Awkward tables, kept in each SQL engine, and counted both inside it and from its rows."""

import os
import sqlite3
import uuid
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import sqlalchemy as sa
from sqlglot import exp

from dpw_tasks.config import Data
from dpw_tasks.counting.windows.windowed import split_into_windows
from dpw_tasks.sources.table import open_table
from testkit.reading import declared

IN_CI = ["duckdb", "sqlite", "postgres", "mysql"]
ENGINES = [os.environ["DPW_TEST_ENGINE"]] if "DPW_TEST_ENGINE" in os.environ else IN_CI  # see .ci/warehouses
ROWS = 150 if ENGINES == ["trino"] else 300  # it takes long to plan an INSERT

HOSTILE = 'it\'s "x" `y` 100%s :z; --'
NOW = datetime(2030, 1, 1, tzinfo=UTC)
_NAN, _INF = float("nan"), float("inf")
_START = datetime(2024, 10, 26)  # Berlin's clocks go back the next night
_TEXTS = ["a", "A", " a ", "b", "B", "c", "", " ", "None", "NA", "é", "e\u0301", "a,b", "%2C", "=a", '="a"']
_TEXTS += [
    "it's",
    "\\",
    "a\\",
    "'); DROP TABLE t; --",
    "a\n",
    "\ufffd",
    "日本",
    "x" * 1500 + "a",
    "x" * 1500 + "b",
]
_NUMBERS = [
    "7",
    "007",
    "-3.25",
    "1e1",
    " 12 ",
    "1,200",
    "$5",
    "(5)",
    "50%",
    "abc",
    "",
    "NA",
    "inf",
    "9" * 400,
    "5\n",
]
_PEOPLE = [
    "p1",
    "P1",
    "p2",
    "7",
    "007",
    "0",
    "00",
    "-1",
    "a b",
    "",
    "NA",
    "none",
    *(f"m{n}" for n in range(25)),
]
_TYPES = {
    "float": "DOUBLE",
    HOSTILE: "DOUBLE",
    "single": "FLOAT",
    "whole": "BIGINT",
    "decimal": "DECIMAL(18, 4)",
    "flag": "BOOLEAN",
    "written": "TEXT",
    "select": "TEXT",
    "cell_1": "BIGINT",
    "day": "DATE",
    "wall": "TIMESTAMP",
    "instant": "TIMESTAMPTZ",
    "iso": "TEXT",
    "epoch": "BIGINT",
    "label": "TEXT",
    "person": "TEXT",
    "number": "BIGINT",
}
BETWEEN = {"type": "expect_column_values_to_be_between", "min_value": 0.1, "max_value": 0.7, "mostly": 0.9}
IN_SET = {"type": "expect_column_values_to_be_in_set", "value_set": [0, 50], "row_condition": "cell_1 > 0"}
NOT_NULL = {"type": "expect_column_values_to_not_be_null"}
LETTER = {"type": "expect_column_values_to_match_regex", "regex": "^[a-c]$"}
COLUMNS = {
    "float": {"bounds": [0, 100], "missing": [-999], "expect": [IN_SET, NOT_NULL]},
    HOSTILE: {"tail": {"center": 0.5, "scale": 0.1}},
    "single": {"bounds": [0.1, 0.7], "expect": [BETWEEN]},
    "whole": {"bounds": [0, 4], "transform": "log1p"},
    "decimal": {"bounds": [-5, 99.9]},
    "flag": {"categories": ["yes", "no"]},
    "written": {"bounds": [-10, 2000], "expect": [BETWEEN]},
    "select": {"categories": ["a", "b", "B", "é", "a,b", "it's"], "expect": [LETTER]},
    "cell_1": {"categories": [0, 1]},
    "label": {"categories": "any"},
    "person": {"expect": [NOT_NULL]},
    "epoch": {"missing_tolerance": 0.1},
    "gap": {"derive": {"squared_difference": ["float", HOSTILE]}, "bounds": [0, 5000]},
    "error": {"derive": {"difference": ["written", "whole"]}, "bounds": [-100, -1]},
    "side": {"derive": {"same_side": ["float", "single"], "of": [50, 0.1]}},
    "right": {"derive": {"agrees": ["single", "flag"], "threshold": 0.7}},
    "same": {"derive": {"agrees": ["cell_1", "flag"]}},
    "long": {"derive": {"length": "select"}, "bounds": [0, 20]},
}
_OWN_TYPES = {
    "mysql": {"TIMESTAMP": "DATETIME(6)", "TIMESTAMPTZ": "TIMESTAMP(6) NULL"},
    "sqlite": {"TIMESTAMP": "TEXT", "TIMESTAMPTZ": "TEXT", "DATE": "TEXT"},
    "duckdb": {"TEXT": "TEXT COLLATE NOCASE"},
    "spark": {"TIMESTAMP": "TIMESTAMP_NTZ"},
    "trino": {"TIMESTAMP": "TIMESTAMP(6)", "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE"},
    "clickhouse": dict.fromkeys(("TIMESTAMP", "TIMESTAMPTZ"), "Nullable(DateTime64(6, 'UTC'))"),
}


def awkward_rows(seed, rows=ROWS, usual=0.7):
    """With the chance `usual` a cell is ordinary, and otherwise null or one of its type's odd values."""
    rng = np.random.default_rng(seed)

    def cell(value, odd=()):
        return value if rng.random() < usual else [None, *odd][rng.integers(len(odd) + 1)]

    def one_of(values):
        return values[rng.integers(len(values))]

    def row(number):
        floats = [_NAN, _INF, -_INF, 0.0, -0.0, 100.0, 0.1, 1e-300, -1e-300, 1e300, -999.0, -1.0, 50.0]
        floats += [1 / 3, 1e8, 1e22]
        edge = timedelta(seconds=one_of([0, -1e-6, 0.5, int(rng.integers(3600))]))
        time = _START + timedelta(hours=int(rng.integers(-12, 60))) + edge
        odd_times = [f"{time:%Y-%m}-5 10:00", f"{time:%Y/%m/%d %H:%M}", f"{time.isoformat()}+05:30", ""]
        return {
            "float": cell(float(rng.normal(40, 35)), floats),
            HOSTILE: cell(float(rng.normal(0, 3)), floats),
            "single": cell(float(np.float32(rng.random())), [0.1, 0.7, 1.0, 1e8, _NAN, _INF]),
            "whole": cell(int(rng.integers(-5, 120)), [-(2**63), 2**63 - 1, -999]),
            "decimal": cell(
                Decimal(int(rng.integers(-(10**5), 10**6))) / 10**4, [Decimal("99.9"), Decimal(0), _NAN]
            ),
            "flag": cell(bool(rng.integers(2))),
            "written": cell(f"{rng.normal(40, 35):.2f}", _NUMBERS),
            "select": cell(one_of("abc"), _TEXTS),
            "cell_1": cell(int(rng.integers(3))),
            "day": cell(time.date()),
            "wall": cell(time),
            "instant": cell(time.replace(tzinfo=UTC)),
            "iso": cell(time.isoformat(one_of(" T")), [f"{time.isoformat()}Z", *odd_times]),
            "epoch": cell(int(time.replace(tzinfo=UTC).timestamp() * 1000)),
            "label": cell(one_of(["w1", "w2", "w3"]), [" w1", "W1", "w2 ", "it's", "a\\", "é", "NA"]),
            "person": cell(one_of(_PEOPLE)),
            "number": number,
        }

    return [row(number) for number in range(rows)]


def _type(name, engine):
    kind = _TYPES[name]
    return _OWN_TYPES.get(engine, {}).get(kind) or exp.DataType.build(kind).sql(engine)


def _literal(cell, name, engine):
    """As text, which the column's type then reads."""
    has_nan = engine not in ("mysql", "sqlite")
    if cell is None or (cell != cell and not (engine == "postgres" if name == "decimal" else has_nan)):
        return "NULL"
    if isinstance(cell, bool) and not has_nan:
        return str(int(cell))
    text = str(cell).lower() if isinstance(cell, bool) else str(cell)
    if isinstance(cell, float):
        largest = "1e38" if name == "single" else "1e308"
        infinity = {"mysql": largest, "sqlite": "9e999"}.get(engine, "Infinity")
        text = text.replace("inf", infinity).replace("nan", "NaN")
    if isinstance(cell, date) and engine in ("mysql", "clickhouse"):
        text = text.removesuffix("+00:00")
    return exp.Literal.string(text).sql(engine)


@contextmanager
def connected(engine, url):
    """Gives a function that runs a statement."""
    if engine == "sqlite":
        with closing(sqlite3.connect(url.partition(":///")[2])) as database, database:
            yield database.execute
    elif engine == "duckdb":
        import duckdb

        with duckdb.connect(url.partition(":///")[2]) as database:
            yield database.execute
    elif engine == "clickhouse":
        import clickhouse_connect

        with closing(clickhouse_connect.get_client(dsn=url)) as client:
            yield client.command
    elif engine == "snowflake":
        from snowflake import connector

        database, schema = sa.make_url(url).database.split("/")
        with connector.connect(database=database, schema=schema) as connection:
            yield connection.cursor().execute
    elif engine == "spark":
        from pyspark.sql.connect.session import SparkSession

        session = SparkSession.builder.remote(url).create()
        yield session.sql
        session.stop()
    else:
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as database:
            if engine == "mysql":
                database.exec_driver_sql("SET time_zone = '+00:00'")
            yield lambda statement: database.exec_driver_sql(
                statement, execution_options={"no_parameters": True}
            )


def keep(rows, engine, url):
    """Keep the rows in a new table, and give the `data` keys that read it."""
    table = f"t{uuid.uuid4().hex}"
    columns = (f"{exp.to_identifier(name, quoted=True).sql(engine)} {_type(name, engine)}" for name in _TYPES)
    values = (f"({', '.join(_literal(row[name], name, engine) for name in _TYPES)})" for row in rows)
    source = f"VALUES {', '.join(values)}"
    if engine in ("trino", "spark"):  # which convert nothing unasked
        names = [f"c{place}" for place in range(len(_TYPES))]
        casts = (f"CAST({cell} AS {_type(name, engine)})" for cell, name in zip(names, _TYPES, strict=True))
        source = f"SELECT {', '.join(casts)} FROM ({source}) AS v ({', '.join(names)})"
    kind = {"clickhouse": "ENGINE = Log", "spark": "USING parquet"}.get(engine, "")
    with connected(engine, url) as execute:
        execute(f"CREATE TABLE {table} ({', '.join(columns)}) {kind}")
        execute(f"INSERT INTO {table} {source}")
    return {"url": url, "table": table}


def _random_integers(node):
    """Snowflake's RANDOM(), for fakesnow, whose own overflows when a query calls it twice."""
    if not isinstance(node, exp.Rand):
        return node
    return exp.var("CAST((RANDOM() - 0.5) * 1.8446744e19 AS BIGINT)")


def url_of(engine, request):
    """An empty database. `request` is pytest's."""
    if engine == "snowflake":  # its connector is replaced, so nothing is contacted
        import fakesnow

        stack = ExitStack()
        request.addfinalizer(stack.close)
        stack.enter_context(fakesnow.patch())
        stack.enter_context(patch("fakesnow.transforms.random", _random_integers))
    if engine not in IN_CI:
        return os.environ["DPW_TEST_URL"]
    if engine == "duckdb":
        return f"duckdb:///{request.getfixturevalue('tmp_path') / 't.duckdb'}"
    return request.getfixturevalue(
        {"postgres": "postgresql_url", "mysql": "mariadb_url"}.get(engine, "sqlite_url")
    )


def opened(data, columns, in_database):
    table = open_table(Data.model_validate(data), declared(columns))
    return split_into_windows(table, NOW, in_database)
