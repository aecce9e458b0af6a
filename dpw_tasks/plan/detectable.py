"""The drift, the rows or the epsilon at which a test rejects 80% of the time."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dpw_tasks.plan.trials import Trial

POWER = 0.8
MOST_ROWS, MOST_EPSILON = 10**10, 100.0
_BISECTIONS, _TRIALS_A_BISECTION, _REFINEMENTS = 8, 4, 160

Chance = Callable[[float, np.random.Generator], float]


def reaching(chance: Chance, least: float, most: float) -> float | None:
    """Where a rising chance, known only through random trials, reaches POWER. None if it never does.

    Bisection finds the neighbourhood, and Robbins and Monro's steps, averaged, find the point. The trials
    are seeded, so a plan is the same each time.
    """
    rng, (low, high) = np.random.default_rng(0), (math.log(least), math.log(most))

    def reaches(point: float, trials: int) -> bool:
        return sum(chance(math.exp(point), rng) for _ in range(trials)) >= POWER * trials

    if not (reaches(high, 6) or reaches(high, 60)):
        return None
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if reaches(middle, _TRIALS_A_BISECTION) else (middle, high)
    points = [high]
    for step in range(_REFINEMENTS):
        point = points[-1] - (chance(math.exp(points[-1]), rng) - POWER) * 1.5 / (step + 8) ** 0.75
        points.append(min(max(point, math.log(least)), math.log(most)))
    return math.exp(float(np.mean(points[_REFINEMENTS // 5 :])))


def detectable_drift(trial: Trial, named: bool = False) -> float | None:
    """In the column's units, or as a share of rows. It includes the tolerance."""
    chance = trial.chance_of_naming if named else trial.chance
    allowed = trial.design.columns[trial.name].tolerance or 0
    room = trial.assumed.largest_drift - allowed
    if room <= 0:
        return None
    beyond = reaching(lambda extra, rng: chance(allowed + extra, rng), room * 1e-6, room)
    return None if beyond is None else allowed + beyond


def _rounded_up(value: float) -> float:
    """To two figures, which is as much as a simulation can tell, and lets trials share their set-up."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(round(value / step, 6)) * step:.2g}")


def _needed(trial_at: Callable[[float], Trial], drift: float, least: float, most: float) -> float | None:
    trial_at = functools.cache(trial_at)
    # Trials are made at steps of 10%, since each new one must first find its threshold.
    found = reaching(
        lambda value, rng: trial_at(1.1 ** round(math.log(value, 1.1))).chance(drift, rng), least, most
    )
    return None if found is None else _rounded_up(found)


def rows_needed(trial: Trial, drift: float) -> int | None:
    """In the window, and as many in a reference that is made of rows."""

    def trial_at(rows: float) -> Trial:
        return replace(trial, rows=round(rows), reference_rows=trial.reference_rows and round(rows))

    rows = _needed(trial_at, drift, trial.design.minimum_rows, MOST_ROWS)
    return None if rows is None else int(rows)


def epsilon_needed(trial: Trial, drift: float) -> float | None:
    return _needed(trial.with_epsilon, drift, 1e-5, MOST_EPSILON)


def reading_width(trial: Trial) -> float:
    """The usual width of the interval that an `ok` window gives a column at its tolerance."""
    drift = min(trial.design.columns[trial.name].tolerance or 0, trial.assumed.largest_drift)
    rng = np.random.default_rng(0)
    found = [trial.reading(drift, rng).distance for _ in range(15)]
    return float(np.median([each.high - each.low for each in found]))
