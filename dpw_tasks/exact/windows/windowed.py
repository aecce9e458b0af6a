"""A table's windows and their sizes, from its window and unit columns alone. All of it is public."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config.data import Unit
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.exact.sources.source import side_by_side
from dpw_tasks.exact.sources.sql import Query
from dpw_tasks.exact.sources.table import Table
from dpw_tasks.exact.windows import units
from dpw_tasks.exact.windows.placement import NOWHERE, Placement, windowing_for
from dpw_tasks.exact.windows.scan import BatchCount, WindowScan
from dpw_tasks.exact.windows.shards import CHANGED, BatchPlace, Shard, span_of
from dpw_tasks.windows import Window

SHARD_ROWS = 2_000_000


@dataclass(frozen=True, repr=False, eq=False)
class WindowedTable:
    table: Table
    placement: Placement
    windows: tuple[Window, ...]  # those that have rows, in natural order
    shards: tuple[Shard, ...]
    counts: NDArray[np.int64]  # by shard and window
    notes: tuple[str, ...]  # for the operator: rows that were left out
    unreadable: dict[int, str]  # the windows with a file that lacks a column, and the words that say so

    def require_readable(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            if index in self.unreadable:
                label = self.windows[index].label
                raise InputError(f"The window {label} cannot be read. {self.unreadable[index]}")

    def sharing_rows_with(self, other: Table) -> tuple[int, ...]:
        """The windows that have rows in a file of the other table, by whatever name it is reached."""
        theirs = set().union(*(source.identities for source in other.sources))
        shared = [bool(shard.source.identities & theirs) for shard in self.shards]
        return tuple(np.flatnonzero(self.counts[shared].sum(axis=0)).tolist())

    def index(self, label: str | None) -> int:
        windowing = self.placement.windowing
        if windowing is None:
            if label is None:
                return 0
            raise InputError(f"There is no window {label}: this monitor has no data.window.")
        index = self.placement.index_of(windowing.key_of(label or ""))
        if index == NOWHERE:
            labels = [str(window.label) for window in self.windows]
            shown = labels if len(labels) <= 12 else [*labels[:6], "...", *labels[-6:]]
            known = f"The windows are {', '.join(shown)}." if labels else "No row lies in any window."
            raise InputError(f"There is no window {label} in {self.table.where}. {known}")
        return index

    def between(self, first: str, last: str) -> tuple[int, ...]:
        """The indexes of the windows from `first` to `last`, both included."""
        indexes = tuple(range(self.index(first), self.index(last) + 1))
        if not indexes:
            raise InputError(f"The window {first} comes after {last}: swap reference.from and reference.to.")
        return indexes

    def verify_unchanged(self) -> None:
        """Raise InputError if a file was written since it was opened. A query is checked as it is read."""
        for file in self.table.files:
            file.verify_unchanged()


def _groups(batch_counts: list[BatchCount]) -> Iterator[list[BatchCount]]:
    group: list[BatchCount] = []
    rows = 0
    for batch_count in batch_counts:
        if rows >= SHARD_ROWS and batch_count.span:
            yield group
            group, rows = [], 0
        group.append(batch_count)
        rows += batch_count.rows
    if group:
        yield group


def _shards(table: Table, batch_counts: list[list[BatchCount]], placement: Placement) -> Iterator[Shard]:
    for source, own in zip(table.sources, batch_counts, strict=True):
        for group in _groups(own):
            counts, batch_places = np.zeros(len(placement.keys) + 1, np.int64), []
            for batch_count in group:
                indexes = np.array([placement.index_of(key) for key in batch_count.counts], np.int32)
                np.add.at(counts, indexes, list(batch_count.counts.values()))
                batch_places.append(BatchPlace(batch_count.span, batch_count.rows, indexes))
            yield Shard(source, table.columns, placement, (), tuple(batch_places), counts[:-1])


def _pairs_in(shard: Shard, start: int) -> Iterator[units.Found]:
    source, data, row = shard.source, shard.source.request.data, 0
    for batch in source.read(
        [part.column for part in (data.window, data.unit) if part], span_of(shard.batch_places)
    ):
        rows, pairs = units.pairs_of(
            batch.cells, shard.placement.indexes(batch.cells, source.decimal), source
        )
        yield start + row + rows, pairs
        row += batch.cells.height
    if row != shard.rows and not isinstance(source, Query):
        raise InputError(CHANGED)


def _one_row_each(shards: list[Shard], unit: Unit) -> tuple[list[Shard], NDArray[np.int64], int]:
    """The shards with their kept rows; each window's people, kept or not; and how many rows name a person."""
    windows, live, named = len(shards[0].counts), isinstance(shards[0].source, Query), 0
    # Each shard's rows start at a multiple of 8, so that its bits are whole bytes.
    starts = np.cumsum([0, *(-(-shard.rows // 8) * 8 for shard in shards)])
    found = chain.from_iterable(map(_pairs_in, shards, starts.tolist()))
    counts, seen = np.zeros((len(shards), windows), np.int64), np.zeros(windows, np.int64)
    bits, kept = np.zeros(starts[-1] // 8, np.uint8), [np.empty(0, np.uint64)]
    for choice in units.choose(found, int(starts[-1]), windows, unit.max_windows):
        seen, named = seen + choice.seen, named + choice.considered
        if live:
            counts[0] += np.bincount(units.window_of(choice.pairs), minlength=windows)
            kept.append(choice.pairs)
            continue
        owners = np.searchsorted(starts[1:-1], choice.rows, side="right")
        np.add.at(counts.reshape(-1), owners * windows + units.window_of(choice.pairs), 1)
        np.add.at(bits, choice.rows >> 3, np.uint8(1) << (choice.rows & 7).astype(np.uint8))
    if live:
        return [replace(shards[0], counts=counts[0], kept_pairs=np.sort(np.concatenate(kept)))], seen, named
    each = zip(shards, counts, np.split(bits, starts[1:-1] // 8), strict=True)
    return [replace(shard, counts=own, kept_rows=flags) for shard, own, flags in each], seen, named


def _without_a_person(table: Table, rows: int, others: int) -> str:
    assert table.data.unit
    column = table.data.unit.column
    note = f"Rows left out, since their {column} is missing: {rows:,}."
    if not any(file.format == "csv" for file in table.files):
        return note
    note += (
        f" In a row with more or fewer fields than the header, {column} counts as missing, since another "
        "cell may have slipped into its place."
    )
    if not others:
        raise InputError(f"No row names a person. {note} Name every column, or put {column} first.")
    return note


@sealed
def split_into_windows(table: Table, now: datetime | None = None) -> WindowedTable:
    """`now` decides which windows of time are complete."""
    data = table.data
    scan = WindowScan(windowing_for(data.window) if data.window else None)
    batch_counts = side_by_side(scan.count_batches, table.sources)
    placement = Placement(scan.windowing, scan.keys())
    notes = [*table.notes, *scan.notes(chain.from_iterable(batch_counts))]
    shards = list(_shards(table, batch_counts, placement))
    unreadable = {
        index: "\n".join(shard.source.absent.values())
        for shard in shards
        if shard.source.absent
        for index in np.flatnonzero(shard.counts).tolist()
    }
    earlier = left_out = np.zeros(len(placement.keys), np.int64)
    if data.unit and (placed := sum(int(shard.counts.sum()) for shard in shards)):
        shards, seen, named = _one_row_each(shards, data.unit)
        if named < placed:
            notes.append(_without_a_person(table, placed - named, named))
        if data.unit.max_windows:
            earlier, left_out = np.cumsum(seen) - seen, seen - sum(shard.counts for shard in shards)
    counts = np.array([shard.counts for shard in shards], np.int64).reshape(len(shards), len(placement.keys))
    sizes, moment = counts.sum(axis=0).tolist(), now or datetime.now(UTC)
    windows = tuple(
        replace(scan.windowing.window(key, rows, moment), earlier=before, left_out=dropped)
        if scan.windowing
        else Window(None, rows)
        for key, rows, before, dropped in zip(
            placement.keys, sizes, earlier.tolist(), left_out.tolist(), strict=True
        )
    )
    # Only a query needs the windows' edges, and a shard is sent to workers.
    shards = [
        replace(shard, windows=windows) if isinstance(shard.source, Query) else shard for shard in shards
    ]
    windowed = WindowedTable(table, placement, windows, tuple(shards), counts, tuple(notes), unreadable)
    windowed.verify_unchanged()
    return windowed
