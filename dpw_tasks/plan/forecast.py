"""What `dpw plan` tells: it reads the config, row counts and the ledger, and spends nothing."""

import math
from dataclasses import replace
from functools import partial
from typing import Literal

from dpw_tasks.analysis.history import Baselines
from dpw_tasks.config import Monitor
from dpw_tasks.engine.budgets import settled
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.exported import open_export
from dpw_tasks.engine.hooks import SILENT
from dpw_tasks.engine.inputs import Inputs, design_of, open_inputs
from dpw_tasks.engine.pacing import audits_of_a_window
from dpw_tasks.errors import InputError
from dpw_tasks.plan import lifetime
from dpw_tasks.plan.detectable import POWER, detectable_drift, epsilon_needed, reading_width, rows_needed
from dpw_tasks.plan.model import ModelForecast, model_forecast
from dpw_tasks.plan.replay import Replay, replay
from dpw_tasks.plan.sizes import ASSUMED_ROWS, known_reference, known_shapes, typical_rows, unread_rows
from dpw_tasks.plan.trials import Trial
from dpw_tasks.results import Released
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.processes import mapped, spare_cores
from dpw_tasks.store import Store
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.terms import Terms

_WORTH_PROCESSES = 6  # columns: a process takes about as long to start as two take to simulate


class ColumnForecast(Released):
    column: str
    measure: Literal["distance", "share"]
    tolerance: float | None
    detectable: float | None  # None: no drift is caught often enough
    nameable: float | None  # caught and also named
    in_segment: float | None  # caught in one segment of `Forecast.segment_share`
    reading_width: float  # of the interval of a column at its tolerance
    measured_in: str | None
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
    segment_share: float | None
    columns: list[ColumnForecast]
    model: ModelForecast | None
    needs: list[Need]
    runs_a_year: float | None
    false_alarms_a_year: float | None
    runs_left: int | None  # None: the budget never runs out
    budget: str
    past: Replay | None  # what these settings make of the windows that have summaries
    database: list[str]  # what leaves the monitor's database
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


