"""The product of the factors' partitions, with its cells numbered for counting."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.paper.minimax.factors import Factor
from dpw_tasks.sources.rows import Rows
from dpw_tasks.spaces.base import DEEPEST, Cells
from dpw_tasks.statistics.nulls import Null

MOST_CELLS = 65_521  # a prime, as the hash needs


def level_sizes(factors: Sequence[Factor]) -> list[int]:
    """N_j: the cells of each level, not counting the places of missing and invalid values."""
    return [math.prod(factor.size(level) for factor in factors) for level in range(1, DEEPEST + 1)]


class Partition:
    """A row's cell is the sum of its place in each factor times a stride, modulo the level's size.

    Up to `most_cells`, the strides give each cell a number of its own. Past that they are fixed at random,
    which hashes the cells: counts then stay bounded however many rows and columns there are.
    """

    def __init__(
        self, factors: Sequence[Factor], levels: Sequence[int], most_cells: int = MOST_CELLS
    ) -> None:
        self.factors, self.levels = factors, levels
        self.sizes: list[int] = []
        self._strides: list[list[int]] = []
        for level in levels:
            places = [factor.size(level) + factor.extra for factor in factors]
            self.sizes.append(min(math.prod(places), most_cells))
            if math.prod(places) <= most_cells:
                self._strides.append([math.prod(places[:index]) for index in range(len(places))])
            else:
                self._strides.append(
                    np.random.default_rng(level).integers(1, most_cells, len(places)).tolist()
                )

    def locate(self, rows: Rows) -> list[Cells]:
        """Each row's cell at each of the levels."""
        sums = [np.zeros(rows.size, np.int64) for _ in self.levels]
        for index, factor in enumerate(self.factors):
            places = factor.locate(rows, self.levels[-1])
            for total, level, strides in zip(sums, self.levels, self._strides, strict=True):
                total += places[level - 1] * strides[index]
        return [total % size for total, size in zip(sums, self.sizes, strict=True)]

    def probabilities(self, index: int, nulls: Mapping[str, Null]) -> NDArray[np.float64] | None:
        """Of each cell of the index-th level, for independent factors, if each factor knows its own."""
        size = self.sizes[index]
        joint = np.ones(1)
        for factor, stride in zip(self.factors, self._strides[index], strict=True):
            own = factor.probabilities(self.levels[index], nulls)
            if own is None:
                return None
            if stride == len(joint) and len(joint) * len(own) <= size:
                joint = np.outer(own, joint).ravel()
            else:  # a sum of independent numbers: convolve, and wrap around
                placed = np.bincount(np.arange(len(own)) * stride % size, own, size)
                length = 1 << (2 * size).bit_length()
                spread = np.fft.irfft(np.fft.rfft(joint, length) * np.fft.rfft(placed, length))
                joint = np.maximum(spread[:size] + spread[size : 2 * size], 0)
        return np.pad(joint, (0, size - len(joint))) / joint.sum()
