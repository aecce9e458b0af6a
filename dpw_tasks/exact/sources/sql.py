"""A query on SQLite or PostgreSQL, read-only and in batches. No error repeats the database's own words."""

import copy
import re
import sqlite3
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import datetime, timedelta
from typing import Any, Self
from urllib.parse import unquote

import polars as pl

from dpw_tasks.config.base import reveal
from dpw_tasks.errors import InputError
from dpw_tasks.exact.parse.cells import Kind, series_of
from dpw_tasks.exact.sources.names import find_columns
from dpw_tasks.exact.sources.source import Batch, Request, Source, Span, driver
from dpw_tasks.windows import Window

_BATCH_CELLS = 1 << 18
_WITHHELD = "Its own message is withheld because it could quote a cell: run the query by hand to see it."


class Query(Source):
    """The user's query is a subquery, from which only the needed columns and windows are selected."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._condition: tuple[str, list[Any]] = "1 = 1", []
        # The line breaks keep a closing comment from swallowing what follows.
        self._subquery = (
            "(\n" + re.sub(r";(\s*--[^\n']*)?[\s;]*\Z", "", request.data.query or "") + "\n) AS q"
        )
        with self._execute(f"SELECT * FROM {self._subquery} LIMIT 0", []) as cursor:
            header = [(column[0], self._kind(column[1])) for column in cursor.description]
        places = find_columns([name for name, _ in header], request.names, "the query's result")
        self._columns = {name: 'q."' + header[at][0].replace('"', '""') + '"' for name, at in places.items()}
        stand_ins = {
            "number": pl.Float64(),
            "boolean": pl.Boolean(),
            "text": pl.String(),
            "time": pl.Date(),
            "other": pl.Duration(),
        }
        self.types = {name: stand_ins.get(header[place][1]) for name, place in places.items()}
        self.stored_as = re.sub(r"//.*@|\?.*", "", self._url)

    @property
    def _url(self) -> str:
        assert self.request.data.url
        return reveal(self.request.data.url)

    @abstractmethod
    def _execute(self, statement: str, parameters: list[Any]) -> AbstractContextManager[Any]:
        """A cursor on the statement's rows."""

    def _kind(self, type_code: Any) -> Kind:
        return "untyped"

    def _selected(self, name: str) -> str:
        return self._columns[name]

    @abstractmethod
    def _series(self, name: str, cells: Sequence[Any]) -> pl.Series: ...

    @abstractmethod
    def _mark(self, number: int) -> str:
        """The placeholder of a bound parameter, counted from 1."""

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        condition, parameters = self._condition
        selected = ", ".join(map(self._selected, names)) or "COUNT(*)"
        with self._execute(
            f"SELECT {selected} FROM {self._subquery} WHERE {condition}", parameters
        ) as cursor:
            while rows := cursor.fetchmany(self.batch_rows(names, _BATCH_CELLS)):
                columns = {
                    n: self._series(n, c) for n, c in zip(names, zip(*rows, strict=True), strict=False)
                }
                yield Batch(pl.DataFrame(columns) if names else pl.DataFrame(height=rows[0][0]))

    def narrowed(self, windows: Sequence[Window], is_wanted: Sequence[bool] | Any) -> Self:
        """The query without rows that surely lie in other windows. The reader places the rest exactly."""
        settings, narrow = self.request.data.window, copy.copy(self)
        wanted = [window for window, chosen in zip(windows, is_wanted, strict=True) if chosen]
        if settings is None or len(wanted) == len(windows):
            return narrow
        column, kind = self._columns[settings.column], self.kinds[settings.column]
        text, low, high = f"CAST({column} AS TEXT)", wanted[0].start, wanted[-1].end
        within = f"{column} >= {self._mark(1)} AND {column} < {self._mark(2)}"
        if isinstance(low, datetime) and isinstance(high, datetime):
            margin = timedelta(days=2)  # wider than any difference between zones
            days = [(low - margin).date().isoformat(), (high + margin).date().isoformat()]
            if kind == "time":
                narrow._condition = within, days
            elif settings.format is None:
                narrow._condition = f"{text} NOT LIKE '____-__-__%' OR {within.replace(column, text)}", days
        elif isinstance(low, float) and isinstance(high, float):
            edges = [low - (high - low) / 1000, high + (high - low) / 1000]
            if kind == "number":
                narrow._condition = within, edges
            elif isinstance(self, Sqlite):
                narrow._condition = f"typeof({column}) IN ('text', 'blob') OR {within}", edges
        else:
            others = [window.label for window, chosen in zip(windows, is_wanted, strict=True) if not chosen]
            marks = ", ".join(self._mark(number + 1) for number in range(len(others)))
            narrow._condition = f"{text} || '' NOT IN ({marks})", others  # || drops a NOCASE collation
        return narrow


