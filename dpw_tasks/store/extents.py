"""From a table's windows to the ledger's terms: what a result is about, and whom a charge falls on."""

import os
import secrets
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.store.draws import WindowKey
from dpw_tasks.store.ledger import Charge
from dpw_tasks.store.settings import Settings, digest, how_read
from dpw_tasks.store.spending import Extent, TableFacts
from dpw_tasks.windows import Window

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BEFORE_ALL = -1e308


class Extents:
    """The digests made here are part of the store's format: a change would forget what was audited.

    `origins` are the forms in which the table's window column is stored.
    """

    def __init__(self, monitor: Monitor, windows: Sequence[Window], origins: Collection[str]) -> None:
        self._dataset, self._data, self._windows = monitor.dataset, monitor.data, windows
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
        self.facts = TableFacts(labels, frozenset(self._prefixes), digest([axis, reading]))

    def subject(self, window: Window) -> WindowKey:
        """A day and a month can have one label, so a window is also known by its column and length."""
        by = self._data.window
        if by is None:
            return WindowKey(None, None)
        start = window.start.timestamp() if isinstance(window.start, datetime) else window.start
        key = digest(["window", fold(by.column), by.every, window.label])
        return WindowKey(key, window.label, start)

    def charge(self, indexes: Sequence[int], epsilon: Decimal | Fraction, unplaced: bool = False) -> Charge:
        """One charge to every row of these windows, or with `unit`, to every person in any of them.

        With `unplaced`, it also falls on the rows that lie in no window, as those before `window.start` do.
        """
        return Charge(self._dataset, Fraction(epsilon), self._extent(sorted(indexes), unplaced), self.facts)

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
        if by.every is not None and not self._max_windows:
            earlier = [(_BEFORE_ALL, _point(self._windows[0].start))] if unplaced else []
            return Extent(sources=self.sources, spans=(*earlier, *_joined(windows)))
        if unplaced:
            return Extent()
        labels = tuple(str(window.label) for window in windows)
        if self._max_windows:
            basis = self._prefixes[indexes[-1]]
            return Extent(sources=self.sources, labels=labels, max_windows=self._max_windows, basis=basis)
        return Extent(sources=self.sources, labels=labels, rows=tuple(window.rows for window in windows))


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
