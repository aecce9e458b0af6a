"""Decode the named columns of some files with polars, keep nothing, and print the seconds that it took.

It streams, which is faster than reading the table whole, and so is the harder figure to match.
"""

import json
import sys
import time

import polars as pl

if __name__ == "__main__":
    files, columns, rows = json.loads(sys.argv[1])
    scan = pl.scan_csv if files[0].endswith(".csv") else pl.scan_parquet
    start = time.perf_counter()
    read = sum(batch.height for batch in scan(files).select(columns).collect_batches())
    print(time.perf_counter() - start)
    if read != rows:
        sys.exit(f"read {read} rows of {rows}")
