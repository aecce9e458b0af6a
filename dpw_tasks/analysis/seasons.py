"""The cycles that windows may follow: the hours of a day, the days of a week and the months of a year."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

_DAY, _WEEK, _YEAR = timedelta(days=1), timedelta(weeks=1), timedelta(days=365)
_COMMON_CYCLES = (4, 7, 12)  # of windows that are labels or numbers: quarters, days or months


@dataclass(frozen=True)
class Moment:
    """When a window is. `place` counts the periods before it, or else the windows."""

    place: int
    start: datetime | None = None  # on the clock of the windows' zone


@dataclass(frozen=True, eq=False)
class Season:
    phases: NDArray[np.intp]  # of each earlier window, and then of the one that is judged
    cycles: float  # how many lie between the first of them and the last
    needed: int = 0  # earlier windows of the judged one's phase, without which it cannot be judged

    @property
    def is_new(self) -> bool:
        return int((self.phases[:-1] == self.phases[-1]).sum()) < self.needed


@dataclass(frozen=True)
class Calendar:
    length: timedelta | None = None  # about that of one window, if windows are periods of time

    @property
    def lasting(self) -> int:
        """After so many windows, a change that has lasted becomes usual."""
        return 7 if self.length and self.length <= _DAY else 4

    def seasons(self, moments: Sequence[Moment]) -> list[Season]:
        """`moments` are the earlier windows', and last that of the window that is judged."""
        length, places = self.length, np.array([moment.place for moment in moments])
        if length is None:
            return [Season(places % cycle, np.ptp(places) / cycle) for cycle in _COMMON_CYCLES]
        starts = [moment.start for moment in moments if moment.start]
        # A clock change must not make a whole cycle fall short.
        span = starts[-1] - starts[0] + min(length / 2, _DAY)

        def season(phase: Callable[[datetime], int], cycle: timedelta, needed: int = 0) -> Season:
            return Season(np.array([phase(start) for start in starts]), span / cycle, needed)

        found = [season(lambda start: start.month, _YEAR)] if length < _YEAR / 1.5 else []
        if length < _DAY:
            weekend = season(lambda start: start.weekday() > 4, _WEEK / 2.5, int(2 * _DAY / length))
            return [season(_hour, _DAY, 2), weekend, season(_hour_of_week, _WEEK), *found]
        return [season(datetime.weekday, _WEEK, 2 * (length == _DAY)), *found] if length < _WEEK else found


def _hour(start: datetime) -> int:
    return start.hour


def _hour_of_week(start: datetime) -> int:
    return 24 * start.weekday() + start.hour
