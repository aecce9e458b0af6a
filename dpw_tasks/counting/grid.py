"""The cells that a column is counted in. The config alone decides them.

Every column's last two cells hold its missing and its invalid values. Before them come its categories and
the cell for unlisted ones, or the nodes of its grid. A grid's first and last nodes take only the values
that lie below and above the declared range.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config.columns import Column
from dpw_tasks.counting.kernels import FRACTION_BITS, nearby_nodes
from dpw_tasks.sources.rows import INVALID, Numbers

BELOW_CELL, ABOVE_CELL, MISSING_CELL, INVALID_CELL = 0, -3, -2, -1
PRESENT = slice(None, MISSING_CELL)

# Rounding to the nearest node turns just off the halfway point, so that no round number lies on an edge.
NEAREST = 2 ** (FRACTION_BITS - 1) + 314_159
OCTAVES = 8


@dataclass(frozen=True)
class Grid:
    """Nodes spaced like floating-point numbers: close together at the anchor, and wider with distance.

    Declared ranges are often far too wide, and the data then sits near zero or near the declared centre.
    """

    low: float
    high: float
    anchor: float
    octave_bits: int

    @functools.cached_property
    def per_unit(self) -> float:
        return (2**OCTAVES - 1) / max(self.high - self.anchor, self.anchor - self.low)

    def _distances(self, reach: float) -> NDArray[np.float64]:
        """From the anchor to each node on one side, up to the first at or past `reach`."""
        octave, step = np.divmod(np.arange((OCTAVES << self.octave_bits) + 1), 1 << self.octave_bits)
        distances = (2.0**octave * (1 + step / 2**self.octave_bits) - 1) / self.per_unit
        return distances[: np.searchsorted(distances, reach) + 1]

    @functools.cached_property
    def middle(self) -> int:
        return len(self._distances(self.anchor - self.low)) - 1

    @functools.cached_property
    def nodes(self) -> NDArray[np.float64]:
        """The two outermost at each end may lie just outside the range."""
        first, last = np.nextafter(self._inner[[0, -1]], [-math.inf, math.inf])
        return np.concatenate([[first], self._inner, [last]])

    @functools.cached_property
    def _inner(self) -> NDArray[np.float64]:
        below, above = self._distances(self.anchor - self.low), self._distances(self.high - self.anchor)
        return self.anchor + np.concatenate([-below[:0:-1], above])

    @functools.cached_property
    def edges(self) -> NDArray[np.float64]:
        """Where rounding to the nearest node turns from each node to the next."""
        outward = 1 - NEAREST / 2**FRACTION_BITS
        below_anchor, least = (
            np.arange(len(self._inner) - 1) < self.middle,
            np.nextafter(self.low, -math.inf),
        )
        inner = self._inner[:-1] + np.diff(self._inner) * np.where(below_anchor, 1 - outward, outward)
        return np.concatenate([[least], inner.clip(least, self.high), [self.high]])

    def cells(self, numbers: Numbers, fractions: NDArray[np.uint32]) -> NDArray[np.uint16]:
        """Each row's cell, from that row's value and fraction alone.

        With `NEAREST` for every fraction, a value goes to its nearest node. With uniform fractions it goes
        to one of the two around it, and is right on average. That kind of rounding cannot widen a W1
        distance: a function that is 1-Lipschitz on the nodes stays so when they are joined by lines.
        """
        missing = len(self.nodes)
        cells = nearby_nodes(
            numbers.values, fractions, self.low, self.high, self.anchor, self.per_unit, self.octave_bits,
            self.middle + 1, missing,
        )  # fmt: skip
        if numbers.invalid is not None:
            cells[numbers.invalid] = missing + 1
        return cells


@functools.lru_cache(maxsize=2048)
def _grid(low: float, high: float, anchor: float, octave_bits: int) -> Grid:
    return Grid(low, high, anchor, octave_bits)


def grid_of(column: Column) -> Grid:
    """1,027 to 2,051 nodes. Tests clip those of a tail to the paper's radius."""
    low, high = column.declared_range
    if column.tail:
        return _grid(low, high, column.tail.center, 6)
    return _grid(low, high, min(max(0.0, low), high), 7)


def cell_count(column: Column) -> int:
    return len(column.categories) + INVALID + 1 if column.categories else len(grid_of(column).nodes) + 2
