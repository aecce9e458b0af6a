"""A query on a database, read-only and in batches. No error repeats the database's own words."""

import re

from dpw_tasks.config.base import reveal
from dpw_tasks.sources.source import ReadRequest
from dpw_tasks.sources.sql.duck import Duckdb
from dpw_tasks.sources.sql.engines import AnyDatabase
from dpw_tasks.sources.sql.mysql import Mysql
from dpw_tasks.sources.sql.postgres import Postgres
from dpw_tasks.sources.sql.query import Query
from dpw_tasks.sources.sql.sqlite import Sqlite

_BY_SCHEME: dict[str, type[Query]] = {
    "sqlite": Sqlite,
    "postgresql": Postgres,
    "postgres": Postgres,
    "duckdb": Duckdb,
    "mysql": Mysql,
    "mariadb": Mysql,
}


def open_query(request: ReadRequest) -> Query:
    assert request.data.url
    return _BY_SCHEME.get(re.split(r"[+:]", reveal(request.data.url))[0], AnyDatabase)(request)
