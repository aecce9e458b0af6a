"""Keep a polars frame in each lakehouse and database. Each function gives the `data` keys that read it."""

from contextlib import closing
from pathlib import Path

import polars as pl
import sqlalchemy as sa

QUERY = "SELECT * FROM t"


def _halves(frame: pl.DataFrame) -> list[pl.DataFrame]:
    return [frame[: frame.height // 2], frame[frame.height // 2 :]]


def in_delta(frame: pl.DataFrame, folder: Path, partition_by: str | None = None) -> dict:
    """After an overwrite, a delete and a compaction, so that the folder holds each row several times."""
    from deltalake import DeltaTable, write_deltalake

    path, doomed = str(folder / "delta"), frame.with_columns(doomed=True)
    write_deltalake(path, doomed.with_columns(doomed=False), partition_by=partition_by)
    for mode, half in zip(("overwrite", "append"), _halves(frame), strict=True):
        write_deltalake(path, pl.concat([half.with_columns(doomed=False), doomed[:5]]), mode=mode)
    DeltaTable(path).delete("doomed")
    DeltaTable(path).optimize.compact()
    return {"path": path}


def iceberg_table(
    frame: pl.DataFrame, folder: Path, partition_by: str | None = None, location: str = "", **io
):
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("test", uri=f"sqlite:///{folder / 'catalog.db'}", warehouse=folder.as_uri(), **io)
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", frame.to_arrow().schema, location or (folder / "iceberg").as_uri())
    if partition_by:
        with table.update_spec() as spec:
            spec.add_identity(partition_by)
    table.append(frame.to_arrow())
    return table


def in_catalog(folder: Path) -> dict:
    """The `data` keys that read `iceberg_table`."""
    return {"path": "iceberg://test/n.t", "catalog": {"uri": f"sqlite:///{folder / 'catalog.db'}"}}


def in_iceberg(frame: pl.DataFrame, folder: Path, partition_by: str | None = None) -> dict:
    """After an overwrite."""
    iceberg_table(frame, folder, partition_by).overwrite(frame.to_arrow())
    return in_catalog(folder)


def in_duckdb(frame: pl.DataFrame, folder: Path) -> dict:
    import duckdb

    with closing(
        duckdb.connect(folder / "t.duckdb", config={"autoinstall_known_extensions": False})
    ) as database:
        database.from_arrow(frame.to_arrow()).create("t")
    return {"url": f"duckdb:///{folder / 't.duckdb'}", "query": QUERY}


def in_database(frame: pl.DataFrame, url: str) -> dict:
    types = {pl.Int64: sa.BigInteger, pl.Float64: sa.Double, pl.Boolean: sa.Boolean, pl.Date: sa.Date}
    types |= {pl.Datetime: sa.DateTime}
    columns = (sa.Column(name, types.get(dtype.base_type(), sa.Text)) for name, dtype in frame.schema.items())
    table = sa.Table("t", sa.MetaData(), *columns)
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as database:
        table.create(database)
        if frame.height:  # no parameters would mean one row of defaults
            database.execute(table.insert(), frame.fill_nan(None).to_dicts())
    return {"url": url, "query": QUERY}


# `request` is pytest's.
KEEPERS = {
    "delta": lambda frame, folder, request: in_delta(frame, folder),
    "iceberg": lambda frame, folder, request: in_iceberg(frame, folder),
    "duckdb": lambda frame, folder, request: in_duckdb(frame, folder),
    "mariadb": lambda frame, folder, request: in_database(frame, request.getfixturevalue("mariadb_url")),
    "postgresql": lambda frame, folder, request: in_database(
        frame, request.getfixturevalue("postgresql_url")
    ),
}
