"""Load a batch only if it has not drifted.

python examples/guarded_load.py monitor.yaml incoming.parquet warehouse/
"""

import sys
from pathlib import Path

import polars as pl
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from dpw_tasks.prefect import stop_on_drift


# Prefect would otherwise hash the rows for a cache key.
@task(cache_policy=NO_CACHE, persist_result=False)
def load(rows: pl.DataFrame, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    rows.write_parquet(destination)


# Prefect stores a flow's parameters, so they are paths and never rows.
@flow
def guarded_load(config: Path, batch: Path, warehouse: Path) -> None:
    rows = pl.read_parquet(batch)
    stop_on_drift(config, data=rows)
    load(rows, warehouse / batch.name)


if __name__ == "__main__":
    guarded_load(*map(Path, sys.argv[1:]))
