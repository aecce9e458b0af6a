"""From a table's windows to the ledger's terms: what a result is about, and whom a charge falls on."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.store.draws import Subject
from dpw_tasks.store.ledger import Charge
from dpw_tasks.store.settings import digest
from dpw_tasks.store.spending import Extent
from dpw_tasks.windows import Window

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Extents:
    """The digests made here are part of the store's format: a change would forget what was audited."""

    def __init__(self, monitor: Monitor, windows: Sequence[Window]) -> None:
        self._dataset, self._data, self._windows = monitor.dataset, monitor.data, windows
        capped = self._data.unit is not None and self._data.unit.max_windows is not None
        facts = [(window.label, window.rows, window.earlier) for window in windows] if capped else []
        self._prefixes = list(accumulate(facts, lambda before, fact: digest([before, fact]), initial=""))[1:]
        self._bases = frozenset(self._prefixes)

    def subject(self, index: int) -> Subject:
        """A day and a month can have one label, so a window is also known by its column and length."""
        window, by = self._windows[index], self._data.window
        if by is None:
            return Subject(None, None)
        start = window.start.timestamp() if isinstance(window.start, datetime) else window.start
        key = digest(["window", fold(by.column), by.every, window.label])
        return Subject(key, window.label, start)

    def charge(self, indexes: Sequence[int], epsilon: Decimal) -> Charge:
        """One charge to every row of these windows, or with `unit`, to every person in any of them."""
        return Charge(self._dataset, Fraction(epsilon), self._extent(sorted(indexes)), self._bases)

    def _extent(self, indexes: list[int]) -> Extent:
        data, by, unit = self._data, self._data.window, self._data.unit
        if by is None or (unit and unit.max_windows is None):
            return Extent()
        windows = [self._windows[index] for index in indexes]
        labels = tuple(str(window.label) for window in windows)
        # The zone and the format decide which instant a cell means, and a query can put anything in a column.
        axis = [fold(by.column), by.timezone, by.format, data.query]
        if unit and unit.max_windows:
            # Who is kept in which window depends on all of these, and on the windows up to the last charged.
            choice = digest([*axis, by.every, by.start, fold(unit.column), data.path])
            basis = self._prefixes[indexes[-1]]
            return Extent(axis=choice, labels=labels, max_windows=unit.max_windows, basis=basis)
        if by.every is None:
            return Extent(axis=digest([*axis, "labels"]), labels=labels)
        kind = ["times"] if by.timed else ["numbers", data.decimal]
        return Extent(axis=digest([*axis, *kind]), spans=_joined(windows))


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
