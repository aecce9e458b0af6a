"""Scores of how columns go together, on the rows of the two samples' heads."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dpw_tasks.config import Column
from dpw_tasks.exact.count.grid import PRESENT, cell_count, grid_of
from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.omnibus.column import l1_margin
from dpw_tasks.exact.scores.omnibus.ranks import RankScore
from dpw_tasks.exact.scores.omnibus.sizes import Sizes
from dpw_tasks.exact.scores.splits import Blocks

MOST_COLUMNS, _MOST_FOR_TRIPLES = 100, 12
_JOINT_DEPTH = 6
_SHARES = {2: 0.75, 3: 0.15, "joint": 0.1}
# Both rise from -1 to 1. The steeper one keeps a product of three from being mostly near zero.
_FACTORS = {
    2: RankScore(lambda rank: np.clip(1.25 * (2 * rank - 1), -1, 1)),
    3: RankScore(lambda rank: np.clip(3 * (2 * rank - 1), -1, 1)),
}
# A product of k factors. A row that moves factor j by d_j moves the other rows' factors j by |d_j| in all,
# as each steps one rank the same way. With its own term, that is |change of its product| + sum |d_j|, which
# is convex in each factor and so largest at -1 and 1: 2 + 2k for odd k, and 2k for even k. A factor that
# becomes absent goes to 0 and moves the others by at most 1 (see RankScore), which is no worse.
_SENSITIVITY = {2: 4.0, 3: 8.0}


class RelationScores:
    """Products of two and of three columns' rank scores, and the l1 distance on a joint partition."""

    def __init__(self, columns: Sequence[Column], current: NDArray, reference: NDArray) -> None:
        """Each head holds cells, columns by rows, in shuffled order. Only rows that fill a block are used."""
        self._columns = columns = columns[:MOST_COLUMNS]
        self.blocks = blocks = Blocks.for_sizes(current.shape[1], reference.shape[1])
        self.sizes = Sizes(blocks.current * blocks.size, blocks.reference * blocks.size)
        self._cells = np.hstack(
            [current[: len(columns), : self.sizes.current], reference[: len(columns), : self.sizes.reference]]
        )
        self.groups = {2: np.array(list(itertools.combinations(range(len(columns)), 2)))}
        if 3 <= len(columns) <= _MOST_FOR_TRIPLES:
            self.groups[3] = np.array(list(itertools.combinations(range(len(columns)), 3)))
        self._joint = self._joint_counts()
        self.sums = np.hstack([*map(self._products, self.groups), self._joint])  # one row a block

    def _products(self, order: int) -> NDArray[np.float64]:
        factors = np.empty(self._cells.shape)
        for factor, cells, column in zip(factors, self._cells, self._columns, strict=True):
            scores = np.zeros(cell_count(column))
            scores[PRESENT] = _FACTORS[order].of_cells(np.bincount(cells, minlength=len(scores))[PRESENT])
            factor[:] = scores[cells]
        by_block = factors.reshape(len(factors), -1, self.blocks.size).transpose(1, 0, 2)
        groups, last = self.groups[order], by_block.transpose(0, 2, 1)
        if order == 2:
            return (by_block @ last)[:, groups[:, 0], groups[:, 1]]
        parts = []
        for first in range(len(factors) - 2):
            _, second, third = groups[groups[:, 0] == first].T
            parts.append(((by_block * by_block[:, [first]]) @ last)[:, second, third])
        return np.hstack(parts)

    def _joint_counts(self) -> NDArray[np.int64]:
        """Counts on a partition that halves the declared range of one column after another."""
        codes = np.arange(self._cells.shape[1]) // self.blocks.size
        for depth in range(_JOINT_DEPTH):
            halvings, axis = divmod(depth, len(self._columns))
            upper = (_places(self._columns[axis]) * 2 ** (halvings + 1)).astype(int) % 2
            codes = 2 * codes + upper[self._cells[axis]]
        cells = (self.blocks.current + self.blocks.reference) << _JOINT_DEPTH
        return np.bincount(codes, minlength=cells).reshape(-1, 2**_JOINT_DEPTH)

    def products(self, excess: NDArray, order: int) -> NDArray[np.float64]:
        """The excess of each of `groups[order]`, scaled to a sensitivity of 1."""
        start = 0 if order == 2 else len(self.groups[2])
        return excess[:, start : start + len(self.groups[order])] / _SENSITIVITY[order]

    def product_variance(self, order: int, strict: bool) -> float:
        """Of `products`: for independent columns, or else Hoelder's bound, which holds for any."""
        factor = _FACTORS[order]
        square = factor.moment(2 * order) if strict else factor.moment(2) ** order
        return self.sizes.variance * square / _SENSITIVITY[order] ** 2

    def correlation(self, pair_excess: float) -> float:
        """One of the pairs' `products`, as a change in the correlation of the two columns' scores."""
        return pair_excess * _SENSITIVITY[2] / (self.sizes.smaller * _FACTORS[2].moment(2))

    def product_margins(self, excess: NDArray, order: int, level: Level) -> NDArray[np.float64]:
        variance, parts = self.product_variance(order, level.strict), 0.5 / len(self.groups[order])
        return level.margin(np.abs(self.products(excess, order)), variance, 1.0, parts=parts)

    def margin(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """The largest margin in each row of `excess`, which holds excesses of `sums`. Sensitivity 1."""
        margins = [self.product_margins(excess, k, level.share(_SHARES[k])).max(axis=1) for k in self.groups]
        cells, shares = excess[:, -(2**_JOINT_DEPTH) :], self._joint.sum(axis=0) / self.sizes.pooled
        each = level.share(_SHARES["joint"] / (_JOINT_DEPTH - 1))
        while len(shares) > 2:
            margins.append(l1_margin(cells, shares, self.sizes, each))
            cells, shares = cells[:, ::2] + cells[:, 1::2], shares[::2] + shares[1::2]
        return np.max(margins, axis=0)

    def true_excess(self) -> NDArray[np.float64]:
        return self.sizes.excess(self.sums[: self.blocks.current].sum(axis=0), self.sums.sum(axis=0))[None]


def _places(column: Column) -> NDArray[np.float64]:
    """Each cell's place in [0, 1), by the config alone. Absent values are at 0."""
    if column.categories:
        places = np.arange(len(column.categories) + 1) / len(column.categories)
    elif column.tail:
        places = expit((grid_of(column).nodes - column.tail.center) / (0.6 * column.tail.scale))
    else:
        grid = grid_of(column)
        places = (grid.nodes - grid.low) / (grid.high - grid.low)
    return np.concatenate([np.clip(places, 0, math.nextafter(1, 0)), [0, 0]])
