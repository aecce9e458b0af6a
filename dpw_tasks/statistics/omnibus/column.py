"""The scores of one column. Each is a function of the cells' excesses and of the pooled counts.

Claim. One row moves each of `ColumnScores.families` by at most 1, and so their maximum too.

1. Each is a maximum of `Level.margin`s, over a list that the config fixes. Such a margin moves by at most 1,
   given true bounds on how far one row moves its score and its variance. The other steps give those bounds.
2. Shift. The score moves by 1 (`ranks.mid_ranks`). Its variance is `variance` B / 12, where B = P^3 - sum p^3
   for the present cells' pooled shares p, and P is their sum. The slope of B in one share is 3 (P^2 - p^2),
   which lies in [0, 3], and it is 0 for an absent cell. The row takes 1/N from one share and gives it to
   another, so B moves by a difference of two such slopes over N: at most 3/N. That is `step` / 4.
3. Ranks. The score moves by `RankScore.sensitivity`. Its variance is `variance` times the pooled share that
   is ranked times the mean of f^2, so by (b) it moves by `step` times that mean.
4. Cells, absent and half-lines. These are fixed sets of cells, so (a) and (b) give 1 and `step`.
5. Level: see `l1_margin`.
6. Cells with no pooled row are skipped, which changes nothing. They add 0 to every sum. A set that is empty
   has the margin of the empty set, which is always in the list. A half-line that ends on one holds the same
   rows as a shorter one. With no absent row, each upper half-line has the margin of the lower one beside it.

Test: test_no_family_of_a_column_moves_by_more_than_one.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import PRESENT, cell_count, grid_of
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.statistics.allowance import Level, mean_absolute, whole_sensitivity
from dpw_tasks.statistics.omnibus import kernels, ranks
from dpw_tasks.statistics.omnibus.sizes import Sizes

# Each family's share of a column's false alarms. Ordered categories can shift too.
_NUMBER_SHARES = {"shift": 0.34, "half-lines": 0.24, "cells": 0.08, "absent": 0.04, "level": 0.03}
_RANK_SHARES = {ranks.SPREAD: 0.17, ranks.HIGH: 0.04, ranks.LOW: 0.02, ranks.SKEW: 0.02, ranks.PEAKS: 0.02}
_RANK_SQUARES = np.array([score.moment(2) for score in _RANK_SHARES])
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
        if column.categories:
            cells = np.arange(cell_count(column))
            return cls(cells, cells, numeric=False)
        places = grid_of(column).edges.searchsorted([*clip_range(column, rows, alpha), 0.0])
        return cls._of_numbers(cell_count(column), *places.tolist())

    @classmethod
    @functools.lru_cache(maxsize=256)
    def _of_numbers(cls, count: int, low: int, high: int, zero: int) -> "Layout":
        cells = np.arange(count)
        clipped = np.concatenate([np.clip(cells[PRESENT], low, high), cells[-2:]])
        # The offset puts round numbers of scales inside a scan's cell, and the anchor in one of its own.
        wide = (clipped[PRESENT] + _NODES_IN_A_SCAN_CELL // 2) // _NODES_IN_A_SCAN_CELL
        wide -= wide[0]
        scanned = np.concatenate([wide, wide[-1] + [1, 2]])
        return cls(clipped, scanned, numeric=True, zero=zero if low <= zero <= high else None)

    @property
    def scanned_cells(self) -> int:
        return int(self.scanned_as[-1]) + 1


class ColumnScores:
    """Built from what every split shares: the pooled counts, or a known null's probabilities."""

    def __init__(self, layout: Layout, pooled: NDArray, sizes: Sizes) -> None:
        self._layout, self._sizes = layout, sizes
        used = pooled > 0 if sizes.reference else np.ones(len(pooled), bool)
        used[-2:] = True
        self._used = np.flatnonzero(used)
        shares = np.bincount(layout.ranked_as, pooled, len(pooled)) / pooled.sum()
        self._present = shares[PRESENT]

        nonzero = self._present.copy()
        if layout.zero is not None:
            nonzero[layout.zero] = 0  # many zeros would take up most ranks; the other scores see them
        self._nonzero_share = nonzero.sum()
        rank_scores = list(_RANK_SHARES) if layout.numeric else []
        self._ranked = 1 + len(rank_scores)
        scores = np.zeros((self._ranked, len(pooled)))
        scores[0, PRESENT] = ranks.mid_ranks(self._present, 1.0)
        for place, score in enumerate(rank_scores, start=1):
            scores[place, PRESENT] = score.of_cells(nonzero)
        if layout.zero is not None:
            scores[1:, layout.zero] = 0
        self._scores = scores.take(layout.ranked_as, axis=1)

        scanned, opens = layout.scanned_as[self._used], np.ones(len(self._used), bool)
        opens[1:] = scanned[1:] > scanned[:-1]
        self._width = self._ranked + np.count_nonzero(opens)
        self._place_in_sums = np.zeros(len(pooled), np.uintp)
        self._place_in_sums[self._used] = self._ranked + np.cumsum(opens) - 1
        self._cell_shares = np.add.reduceat(pooled[self._used], np.flatnonzero(opens)) / pooled.sum()

    def sums(self, counts: NDArray) -> NDArray[np.float64]:
        """Linear in each row of counts: the rank scores' sums, then the counts in the scans' cells."""
        assert counts.shape[1] == self._scores.shape[1]
        sums = np.zeros((len(counts), self._width))
        kernels.add_cells(sums, counts, self._used, self._scores, self._place_in_sums)
        return sums

    def block_sums(self, cells: NDArray[np.uint16], size: int, blocks: int) -> NDArray[np.float64]:
        """`sums` straight from rows' cells: for the first `blocks` runs of `size` rows, then for the rest."""
        sums = np.zeros((blocks + 1, self._width))
        kernels.add_rows(sums, np.ascontiguousarray(cells), size, self._scores, self._place_in_sums)
        return sums

    def shift(self, excess: NDArray) -> NDArray[np.float64]:
        """Positive when the current side is higher. Sensitivity 1."""
        return excess[:, 0]

    def margin(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """The largest margin in each row of `excess`, which holds excesses of `sums`. Sensitivity 1."""
        return functools.reduce(np.maximum, self.families(excess, level).values())

    def families(self, excess: NDArray, level: Level) -> dict[str, NDArray[np.float64]]:
        numeric = self._layout.numeric
        shares = _NUMBER_SHARES if numeric else _CATEGORY_SHARES
        levels = {family: level.share(share) for family, share in shares.items()}
        cells, pooled = excess[:, self._ranked :], self._cell_shares
        possible = self._layout.scanned_cells - 2
        distinct = possible if level.strict or not numeric else _DISTINCT_CELLS
        margins = {
            "shift": self._shift_margin(np.abs(self.shift(excess)), levels["shift"]),
            "cells": self._scan(cells[:, PRESENT], pooled[PRESENT], levels["cells"].share(1 / distinct)),
            "absent": self._scan(cells[:, -2:], pooled[-2:], levels["absent"].share(1 / 2)),
            "level": l1_margin(cells, pooled, self._sizes, levels["level"]),
        }
        if numeric:
            distinct = 2 * possible if level.strict else _DISTINCT_HALF_LINES
            margins["half-lines"] = self._half_lines(
                cells[:, PRESENT], levels["half-lines"].share(1 / distinct)
            )
            margins["ranks"] = self._rank_margins(np.abs(excess[:, 1 : self._ranked], order="F"), level).max(
                axis=1
            )
        return margins

    def one_sided(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """Of numbers: the margins of a move up and down, and of a wider and a narrower spread.

        Each is a margin of `families` with a sign in place of the absolute value, so has its sensitivity.
        """
        both, of_shift = np.vstack([excess[0], -excess[0]]), level.share(_NUMBER_SHARES["shift"])
        return np.append(
            self._shift_margin(self.shift(both), of_shift),
            self._rank_margins(both[:, 1 : self._ranked], level)[:, 0],
        )

    def _shift_margin(self, shift: NDArray, level: Level) -> NDArray[np.float64]:
        variance = self._sizes.variance * (self._present.sum() ** 3 - self._present**2 @ self._present) / 12
        return level.margin(shift, variance, 1.0, self._sizes.step / 4, parts=0.5)

    def _rank_margins(self, excess: NDArray, level: Level) -> NDArray[np.float64]:
        """The variance is that without ties, which only lower it."""
        return level.margin(
            excess,
            self._sizes.variance * self._nonzero_share * _RANK_SQUARES,
            np.array([score.sensitivity(self._sizes) for score in _RANK_SHARES]),
            self._sizes.step * _RANK_SQUARES.max(),
            parts=tuple(share / 2 for share in _RANK_SHARES.values()),
        )

    def _scan(self, excess: NDArray, shares: NDArray, level: Level, running: bool = False) -> NDArray:
        """Over the empty set and each cell, or if `running`, over each cell together with all before it."""
        shares, step = np.concatenate([shares.cumsum() if running else shares, [0.0]]), self._sizes.step
        variance = self._sizes.variance * np.maximum(shares * (1 - shares), 0)
        at_zero, slope = level.margin(0.0, variance, 1.0, step, parts=0.5), 1 / whole_sensitivity(1.0, step)
        return kernels.largest_margin(np.ascontiguousarray(excess.T), at_zero, slope, running)

    def _half_lines(self, cells: NDArray, level: Level) -> NDArray[np.float64]:
        shares = self._cell_shares[PRESENT]
        lower = self._scan(cells, shares, level, running=True)
        if self._sizes.reference and not self._cell_shares[-2:].any():
            return lower
        return np.maximum(lower, self._scan(cells[:, ::-1], shares[::-1], level, running=True))


def l1_margin(excess: NDArray, shares: NDArray, sizes: Sizes, level: Level) -> NDArray[np.float64]:
    """The paper's l1 distance on a fixed partition, less about its mean under the null.

    Claim. One row moves this by at most 1.

    1. The row leaves one cell and joins another. No other cell changes.
    2. In each of the two, the excess moves by at most 1, and its variance by at most `step`: (a) and (b).
    3. g = `mean_absolute` is concave and rises from g(0) = 0. So it moves by at most g(`step`), which is at
       most 2 `step` and, as `step` <= 1, at most its root.
    4. The allowance is public, and the margin is divided by the total of steps 2 and 3.

    Test: test_no_family_of_a_column_moves_by_more_than_one.
    """
    expected = mean_absolute(sizes.variance * np.maximum(shares * (1 - shares), 0)).sum()
    sensitivity = 2 + 2 * min(2 * sizes.step, sizes.step**0.5)
    # The norm's variance is at most `variance`, and near half of it unless the cells are very few.
    variance = sizes.variance * (1 if level.strict else 0.5)
    return level.margin(
        kernels.absolute_sums(np.ascontiguousarray(excess.T)) - expected, variance, sensitivity
    )
