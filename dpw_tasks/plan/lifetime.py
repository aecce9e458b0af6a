"""How often a monitor runs, and how many runs its budget pays for."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import takewhile

from cronsim import CronSim

from dpw_tasks.config import Monitor

_YEAR = timedelta(days=365.25)


def runs_a_year(monitor: Monitor) -> float | None:
    """One for each window of time, or with no windows, for each slot of the schedule. Else unknown."""
    by = monitor.data.window
    if by and by.timed:
        period = by.period
        return 12 / period if isinstance(period, int) else _YEAR / period
    if by or not monitor.schedule:
        return None
    now = datetime.now(UTC)
    return sum(1 for _ in takewhile(lambda slot: slot < now + _YEAR, CronSim(monitor.schedule.cron, now)))


def most_charged(monitor: Monitor) -> Fraction | None:
    """The most that a row or person in the windows is ever charged. None if every run adds to it."""
    data, reference = monitor.data, monitor.reference
    reused = (reference.window or reference.first) and not (reference.public or reference.release)
    if data.window is None or reused or (data.unit and data.unit.max_windows is None):
        return None
    windows = data.unit.max_windows or 1 if data.unit else 1
    return Fraction(monitor.test.epsilon) * windows * (2 if reference.lag else 1)


def runs_left(monitor: Monitor, cap: Fraction, left: Fraction, reference_left: Fraction) -> int | None:
    """None when the budget never runs out. `reference_left` is that of a reference with its own dataset."""
    reference, epsilon = monitor.reference, Fraction(monitor.test.epsilon)
    most = most_charged(monitor)
    limits = [left // epsilon] if most is None or most > cap else []
    if reference.path and not (reference.public or reference.release):
        limits.append(reference_left // epsilon)
    return min(limits, default=None)
