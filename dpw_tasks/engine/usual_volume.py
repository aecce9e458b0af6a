"""`volume` under `history`: which earlier windows a window's number of rows is judged by."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from dpw_tasks.analysis.history import MOST_WINDOWS
from dpw_tasks.analysis.usual_rows import Size, departure
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.engine.volume import SIZES, volume_change
from dpw_tasks.noised_rows import seems_empty
from dpw_tasks.results import Change, Direction
from dpw_tasks.store import Store, draws, monitors, summaries
from dpw_tasks.windows import Window

_LEAST_WAIT = timedelta(days=3)


class UsualVolume:
    def __init__(self, store: Store, inputs: Inputs) -> None:
        assert inputs.monitor.volume
        self._inputs, self._series, self._tolerance = inputs, inputs.series, inputs.monitor.volume.tolerance
        with store.reading() as db:
            stored = summaries.windows_of(db, inputs.monitor.name, inputs.source)
            self._departed = draws.volume_alarms(db, inputs.monitor.name, inputs.source)
            self._accepted = monitors.accepted_windows(db, inputs.monitor)
        self.excused = {each.label for each in stored if each.marks.cut_short} - self._departed.keys()
        # Windows that were deleted from the table since their audit still count.
        gone = (self._series.named(each.label or "") for each in stored)
        known = {w.label: replace(w, rows=each.rows) for w, each in zip(gone, stored, strict=True) if w}
        series = self._series
        for index in range(series.regular[0], len(series.windows)) if series.regular else ():
            known = {gap.label: gap for gap in series.gap_before(index)} | known
            known[series.windows[index].label] = series.windows[index]
        self._moments = series.moments([label for label in known if label])
        # The first window may have begun before the table did.
        self._windows = sorted(known.values(), key=lambda window: self._moments[window.label].place)[1:]
        self._places = [self._moments[window.label].place for window in self._windows]
        self._sizes: dict[tuple[str, str | None], Size | None] = {}

    def is_cut_short(self, window: Window) -> bool:
        """Whether it is the last window of a table that stopped long ago, as an extract does."""
        start, end = window.start, window.end
        if window.label != self._series.windows[-1].label or not isinstance(end, datetime):
            return False
        return isinstance(start, datetime) and self._inputs.now - end > max(end - start, _LEAST_WAIT)

    def change(self, window: Window, index: int) -> Change | None:
        if window.label not in self._moments:
            return None
        last = bisect_left(self._places, self._moments[window.label].place)
        before, history = (
            self._windows[max(last - MOST_WINDOWS, 0) : last],
            self._inputs.monitor.reference.history,
        )
        for noun, rows in SIZES.items():
            size = self._size(window, noun, rows)
            earlier = [each for other in before if (each := self._size(other, noun, rows))]
            earlier = earlier[-history:] if isinstance(history, int) else earlier
            rate = self._inputs.design.volume_alpha / len(SIZES)
            found = size and departure(earlier, size, self._series.calendar, self._tolerance, rate)
            if size and found and not (found.ratio < 1 and self.is_cut_short(window)):
                self._note(window, "up" if found.ratio > 1 else "down")
                reach = math.exp(1.96 * math.sqrt(found.spread**2 + (size.error if size.rows else 0)))
                ends = found.ratio / reach, found.ratio * reach
                return volume_change(window, noun, found.ratio, ends, found.severity)
        return None

    def _note(self, window: Window, direction: Direction) -> None:
        self._departed[window.label] = direction
        for noun in SIZES:
            self._sizes.pop((noun, window.label), None)

    def _size(self, window: Window, noun: str, rows_of: Callable[[Window], int | None]) -> Size | None:
        label = window.label
        if (noun, label) not in self._sizes:
            rows, size = rows_of(window), None
            if rows is not None and window.counted and window.seconds:
                size = Size(
                    self._moments[label], 0 if seems_empty(window) and not window.left_out else rows,
                    window.seconds, 2 * window.noise**2, self._departed.get(label), label in self._accepted,
                )  # fmt: skip
            self._sizes[noun, label] = size
        return self._sizes[noun, label]
