"""A year of daily audits against a private reference that is released once, on a budget of 2.

    python -m benchmarks.year [--releases 400]

Everything goes through `backfill` and a real store. The level is measured twice: over one year, which shares
one release, and over fresh releases, since one release's noise is common to all of its days.
"""

import argparse
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import binomtest

from dpw_tasks.config import Monitor
from dpw_tasks.record import Store
from dpw_tasks.results import Result
from flows.audit import backfill

DAY_ROWS, REFERENCE_DAYS, FIRST_DAY = 5_000, 4, date(2021, 1, 1)
ALPHA, TOLERANCE = 0.05, 0.1  # sleep's tolerance, in hours


def write_days(path: Path, shifts: list[float], rng: np.random.Generator) -> None:
    """The reference's days, then a day for each shift in hours of sleep."""
    shift = np.repeat([0.0] * REFERENCE_DAYS + shifts, DAY_ROWS)
    days = [FIRST_DAY + timedelta(days=day) for day in range(REFERENCE_DAYS + len(shifts))]
    columns = {
        "day": pl.Series(days).gather(np.arange(len(shift)) // DAY_ROWS),
        "sleep": rng.normal(7 + shift, 1.5),
        "age": 20 + 60 * rng.beta(2, 3, len(shift)),
        "insured": pl.Series(["yes", "no"]).gather((rng.random(len(shift)) < 0.2).astype(int)),
    }
    pl.DataFrame(columns).write_parquet(path)


def audit(
    shifts: list[float], tolerant: bool, rng: np.random.Generator, alpha: float = ALPHA
) -> tuple[list[Result], float]:
    """The results on new data, in a new store and so against a new release, and what was spent."""
    columns = {
        "sleep": {"tail": {"center": 7, "scale": 1.5}, "tolerance": TOLERANCE * tolerant},
        "age": {"bounds": [20, 80], "tolerance": 1.0 * tolerant},
        "insured": {"categories": ["yes", "no"], "tolerance": 0.02 * tolerant},
    }
    last = FIRST_DAY + timedelta(days=REFERENCE_DAYS - 1)
    with tempfile.TemporaryDirectory() as folder, Store.open(f"sqlite:///{folder}/store.db") as store:
        write_days(path := Path(folder, "days.parquet"), shifts, rng)
        settings = {
            "name": "year",
            "data": {"path": str(path), "window": {"column": "day", "every": "1d"}},
            "columns": columns,
            "reference": {"from": str(FIRST_DAY), "to": str(last), "release": {"epsilon": 2}},
            "test": {"epsilon": 1, "alpha": alpha},
            "budget": {"epsilon": 2},
        }
        return list(backfill(Monitor.model_validate(settings), store)), float(store.budgets()[0].spent)


def alarms(results: list[Result]) -> str:
    count = sum(result.status != "ok" for result in results)
    low, high = binomtest(count, len(results)).proportion_ci()
    return f"{count} of {len(results)} ({count / len(results):.1%}; 95% interval {low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=400)
    releases, rng = parser.parse_args().releases, np.random.default_rng(0)
    audit([0.0], True, rng)  # imports and compiles, so that they are not timed

    started = time.process_time()
    year, spent = audit([0.0] * 335 + [0.5] * 30, True, rng)
    print(f"365 days: spent {spent:g} of 2, in {time.process_time() - started:.0f} CPU-seconds")
    print(f"  alarms on unchanged days, at alpha {ALPHA}: {alarms(year[:335])}")
    print(f"  alarms on days with half an hour more sleep: {alarms(year[335:])}")
    print(
        f"  of those days, named sleep alone: {sum(day.drifted_columns == ['sleep'] for day in year[335:])}"
    )
    for words, shift, tolerant in (
        ("no change, no tolerances", 0.0, False),
        ("sleep at its tolerance", TOLERANCE, True),
    ):
        days = [audit([shift], tolerant, rng)[0][0] for _ in range(releases)]
        print(f"A day against each of {releases} fresh releases, {words}: {alarms(days)}")


if __name__ == "__main__":
    main()
