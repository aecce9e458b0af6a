"""`reference: {history: ...}`: the stored summaries that come before each window. No row is read."""

from bisect import bisect_left
from typing import TYPE_CHECKING

from dpw_tasks.drift_state import Marks
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.store import Store, summaries
from dpw_tasks.store.summaries import Summarised
from dpw_tasks.summary import Summary

if TYPE_CHECKING:
    from dpw_tasks.analysis.history import Baselines, Earlier, History

_FIRST_WINDOWS = 28  # so many of the oldest are read too, to measure slow drift against


class EarlierSummaries:
    """Read when they are first needed, and added to as a run goes on."""

    def __init__(self, store: Store, inputs: Inputs) -> None:
        self._store, self._inputs, self._series = store, inputs, inputs.series
        with store.reading() as db:
            stored = summaries.windows_of(db, inputs.monitor.name, inputs.source)
        self.moments = self._series.moments([each.label for each in stored if each.label])
        self.stored = {self.moments[each.label].place: each for each in stored if each.label in self.moments}
        self._places, self._read = sorted(self.stored), dict[int, "Earlier"]()

    def windows(self, places: list[int]) -> "list[Earlier]":
        from dpw_tasks.analysis.history import Earlier

        if unread := {self.stored[place].draw: place for place in places if place not in self._read}:
            with self._store.reading() as db:
                for draw, summary in summaries.bodies(db, unread).items():
                    own = self.stored[unread[draw]]
                    self._read[unread[draw]] = Earlier(own.label, self.moments[own.label], summary, own.marks)
        return [self._read[place] for place in places]

    def history(self, windows: "list[Earlier]") -> "History":
        from dpw_tasks.analysis.history import MOST_WINDOWS, History

        length = self._inputs.monitor.reference.history
        return History(windows, self._series.calendar, length if isinstance(length, int) else MOST_WINDOWS)

    def baselines(self, index: int, rows: int) -> "Baselines":
        design, moment = self._inputs.design, self.moments[self._series.windows[index].label]
        before, remembered = (
            self._places[: bisect_left(self._places, moment.place)],
            self.history([]).remembered,
        )
        # Windows that alarmed are not learned from, so some more are read than are remembered.
        latest = before[_FIRST_WINDOWS:][-(remembered + _FIRST_WINDOWS) :]
        history = self.history(self.windows([*before[:_FIRST_WINDOWS], *latest]))
        return history.baselines(design.columns, design.definitions, moment, rows)

    def reported_trends(self, index: int) -> dict[str, float]:
        """By column, the size of the slow drift that was last reported before this window."""
        before = bisect_left(self._places, self.moments[self._series.windows[index].label].place)
        return self.stored[self._places[before - 1]].marks.trends if before else {}

    def add(self, index: int, draw: int, summary: Summary, marks: Marks) -> None:
        from dpw_tasks.analysis.history import Earlier

        label = self._series.windows[index].label
        moment = self.moments[label]
        self.stored[moment.place] = Summarised(draw, label, summary.rows, self._inputs.settings.digest, marks)
        self._read[moment.place], self._places = Earlier(label, moment, summary, marks), sorted(self.stored)
