"""The report's size and time after a real backfill of 65 columns and 365 daily windows, beside the demo's.

Every column drifts on every other day, which gives the most alarms that come and go.

    dpw demo
    python -m benchmarks.report_size 10000    # rows a window
"""

import resource
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from dpw_tasks.config import Monitor
from dpw_tasks.engine import backfill
from dpw_tasks.store import Store
from flows.cli.demo import STORE as DEMO_STORE
from testkit.monitors import DPW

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


def timed_report(store: Path, page: Path) -> float:
    """The whole command's CPU seconds: the least of three runs."""

    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [DPW, "report", "--store", f"sqlite:///{store}", "-o", page], check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(3))


def measure(folder: Path, rows: int) -> None:
    with Store.open(f"sqlite:///{folder / 'store.db'}") as store:
        results = list(backfill(write_year(folder / "data", rows), store))
    page = folder / "report.html"
    demo, seconds = timed_report(DEMO_STORE, page), timed_report(folder / "store.db", page)
    print(
        f"{rows:,} rows a window: {len(results)} windows, "
        f"{sum(len(result.readings) for result in results):,} readings, "
        f"{sum(result.status == 'drift' for result in results)} with drift, "
        f"up to {max(len(result.drifted_columns) for result in results)} columns named; "
        f"{page.stat().st_size / 1e6:.2f} MB in {seconds:.1f} CPU s, "
        f"{seconds / demo:.1f} times the demo's {demo:.1f} s"
    )


if __name__ == "__main__":
    if not DEMO_STORE.exists():
        sys.exit("Run `dpw demo` in this folder first.")
    for size in sys.argv[1:] or ["10000"]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), int(size))
