"""MySQL and MariaDB."""

import re
from typing import Any

import polars as pl
import sqlalchemy as sa

from dpw_tasks.sources.source import driver
from dpw_tasks.sources.sql import dialects
from dpw_tasks.sources.sql.engines import AnyDatabase
from dpw_tasks.sources.sql.query import Header, Operand

# By the protocol's type codes. The rest are text or bytes.
_FLOAT, _TIMESTAMP, _BIT, _JSON = 4, 7, 16, 245
_TYPES: dict[int, pl.DataType] = {
    **dict.fromkeys((0, 246), pl.Decimal()),
    **dict.fromkeys((1, 2, 3, 8, 9, 13, _BIT), pl.Int64()),
    **dict.fromkeys((10, 14), pl.Date()),
    _FLOAT: pl.Float32(),
    5: pl.Float64(),
    6: pl.Null(),
    _TIMESTAMP: pl.Datetime(time_zone="UTC"),
    11: pl.Duration(),
    12: pl.Datetime(),
    255: pl.Object(),
}


class Mysql(AnyDatabase):
    product = "MySQL or MariaDB"
    dialect = dialects.MYSQL
    like_mysql = True
    text_type = sa.Text()

    def address(self) -> sa.URL:
        address = super().address()
        if address.drivername.partition("+")[2] not in ("", "pymysql"):
            return address
        driver("pymysql", "mysql", "from MySQL or MariaDB")
        return address.set(drivername="mysql+pymysql")

    def unknown_option(self, option: str) -> str:
        tls = " For TLS, write ssl_ca=FILE, or ssl_verify_cert=true." * bool(re.search("(?i)ssl|tls", option))
        return super().unknown_option(option) + tls

    def prepare(self, connection: sa.Connection) -> None:
        # The server drops a client that takes over a minute to fetch the next rows.
        connection.exec_driver_sql("SET SESSION net_write_timeout = 3600")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")

    def session(self, connection: sa.Connection) -> str:
        zone = connection.exec_driver_sql("SELECT @@session.time_zone").scalar()
        return f"{super().session(connection)} {zone}"

    def header(self, statement: sa.Select) -> Header:
        self._codes: list[int] = []
        return super().header(statement)

    def dtype(self, type_code: Any) -> pl.DataType | None:
        self._codes.append(type_code)
        return _TYPES.get(type_code, pl.String())

    def selected(self, name: str) -> sa.ColumnElement:
        cell, code = self.columns[name], self._codes[self.places[name]]
        if code == _TIMESTAMP:  # an instant, which the server would show on the session's clock, with no zone
            since = sa.func.nullif(sa.func.unix_timestamp(cell), 0) * 10**6
            return sa.func.concat(
                sa.func.timestampadd(sa.text("MICROSECOND"), since, "1970-01-01 00:00:00"), "Z"
            )
        if code == _FLOAT:  # which the server would show with only six digits
            return cell * sa.literal_column("1e0")
        return cell + sa.literal_column("0") if code == _BIT else cell

    def operand(self, name: str) -> Operand | None:
        dtype, code = self.types[name], self._codes[self.places[name]]
        if code == _TIMESTAMP:  # a zero timestamp is missing
            return Operand(dialects.sql("NULLIF(UNIX_TIMESTAMP(:x), 0)", "mysql", x=self.cell(name)), dtype)
        if code == _JSON:  # which equals no text, not even its own
            return Operand(dialects.sql("CAST(:x AS TEXT)", x=self.cell(name)), dtype)
        if code in (_FLOAT, _BIT):
            return Operand(
                dialects.sql(":x * :one", x=self.cell(name), one=1 if code == _BIT else 1.0), dtype
            )
        return super().operand(name)
