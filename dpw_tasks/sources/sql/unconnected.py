"""A database that dpw cannot reach yet, for writing its queries out."""

from collections.abc import Mapping
from typing import NoReturn

import polars as pl
import sqlalchemy as sa

from dpw_tasks.errors import Fault
from dpw_tasks.sources.source import ReadRequest
from dpw_tasks.sources.sql.dialects import SQLITE
from dpw_tasks.sources.sql.query import Header, Query


class Unconnected(Query):
    def __init__(self, request: ReadRequest, like: type[Query], types: Mapping[str, pl.DataType]) -> None:
        self.dialect, self.like_mysql = like.dialect, like.like_mysql
        self._assumed: Header = [(name, None if self.dialect is SQLITE else types[name]) for name in types]
        super().__init__(request)

    def header(self, statement: sa.Select) -> Header:
        return self._assumed

    def frames(self, *_: object) -> NoReturn:
        raise Fault("A database was read with no connection.")

    def results(self, statement: str, size: int) -> NoReturn:
        self.frames()
