"""A table's windows as a series: which are strays, and which periods have no rows."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dpw_tasks.analysis.seasons import Calendar, Moment
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.windows import Window, label_pattern

if TYPE_CHECKING:
    from dpw_tasks.counting.windows.windowed import WindowedTable

HANDFUL = 9
_MONTH = timedelta(days=30.44)
LONGEST_GAP = 400  # periods of one gap that are listed: a placeholder date can open a gap of centuries


class Series:
    """A stray is a window that a slip has made: a handful of rows, or a label such as `unknown` among dates.

    A stray is reported like any window, but is never taken for the latest or the previous one.
    """

    def __init__(
        self, windowed: "WindowedTable", by: WindowSettings | None, needed: int, now: datetime
    ) -> None:
        self.windows, self._placement, self._by, self._now = windowed.windows, windowed.placement, by, now
        self.periodic = bool(by and by.every)
        usual = _usual_rows(self.windows)
        few = {i for i, w in enumerate(self.windows) if w.rows <= min(HANDFUL, needed - 1, usual / 10)}
        slips = few if self.periodic else few | self._oddly_named(needed)
        self.strays = frozenset(() if windowed.hides_membership else slips)  # no slip makes a declared window
        self.regular = [index for index in range(len(self.windows)) if index not in self.strays]

    def _oddly_named(self, needed: int) -> set[int]:
        patterns = [label_pattern(window.label or "") for window in self.windows]
        numbered = [(p, w.rows) for p, w in zip(patterns, self.windows, strict=True) if "#" in p]
        if 2 * len(numbered) <= len(patterns):
            return set()
        testable = [pattern for pattern, rows in numbered if rows >= needed]
        # `Jan 2024` and `Feb 2024` differ in pattern, so only a series of one pattern has odd ones out.
        usual = testable[0] if len(testable) > 1 == len(set(testable)) else None
        return {
            index
            for index, pattern in enumerate(patterns)
            if "#" not in pattern or (usual and pattern != usual and self.windows[index].rows < needed)
        }

    def previous(self, index: int) -> int | None:
        """The last regular window before this one."""
        place = bisect_left(self.regular, index)
        return self.regular[place - 1] if place else None

    def is_due(self, index: int) -> bool:
        """Whether rows were expected here: in a regular window, between two, or right after the last."""
        if index not in self.strays:
            return True
        keys, previous = self._placement.keys, self.previous(index)
        if not self.periodic or previous is None:
            return False
        return index < self.regular[-1] or keys[index] == keys[previous] + 1

    def key_of(self, window: Window) -> Any:
        """For periods, how many lie between the origin and this one."""
        assert self._placement.windowing
        return self._placement.windowing.key_of(str(window.label))

    def index_of(self, key: Any) -> int | None:
        index = self._placement.index_of(key)
        return index if index >= 0 else None

    def period(self, key: Any) -> Window:
        """The window with this key, whether or not it has rows."""
        assert self._placement.windowing
        index = self.index_of(key)
        return self._placement.windowing.window(key, 0, self._now) if index is None else self.windows[index]

    def named(self, label: str) -> Window | None:
        key = self.key_of(Window(label, 0))
        return None if key is None else self.period(key)

    def gap_before(self, index: int) -> list[Window]:
        """The complete periods with no rows between this window and the one before it."""
        if not self.periodic or self.previous(index) is None or not self.is_due(index):
            return []
        keys = self._placement.keys
        between: Sequence[int] = range(keys[index - 1] + 1, keys[index])
        if self._placement.windowing and self._placement.windowing.listed:
            between = [key for key in self._placement.windowing.listed if key in between]
        empty = map(self.period, between[:LONGEST_GAP])
        return [window for window in empty if window.complete and window.seconds]

    @cached_property
    def calendar(self) -> Calendar:
        period = self._by.period if self._by and self._by.timed else None
        return Calendar(period * _MONTH if isinstance(period, int) else period)

    def moments(self, others: Iterable[str]) -> dict[str | None, Moment]:
        """By label: of each window, and of others that the table no longer holds."""
        windowing, by = self._placement.windowing, self._by
        if windowing is None or by is None:
            return {None: Moment(0)}
        keys = {window.label: key for window, key in zip(self.windows, self._placement.keys, strict=True)}
        keys |= {
            label: key
            for label in others
            if label not in keys and (key := windowing.key_of(label)) is not None
        }
        if not self.periodic:
            places = {key: place for place, key in enumerate(windowing.in_order(set(keys.values())))}
            return {label: Moment(places[key]) for label, key in keys.items() if key in places}
        zone, starts = ZoneInfo(by.timezone), {label: self.period(key).start for label, key in keys.items()}
        return {
            label: Moment(int(keys[label]), start.astimezone(zone) if isinstance(start, datetime) else None)
            for label, start in starts.items()
        }

    def local_start(self, window: Window) -> datetime | None:
        """On the clock of the windows' zone, if they are short enough to differ by the day of the week."""
        by = self._by
        if not (by and isinstance(window.start, datetime) and isinstance(by.period, timedelta)):
            return None
        return window.start.astimezone(ZoneInfo(by.timezone)) if by.period < timedelta(weeks=1) else None

    def gap_note(self, index: int) -> str | None:
        """Weekends are no gap in a table that has gone for weeks without them."""
        gap = self.gap_before(index) if self._by and self._by.timed else []
        missed = self._weekdays(gap)
        lately = (self.windows[i] for i in self.regular[: bisect_left(self.regular, index)][-200:])
        if not gap or (missed and missed <= {5, 6} - self._weekdays(lately) and index >= 10):
            return None
        more = " and later ones" if len(gap) == LONGEST_GAP else ""
        which = f"window {gap[0].label}" if len(gap) == 1 else f"windows {gap[0].label} to {gap[-1].label}"
        return f"There are no rows in the {which}{more}. With the key `volume`, such a gap is drift."

    def _weekdays(self, windows: Iterable[Window]) -> set[int]:
        return {start.weekday() for start in map(self.local_start, windows) if start}


def _usual_rows(windows: Iterable[Window]) -> int:
    """The size of the window that the middle row lies in, which no number of strays can move."""
    sizes = sorted(max(window.rows, 0) for window in windows)
    return sizes[bisect_left(list(accumulate(sizes)), sum(sizes) / 2)] if sizes else 0