def forecast(
    monitor: Monitor,
    store: Store,
    rows: int | None,
    drifts: dict[str, float],
    segment_share: float | None = None,
) -> Forecast:
    """With `rows`, no data is opened."""
    if segment_share and not monitor.segments:
        raise InputError("--segment-share needs a monitor with segments.")
    inputs = None if rows else open_inputs(monitor, store, SILENT)
    monitor = inputs.table.settle(monitor) if inputs else settled(store, monitor)
    summary = None
    if (inputs.monitor if inputs else monitor).reference.summary:
        monitor, summary, _ = open_export(monitor)
    terms = Terms.of(monitor)
    design, release = (
        (inputs.design, inputs.monitor.reference.release)
        if inputs
        else (design_of(monitor), monitor.reference.release)
    )
    found, compared = typical_rows(inputs) if inputs else (rows, summary.rows if summary else None)
    usual = ASSUMED_ROWS if found is None else found
    against = None if design.nulls or monitor.reference.history else compared or usual
    sizes = max(usual - unread_rows(design), 1), against
    reference = known_reference(inputs) if inputs else summary
    past = replay(store, inputs, reference) if inputs else None
    if inputs and monitor.reference.history:
        reference = EarlierSummaries(store, inputs).baselines(len(inputs.windowed.windows) - 1, sizes[0])
    known = known_shapes(design, reference)
    baselines = reference.parts if isinstance(reference, Baselines) else {}
    released = float(terms.one_draw(release.epsilon)) if release else None
    audits = audits_of_a_window(Settings(monitor).body)
    trials = {
        name: Trial(
            design,
            name,
            *sizes,
            released,
            known.get(name),
            baselines.get((name, None)),
            summary,
        )
        for name in design.columns
    }
    if design.segments:
        segment_share = segment_share or 1 / len(design.columns[design.segments[0]].categories or ())
    notes = []
    if found is None:
        notes.append(
            f"Membership is hidden, and no run has counted a window, so this plan assumes {usual:,} rows. "
            "Say how many to expect, with --rows."
        )
    if min(size for size in sizes if size is not None) < design.minimum_rows:
        fewest = design.minimum_rows + unread_rows(design)
        notes.append(f"Such a window is insufficient: this epsilon needs {fewest:,} rows a side.")
    if (
        design.columns
        and monitor.reference.history
        and not (isinstance(reference, Baselines) and not reference.learning)
    ):
        notes.append(
            "These figures are for a column that is steady from window to window. The monitor will learn how "
            "much each column varies, and one that varies more needs a larger drift."
        )
    if monitor.test.cumulative:
        notes.append(
            "These figures are for one window. Looks at several together find smaller drift that lasts."
        )
    runs, (runs_left, budget) = (
        lifetime.runs_a_year(monitor),
        lifetime.budget_forecast(
            monitor, store, open_data=rows is None, table=inputs.table if inputs else None
        ),
    )
    return Forecast(
        monitor=monitor.name,
        rows=usual,
        reference_rows=against,
        epsilon=float(monitor.test.epsilon),
        alpha=monitor.test.alpha,
        power=POWER,
        segment_share=segment_share,
        columns=_columns(design, trials, segment_share),
        model=model_forecast(
            design, *sizes, released, float(terms.epsilon(audits * terms.amount(monitor.test.epsilon)))
        ),
        needs=[
            Need(
                column=name,
                drift=size,
                rows=(needed := rows_needed(trials[name], size)) and needed + unread_rows(design),
                epsilon=(draw := epsilon_needed(trials[name], size))
                and float(terms.epsilon(terms.measure.cost(draw))),
            )
            for name, size in drifts.items()
        ],
        runs_a_year=runs,
        false_alarms_a_year=None if runs is None else runs * audits * monitor.test.alpha,
        runs_left=runs_left,
        budget=budget,
        past=past,
        database=_what_leaves(inputs),
        notes=notes,
    )


def _what_leaves(inputs: Inputs | None) -> list[str]:
    if inputs is None or inputs.monitor.data.url is None:
        return []
    from dpw_tasks.plan.database import what_leaves

    return what_leaves(inputs.windowed.table, inputs.design)


def _columns(design: Design, trials: dict[str, Trial], segment_share: float | None) -> list[ColumnForecast]:
    def kind(name: str) -> object:
        """With omnibus, columns that are declared alike give one answer."""
        unlike = (
            design.test.method != "omnibus" or design.nulls or trials[name].known or name in design.segments
        )
        return name if unlike else design.columns[name]

    distinct = {kind(name): trial for name, trial in reversed(trials.items())}
    processes = spare_cores() if len(distinct) >= _WORTH_PROCESSES else 0
    simulated = mapped(partial(_column, segment_share=segment_share), distinct.values(), processes)
    done = {kind(trial.name): found for trial, found in simulated}
    return [done[kind(name)].model_copy(update={"column": name}) for name in design.columns]


def _column(trial: Trial, segment_share: float | None) -> ColumnForecast:
    design, column = trial.design, trial.design.columns[trial.name]
    detectable = None if column.presence_only else detectable_drift(trial)
    lone = len(design.columns) == 1
    nameable = detectable if lone or detectable is None else detectable_drift(trial, named=True)
    segmented = segment_share and detectable and (trial.name, design.segments[0]) in design.segmented
    return ColumnForecast(
        column=trial.name,
        measure="share" if column.categories else "distance",
        tolerance=column.tolerance,
        detectable=detectable,
        nameable=nameable and max(nameable, detectable or 0),
        in_segment=detectable_drift(replace(trial, segment_share=segment_share)) if segmented else None,
        reading_width=reading_width(trial),
        measured_in=column.measured_in,
        assumed=trial.assumed.words + (", on the log1p scale" if column.transform else ""),
    )
