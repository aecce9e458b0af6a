"""Load Parquet files into a Delta table, DuckDB or PostgreSQL, unless they are there already."""

import sys
from pathlib import Path

import pyarrow.dataset

if __name__ == "__main__":
    format, name, place, *files = sys.argv[1:]
    rows = pyarrow.dataset.dataset(files).scanner(batch_readahead=1, fragment_readahead=1).to_reader()
    if format == "delta" and not Path(place, "_delta_log").exists():
        from deltalake import write_deltalake

        write_deltalake(place, rows, partition_by="side")
    elif format == "duckdb":
        import duckdb

        with duckdb.connect(place.removeprefix("duckdb:///")) as database:
            database.execute(f"CREATE TABLE IF NOT EXISTS {name} AS FROM read_parquet({files})")
    elif format == "postgres":
        from adbc_driver_postgresql import dbapi

        with dbapi.connect(place, autocommit=True) as database, database.cursor() as cursor:
            cursor.execute(f"SELECT to_regclass('{name}') IS NULL")
            if cursor.fetchall()[0][0]:
                cursor.adbc_ingest(name, rows)
                cursor.execute(f"VACUUM ANALYZE {name}")
