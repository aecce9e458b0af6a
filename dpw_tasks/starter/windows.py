"""A discovered monitor's windows and reference, from their labels and public counts of rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from dpw_tasks.config.data import WindowSettings
from dpw_tasks.errors import InputError
from dpw_tasks.starter import lengths
from dpw_tasks.starter.request import Request
from dpw_tasks.windows import Window

AUTO = "auto"
MANY_WINDOWS = 20
_ROWS_A_WINDOW = 500  # times epsilon

WindowsOf = Callable[[Request], Sequence[Window]]


def with_length(asked: Request, label: str, epsilon: float, windows_of: WindowsOf) -> Request:
    """Where no length is given, the form of the first window's label gives one: 2024-03 is a month."""
    if asked.hide_membership and label == AUTO:
        label = asked.start or next(iter(asked.labels), AUTO)
    every, period = asked.every, lengths.period_named(label)
    of_times = asked.kinds[str(asked.window)] == "time" or bool(asked.window_format)

    def labels() -> list[str]:
        return [str(window.label) for window in windows_of(asked)]

    if every is None and label == AUTO and not (asked.hide_membership or asked.labels):
        if of_times or not lengths.are_best_as_labels(None, labels):
            every = _shortest_length(windows_of(replace(asked, every="1d")), epsilon)
    elif every is None and period:
        if asked.hide_membership or asked.labels:
            every = period if of_times or not (asked.labels or period == "1y") else None
        elif asked.window_format or (of_times and period != "1d"):
            every = period
        else:
            every = None if lengths.are_best_as_labels(label, labels) else period
    if asked.hide_membership and not asked.labels:
        if label == AUTO or not lengths.given(every).of_time:
            raise InputError(
                "With --hide-membership the windows cannot come from the rows, since one row could make a "
                "window appear. List them with --labels, oldest first; or for dates, give --every "
                "and --start."
            )
        return replace(asked, every=every, start=asked.start or label)
    return replace(asked, every=every)


def _shortest_length(days: Sequence[Window], epsilon: float) -> str:
    """The shortest window that holds enough rows to show a fault, and spans the usual gap in days."""
    starts = [day.start for day in days if isinstance(day.start, datetime)]
    gaps = [(later - earlier) / timedelta(days=1) for earlier, later in pairwise(starts)] or [1]
    rows_a_day = median([day.rows for day in days] or [0]) / median(gaps)
    fitting = (
        every
        for every, length in lengths.DAYS.items()
        if length > 0.9 * median(gaps) and rows_a_day * length * epsilon >= _ROWS_A_WINDOW
    )
    return next(fitting, "1y")


def first_full(windows: Sequence[Window]) -> str:
    """A table often begins with stray rows, or part of the way through a window."""
    complete = [window for window in windows if window.complete]
    if not complete:
        raise InputError("The table has no complete window yet, so there is nothing to discover from.")
    # The size of the window that the typical row lies in, which stray windows do not lower.
    usual = sum(window.rows**2 for window in complete) / max(sum(window.rows for window in complete), 1)
    enough = min(0.6 * usual, 0.8 * median(w.rows for w in complete if w.rows >= usual / 100))
    return str(next(window for window in complete if window.rows >= enough).label)


def wants_history(asked: Request, label: str | None, windows: int, audits: float) -> bool:
    """Short windows vary by weekday and season, and many windows show how much. The cap pays for `audits`."""
    if asked.history is not None:
        return asked.history
    if audits < MANY_WINDOWS:  # the budget would end while the monitor is still learning
        return False
    every = asked.every or (label and lengths.period_named(label))
    if every and lengths.given(every).of_time:
        period = WindowSettings(column="time", every=every).period
        if period <= 1 if isinstance(period, int) else period <= timedelta(days=31):
            return True
    return windows >= MANY_WINDOWS


def volume_tolerance(windows: Sequence[Window], reference: Window) -> float:
    """For a fixed reference: six times the usual gap between its rows and a window's, within limits."""
    apart = [abs(w.rows / max(reference.rows, 1) - 1) for w in windows if w.complete and w != reference]
    return min(max(round(6 * median(apart), 1), 0.2), 0.5) if len(apart) > 2 and reference.counted else 0.5
