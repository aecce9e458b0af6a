"""Warehouses, whose drivers name each column's type in the engine's own words."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import import_module
from itertools import islice
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlglot import exp

from dpw_tasks.errors import InputError
from dpw_tasks.sources.sql import dialects
from dpw_tasks.sources.sql.engines import AnyDatabase
from dpw_tasks.sources.sql.query import Header, Operand, Results

_Type = exp.DataType.Type
_INSTANT = pl.Datetime(time_zone="UTC")
_TYPES: dict[Any, pl.DataType] = {
    **dict.fromkeys(exp.DataType.TEXT_TYPES | {_Type.ENUM8, _Type.ENUM16, _Type.UUID}, pl.String()),
    **dict.fromkeys(exp.DataType.REAL_TYPES, pl.Decimal()),
    **dict.fromkeys(exp.DataType.FLOAT_TYPES, pl.Float64()),
    **dict.fromkeys(exp.DataType.INTEGER_TYPES - {_Type.BIT}, pl.Int128()),
    **dict.fromkeys((_Type.DATE, _Type.DATE32), pl.Date()),
    **dict.fromkeys((_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.DATETIME), pl.Datetime()),
    **dict.fromkeys((_Type.TIMESTAMPTZ, _Type.TIMESTAMPLTZ), _INSTANT),
    _Type.BOOLEAN: pl.Boolean(),
}
_WITH_OFFSET = "date_format({}, \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSxxx\")"
_CLICKHOUSE_SETTINGS = {
    "max_query_size": 1 << 26,
    "max_ast_elements": 10**7,
    "max_expanded_ast_elements": 10**7,
    "cast_keep_nullable": 1,
}


class Warehouse(AnyDatabase):
    """Through its SQLAlchemy dialect. Rows are read as from any database, with no declared types."""

    dialect: dialects.Dialect

    def header(self, statement: sa.Select) -> Header:
        self._type_names: list[str] = []
        return super().header(statement)

    def dtype(self, type_code: Any) -> None:
        self._type_names.append(str(type_code))

    def operand(self, name: str) -> Operand | None:
        parsed = exp.DataType.build(self._type_names[self.places[name]], self.dialect.name, udt=True)
        while parsed.is_type(_Type.LOWCARDINALITY):
            [parsed] = parsed.expressions
        dtype = _TYPES.get(parsed.this)
        if dtype == pl.Float64:  # the driver widens a 32-bit float too
            return Operand(exp.cast(self.cell(name), "DOUBLE"), dtype)
        return None if dtype is None else Operand(self.cell(name), dtype)


class Trino(Warehouse):
    product = "Trino"
    dialect = dialects.TRINO

    def operand(self, name: str) -> Operand | None:
        """A 32-bit float is read as it is shown: 0.1, and not 0.100000001."""
        if self._type_names[self.places[name]] != "real":
            return super().operand(name)
        shown = exp.Anonymous(this="FORMAT", expressions=[exp.Literal.string("%s"), self.cell(name)])
        return Operand(self.dialect("to_double", x=shown), pl.Float64())


class Databricks(Warehouse):
    product = "Databricks"
    dialect = dialects.DATABRICKS


class BigQuery(Warehouse):
    product = "BigQuery"
    dialect = dialects.BIGQUERY


class _String(sa.types.UserDefinedType):
    cache_ok = True

    def __init__(self, dialect: dialects.Dialect) -> None:
        self.dialect = dialect

    def get_col_spec(self, **_: Any) -> str:
        return exp.DataType.build("TEXT").sql(self.dialect.name)

    def literal_processor(self, dialect: sa.Dialect) -> Any:
        return lambda text: self.dialect.literal(text).sql(self.dialect.name)


Answer = tuple[list[tuple[str, str]], Iterator[Sequence[Any]]]  # names and types, and rows


class _Direct(Warehouse):
    """Through its own client, since it has no dialect that works with this version of SQLAlchemy."""

    @abstractmethod
    def _executed(self, statement: str) -> AbstractContextManager[Answer]: ...

    def _client(self, module: str, package: str) -> Any:
        try:
            return import_module(module)
        except ImportError:
            raise InputError(f"Reading from {self.product} needs a driver: pip install '{package}'") from None

    @contextmanager
    def _answered(self, statement: str) -> Iterator[Answer]:
        try:
            with self._executed(statement) as answer:
                yield answer
        except InputError:
            raise
        except Exception as error:  # these clients raise errors of many types
            raise self.failure(error) from None

    def _written(self, statement: sa.Select) -> str:
        compiler = DefaultDialect(paramstyle="named")
        compiler.identifier_preparer.quote_identifier = self.dialect.quoted  # type: ignore[method-assign,assignment]
        return str(statement.compile(dialect=compiler, compile_kwargs={"literal_binds": True}))

    def header(self, statement: sa.Select) -> Header:
        address = self.address()
        self.stored_as = f"{address.get_backend_name()} {address.host} {address.port} {address.database}"
        with self._answered(self._written(statement)) as (described, _):
            self._type_names = [type_name for _, type_name in described]
            return [(name, None) for name, _ in described]

    def _batches(self, statement: str, size: int) -> Results:
        with self._answered(statement) as (_, rows):
            while batch := list(islice(rows, size)):
                yield batch

    def fetched(self, statement: sa.Select, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        return self._batches(self._written(statement), size)

    def results(self, statement: str, size: int) -> Results:
        return self._batches(statement, size)


class Snowflake(_Direct):
    """snowflake://user:password@account/database/schema?warehouse=name

    Version 5 of its connector always asks each cloud's metadata service where it runs.
    """

    product = "Snowflake"
    dialect = dialects.SNOWFLAKE
    text_type = _String(dialect)

    def folded(self, name: str) -> str:
        return name.upper()

    @contextmanager
    def _executed(self, statement: str) -> Iterator[Answer]:
        connector, address = (
            self._client("snowflake.connector", "snowflake-connector-python<5"),
            self.address(),
        )
        database, _, schema = (address.database or "").partition("/")
        login = {"account": address.host, "user": address.username, "password": address.password}
        options = {**login, "database": database, "schema": schema, **address.query}
        with self.connecting():
            connection = connector.connect(
                **{key: value for key, value in options.items() if value},
                autocommit=False,
                platform_detection_timeout_seconds=0.0,
                session_parameters={"CLIENT_TELEMETRY_ENABLED": False},
            )
        with closing(connection):
            cursor = connection.cursor().execute(statement)
            names = connector.constants.FIELD_ID_TO_NAME
            described = [
                (
                    column.name,
                    names[column.type_code].replace("FIXED", "DECIMAL" if column.scale else "BIGINT"),
                )
                for column in cursor.description
            ]
            yield described, iter(cursor.fetchone, None)


class ClickHouse(_Direct):
    """clickhouse://user:password@host:8123/database, or chdb:///folder for the embedded engine."""

    product = "ClickHouse"
    dialect = dialects.CLICKHOUSE
    text_type = _String(dialect)

    def operand(self, name: str) -> Operand | None:
        """Every DateTime is an instant."""
        if "DateTime" in self._type_names[self.places[name]]:
            return Operand(self.cell(name), _INSTANT)
        return super().operand(name)

    @contextmanager
    def _executed(self, statement: str) -> Iterator[Answer]:
        library = self._client("clickhouse_connect", "clickhouse-connect")
        with self.connecting():
            client = library.get_client(dsn=self.url)
        # Its texts need not be UTF-8, and its client would drop the zone of a time in UTC.
        options = {
            "query_formats": {"*String": "bytes"},
            "tz_mode": "aware",
            "settings": _CLICKHOUSE_SETTINGS,
        }
        with closing(client):
            described = client.query(f"DESCRIBE ({statement})", settings=_CLICKHOUSE_SETTINGS).result_rows
            with client.query_rows_stream(statement, **options) as rows:
                yield [(name, type_name) for name, type_name, *_ in described], rows


class Spark(_Direct):
    """sc://host:15002, a Spark Connect server."""

    product = "Spark"
    dialect = dialects.SPARK
    text_type = _String(dialect)

    def address(self) -> sa.URL:
        return sa.make_url(self.url.partition(";")[0])  # what follows may hold a token

    @contextmanager
    def _executed(self, statement: str) -> Iterator[Answer]:
        sessions = self._client("pyspark.sql.connect.session", "pyspark[connect]")
        with self.connecting():
            session = sessions.SparkSession.builder.remote(self.url).create()
        try:
            frame = session.sql(statement)
            # The client would show an instant on this machine's clock, with no zone.
            shown = [
                (_WITH_OFFSET if type_name == "timestamp" else "{}").format(self.dialect.quoted(name))
                for name, type_name in frame.dtypes
            ]
            yield frame.dtypes, _rows(frame.selectExpr(*shown))
        finally:
            session.stop()


def _rows(frame: Any) -> Iterator[Sequence[Any]]:
    """The query runs only once a row is asked for."""
    yield from frame.toLocalIterator()
