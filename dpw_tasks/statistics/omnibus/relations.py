"""Scores of how columns go together, on the rows of the two samples' subsamples.

Claim. One row moves `RelationScores.margin` by at most 1, in every split.

1. The shuffle picks the subsamples and their blocks without reading a value, so at most one row differs.
2. Each product is divided by its sensitivity (`products`), and has a public allowance.
3. The score of discordant rows is too (`discordant`).
4. The config fixes the joint partitions, so `l1_margin` applies to each.
5. The margin is the largest of these, over a list that the config fixes.

Test: test_no_relation_moves_by_more_than_one.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import PRESENT, cell_count, grid_of
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.omnibus import kernels, products, ranks
from dpw_tasks.statistics.omnibus.column import l1_margin
from dpw_tasks.statistics.omnibus.discordant import DiscordantRows
from dpw_tasks.statistics.omnibus.products import Product
from dpw_tasks.statistics.omnibus.sizes import Sizes, blocks_for

# Correlations are tested among so many columns, and other pairs' scores among so many.
MOST_COLUMNS, _MOST_FOR_OTHER_PAIRS, _MOST_FOR_TRIPLES = 100, 30, 12
_JOINT_DEPTH = 6
_EXCESSES_AT_ONCE = 1_000_000
# Shares of the relations' false alarms.
_PRODUCT_SHARES = {
    products.CORRELATION: 0.55,
    products.INTERACTION: 0.12,
    products.SPREAD_BY_LEVEL: 0.15,
    products.SPREAD_BY_SPREAD: 0.03,
}
_DISCORDANT_SHARE, _JOINT_SHARE = 0.1, 0.05


class RelationScores:
    """Products of columns' rank scores, discordant rows, and the l1 distance on a joint partition."""

    def __init__(self, columns: Sequence[Column], current: NDArray, reference: NDArray) -> None:
        """Each subsample holds cells, columns by rows, shuffled. Only rows that fill a block are used."""
        self._columns = columns = columns[:MOST_COLUMNS]
        self.blocks = blocks = blocks_for(current.shape[1], reference.shape[1], len(columns))
        self.sizes = Sizes(blocks.current * blocks.size, blocks.reference * blocks.size)
        sides = (
            current[: len(columns), : self.sizes.current],
            reference[: len(columns), : self.sizes.reference],
        )
        self._cells = np.ascontiguousarray(np.hstack(sides))
        self._pooled = [
            np.bincount(cells, minlength=cell_count(column))[PRESENT]
            for cells, column in zip(self._cells, columns, strict=True)
        ]
        self.true_split = np.arange(blocks.current + blocks.reference)[None] < blocks.current

        paired = min(len(columns), _MOST_FOR_OTHER_PAIRS)
        widths = dict.fromkeys(_PRODUCT_SHARES, paired) | {products.CORRELATION: len(columns)}
        if not 3 <= len(columns) <= _MOST_FOR_TRIPLES:
            del widths[products.INTERACTION]
        self.groups = {product: product.groups(width) for product, width in widths.items()}
        values = {
            factor: self._of_rows(factor.of_cells, len(columns), absent=0.0).reshape(
                len(columns), -1, blocks.size
            )
            for factor in {factor for product in widths for factor in product.factors}
        }
        self._sums = {
            product: product.block_sums(values, groups) / product.sensitivity
            for product, groups in self.groups.items()
        }
        self._joint = self._joint_counts()
        whole_ranks = self._of_rows(lambda counts: ranks.mid_ranks(counts, 0.5), paired, absent=math.nan)
        self.discordant = DiscordantRows(whole_ranks.astype(np.float32), self.sizes, blocks.size)

    def _of_rows(self, of_cells: Callable[[NDArray], NDArray], columns: int, absent: float) -> NDArray:
        """Each row's score in each of the first columns, from a function of their pooled counts."""
        values = np.empty((columns, self._cells.shape[1]))
        for scores, cells, pooled in zip(values, self._cells, self._pooled, strict=False):
            kernels.look_up(scores, np.append(of_cells(pooled), [absent, absent]), cells)
        return values

    def _joint_counts(self) -> NDArray[np.int64]:
        """Counts on a partition that halves the declared range of one column after another."""
        blocks, codes = self.blocks.current + self.blocks.reference, np.zeros(self._cells.shape[1], np.uint8)
        for depth in range(_JOINT_DEPTH):
            halvings, axis = divmod(depth, len(self._columns))
            upper = (_places(self._columns[axis]) * 2 ** (halvings + 1)).astype(int) % 2
            codes = 2 * codes + upper.astype(np.uint8).take(self._cells[axis])
        cells = codes.reshape(blocks, -1) + (np.arange(blocks) << _JOINT_DEPTH)[:, None]
        return np.bincount(cells.ravel(), minlength=blocks << _JOINT_DEPTH).reshape(blocks, -1)

    def products(self, product: Product, splits: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The excess of each of its groups in each split, scaled to a sensitivity of 1."""
        return self.sizes.weights(splits) @ self._sums[product]

    def product_variance(self, product: Product, strict: bool) -> float:
        return self.sizes.variance * product.mean_square(strict) / product.sensitivity**2

    def correlation(self, product: Product, excess: float) -> float:
        """One of a pair's `products`, as a change in the correlation of its two factors."""
        return excess * product.sensitivity / (self.sizes.smaller * product.mean_square(strict=False) ** 0.5)

    def product_margin(self, product: Product, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """Of some of `products`, each tested on one side."""
        variance, parts = self.product_variance(product, level.strict), 0.5 / len(self.groups[product])
        return level.margin(excess, variance, 1.0, parts=parts)

    def margin(self, splits: NDArray[np.bool_], level: Level) -> NDArray[np.float64]:
        """The largest margin in each split of the blocks. Sensitivity 1."""
        at_once = _EXCESSES_AT_ONCE // max(splits.shape[1], *map(len, self.groups.values()))
        starts = range(0, len(splits), at_once)
        return np.concatenate([self._margin(splits[start : start + at_once], level) for start in starts])

    def _margin(self, splits: NDArray[np.bool_], level: Level) -> NDArray[np.float64]:
        margins = [self.discordant.margin(self.discordant.largest(splits), level.share(_DISCORDANT_SHARE))]
        weights = self.sizes.weights(splits)
        for product, sums in self._sums.items():
            largest = kernels.largest_margin(sums.T @ weights.T, np.zeros(sums.shape[1]), 1.0, False)
            margins.append(self.product_margin(product, largest, level.share(_PRODUCT_SHARES[product])))
        cells, shares = (self._joint.T @ weights.T).T, self._joint.sum(axis=0) / self.sizes.pooled
        each = level.share(_JOINT_SHARE / (_JOINT_DEPTH - 1))
        while len(shares) > 2:
            margins.append(l1_margin(cells, shares, self.sizes, each))
            cells, shares = cells[:, ::2] + cells[:, 1::2], shares[::2] + shares[1::2]
        return functools.reduce(np.maximum, margins)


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
