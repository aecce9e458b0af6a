"""Read shards once, on several threads, and count each row into the histograms that want it."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from queue import LifoQueue

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.counting.counter import Advance, HistogramRequest, rows_changed
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.readers import Readers
from dpw_tasks.counting.resize import kept
from dpw_tasks.counting.shuffle import RandomPartition
from dpw_tasks.counting.windows.shards import Shard
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import sealed
from dpw_tasks.sources.rows import Rows

_SECONDS_BETWEEN_REPORTS = 0.1


class _Accumulator:
    """Fills one request. Threads share its partition, and take turns with a few histograms."""

    def __init__(self, request: HistogramRequest, replicas: int) -> None:
        self._binning = request.binning
        self._rows_due = int(request.part_sizes.sum())
        self._partition = RandomPartition(request.part_sizes, request.generator())
        self._assigning = threading.Lock()
        # Last in, first out: a second replica is made only when two threads want one at once.
        self._free: LifoQueue[Histogram | None] = LifoQueue()
        for _ in range(replicas):
            self._free.put(None)

    def add(self, rows: Rows, rng: np.random.Generator) -> None:
        with self._assigning:
            if rows.size > self._rows_due:
                raise rows_changed()
            self._rows_due -= rows.size
            slices = self._partition.assign(rows.size)
        histogram = self._free.get()
        try:
            if histogram is None:
                histogram = self._binning.new_histogram()
            histogram.add(*kept(rows, slices, self._binning), rng)
        finally:
            self._free.put(histogram)

    def finish(self) -> Histogram:
        if self._rows_due:
            raise rows_changed()
        replicas = [self._free.get() for _ in range(self._free.qsize())]
        first, *others = [histogram for histogram in replicas if histogram is not None] or [
            self._binning.new_histogram()
        ]
        for other in others:
            first.merge(other)
        return first


def _by_window(rows: Rows, windows: int | NDArray[np.int32]) -> Iterator[tuple[int, Rows]]:
    if not isinstance(windows, np.ndarray):
        yield windows, rows
        return
    if (windows[1:] < windows[:-1]).any():
        # NumPy sorts 16-bit keys by radix, many times faster than wider ones.
        order = np.argsort(windows.astype(np.min_scalar_type(windows.max())), kind="stable")
        rows, windows = rows[order], windows[order]
    starts = np.flatnonzero(np.diff(windows, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(windows)], strict=False):
        yield int(windows[start]), rows[start:end]


@sealed
def count_shards(
    shards: Sequence[Shard],
    requests: Sequence[HistogramRequest],
    *,
    threads: int = 1,
    replicas: int = 1,
    advance: Advance = lambda rows: None,
) -> list[Histogram]:
    """A histogram for each request, whose parts must add up to its rows in these shards.

    Memory is a batch for each thread, and at most `replicas` histograms for each request.
    """
    accumulators = [_Accumulator(request, replicas) for request in requests]
    accumulators_of: dict[int, list[_Accumulator]] = {}
    for request, accumulator in zip(requests, accumulators, strict=True):
        for window in request.windows:
            accumulators_of.setdefault(window, []).append(accumulator)
    readers = Readers(shards, set(accumulators_of))
    rows_read = [0] * threads

    def count_batches(thread: int) -> None:
        rng = np.random.default_rng()
        with closing(readers):  # one thread's error stops the others
            for batch in iter(readers.take, None):
                for window, rows in _by_window(*batch):
                    for accumulator in accumulators_of[window]:
                        accumulator.add(rows, rng)
                rows_read[thread] += batch[0].size

    with ThreadPoolExecutor(threads, "dpw-count") as pool, closing(readers):
        running = {pool.submit(count_batches, thread) for thread in range(threads)}
        reported = 0
        while running:
            finished, running = wait(running, _SECONDS_BETWEEN_REPORTS)
            for thread in finished:
                thread.result()
            fresh = sum(rows_read) - reported
            reported += fresh
            advance(fresh)
    return [accumulator.finish() for accumulator in accumulators]


@dataclass(frozen=True)
class LocalCounter:
    memory: int  # the bytes that the histograms of one pass may take

    def count(
        self, windowed: WindowedTable, requests: Sequence[HistogramRequest], advance: Advance
    ) -> list[Histogram]:
        threads = pl.thread_pool_size()  # follows the container's quota, and POLARS_MAX_THREADS
        needed = max(1, sum(request.binning.nbytes for request in requests))
        replicas = max(1, min(threads, self.memory // needed))
        wanted = {window for request in requests for window in request.windows}
        shards = [shard for shard in windowed.shards if shard.rows_in(wanted)]
        return count_shards(shards, requests, threads=threads, replicas=replicas, advance=advance)
