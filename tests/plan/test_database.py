"""What `dpw plan` says of a database, and the queries that it prints."""

import json

import numpy as np
import polars as pl
import pytest
import sqlglot

from testkit.commands import dpw
from testkit.engines import connected
from testkit.kept import in_duckdb
from testkit.monitors import write_monitor

SECRET = "KANARY"
COLUMNS = {"x": {"bounds": [0, 1], "tolerance": 0.1}, "kind": {"categories": ["a"]}}
WEEKLY = {"window": {"column": "week"}, "unit": {"column": "person"}}


@pytest.fixture
def data(tmp_path):
    rows = np.arange(2000)
    frame = pl.DataFrame({"x": rows / 2000, "person": rows}).with_columns(
        week=pl.format("w{} ", 1 + pl.col("person") % 2), kind=pl.lit(SECRET)
    )
    return in_duckdb(frame, tmp_path) | WEEKLY


def test_a_plan_says_what_leaves_the_database(tmp_path, store, data):
    def said(**columns):
        config = write_monitor(tmp_path, data=data, columns=columns)
        return " ".join(json.loads(dpw("plan", config, "--json").stdout)["database"])

    assert "random sample of about 10,000 rows" in (words := said(kind=COLUMNS["kind"]))
    assert "with its count, for: kind" in words
    assert "sample" not in said(x=COLUMNS["x"])
    assert "come back as they are, for: kind." in (words := said(kind={"missing_tolerance": 0.1}))
    assert "Rows are read instead if week is spelt in over" in words
    rule = {"type": "expect_column_values_to_match_regex", "regex": "a"}
    assert "Rows leave the database" in (words := said(kind={"expect": [rule]}))
    assert "a rule on kind needs each value" in words


def test_the_printed_queries_run_and_show_no_cell(tmp_path, store, data):
    printed = dpw("plan", write_monitor(tmp_path, data=data, columns=COLUMNS), "--sql").stdout
    assert SECRET not in printed and "'w1 '" not in printed
    with connected("duckdb", data["url"]) as execute:
        execute("UPDATE t SET week = trim(week)")
        sizes, people, counts = (execute(query).fetchall() for query in printed.split(";\n")[:3])
    assert sorted(sizes) == [("w1", 1000), ("w2", 1000)]
    assert len(people) == 2
    assert sum(rows for _, part, _, rows in counts if part == 0) == 2000


@pytest.mark.parametrize(
    ("scheme", "dialect"),
    [("bigquery", "bigquery"), ("databricks", "databricks"), ("snowflake", "snowflake"), ("sc", "spark")],
)
def test_queries_are_written_for_a_warehouse_with_no_connection(tmp_path, store, scheme, dialect):
    window = {"column": "seen", "every": "1d", "start": "2024-01-01"}
    data = WEEKLY | {"url": f"{scheme}://u:{SECRET}@127.0.0.1/d", "table": "a.b", "window": window}
    config = write_monitor(
        tmp_path, data=data | {"hide_membership": True}, columns=COLUMNS, reference={"window": "2024-01-01"}
    )
    result = dpw("plan", config, "--sql", "--rows", "5000")
    assert "assume each column's type" in result.stderr
    assert SECRET not in result.stdout + result.stderr
    queries = [
        query for query in sqlglot.parse(result.stdout, dialect) if isinstance(query, sqlglot.exp.Select)
    ]
    assert [[table.name for table in query.find_all(sqlglot.exp.Table)].count("b") for query in queries] == [
        1
    ] * 3
