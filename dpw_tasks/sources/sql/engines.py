"""Any database that SQLAlchemy has a dialect for. Its driver hands over Python values."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import sqlalchemy as sa

from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.cells import series_of
from dpw_tasks.sources.sql.query import WITHHELD, Header, Query, Results

_BATCH_CELLS = 1 << 18


class AnyDatabase(Query):
    product = "the database"

    def address(self) -> sa.URL:
        try:
            return sa.make_url(self.url)
        except (sa.exc.ArgumentError, ValueError):
            raise InputError(
                "data.url is no database URL. Write dialect://user:password@host/name."
            ) from None

    def engine(self, **options: Any) -> sa.Engine:
        address = self.address()
        try:
            return sa.create_engine(address, poolclass=sa.NullPool, hide_parameters=True, **options)
        except sa.exc.NoSuchModuleError:
            raise InputError(
                f"SQLAlchemy has no dialect {address.drivername}. Check how data.url begins, or install the "
                f"package that adds it, often named sqlalchemy-{address.get_backend_name()}."
            ) from None
        except ImportError as error:
            raise InputError(
                f"Reading {address.drivername}:// needs the driver {error.name}. Install it, or name another "
                f"in data.url, as in {address.get_backend_name()}+driver://."
            ) from None

    def quoted(self, name: str) -> str:
        if self.dialect:
            return super().quoted(name)
        return self.engine().dialect.identifier_preparer.quote(name)

    def prepare(self, connection: sa.Connection) -> None:
        """Make the transaction read-only, where there is a way. It is never committed."""

    def session(self, connection: sa.Connection) -> str:
        address = connection.engine.url
        return f"{address.get_backend_name()} {address.host} {address.port} {address.database}"

    def dtype(self, type_code: Any) -> pl.DataType | None:
        return None

    def cause(self, error: BaseException) -> str:
        code = next((f" ({part})" for part in error.args[:1] if isinstance(part, int)), "")
        return f"{type(error).__name__}{code}. {WITHHELD}"

    def series(self, name: str, cells: Sequence[Any]) -> pl.Series:
        operand = self.operand(name) if name in self.types else None
        # As text, NaN and -0.0 would be categories of their own.
        if operand and operand.dtype and operand.dtype.is_float():
            return pl.Series(cells, dtype=operand.dtype)
        return series_of(cells, numeric=name in self.request.numeric, decimal=self.decimal)

    def failure(self, error: BaseException) -> InputError:
        return self.failed(self.product[0].upper() + self.product[1:], self.cause(error))

    def unknown_option(self, option: str) -> str:
        return f"The driver for {self.product} does not take the option {option} in data.url."

    @contextmanager
    def connecting(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # a driver may refuse a part of the URL with an error of any type
            options = re.findall(r"[?&]([\w-]+)=", self.url.rpartition("@")[2])
            refused = re.search(r"(?:argument|parameter|option):? ['\"]([\w-]+)['\"]", str(error))
            if refused and refused[1] in options:
                raise InputError(self.unknown_option(refused[1])) from None
            others = f", and the options {', '.join(options)}," if options else ""
            raise InputError(
                f"Cannot connect to {self.product}: check the host, database, user and password{others} in "
                "data.url."
            ) from None

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        with self.connecting():
            connection = self.engine().connect()
        try:
            self.prepare(connection)
            yield connection
        except sa.exc.DBAPIError as error:
            raise self.failure(error.orig or error) from None
        finally:
            connection.invalidate()  # to roll back, a driver might first fetch all the rows that are left
            connection.close()

    def header(self, statement: sa.Select) -> Header:
        with self.connected() as connection:
            self.stored_as = self.session(connection)
            with connection.execute(statement) as result:
                return [(column[0], self.dtype(column[1])) for column in result.cursor.description or ()]

    def fetched(self, statement: sa.Select, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        with self.connected() as connection:
            yield from connection.execute(statement.execution_options(yield_per=size)).partitions(size)

    def frames(self, statement: sa.Select, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for rows in self.fetched(statement, self.batch_rows(names, _BATCH_CELLS)):
            columns = zip(names, zip(*rows, strict=True), strict=True)
            yield pl.DataFrame({name: self.series(name, cells) for name, cells in columns})

    def results(self, statement: str, size: int) -> Results:
        options = {"no_parameters": True, "stream_results": True}
        with self.connected() as connection:
            yield from connection.exec_driver_sql(statement, execution_options=options).partitions(size)
