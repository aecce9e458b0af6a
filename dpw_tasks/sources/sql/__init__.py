"""A query on a database, read-only and in batches. No error repeats the database's own words."""

import re

from dpw_tasks.config import Data
from dpw_tasks.config.base import reveal
from dpw_tasks.sources.source import ReadRequest
from dpw_tasks.sources.sql.duck import Duckdb
from dpw_tasks.sources.sql.engines import AnyDatabase
from dpw_tasks.sources.sql.mysql import Mysql
from dpw_tasks.sources.sql.postgres import Postgres
from dpw_tasks.sources.sql.query import Query
from dpw_tasks.sources.sql.sqlite import Sqlite
from dpw_tasks.sources.sql.warehouses import BigQuery, ClickHouse, Databricks, Snowflake, Spark, Trino

_BY_SCHEME: dict[str, type[Query]] = {
    "sqlite": Sqlite,
    "postgresql": Postgres,
    "postgres": Postgres,
    "duckdb": Duckdb,
    "mysql": Mysql,
    "mariadb": Mysql,
    "trino": Trino,
    "databricks": Databricks,
    "bigquery": BigQuery,
    "clickhouse": ClickHouse,
    "clickhousedb": ClickHouse,
    "chdb": ClickHouse,
    "snowflake": Snowflake,
    "sc": Spark,
}


def query_class(data: Data) -> type[Query]:
    assert data.url
    return _BY_SCHEME.get(re.split(r"[+:]", reveal(data.url))[0], AnyDatabase)


def open_query(request: ReadRequest) -> Query:
    return query_class(request.data)(request)
