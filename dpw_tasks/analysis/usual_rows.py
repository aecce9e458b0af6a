"""`volume` under `history`: how many rows earlier windows make usual. It is forecast like any figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dpw_tasks.analysis.forecast import Series, forecast
from dpw_tasks.analysis.history import FEWEST_WINDOWS
from dpw_tasks.analysis.limits import Level, limits_of
from dpw_tasks.analysis.seasons import Calendar, Moment, Season
from dpw_tasks.results import Direction

_GROSS_RATIO = 10  # alarms while the usual number is still being learned
_SPAN = 1.75  # of the log of the rows: holidays may take a quarter of them, but half is never excused
# The source is taken to be closed at a time when a quarter of its last 8 windows were empty.
_RECENT, _CLOSED = 8, 0.25


@dataclass(frozen=True)
class Size:
    moment: Moment
    rows: float  # 0 if it cannot be told from none
    length: float = 1.0
    noise: float = 0.0  # the variance of `rows`, if it is noised
    departed: Direction | None = None  # it raised an alarm
    accepted: bool = False

    @property
    def log_rate(self) -> float:
        return math.log(self.rows / self.length)

    @property
    def error(self) -> float:
        """The variance of `log_rate` that chance arrivals and noise explain."""
        return 1 / self.rows + 2 * self.noise / self.rows**2  # doubled for Laplace's tails


@dataclass(frozen=True)
class Departure:
    ratio: float  # to the usual number
    spread: float  # the standard deviation of the usual number's log
    severity: float


def _usual(earlier: Sequence[Size], lasting: int) -> tuple[list[Size], list[int]]:
    """The windows to learn from, and for each, the first one that has its level."""
    usual, starts, run = list[Size](), list[int](), list[Size]()
    for size in (size for size in earlier if size.rows):
        run = [*run, size] if run and run[-1].departed == size.departed else [size]
        if not size.departed:
            usual.append(size)
            starts.append(starts[-1] if starts else 0)
            run = []
        elif size.accepted:
            starts.append(len(usual))
            usual.append(size)
            run = [size] * lasting
        elif len(run) == lasting:
            starts += [len(usual)] * lasting
            usual += run
        elif len(run) > lasting:  # it was judged before the change became usual
            usual.append(size)
            starts.append(starts[-1])
    return usual, starts


def _is_closed(earlier: Sequence[Size], seasons: Sequence[Season]) -> bool:
    alike = np.ones(len(earlier), bool)
    for season in seasons:
        alike &= season.phases[:-1] == season.phases[-1] if season.needed else True
    recent = [earlier[place] for place in np.flatnonzero(alike)[-_RECENT:]]
    return sum(not size.rows for size in recent) > _CLOSED * len(recent)


def departure(
    earlier: Sequence[Size], size: Size, calendar: Calendar, tolerance: float, rate: float
) -> Departure | None:
    """None if the window's number of rows is usual, or there is nothing to judge it by."""
    usual, starts = _usual(earlier, calendar.lasting)
    if not usual:
        return None
    of_all = calendar.seasons([each.moment for each in (*earlier, size)])
    seasons = calendar.seasons([each.moment for each in (*usual, size)])
    if _is_closed(earlier, of_all):
        return None
    learning = len(usual) < FEWEST_WINDOWS or any(season.is_new for season in seasons)
    values, errors = np.array([[each.log_rate, each.error] for each in usual]).T
    found = forecast(Series(values[:, None], errors[:, None], np.ones(1), np.array(starts)), seasons)
    expected = math.exp(found.value[0]) * size.length
    # The limit allows for the chance in as many rows as are expected.
    chance = np.array([Size(size.moment, expected, noise=size.noise).error])
    unusual = float(limits_of(found, chance, np.ones(1), np.zeros(1), Level(rate / 2), _SPAN).width[0])
    ratio, least = size.rows / expected, _GROSS_RATIO - 1 if learning else tolerance
    most, fewest = (
        max(math.exp(unusual), 1 + least),
        min(math.exp(-unusual), max(1 - least, 1 / _GROSS_RATIO)),
    )
    # A time that has not been seen yet may be one at which the source is closed, or nearly so.
    if fewest <= ratio <= most or (learning and ratio < 1 and any(season.is_new for season in seasons)):
        return None
    severity = (ratio - 1) / (most - 1) if ratio > 1 else (1 - ratio) / (1 - fewest)
    return Departure(ratio, math.sqrt(found.error[0] + found.between[0]), severity)
