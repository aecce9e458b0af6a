"""PostgreSQL. psycopg reads the header, and ADBC fetches the rows in bulk."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import date
from itertools import islice
from types import ModuleType
from typing import Any

import polars as pl
import sqlalchemy as sa

from dpw_tasks.sources.selection import Selection
from dpw_tasks.sources.source import driver
from dpw_tasks.sources.sql import dialects, statements
from dpw_tasks.sources.sql.arrow import frames_in
from dpw_tasks.sources.sql.engines import AnyDatabase
from dpw_tasks.sources.sql.query import WITHHELD, Operand, Results

_TYPES: dict[str, pl.DataType] = {
    "bool": pl.Boolean(),
    "int2": pl.Int16(),
    "int4": pl.Int32(),
    "int8": pl.Int64(),
    "float4": pl.Float32(),
    "float8": pl.Float64(),
    "numeric": pl.Decimal(),
    "date": pl.Date(),
    "timestamp": pl.Datetime(),
    "timestamptz": pl.Datetime(time_zone="UTC"),
    "interval": pl.Duration(),
    "record": pl.Struct([]),
}
_SETTINGS = [
    "SET TRANSACTION READ ONLY",
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL jit = off",  # to compile a counting query takes longer than to run it
    "SET LOCAL extra_float_digits = 3",
    "SET LOCAL standard_conforming_strings = on",
    # So that the query of a run that was killed does not wait on for a lock. Windows cannot check.
    "SELECT set_config(name, '5s', true) FROM pg_settings "
    "WHERE name = 'client_connection_check_interval' AND version() ~* 'linux|darwin|bsd'",
]
_BATCH_BYTES = 1 << 23


def _psycopg() -> ModuleType:
    return driver("psycopg", "postgres", "from PostgreSQL")


class Postgres(AnyDatabase):
    product = "PostgreSQL"
    dialect: dialects.Dialect | None = dialects.POSTGRES
    text_type = sa.Text()
    _codec: str | None = None  # of a database whose texts are fetched as bytes

    @property
    def _address(self) -> str:
        """For libpq, whichever driver the URL names."""
        address = "postgresql://" + self.url.partition("://")[2]
        options = ["client_encoding=UTF8", *["connect_timeout=20"] * ("connect_timeout" not in address)]
        return address + ("&" if "?" in address.rpartition("@")[2] else "?") + "&".join(options)

    def engine(self, **options: Any) -> sa.Engine:
        psycopg, address = _psycopg(), self._address
        return sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(address, prepare_threshold=None),
            poolclass=sa.NullPool,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def prepare(self, connection: sa.Connection) -> None:
        for setting in _SETTINGS:
            connection.exec_driver_sql(setting)

    def session(self, connection: sa.Connection) -> str:
        facts = "SELECT current_database(), current_setting('TimeZone'), current_schemas(false)::text"
        server = connection.connection.driver_connection.info  # type: ignore[union-attr]
        # In another encoding, one character that cannot be converted would fail a query.
        if (encoding := server.parameter_status("server_encoding")) != "UTF8":
            connection.exec_driver_sql(f"SET LOCAL client_encoding = '{encoding}'")
            self.dialect, self._codec = None, "utf-8" if encoding == "SQL_ASCII" else server.encoding
            connection.exec_driver_sql("SET LOCAL client_encoding = UTF8")
        return " ".join(
            ["postgresql", server.host, str(server.port), *connection.exec_driver_sql(facts).one()]
        )

    def dtype(self, type_code: Any) -> pl.DataType | None:
        known = _psycopg().postgres.types.get(type_code)
        if known is None:
            return pl.String()  # an enum, or an extension's type
        return _TYPES.get(known.name, pl.String()) if known.oid == type_code else pl.List(pl.String)

    def cause(self, error: BaseException) -> str:
        code = getattr(error, "sqlstate", None) or ""
        with suppress(KeyError):
            return f"{_psycopg().errors.lookup(code).__name__} ({code}). {WITHHELD}"
        return f"{type(error).__name__}. {WITHHELD}"

    def folded(self, name: str) -> str:
        return name.lower()

    def operand(self, name: str) -> Operand | None:
        if self.types[name] == pl.Float32:  # it is read as it is shown: 0.1, and not 0.100000001
            return Operand(dialects.sql("CAST(CAST(:x AS TEXT) AS DOUBLE)", x=self.cell(name)), pl.Float64())
        return super().operand(name)

    def results(self, statement: str, size: int) -> Results:
        """With no cursor on the server, which would keep it from scanning in parallel."""
        with self.connected() as connection:
            database: Any = connection.connection.driver_connection
            try:
                with closing(database.cursor().stream(statement)) as rows:
                    yield from iter(lambda: list(islice(rows, size)), [])
            except _psycopg().Error as error:
                raise self.failure(error) from None

    def selected(self, name: str) -> sa.ColumnElement:
        cell, dtype = self.columns[name], self.types[name]
        if dtype in (pl.Boolean, pl.Int16, pl.Int32, pl.Int64, pl.Float64):
            return cell
        if dtype == pl.Float32:  # as in `operand`
            return sa.cast(sa.cast(cell, sa.Text), sa.Double)
        if self.dates_rows(name) and self.kinds[name] == "time":
            return sa.case((cell.between(date(1000, 1, 1), date(9000, 1, 1)), cell))
        # As text, since drivers raise on values that Python and Arrow lack, such as the date 'infinity'.
        text = sa.cast(cell, sa.Text)
        if self.kinds[name] == "number":
            return sa.func.nullif(text, "NaN")
        return sa.func.convert_to(text, sa.func.getdatabaseencoding()) if self._codec else text

    def condition(self, name: str, selection: Selection) -> sa.ColumnElement[bool]:
        """A label is not sent to a database whose encoding may lack one of its characters."""
        return sa.true() if self._codec and not selection.ranges() else super().condition(name, selection)

    def series(self, name: str, cells: Sequence[Any]) -> pl.Series:
        if self._codec:
            cells = [c.decode(self._codec, "replace") if isinstance(c, bytes) else c for c in cells]
        return super().series(name, cells)

    def frames(self, statement: sa.Select, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        decimals = [name for name in names if self.decimal == "," and self.kinds.get(name) == "number"]
        for frame in super().frames(statement, names) if self._codec else self._in_bulk(statement, names):
            texts = (frame[name] for name in decimals if frame[name].dtype == pl.String)
            yield frame.with_columns(text.str.replace(".", ",", literal=True) for text in texts)

    def _in_bulk(self, statement: sa.Select, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        try:
            driver("pyarrow", "postgres-bulk", "from PostgreSQL")
            adbc = driver("adbc_driver_postgresql.dbapi", "postgres-bulk", "from PostgreSQL")
            connection = adbc.connect(self._address, autocommit=True)
        except Exception:  # ADBC brings its own libpq, which lacks some ways to log in
            yield from super().frames(statement, names)
            return
        try:
            with closing(connection), closing(connection.cursor()) as cursor:
                for setting in ("BEGIN", *_SETTINGS):
                    cursor.executescript(setting)
                cursor.adbc_statement.set_options(
                    **{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
                )
                cursor.execute(statements.written(statement))
                # fetch_record_batch() gives the reader inside this one, whose errors have lost their code.
                yield from frames_in(cursor._results.reader, names)
        except (adbc.Error, OSError, ValueError) as error:
            raise self.failure(error) from None