class Sqlite(Query):
    @contextmanager
    def _execute(self, statement: str, parameters: list[Any]) -> Iterator[Any]:
        path = self.request.data.folder / unquote(self._url.partition(":///")[2].partition("?")[0])
        if not path.is_file():
            raise InputError(
                "data.url names no SQLite file. Write sqlite:///relative.db or sqlite:////absolute.db."
            )
        try:
            address = f"{path.absolute().as_uri()}?mode=ro"
            with closing(
                sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
            ) as connection:
                connection.text_factory = bytes  # decoded later, where a bad byte spoils only its own cell
                yield connection.execute(statement, parameters)
        except sqlite3.Error as error:
            # These come from compiling the query, before any row is read.
            unknown = re.match(
                r"no such (table|column|function): [\w.]+$|near .{1,40}: syntax error$", str(error)
            )
            cause = (
                f"{unknown[0]}."
                if unknown
                else f"{getattr(error, 'sqlite_errorname', 'not one SELECT')}. {_WITHHELD}"
            )
            raise InputError(f"SQLite could not run data.query: {cause}") from None

    def _series(self, name: str, cells: Sequence[Any]) -> pl.Series:
        return series_of(cells, numeric=name in self.request.numeric, decimal=self.decimal)

    def _mark(self, number: int) -> str:
        return f"?{number}"


class Postgres(Query):
    @contextmanager
    def _execute(self, statement: str, parameters: list[Any]) -> Iterator[Any]:
        psycopg = driver("psycopg", "postgres", "from PostgreSQL")
        url = "postgresql://" + self._url.partition("://")[2]
        patience = {} if "connect_timeout" in url else {"connect_timeout": 20}
        try:
            connection = psycopg.connect(url, client_encoding="UTF8", **patience)
        except (psycopg.Error, ValueError):
            raise InputError(
                "Cannot connect to PostgreSQL: check the host, database, user and password in data.url."
            ) from None
        try:
            with closing(connection):
                connection.read_only = True
                connection.execute("SET DateStyle = ISO; SET extra_float_digits = 3")
                with psycopg.RawServerCursor(connection, "dpw") as cursor:
                    yield cursor.execute(statement, parameters)
        except psycopg.Error as error:
            cause = f"{type(error).__name__} ({error.sqlstate})"
            raise InputError(f"PostgreSQL could not run data.query: {cause}. {_WITHHELD}") from None

    def _kind(self, type_code: Any) -> Kind:
        known = driver("psycopg", "postgres", "from PostgreSQL").postgres.types.get(type_code)
        if known is None:
            return "text"  # an enum, or an extension's type
        if known.oid != type_code or known.name in ("interval", "record"):
            return "other"
        kinds: dict[str, Kind] = {"bool": "boolean"}
        kinds |= dict.fromkeys(("int2", "int4", "int8", "float4", "float8", "numeric"), "number")
        kinds |= dict.fromkeys(("date", "timestamp", "timestamptz"), "time")
        return kinds.get(known.name, "text")

    def _selected(self, name: str) -> str:
        # As text, since the driver raises on values that Python lacks, such as the date 'infinity'.
        return f"CAST({self._columns[name]} AS TEXT)"

    def _series(self, name: str, cells: Sequence[Any]) -> pl.Series:
        text = pl.Series(cells, dtype=pl.String)
        return text.str.replace(".", self.decimal, literal=True) if self.kinds[name] == "number" else text

    def _mark(self, number: int) -> str:
        return f"${number}"


def open_query(request: Request) -> Query:
    assert request.data.url
    scheme = re.split(r"[+:]", reveal(request.data.url))[0]
    if scheme not in ("sqlite", "postgresql", "postgres"):
        raise InputError("data.url must begin with sqlite:/// or postgresql://.")
    return Sqlite(request) if scheme == "sqlite" else Postgres(request)
