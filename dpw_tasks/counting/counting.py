"""Read shards once, on several threads, and count each row into the histograms that want it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from queue import LifoQueue

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.counting.readers import Readers
from dpw_tasks.counting.resize import kept
from dpw_tasks.counting.shuffle import Shuffler
from dpw_tasks.counting.windows.shards import Shard
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources.rows import Rows

_SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(frozen=True, repr=False)
class HistogramRequest:
    """One histogram to make: of which windows, and with which cards: one for each of their rows."""

    binning: Binning
    windows: tuple[int, ...]
    deck: NDArray[np.int64]


def rows_changed() -> InputError:
    return InputError(
        "The data changed while it was being read: its rows no longer match their count. "
        "Run again when it is at rest."
    )


class _Counter:
    """Fills one request. Threads share its deck, and take turns with a few histograms."""

    def __init__(self, request: HistogramRequest, copies: int) -> None:
        self._binning = request.binning
        self._rows_due = int(request.deck.sum())
        self._shuffler = Shuffler(request.deck, np.random.default_rng())
        self._dealing = threading.Lock()
        # Last in, first out: a second copy is made only when two threads want one at once.
        self._free: LifoQueue[Histogram | None] = LifoQueue()
        for _ in range(copies):
            self._free.put(None)

    def add(self, rows: Rows, rng: np.random.Generator) -> None:
        with self._dealing:
            if rows.size > self._rows_due:
                raise rows_changed()
            self._rows_due -= rows.size
            slices = self._shuffler.deal(rows.size)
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
        copies = [self._free.get() for _ in range(self._free.qsize())]
        first, *others = [histogram for histogram in copies if histogram is not None] or [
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
    copies: int = 1,
    advance: Callable[[int], None] = lambda rows: None,
) -> list[Histogram]:
    """A histogram for each request, whose deck must hold one card for each of its rows in these shards.

    Memory is a batch for each thread, and at most `copies` histograms for each request. `advance` hears, on
    the calling thread, how many more rows have been read.
    """
    counters = [_Counter(request, copies) for request in requests]
    counters_of: dict[int, list[_Counter]] = {}
    for request, counter in zip(requests, counters, strict=True):
        for window in request.windows:
            counters_of.setdefault(window, []).append(counter)
    readers = Readers(shards, set(counters_of))
    rows_read = [0] * threads

    def count_batches(thread: int) -> None:
        rng = np.random.default_rng()
        with closing(readers):  # one thread's error stops the others
            for batch in iter(readers.take, None):
                for window, rows in _by_window(*batch):
                    for counter in counters_of[window]:
                        counter.add(rows, rng)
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
    return [counter.finish() for counter in counters]
