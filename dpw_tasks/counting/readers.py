"""Share shards among threads, a batch at a time."""

import threading
from collections.abc import Generator, Sequence

import polars as pl

from dpw_tasks.counting.windows.placement import Indexes
from dpw_tasks.counting.windows.shards import Shard, bundled, joined, span_of
from dpw_tasks.sources.columnar import Columnar
from dpw_tasks.sources.rows import Rows

# polars decodes a columnar shard on all cores, ahead of its use. This caps the cells of those that are open.
_CELLS_READ_AHEAD = 48_000_000
_MOST_JOINED = 16

Batch = tuple[Rows, int | Indexes]
Reader = Generator[tuple[Shard, pl.DataFrame, int | Indexes], None, None]


def _continues(last: Shard, shard: Shard) -> bool:
    if shard.source is not last.source or not isinstance(shard.source, Columnar):
        return False
    before, after = span_of(last.batch_places), span_of(shard.batch_places)
    return bool(before and after and before[1] == after[0])


def _in_long_scans(shards: Sequence[Shard]) -> list[Shard]:
    """Two scans of a columnar file each decode the row group that they share, and each takes fresh memory."""
    runs: list[list[Shard]] = []
    for shard in shards:
        if runs and len(runs[-1]) < _MOST_JOINED and _continues(runs[-1][-1], shard):
            runs[-1].append(shard)
        else:
            runs.append([shard])
    return [joined(run) for run in runs]


def _most_open(shards: Sequence[Shard]) -> int:
    columnar = (shard for shard in shards if isinstance(shard.source, Columnar))
    largest = max((sum(shard.sizes.values()) * len(shard.columns) for shard in columnar), default=0)
    return max(1, _CELLS_READ_AHEAD // max(1, largest))


def _read(shard: Shard, wanted: set[int]) -> Reader:
    for cells, windows in shard.cells(wanted):
        yield shard, cells, windows


class Readers:
    """A thread gives its reader back before it parses and counts, and the next thread takes that one first.

    So one large shard keeps every thread busy, and no more shards are open than there are threads.
    """

    def __init__(self, shards: Sequence[Shard], wanted: set[int]) -> None:
        shards = _in_long_scans([joined(run) for run in bundled(shards)])
        self._unopened = [_read(shard, wanted) for shard in reversed(shards)]
        self._most_open = _most_open(shards)
        self._idle: list[Reader] = []
        self._busy = 0
        self._closed = False
        self._changed = threading.Condition()

    def take(self) -> Batch | None:
        """The next batch, or None when there will be no more. Call it inside a sealed step."""
        while reader := self._borrow():
            batch = next(reader, None)
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()
                if batch is not None:
                    self._idle.append(reader)
            if batch is not None:
                shard, cells, windows = batch
                return shard.parsed(cells), windows
        return None

    def _borrow(self) -> Reader | None:
        with self._changed:
            while not self._closed and (self._idle or self._unopened or self._busy):
                if self._idle or (self._unopened and self._busy < self._most_open):
                    self._busy += 1
                    return (self._idle or self._unopened).pop()
                self._changed.wait()
        return None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            while self._idle:
                self._idle.pop().close()
