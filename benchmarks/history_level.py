"""False alarms under `reference: {history: auto}`, on independent draws: python -m benchmarks.history_level

The fewer rows a window has for each column, the more of its summary is noise.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.tables import in_parallel, print_table
from dpw_tasks.store import Store
from testkit.sites import DAILY, Site
from testkit.streams import days

WINDOWS = 40
CASES = [(120, 20, False), (300, 20, False), (300, 5, False), (1_000, 10, False), (600, 5, True)]
NUMBERS = {"tolerance": 1, "spike_tolerance": 0.02}
KINDS = [
    ({"categories": list("abc"), "tolerance": 0.05}, lambda rng, n: rng.choice(list("aaaaaabbbc"), n)),
    ({"categories": "any", "tolerance": 0.05}, lambda rng, n: rng.zipf(1.7, n).astype(str)),
    ({"bounds": [0, 100], **NUMBERS}, lambda rng, n: rng.normal(50, 10, n)),
    ({"bounds": [0, 400], **NUMBERS}, lambda rng, n: rng.lognormal(2, 1, n) * (rng.random(n) < 0.6)),
    (
        {"bounds": [0, 70], **NUMBERS},
        lambda rng, n: np.where(rng.random(n) < 0.7, np.nan, rng.gamma(2, 5, n)),
    ),
]


def alarms(rows, width, segmented):
    rng, kinds = np.random.default_rng(), {f"x{place}": KINDS[place % len(KINDS)] for place in range(width)}
    cells = (pl.Series(name, draw(rng, rows * WINDOWS)) for name, (_, draw) in kinds.items())
    with TemporaryDirectory() as folder, Store.open(f"sqlite:///{folder}/store.db") as store:
        site = Site(Path(folder), store)
        days([rows] * WINDOWS).with_columns(cells).write_parquet(site.folder / "table.parquet")
        config = site.monitor(
            data=DAILY,
            columns={name: column for name, (column, _) in kinds.items()},
            segments=["x0"] * segmented,
            reference={"history": "auto"},
            test={"epsilon": 1, "alpha": 0.01},
        )
        return site.statuses(config).count("drift")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs = parser.parse_args().runs
    found = np.reshape(in_parallel(alarms, [case for case in CASES for _ in range(runs)]), (-1, runs))
    print_table(
        ["rows", "columns", "segments", "false alarms"],
        [
            [rows, width, 3 * segmented, f"{own.sum()} of {runs * WINDOWS}"]
            for (rows, width, segmented), own in zip(CASES, found, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
