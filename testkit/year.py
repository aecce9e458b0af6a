"""Daily audits against a private reference that is released once, on a budget of 2."""

import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from dpw_tasks.config import Monitor
from dpw_tasks.engine import backfill
from dpw_tasks.results import Result
from dpw_tasks.store import Store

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
    shifts: list[float],
    tolerant: bool,
    rng: np.random.Generator,
    alpha: float = ALPHA,
    only: str | None = None,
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
            "columns": {only: columns[only]} if only else columns,
            "reference": {"from": str(FIRST_DAY), "to": str(last), "release": {"epsilon": 2}},
            "test": {"epsilon": 1, "alpha": alpha},
            "budget": {"epsilon": 2},
        }
        return list(backfill(Monitor.model_validate(settings), store)), float(store.budgets()[0].spent)
