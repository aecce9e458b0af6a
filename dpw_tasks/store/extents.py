"""From a table's windows to the ledger's terms: what a result is about, and whom a charge falls on."""

import os
import re
import secrets
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import accumulate

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.store.draws import WindowKey
from dpw_tasks.store.ledger import Charge
from dpw_tasks.store.periods import periods_of
from dpw_tasks.store.settings import Settings, digest, how_read
from dpw_tasks.store.spending import ALWAYS, Extent, Place, Sizes, TableFacts
from dpw_tasks.store.terms import Terms
from dpw_tasks.windows import Window

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_CHANGE = re.compile(r"updat|modif|changed|edited|^last[_ ]")


class Extents:
    """The digests made here are part of the store's format: a change would forget what was audited.

    `origins` are the forms in which the table's window column is stored. `unplaced_rows` lie in no window.
    """

    def __init__(
        self, monitor: Monitor, windows: Sequence[Window], origins: Collection[str], unplaced_rows: int = 0
    ) -> None:
        self._monitor, self._data, self._windows = monitor, monitor.data, windows
        self._max_windows = self._data.unit and self._data.unit.max_windows
        axis, reading = self._sourceless_axis(), how_read(Settings(monitor).body)
        # Who is kept in which window depends on the whole table, so a link to another one is another source.
        target = (
            os.path.realpath(path)
            if self._max_windows and (path := self._data.path or "")[:1] == "/"
            else None
        )
        self.sources = tuple(sorted(digest([axis, reading, target, origin]) for origin in origins))
        facts = [(w.label, w.rows, w.earlier) for w in windows] if self._max_windows else []
        # With no row counts to show that the choice of people has stood still, each reading is a new choice.
        first = secrets.token_hex() if self._data.hide_membership else ""
        self._prefixes = list(accumulate(facts, lambda before, fact: digest([before, fact]), initial=first))[
            1:
        ]
        labels = frozenset(str(window.label) for window in windows)
        sizes = self._sizes(unplaced_rows)
        self.facts = TableFacts(
            labels, frozenset(self._prefixes), digest([axis, reading]), self.sources, sizes
        )

    def key_of(self, window: Window) -> WindowKey:
        """A day and a month can have one label, so a window is also known by its column and length."""
        by = self._data.window
        if by is None:
            return WindowKey(None, None)
        start = window.start.timestamp() if isinstance(window.start, datetime) else window.start
        key = digest(["window", fold(by.column), by.every, window.label])
        return WindowKey(key, window.label, start)

    def charge(self, indexes: Sequence[int], amount: Fraction, unplaced: bool = False) -> Charge:
        """One charge to every row of these windows, or with `unit`, to every person in any of them.

        With `unplaced`, it also falls on the rows that lie in no window, as those before `window.start` do.
        """
        windows = [self._windows[index] for index in sorted(indexes)]
        periods = sorted({period for window in windows for period in periods_touched(self._monitor, window)})
        counted = self.facts.sizes.rows if self.facts.sizes else None
        when = {
            "sizes": tuple((place, counted[place]) for place in map(_place, windows)) if counted else (),
            "periods": tuple(periods),
            "times": _joined(windows) if periods else (),
            "immutable": self._data.immutable and self._moves_matter,
        }
        extent = self._extent(sorted(indexes), unplaced).model_copy(update=when)
        terms = Terms.of(self._monitor)
        return Charge(self._monitor.dataset, amount, extent, self.facts, measure=terms.measure, per=terms.per)

    @property
    def _moves_matter(self) -> bool:
        """A person's charges add up wherever their rows are, unless the cap is for a period."""
        return bool(self._data.window and (self._monitor.budget.per or not self._data.unit))

    def _sizes(self, unplaced_rows: int) -> Sizes | None:
        data, by = self._data, self._data.window
        if by is None or by.immutable or not self._moves_matter:
            return None
        last_change = by.column if _LAST_CHANGE.search(fold(by.column)) else None
        view = digest([by.every, by.start, by.labels, data.frame is not None])
        if data.hide_membership:
            return Sizes(view, secrets.token_hex(), None, {}, 0, False, last_change) if last_change else None
        windows = {_place(window): window for window in self._windows}
        rows = {place: window.loaded_rows or window.rows for place, window in windows.items()}
        labels = {str(place): str(window.label) for place, window in windows.items()}
        left_out = unplaced_rows if by.start or by.labels else 0
        reading = digest([view, list(rows.items()), left_out])
        return Sizes(view, reading, rows, labels, left_out, data.frame is not None, last_change)

    def _sourceless_axis(self) -> str:
        """How rows are placed in windows, wherever they are kept. Format 0001 knew no more than this."""
        data, by, unit = self._data, self._data.window, self._data.unit
        if by is None:
            return ""
        # The zone and the format decide which instant a cell means, and a query can put anything in a column.
        axis = [fold(by.column), by.timezone, by.format, data.query or data.table]
        if unit and unit.max_windows:
            return digest([*axis, by.every, by.start, fold(unit.column), data.path])
        kind = ["labels"] if by.every is None else ["times"] if by.timed else ["numbers", data.decimal]
        return digest([*axis, *kind])

    def _extent(self, indexes: list[int], unplaced: bool) -> Extent:
        by, windows = self._data.window, [self._windows[index] for index in indexes]
        if by is None or (self._data.unit and not self._max_windows):
            return Extent()
        if by.every is not None and not (self._max_windows or (unplaced and by.labels)):
            earlier = [(ALWAYS[0], _point(self._windows[0].start))] if unplaced else []
            return Extent(sources=self.sources, spans=(*earlier, *_joined(windows)))
        if unplaced:
            return Extent()
        labels = tuple(str(window.label) for window in windows)
        if self._max_windows:
            basis = self._prefixes[indexes[-1]]
            return Extent(sources=self.sources, labels=labels, max_windows=self._max_windows, basis=basis)
        return Extent(sources=self.sources, labels=labels, rows=tuple(window.rows for window in windows))


def periods_touched(monitor: Monitor, window: Window) -> list[str]:
    per, by = monitor.budget.per, monitor.data.window
    if not (per and by and isinstance(window.start, datetime) and isinstance(window.end, datetime)):
        return []
    return list(periods_of(window.start, window.end, per, by.timezone))


def _place(window: Window) -> Place:
    return str(window.label) if window.start is None else (_point(window.start), _point(window.end))


def _point(edge: datetime | float | None) -> int | float:
    if edge is None:
        raise TypeError("a window with a length has a start and an end")
    return (edge - _EPOCH) // timedelta(microseconds=1) if isinstance(edge, datetime) else float(edge)


def _joined(windows: Sequence[Window]) -> tuple[tuple[int | float, int | float], ...]:
    spans: list[tuple[int | float, int | float]] = []
    for window in windows:
        start, end = _point(window.start), _point(window.end)
        if spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, end))
    return tuple(spans)
