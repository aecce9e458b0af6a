"""Rows that may have changed window, as far as public facts can show it.

The ledger knows rows only by their windows. So it keeps the row counts that it last saw, and when a charged
window has fewer, it takes the missing rows to be in any other window.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Connection, delete, insert, select, update

from dpw_tasks.store.periods import Span
from dpw_tasks.store.spending import ALWAYS, Extent, Place, Sizes, Spending, TableFacts
from dpw_tasks.store.tables import window_sizes
from dpw_tasks.windows import label_meaning

_RECALLED = "recalled"
ADVICE = (
    "Rows that leave a charged window may be in another now, so later charges add to earlier ones. "
    "If rows are only ever deleted, and never change window, set data.window.immutable: true."
)


@dataclass(frozen=True)
class Loss:
    extent: Extent
    reason: str


def find(db: Connection, dataset: str, table: TableFacts, spending: Spending) -> Loss | None:
    """What the table has lost since the ledger last saw it."""
    now, axis = table.sizes, _axis(table, spending)
    if now is None or _is_known(db, dataset, axis, now):
        return None
    lost: dict[Place, str] = {}
    blind, counted = now.rows is None, now.rows or {}
    for seen in db.execute(select(window_sizes).filter_by(dataset=dataset, axis=axis)):
        before = _read(seen.sizes)
        missing = {
            place: rows for place, rows in _shortfalls(before, counted) if spending.is_charged(axis, place)
        }
        # A frame that lacks a charged window is a batch, and no picture of the whole table.
        if now.of_frame and (len(counted) < 2 or any(rows == before.get(p) for p, rows in missing.items())):
            blind = True
        # Windows that `start` or `labels` has newly left out are not gone, if their rows can still be there.
        elif now.rows is not None and (seen.view == now.view or sum(missing.values()) > now.left_out):
            labels = {**now.labels, **seen.labels}
            lost |= {place: labels[str(place)] for place in missing}
    if lost:
        first, *others = (lost[place] for place in sorted(lost))
        reason = f"The window {first} has lost rows since it was charged"
        reason += f", as {'has' if len(others) == 1 else 'have'} {len(others):,} more." if others else "."
        times = tuple(place for place in lost if not isinstance(place, str))
        return Loss(Extent(axis=axis, times=times), reason)
    if blind and now.last_change and spending.is_charged(axis, None):
        reason = f"Windows are on {now.last_change}, which is named like the time of a row's last change."
        return Loss(Extent(axis=axis, times=(ALWAYS,)), reason)
    return None


def remember(db: Connection, dataset: str, table: TableFacts, spending: Spending, afresh: bool) -> None:
    """`afresh` forgets what monitors with other windows saw, so that one loss is entered once."""
    now, axis = table.sizes, _axis(table, spending)
    if now is None or (not afresh and _is_known(db, dataset, axis, now)):
        return
    key = {"dataset": dataset, "axis": axis}
    replaced = delete(window_sizes).filter_by(**key)
    if not afresh:
        replaced = replaced.where((window_sizes.c.view == now.view) | (window_sizes.c.reading == _RECALLED))
    rows, labels = Counter(now.rows), dict(now.labels)
    for seen in db.execute(replaced.returning(window_sizes.c.sizes, window_sizes.c.labels)).all():
        if now.of_frame and not afresh:
            rows, labels = rows | Counter(_read(seen.sizes)), seen.labels | labels
    facts = {"view": now.view, "reading": now.reading, "sizes": list(rows.items()), "labels": labels}
    db.execute(insert(window_sizes).values(key | facts))


def recall(db: Connection, dataset: str, extent: Extent, label: str | None, entry: int) -> None:
    """Keep the row counts of a charge that the store had lost, until the table is next read."""
    key = {"dataset": dataset, "axis": extent.axis}
    db.execute(
        update(window_sizes).filter_by(**key).where(window_sizes.c.reading != _RECALLED).values(reading="")
    )
    labels = {str(place): label for place, _ in extent.sizes}
    facts = {"view": f"entry {entry}", "reading": _RECALLED, "sizes": extent.sizes, "labels": labels}
    db.execute(insert(window_sizes).values(key | facts))


def _axis(table: TableFacts, spending: Spending) -> str:
    return spending.axis_of(table.sources, table) or next(iter(table.sources), "")


def _is_known(db: Connection, dataset: str, axis: str, now: Sizes) -> bool:
    """Spares a backfill the comparison before each of its charges."""
    known = select(window_sizes.c.view).filter_by(dataset=dataset, axis=axis, reading=now.reading)
    return db.scalar(known) is not None


def _read(stored: list) -> dict[Place, int]:
    return {place if isinstance(place, str) else tuple(place): rows for place, rows in stored}


def _shortfalls(before: Mapping[Place, int], now: Mapping[Place, int]) -> Iterator[tuple[Place, int]]:
    """The places that surely have fewer rows, and how many. The two may be cut into different windows."""
    by_meaning: Counter[object] = Counter()
    for place, rows in now.items():
        by_meaning[label_meaning(place) if isinstance(place, str) else place] += rows
    earlier, current = _Spans(before), _Spans(now)
    for place, rows in before.items():
        most = by_meaning[label_meaning(place)] if isinstance(place, str) else current.touching(place)
        if most < rows:
            yield place, rows - most
    for place, rows in now.items():
        if not isinstance(place, str) and rows < (least := earlier.inside(place)):
            yield place, least - rows


class _Spans:
    """The rows of disjoint windows on a line."""

    def __init__(self, rows: Mapping[Place, int]) -> None:
        spans = sorted(place for place in rows if not isinstance(place, str))
        self._starts, self._ends = [start for start, _ in spans], [end for _, end in spans]
        self._sums = [0, *accumulate(rows[span] for span in spans)]

    def touching(self, span: Span) -> int:
        return self._sums[bisect_left(self._starts, span[1])] - self._sums[bisect_right(self._ends, span[0])]

    def inside(self, span: Span) -> int:
        return self._sums[bisect_right(self._ends, span[1])] - self._sums[bisect_left(self._starts, span[0])]
