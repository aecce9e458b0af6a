"""Split a sample's rows into parts of given sizes, uniformly at random, however the rows arrive.

Each shard takes a hypergeometric share of the places that are left in each part, each batch takes such a
share of its shard's, and a batch's places are shuffled. So every partition has the same chance. Only the
number of rows is looked at, so neither a row's value nor its position can steer it.
"""

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled
from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.errors import sealed
from dpw_tasks.sources.rows import Rows

# Places drawn at a time: enough to repay the cost of a draw when a batch has few rows of a window.
_FEWEST_DRAWN = 8192


def hypergeometric(sizes: NDArray[np.int64], drawn: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """How many items of each part are among `drawn` taken without replacement.

    NumPy's own refuses a total of 10^9. Here each item is taken, or put back, independently with the chance
    that would reach the right number on average, until it is reached. No step tells one item from another,
    so all sets of that size are equally likely. Each step leaves about the square root of the gap.
    """
    if not 0 <= drawn <= sizes.sum():
        raise ValueError("cannot draw more items than the parts hold")
    taken = np.zeros_like(sizes)
    while short := drawn - taken.sum():
        source = sizes - taken if short > 0 else taken
        taken += np.sign(short) * rng.binomial(source, abs(short) / source.sum())
    return taken


@compiled()
def _shuffled(sizes: NDArray[np.int64], uniform: NDArray[np.float64]) -> NDArray[np.int32]:
    """Each part's number, as often as its size, in an inside-out Fisher-Yates shuffle."""
    parts = np.empty(len(uniform), np.int32)
    filled = 0
    for part in range(len(sizes)):
        for _ in range(sizes[part]):
            place = np.uint64(np.int64(uniform[filled] * (filled + 1)))
            parts[filled] = parts[place]
            parts[place] = part
            filled += 1
    return parts


class RandomPartition:
    """Assigns rows to parts as they come, and holds only a batch's worth of places at a time."""

    def __init__(self, sizes: NDArray[np.int64], rng: np.random.Generator) -> None:
        self._undrawn = sizes.astype(np.int64)
        self._rng = rng
        self._drawn = np.empty(0, np.int32)

    def assign(self, rows: int) -> NDArray[np.int32]:
        """The parts of the next `rows` rows."""
        short = rows - len(self._drawn)
        if short > 0:
            places = max(short, min(_FEWEST_DRAWN, int(self._undrawn.sum())))
            self._drawn = np.concatenate([self._drawn, self._draw(places)])
        # The copy lets a large batch's places be freed.
        assigned, self._drawn = self._drawn[:rows], self._drawn[rows:].copy()
        return assigned

    def _draw(self, places: int) -> NDArray[np.int32]:
        sizes = hypergeometric(self._undrawn, places, self._rng)
        self._undrawn -= sizes
        if len(sizes) == 1:
            return np.zeros(places, np.int32)
        return _shuffled(sizes, self._rng.random(places))


@sealed
def count_rows(binning: Binning, rows: Rows, rng: np.random.Generator) -> Histogram:
    """Count a whole sample that is in memory."""
    histogram = binning.new_histogram()
    histogram.add(rows, RandomPartition(binning.slices, rng).assign(rows.size), rng)
    return histogram
