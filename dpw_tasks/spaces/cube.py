"""A box, cut in three along each axis at each level."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.errors import InputError
from dpw_tasks.spaces.base import DEEPEST, Cells, Space

# Keeps edges off round numbers, where rounding could put a discrete null's mass and its rows in two cells.
_NUDGE = 1e-10 * math.pi
_MOST_AXES = 39  # 3^39 cells can be numbered in 64 bits


def inner_edges(low: float, high: float, cells: int) -> NDArray[np.float64]:
    """The edges between equal cells. A cell holds its upper edge, as a distribution function does."""
    return low + (high - low) * (np.arange(1, cells) / cells + _NUDGE)


class Cube(Space):
    """The l1 metric, with each axis scaled to [0, 1]. Points outside are clipped.

    Columns with `bounds` form this space by default, for any number of columns.
    """

    def __init__(self, bounds: Mapping[str, tuple[float, float]]) -> None:
        if not 1 <= len(bounds) <= _MOST_AXES:
            raise InputError(f"A Cube takes 1 to {_MOST_AXES} axes. Columns with bounds need no space.")
        if not all(0 < high - low < math.inf for low, high in bounds.values()):
            raise InputError("Each axis of a Cube needs finite bounds, the lower one first.")
        self.bounds = dict(bounds)
        self.columns = tuple(bounds)
        self.diameter = float(len(bounds))
        self.depth = min(DEEPEST, _MOST_AXES // len(bounds))

    def size(self, level: int) -> int:
        return 3 ** (level * len(self.columns))

    def cells(self, points: NDArray, depth: int) -> list[Cells]:
        finest = [
            np.searchsorted(inner_edges(*bounds, 3**depth), values)
            for bounds, values in zip(self.bounds.values(), points.T, strict=True)
        ]
        return [
            np.asarray(
                np.ravel_multi_index(
                    [axis // 3 ** (depth - level) for axis in finest], [3**level] * len(finest)
                )
            )
            for level in range(1, depth + 1)
        ]
