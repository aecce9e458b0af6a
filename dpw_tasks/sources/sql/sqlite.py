"""SQLite, whose columns have no fixed type."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dpw_tasks.errors import InputError
from dpw_tasks.sources.files import local_stamp
from dpw_tasks.sources.selection import Selection
from dpw_tasks.sources.sql import dialects, statements
from dpw_tasks.sources.sql.engines import AnyDatabase
from dpw_tasks.sources.sql.query import WITHHELD

# These come from compiling the query, before any row is read.
_QUOTES_NO_CELL = re.compile(r"no such (table|column|function): [\w.]+$|near .{1,40}: syntax error$")


def _cannot_lock(path: Path) -> bool:
    """Readers of a database in WAL mode lock it through a -shm file, which they make if it is not there."""
    if os.access(path.parent, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
        return False
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\x02\x02" and not Path(f"{path}-shm").exists()


def _is_settled(path: Path) -> bool:
    log = Path(f"{path}-wal")
    return not log.exists() or not log.stat().st_size


def _is_found(pattern: str, cell: str | bytes | None) -> bool | None:
    if cell is None:
        return None
    return re.search(pattern, cell if isinstance(cell, str) else cell.decode("latin-1")) is not None


class Sqlite(AnyDatabase):
    product = "SQLite"
    dialect: dialects.Dialect | None = dialects.SQLITE
    text_type = sa.Text()

    def engine(self, **options: Any) -> sa.Engine:
        path = self.database_file(self.product)
        address = f"{path.as_uri()}?mode=ro{'&immutable=1' * _cannot_lock(path)}"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
            connection.text_factory = bytes  # decoded later, where a bad byte spoils only its own cell
            return connection

        return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True)

    def prepare(self, connection: sa.Connection) -> None:
        """SQLAlchemy's own REGEXP fails on bytes that are not text."""
        database: Any = connection.connection.driver_connection
        database.create_function("regexp", 2, _is_found, deterministic=True)
        database.create_function("float_text", 1, repr, deterministic=True)

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        path = self.database_file(self.product)
        unlocked, stamp = _cannot_lock(path), local_stamp(str(path))
        if unlocked and not _is_settled(path):
            raise InputError(
                f"The newest rows of {path.name} are in its write-ahead log, which SQLite cannot read in a "
                "read-only folder without the -shm file. Checkpoint the database, or allow writing there."
            )
        with super().connected() as connection:
            yield connection
        if unlocked and (local_stamp(str(path)) != stamp or not _is_settled(path)):
            raise InputError(f"{path.name} changed while it was being read. Run again once it is written.")

    def session(self, connection: sa.Connection) -> str:
        if connection.exec_driver_sql("PRAGMA encoding").scalar() != b"UTF-8":
            self.dialect = None  # the counting query matches texts by their bytes in UTF-8
        return f"sqlite {self.database_file(self.product)}"

    def cause(self, error: BaseException) -> str:
        if known := _QUOTES_NO_CELL.match(str(error)):
            return f"{known[0]}."
        return f"{getattr(error, 'sqlite_errorname', 'not one SELECT')}. {WITHHELD}"

    def condition(self, name: str, selection: Selection) -> sa.ColumnElement[bool]:
        cell, ranges = self.columns[name], selection.ranges()
        if not ranges:  # a cast would give two floats one label
            return (sa.func.typeof(cell) == "real") | super().condition(name, selection)
        if not isinstance(ranges[0][0], float):
            return super().condition(name, selection)
        as_number = statements.condition(cell, "number", selection, False, self.text_type)
        return sa.func.typeof(cell).in_(["text", "blob"]) | as_number
