"""Decode the named columns of a table, keep nothing, and print the seconds that it took, and the CPU's.

Each source is read by the quickest reader that was found for it. It streams, which is faster than reading
the table whole, and so is the harder figure to match.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Sized

import polars as pl


def reader(format: str, data: dict[str, str], columns: list[str]) -> Callable[[], Iterable[Sized]]:
    query = data.get("query", "").replace("*", ", ".join(columns))
    if format == "duckdb":
        import duckdb
        import pyarrow  # noqa: F401

        path = data["url"].removeprefix("duckdb:///")
        return lambda: duckdb.connect(path, read_only=True).sql(query).to_arrow_reader(200_000)
    if format == "postgres":
        from adbc_driver_postgresql import dbapi

        def batches() -> Iterable[Sized]:
            with dbapi.connect(data["url"]) as database, database.cursor() as cursor:
                cursor.execute(query)
                yield from cursor.fetch_record_batch()

        return batches
    if format == "delta":
        import deltalake  # noqa: F401
    return lambda: getattr(pl, f"scan_{format}")(data["path"]).select(columns).collect_batches()


if __name__ == "__main__":
    format, data, columns, rows = json.loads(sys.argv[1])
    batches = reader(format, data, columns)
    start, cpu = time.perf_counter(), time.process_time()
    read = sum(map(len, batches()))
    print(time.perf_counter() - start, time.process_time() - cpu)
    if read != rows:
        sys.exit(f"read {read} rows of {rows}")
