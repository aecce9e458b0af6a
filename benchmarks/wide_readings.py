"""Readings of 100 columns at 20,000 rows, with and without a delta: `python -m benchmarks.wide_readings`."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from dpw_tasks.engine import audit_window
from dpw_tasks.store import Store, journal
from dpw_tasks.store.address import resolve
from testkit.sites import write_monitor

ROWS, NAMES = 20_000, [f"x{place}" for place in range(100)]
BUDGETS = {"pure": {}, "zcdp": {"delta": 1e-6, "accounting": "zcdp"}}
REFERENCES = {
    "public": {"window": "w0", "public": True},
    "private": {"window": "w0"},
    "released": {"window": "w0", "release": {"epsilon": 1}},
}


def widths(folder, store, kind, accounting):
    """The median width of the intervals of the distance, and of the mean."""
    name, columns = f"{kind} {accounting}", {name: {"bounds": [-6, 6], "tolerance": 0.1} for name in NAMES}
    budget = {"epsilon": 10} | BUDGETS[accounting]
    config = write_monitor(folder, name, columns=columns, reference=REFERENCES[kind], budget=budget)
    readings = audit_window(config, store).readings
    estimates = zip(*((reading.distance, reading.mean) for reading in readings), strict=True)
    return [median(each.high - each.low for each in of_kind if each) for of_kind in estimates]


def main():
    cells = np.random.default_rng(0).normal(size=(2 * ROWS, len(NAMES)))
    table = pl.DataFrame(cells, NAMES).with_columns(label=pl.Series(np.repeat(["w0", "w1"], ROWS)))
    print("| reference | distance: pure | zCDP | ratio | mean: pure | zCDP | ratio |\n" + "|---" * 7 + "|")
    with TemporaryDirectory() as folder, Store.open(f"sqlite:///{folder}/store.db") as store:
        table.write_parquet(Path(folder, "table.parquet"))
        for kind in REFERENCES:
            pairs = zip(*(widths(Path(folder), store, kind, each) for each in BUDGETS), strict=True)
            print(f"| {kind} |", *(f"{pure:.3f} | {zcdp:.3f} | {zcdp / pure:.2f} |" for pure, zcdp in pairs))
        journal.forget(resolve(store.url))


if __name__ == "__main__":
    main()
