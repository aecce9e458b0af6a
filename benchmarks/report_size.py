"""The size of the report after a real backfill of 65 columns and 365 daily windows.

Every column drifts on every other day, which gives the most alarms that come and go.

    python -m benchmarks.report_size 1000 10000    # rows a window
"""

import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from dpw_tasks.config import Monitor
from dpw_tasks.engine import backfill
from dpw_tasks.report import write_report
from dpw_tasks.store import Store

COLUMNS = [f"measurement_{number}" for number in range(65)]
WINDOWS = 365


def write_year(folder: Path, rows: int) -> Monitor:
    rng = np.random.default_rng(0)
    folder.mkdir()
    for day in range(WINDOWS + 1):
        values = rng.binomial(60, 0.7 if day % 2 else 0.4, (rows, len(COLUMNS))).astype(np.uint8)
        table = pl.DataFrame(values, COLUMNS).with_columns(day=date(2024, 1, 1) + timedelta(day))
        table.write_parquet(folder / f"{day}.parquet")
    return Monitor.model_validate(
        {
            "name": "wide",
            "data": {"path": str(folder), "window": {"column": "day", "every": "1d"}},
            "columns": {name: {"bounds": [0, 60], "tolerance": 1} for name in COLUMNS},
            "reference": {"window": "2024-01-01", "public": True},
            "test": {"epsilon": 10},
            "budget": {"epsilon": 10},
        }
    )


def measure(folder: Path, rows: int) -> None:
    with Store.open(f"sqlite:///{folder / 'store.db'}") as store:
        results = list(backfill(write_year(folder / "data", rows), store))
        started = time.process_time()
        write_report(store, folder / "report.html")
    print(
        f"{rows:,} rows a window: {len(results)} windows, "
        f"{sum(result.status == 'drift' for result in results)} with drift, "
        f"up to {max(len(result.drifted_columns) for result in results)} columns named; "
        f"{(folder / 'report.html').stat().st_size / 1e6:.2f} MB in {time.process_time() - started:.1f} CPU s"
    )


if __name__ == "__main__":
    for size in sys.argv[1:] or ["2000"]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), int(size))
