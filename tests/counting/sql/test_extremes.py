"""Cells that only some engines can hold make no query fail, and are counted as their rows are read."""

import numpy as np
import pytest

from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.passes import Sample, count_sample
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
    ("mysql", "DATETIME", ["'0000-00-00'", "'2024-00-00'", "'9999-12-31'"]),
    ("mysql", "TIMESTAMP NULL", ["'0000-00-00'"]),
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
