"""Share shards among threads, a batch at a time."""

import threading
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.exact.rows import Rows
from dpw_tasks.exact.sources.columnar import Columnar
from dpw_tasks.exact.windows.shards import Shard

# polars decodes a columnar shard on all cores, ahead of its use. This caps the cells of those that are open.
_CELLS_READ_AHEAD = 48_000_000

Batch = tuple[Rows, int | NDArray[np.int32]]


def _most_open(shards: Sequence[Shard]) -> int:
    columnar = (shard for shard in shards if isinstance(shard.source, Columnar))
    largest = max((sum(shard.sizes.values()) * len(shard.columns) for shard in columnar), default=0)
    return max(1, _CELLS_READ_AHEAD // max(1, largest))


def _read(shard: Shard, wanted: set[int]) -> Generator[Batch, None, None]:
    yield from shard.batches(wanted)


class Readers:
    """A thread gives its reader back before it counts, and the next thread takes that one first.

    So one large shard keeps every thread busy, and no more shards are open than there are threads.
    """

    def __init__(self, shards: Sequence[Shard], wanted: set[int]) -> None:
        self._unopened = [_read(shard, wanted) for shard in reversed(shards)]
        self._most_open = _most_open(shards)
        self._idle: list[Generator[Batch, None, None]] = []
        self._busy = 0
        self._closed = False
        self._changed = threading.Condition()

    def take(self) -> Batch | None:
        """The next batch, or None when there will be no more."""
        while reader := self._borrow():
            batch = next(reader, None)
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()
                if batch is not None:
                    self._idle.append(reader)
                    return batch
        return None

    def _borrow(self) -> Generator[Batch, None, None] | None:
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
