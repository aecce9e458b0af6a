"""The report's size and time for 65 columns and 365 daily windows, beside the demo's.

The results are put straight into a store, as the worst case: readings that jump about at random, and on every
other day an alarm that names all 65 columns.

    dpw demo
    python -m benchmarks.report_size
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from dpw_tasks.store import Store
from flows.cli.demo import STORE as DEMO_STORE
from testkit.monitors import DPW
from testkit.stored import add_year

COLUMNS = 65


def timed_report(store: Path, page: Path) -> float:
    """The whole command's CPU seconds: the least of three runs."""

    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [DPW, "report", "--store", f"sqlite:///{store}", "-o", page], check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(3))


def measure(folder: Path) -> None:
    with Store.open(f"sqlite:///{folder / 'store.db'}") as store:
        add_year(store, "wide", COLUMNS, named=COLUMNS)
    page = folder / "report.html"
    demo, year = timed_report(DEMO_STORE, page), timed_report(folder / "store.db", page)
    megabytes = page.stat().st_size / 1e6
    print(f"{megabytes:.2f} MB in {year:.1f} CPU s, {year / demo:.1f} times the demo's {demo:.1f} s")


if __name__ == "__main__":
    if not DEMO_STORE.exists():
        sys.exit("Run `dpw demo` in this folder first.")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))
