"""The two loops that every cell passes through, compiled so that they keep up with the reader."""

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled

FRACTION_BITS = 32
_ONE = int(np.float64(1).view(np.int64))


@compiled()
def nearby_nodes(
    values: NDArray[np.float64],
    fractions: NDArray[np.uint32],
    low: float,
    high: float,
    anchor: float,
    per_unit: float,
    octave_bits: int,
    middle: int,
    missing: int,
) -> NDArray[np.uint16]:
    """Round each value to a node of its `Grid`. One outside the range gets an end node, and NaN `missing`.

    The leading bits of the float 1 + distance number the nodes, and the rest say how far the value lies
    towards the next. It moves on to that node if this and the row's fraction add up to one.
    """
    cells: NDArray = np.empty(len(values), np.uint16)
    dropped = 52 - octave_bits
    for row in range(len(values)):
        value = values[row]
        offset = min(max(value, low), high) - anchor
        bits = np.float64(1.0 + abs(offset) * per_unit).view(np.int64) - _ONE
        steps = (bits + (np.int64(fractions[row]) << (dropped - FRACTION_BITS))) >> dropped
        node = min(max(middle - steps if offset < 0 else middle + steps, 1), missing - 2)
        node = 0 if value < low else missing - 1 if value > high else node
        cells[row] = node if value == value else missing
    return cells


@compiled()
def add_counts(counts: NDArray, slices: NDArray[np.int32], cells: NDArray[np.uint16]) -> None:
    """Add one to `counts[slice, cell]` for each row. The caller has checked both ranges."""
    for row in range(len(cells)):
        counts[np.uint32(slices[row]), cells[row]] += 1
