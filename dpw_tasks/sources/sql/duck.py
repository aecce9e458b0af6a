"""DuckDB, through its own Arrow reader."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Any

import polars as pl
import sqlalchemy as sa

from dpw_tasks.errors import InputError
from dpw_tasks.sources.source import driver
from dpw_tasks.sources.sql import dialects, statements
from dpw_tasks.sources.sql.arrow import frames_in
from dpw_tasks.sources.sql.query import WITHHELD, Header, Operand, Query, Results

_BATCH_CELLS = 1 << 21
# No download, and no row spilled to disk.
_CONFIG = {"autoinstall_known_extensions": False, "temp_directory": ""}
_SECONDS_BETWEEN_EVICTIONS = 0.1
_NATIVE: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "tinyint": pl.Int8(),
    "smallint": pl.Int16(),
    "integer": pl.Int32(),
    "bigint": pl.Int64(),
    "utinyint": pl.UInt8(),
    "usmallint": pl.UInt16(),
    "uinteger": pl.UInt32(),
    "ubigint": pl.UInt64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "decimal": pl.Decimal(),
    "blob": pl.Binary(),
    "date": pl.Date(),
    "timestamp with time zone": pl.Datetime(time_zone="UTC"),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), pl.Datetime()),
}
_SENT_AS_TEXT: dict[str, pl.DataType] = {
    "interval": pl.Duration(),
    **dict.fromkeys(("hugeint", "uhugeint"), pl.Int128()),
    **dict.fromkeys(("list", "array"), pl.List(pl.String)),
    **dict.fromkeys(("struct", "map", "union"), pl.Struct([])),
}
# A cast would round the last moment of a day up into the next.
_IN_MICROSECONDS = """IF(ISFINITE(:x),
    MAKE_TIMESTAMP(EPOCH_NS(:x) // 1000 - IF(EPOCH_NS(:x) % 1000 < 0, 1, 0)), CAST(:x AS TIMESTAMP))"""
# A time that microseconds cannot hold is outside the calendar, and not missing.
_OF_SECONDS = "COALESCE(TRY_CAST(:x AS TIMESTAMP), IF(:x IS NULL, NULL, TIMESTAMP 'infinity'))"
# These come from compiling the query, before any row is read.
_QUOTES_NO_CELL = re.compile(
    r"(?:Catalog|Binder|Parser) Error: ([\w ]+ with name [\w.]+ does not exist"
    r'|Referenced column "\w+" not found|syntax error at or near "\w+")'
)


@contextmanager
def _evicting(connection: Any, refusal: type[Exception]) -> Iterator[None]:
    """Keep emptying DuckDB's cache, which would otherwise hold every block that was read.

    A real memory_limit would make a join, or one long cell, fail. Asked for one that it cannot meet, DuckDB
    evicts all that it can, refuses, and keeps its old limit. A small table in memory ensures the refusal.
    """
    done = threading.Event()

    def evict(cursor: Any) -> None:
        with suppress(refusal), closing(cursor):
            while not done.wait(_SECONDS_BETWEEN_EVICTIONS):
                cursor.execute("CREATE TEMP TABLE IF NOT EXISTS held AS FROM range(100000)")
                with suppress(refusal):
                    cursor.execute("SET memory_limit = '1B'")
                    cursor.execute("RESET memory_limit")

    thread = threading.Thread(target=evict, args=[connection.cursor()], name="dpw-evict", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Duckdb(Query):
    dialect = dialects.DUCKDB
    text_type = sa.Text()

    @contextmanager
    def _executed(self, statement: str) -> Iterator[Any]:
        duckdb = driver("duckdb", "duckdb", "from DuckDB")
        driver("pyarrow", "duckdb", "from DuckDB")
        folder = self.request.data.folder.resolve()
        on_file = self.url.partition("://")[2].partition("?")[0] not in ("", "/", "/:memory:")
        path = self.database_file("DuckDB") if on_file else ":memory:"
        try:
            connection = duckdb.connect(str(path), read_only=on_file, config=_CONFIG)
        except duckdb.Error as error:
            raise InputError(
                f"Cannot open {path} ({type(error).__name__}). DuckDB lets nobody read a file while another "
                "connection can write to it: close that one. Or it is damaged, or of another format."
            ) from None
        try:
            with closing(connection), _evicting(connection, duckdb.Error) if on_file else nullcontext():
                connection.execute("SET enable_progress_bar = false")
                connection.execute("SET file_search_path = ?", [str(folder)])
                [[zone]] = connection.execute("SELECT current_setting('TimeZone')").fetchall()
                self.stored_as = f"duckdb {path if on_file else folder} {zone}"
                yield connection.sql(statement)
        except (duckdb.Error, OSError, ValueError) as error:
            known = _QUOTES_NO_CELL.match(str(error))
            kind = re.match(r"[A-Z][\w ]{1,30} Error(?=:)", str(error))
            cause = f"{known[1]}." if known else f"{kind[0] if kind else type(error).__name__}. {WITHHELD}"
            raise self.failed("DuckDB", cause) from None

    def header(self, statement: sa.Select) -> Header:
        with self._executed(statements.written(statement)) as result:
            described = [(column[0], column[1].id) for column in result.description]
        self._type_names = [kind for _, kind in described]
        return [(name, (_NATIVE | _SENT_AS_TEXT).get(kind, pl.String())) for name, kind in described]

    def operand(self, name: str) -> Operand | None:
        if self._type_names[self.places[name]] != "timestamp_ns":
            return super().operand(name)
        return Operand(dialects.sql(_IN_MICROSECONDS, "duckdb", x=self.cell(name)), pl.Datetime())

    def selected(self, name: str) -> sa.ColumnElement:
        cell, kind = self.columns[name], self._type_names[self.places[name]]
        if kind == "timestamp_s":
            return sa.literal_column(dialects.sql(_OF_SECONDS, "duckdb", x=self.cell(name)).sql("duckdb"))
        # A date outside the calendar is still a label or a category, as it is when the engine counts.
        is_native = kind in _NATIVE and (kind != "date" or self.dates_rows(name))
        return cell if is_native else sa.cast(cell, sa.Text)

    def frames(self, statement: sa.Select, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self._executed(statements.written(statement)) as result:
            yield from frames_in(result.to_arrow_reader(self.batch_rows(names, _BATCH_CELLS)), names)

    def results(self, statement: str, size: int) -> Results:
        with self._executed(statement) as result:
            names = [str(place) for place in range(len(result.description))]
            yield from (frame.rows() for frame in frames_in(result.to_arrow_reader(size), names))
