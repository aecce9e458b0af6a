"""What `dpw plan` tells: it reads the config, row counts and the ledger, and spends nothing."""

import math
from typing import Literal

from dpw_tasks.config import Column, Monitor
from dpw_tasks.errors import InputError
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.plan import lifetime
from dpw_tasks.plan.detectable import POWER, detectable_drift, epsilon_needed, rows_needed
from dpw_tasks.plan.sizes import typical_rows
from dpw_tasks.plan.trials import Trial
from dpw_tasks.results import Released
from dpw_tasks.store import Store


class ColumnForecast(Released):
    column: str
    measure: Literal["distance", "share"]
    tolerance: float | None
    detectable: float | None  # None: no drift is caught often enough
    assumed: str


class Need(Released):
    column: str
    drift: float
    rows: int | None
    epsilon: float | None


class Forecast(Released):
    monitor: str
    rows: int
    reference_rows: int | None
    epsilon: float
    alpha: float
    power: float
    columns: list[ColumnForecast]
    needs: list[Need]
    runs_a_year: float | None
    false_alarms_a_year: float | None
    runs_left: int | None  # None: the budget never runs out
    budget: str
    notes: list[str]


def parse_drifts(monitor: Monitor, written: list[str]) -> dict[str, float]:
    drifts = {}
    for text in written:
        name, _, size = text.rpartition("=")
        if name not in monitor.columns:
            raise InputError(f"--drift takes COLUMN=SIZE, for one of: {', '.join(monitor.columns)}.")
        try:
            drifts[name] = float(size)
        except ValueError:
            drifts[name] = math.nan
        if not 0 < drifts[name] < (1 if monitor.columns[name].categories else math.inf):
            raise InputError(f"--drift {name}: give a positive number; for categories, a share below 1.")
    return drifts


def forecast(monitor: Monitor, store: Store, rows: int | None, drifts: dict[str, float]) -> Forecast:
    design, release = Design.of(monitor), monitor.reference.release
    sizes = (rows, None if design.nulls else rows) if rows else typical_rows(monitor, store)
    trials = {
        name: Trial(design, name, *sizes, float(release.epsilon) if release else None)
        for name in design.columns
    }
    notes = []
    if min(size for size in sizes if size is not None) < design.minimum_rows:
        notes.append(
            f"Such a window is insufficient: this epsilon needs {design.minimum_rows:,} rows a side."
        )
    runs, (runs_left, budget) = lifetime.runs_a_year(monitor), lifetime.budget_forecast(monitor, store)
    return Forecast(
        monitor=monitor.name,
        rows=sizes[0],
        reference_rows=sizes[1],
        epsilon=float(monitor.test.epsilon),
        alpha=monitor.test.alpha,
        power=POWER,
        columns=_columns(design, trials),
        needs=[
            Need(
                column=name,
                drift=size,
                rows=rows_needed(trials[name], size),
                epsilon=epsilon_needed(trials[name], size),
            )
            for name, size in drifts.items()
        ],
        runs_a_year=runs,
        false_alarms_a_year=None if runs is None else runs * monitor.test.alpha,
        runs_left=runs_left,
        budget=budget,
        notes=notes,
    )


def _columns(design: Design, trials: dict[str, Trial]) -> list[ColumnForecast]:
    known: dict[Column | str, float | None] = {}
    found = []
    for name, column in design.columns.items():
        # With omnibus, columns that are declared alike give one answer.
        alike = column if design.test.method == "omnibus" and not design.nulls else name
        if alike not in known:
            known[alike] = detectable_drift(trials[name])
        found.append(
            ColumnForecast(
                column=name,
                measure="share" if column.categories else "distance",
                tolerance=column.tolerance,
                detectable=known[alike],
                assumed=trials[name].assumed.words + (", on the log1p scale" if column.transform else ""),
            )
        )
    return found
