"""The scores of one column. Each is a function of the cells' excesses and of the pooled counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.exact.count.grid import PRESENT, cell_count, grid_of
from dpw_tasks.exact.scores.allowance import Level, mean_absolute
from dpw_tasks.exact.scores.omnibus import ranks
from dpw_tasks.exact.scores.omnibus.sizes import Sizes
from dpw_tasks.exact.scores.radius import clip_range

# Each family's share of a column's false alarms. Ordered categories can shift too.
_NUMBER_SHARES = {"shift": 0.34, "half-lines": 0.24, "cells": 0.08, "absent": 0.04, "level": 0.03}
_RANK_SHARES = {ranks.SPREAD: 0.17, ranks.HIGH: 0.04, ranks.LOW: 0.02, ranks.SKEW: 0.02, ranks.PEAKS: 0.02}
_CATEGORY_SHARES = {"shift": 0.1, "cells": 0.45, "absent": 0.1, "level": 0.35}
# Neighbouring scans move together, and most cells are empty: they err about as often as so many would.
_DISTINCT_HALF_LINES, _DISTINCT_CELLS = 12, 40
_NODES_IN_A_SCAN_CELL = 8


@dataclass(frozen=True)
class Layout:
    """Public facts about a column's cells, in the order of `count.grid`."""

    ranked_as: NDArray[np.intp]  # for each cell, the one that it counts as after clipping
    scanned_as: NDArray[np.intp]  # for each cell, the wider one that scans use
    numeric: bool
    zero: int | None = None  # the cell that holds 0

    @classmethod
    def of(cls, column: Column, rows: int, alpha: float) -> "Layout":
        cells = np.arange(cell_count(column))
        if column.categories:
            return cls(cells, cells, numeric=False)
        grid = grid_of(column)
        low, high, zero = np.searchsorted(grid.edges, [*clip_range(column, rows, alpha), 0.0])
        clipped = np.concatenate([np.clip(cells[PRESENT], low, high), cells[-2:]])
        # The offset puts round numbers of scales inside a scan's cell, and the anchor in one of its own.
        wide = (clipped[PRESENT] + _NODES_IN_A_SCAN_CELL // 2) // _NODES_IN_A_SCAN_CELL
        wide -= wide[0]
        scanned = np.concatenate([wide, wide[-1] + [1, 2]])
        return cls(clipped, scanned, numeric=True, zero=int(zero) if low <= zero <= high else None)


class ColumnScores:
    """Built from what every split shares: the pooled counts, or a known null's probabilities."""

    def __init__(self, layout: Layout, pooled: NDArray, sizes: Sizes) -> None:
        self._layout, self._sizes = layout, sizes
        # Empty cells have no excess in any split. They are skipped for speed; `_scan` stands in for them.
        self._used = np.flatnonzero(pooled) if sizes.reference else np.arange(len(pooled))
        self._used = np.union1d(self._used, [len(pooled) - 2, len(pooled) - 1])
        shares = np.bincount(layout.ranked_as, pooled, len(pooled)) / pooled.sum()
        self._present = shares[PRESENT]

        nonzero = self._present.copy()
        if layout.zero is not None:
            nonzero[layout.zero] = 0  # many zeros would take up most ranks; the other scores see them
        self._nonzero_share = nonzero.sum()
        self._rank_scores = list(_RANK_SHARES) if layout.numeric else []
        scores = np.zeros((len(pooled), 1 + len(self._rank_scores)))
        scores[PRESENT, 0] = ranks.mid_ranks(self._present, 1.0)
        for place, score in enumerate(self._rank_scores, start=1):
            scores[PRESENT, place] = score.of_cells(nonzero)
        if layout.zero is not None:
            scores[layout.zero, 1:] = 0
        self._scores = scores[layout.ranked_as[self._used]]

        self._starts = np.flatnonzero(np.diff(layout.scanned_as[self._used], prepend=-1))
        self._cell_shares = np.add.reduceat(pooled[self._used], self._starts) / pooled.sum()

    def sums(self, counts: NDArray) -> NDArray[np.float64]:
        """Linear in each row of counts: the rank scores' sums, then the counts in the scans' cells."""
        used = counts[:, self._used].astype(float)
        return np.hstack([used @ self._scores, np.add.reduceat(used, self._starts, axis=1)])

    def shift(self, excess: NDArray) -> NDArray[np.float64]:
        """Positive when the current side is higher. Sensitivity 1."""
        return excess[:, 0]

    def margin(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """The largest margin in each row of `excess`, which holds excesses of `sums`. Sensitivity 1."""
        return np.max(list(self.families(excess, level).values()), axis=0)

    def families(self, excess: NDArray, level: Level) -> dict[str, NDArray[np.float64]]:
        shares = _NUMBER_SHARES if self._layout.numeric else _CATEGORY_SHARES
        levels = {family: level.share(share) for family, share in shares.items()}
        cells, pooled = excess[:, self._scores.shape[1] :], self._cell_shares
        possible = int(self._layout.scanned_as[-1]) - 1
        distinct = possible if level.strict or not self._layout.numeric else _DISTINCT_CELLS
        margins = {
            "shift": self._shift_margin(excess, levels["shift"]),
            "cells": self._scan(cells[:, PRESENT], pooled[PRESENT], levels["cells"].share(1 / distinct)),
            "absent": self._scan(cells[:, -2:], pooled[-2:], levels["absent"].share(1 / 2)),
            "level": l1_margin(cells, pooled, self._sizes, levels["level"]),
        }
        if self._layout.numeric:
            distinct = 2 * possible if level.strict else _DISTINCT_HALF_LINES
            margins["half-lines"] = self._half_lines(
                cells[:, PRESENT], levels["half-lines"].share(1 / distinct)
            )
            margins["ranks"] = self._rank_margin(excess[:, 1 : self._scores.shape[1]], level)
        return margins

    def _shift_margin(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """One row moves a cube of a share by at most 3 / N, and the bracket too, as its terms offset."""
        variance = self._sizes.variance * (self._present.sum() ** 3 - np.sum(self._present**3)) / 12
        return level.margin(np.abs(self.shift(excess)), variance, 1.0, self._sizes.step / 4, parts=0.5)

    def _rank_margin(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """The variance is that without ties, which only lower it. One row moves the ranked share by 1 / N."""
        squares = np.array([score.moment(2) for score in self._rank_scores])
        return level.margin(
            np.abs(excess),
            self._sizes.variance * self._nonzero_share * squares,
            [score.sensitivity(self._sizes) for score in self._rank_scores],
            self._sizes.step * squares.max(),
            parts=np.array(list(_RANK_SHARES.values())) / 2,
        ).max(axis=1)

    def _scan(self, excess: NDArray, shares: NDArray, level: Level) -> NDArray[np.float64]:
        """Over fixed sets of cells, and the empty set. One row moves an excess by 1 and a share by 1 / N."""
        variance = self._sizes.variance * np.maximum(shares * (1 - shares), 0)
        empty = level.margin(0.0, 0.0, 1.0, self._sizes.step, parts=0.5)
        return level.margin(np.abs(excess), variance, 1.0, self._sizes.step, parts=0.5).max(
            axis=1, initial=float(empty)
        )

    def _half_lines(self, cells: NDArray, level: Level) -> NDArray[np.float64]:
        shares = self._cell_shares[PRESENT]
        lower = self._scan(np.cumsum(cells, axis=1), np.cumsum(shares), level)
        if self._sizes.reference and not self._cell_shares[-2:].any():
            return lower  # with no absent value, the upper half-lines are these, mirrored
        return np.maximum(
            lower, self._scan(np.cumsum(cells[:, ::-1], axis=1), np.cumsum(shares[::-1]), level)
        )


def l1_margin(excess: NDArray, shares: NDArray, sizes: Sizes, level: Level) -> NDArray[np.float64]:
    """The paper's l1 distance on one partition, less its mean under the null. Sensitivity 1.

    One row moves two cells. In each it moves the excess by at most 1, and the variance by at most `step`,
    which moves the mean by at most the root of `step`, or twice `step`.
    """
    expected = mean_absolute(sizes.variance * np.maximum(shares * (1 - shares), 0)).sum()
    sensitivity = 2 + 2 * min(2 * sizes.step, sizes.step**0.5)
    # The norm's variance is at most `variance`, and near half of it unless the cells are very few.
    variance = sizes.variance * (1 if level.strict else 0.5)
    return level.margin(np.abs(excess).sum(axis=1) - expected, variance, sensitivity)
