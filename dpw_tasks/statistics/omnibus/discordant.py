"""Rows whose ranks in two columns lie far apart, when few do: the mark that a bad join leaves.

A plain count of them has no useful sensitivity, since one row nudges every other row's ranks, and may push
many across the cut. So the score is the count that is left after such nudges, plus a price for each.

Notation. A row's rank r in a column is the number of pooled rows below it, less the number above. For two
columns its gap is |r - r'|, or |r + r'| for columns that run against each other. A row that lacks either
value has no gap. Fix a pair, a cut t and a side, with weight w, and let w' be the other side's, in size.
For k = 0, 1, 2, ...
    A_k = that side's rows with a gap above t + 4k,
    B_k = the other side's rows with a gap above t - 4k,
    C_k = all rows with a gap above t - 4k,
    D_k = max(0, min(w A_k - w' B_k - b `step` (A_k + B_k), V - `step` C_k)),
for a slope b and a cap V. The score is S = min over k of (D_k + c k), for a price c.

Claim. One row moves S by at most 1 + b `step` + c. So it does the largest S of all pairs, cuts and sides.

1. The changed row moves every other row's rank by at most 2 in each column, and so its gap by at most 4.
2. So, leaving the changed row aside, the other table has A'_(k+1) <= A_k, B'_(k+1) >= B_k, C'_(k+1) >= C_k.
3. D rises with A, as b `step` = b w w' <= w, and falls with B and with C.
4. The changed row adds at most 1 to A or takes 1 from B, never both, and takes at most 1 from C. With steps 2
   and 3, D'_(k+1) <= D_k + 1 + b `step`.
5. At the k that gives S, S' <= D'_(k+1) + c (k + 1) <= S + 1 + b `step` + c. The reverse holds alike.
6. D_k is 0 once C_k >= V / `step`. So only that many of the widest gaps are kept, and a pair with that many
   above every cut is skipped.

Tests: test_discordant.py.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.omnibus.sizes import Sizes

CUTS = np.array([0.6, 0.5, 0.41, 0.33, 0.26, 0.2, 0.15, 0.1, 0.05])  # as shares of the range of ranks
_SLOPE = 0.12
_USUAL_SHARE = 0.003  # of rows, past the cut that best shows a fault
_NUDGE = 4


@dataclass(frozen=True, repr=False)
class _Pair:
    columns: tuple[int, int]
    gaps: NDArray[np.float32]  # the widest, in falling order
    blocks: NDArray[np.intp]  # of their rows


class DiscordantRows:
    def __init__(self, ranks: NDArray[np.float32], sizes: Sizes, block_size: int) -> None:
        """`ranks` is columns by pooled rows, block after block, with NaN where a row has no value."""
        self._sizes = sizes
        self.slope, self.cap = _SLOPE * sizes.step, min(sizes.variance / 16, 600)
        self.price = 0.5 * sizes.smaller / sizes.pooled
        self.sensitivity = 1 + self.slope + self.price
        self._cuts = 2 * sizes.pooled * CUTS
        self._candidates = 2 * len(ranks) * (len(ranks) - 1) * len(CUTS)
        kept = math.ceil(self.cap / sizes.step)
        self._pairs = []
        for first, second, sign in zip(*np.nonzero(_above(ranks, self._cuts[0]) < kept), strict=True):
            gaps = np.nan_to_num(np.abs(ranks[first] + (2 * int(sign) - 1) * ranks[second]), nan=-np.inf)
            widest = np.argpartition(-gaps, kept - 1)[:kept]
            widest = widest[np.argsort(-gaps[widest])]
            self._pairs.append(_Pair((int(first), int(second)), gaps[widest], widest // block_size))

    def _raise(self, largest: NDArray, pair: _Pair, splits: NDArray[np.bool_], sides: range) -> None:
        sizes = self._sizes
        assert sizes.reference
        weights = np.array([sizes.smaller / sizes.current, sizes.smaller / sizes.reference])
        _raise_to_scores(
            largest, pair.gaps, pair.blocks, splits, self._cuts, np.array(sides), weights, self.slope,
            sizes.step, self.cap, self.price,
        )  # fmt: skip

    def largest(self, splits: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The largest score in each split."""
        largest = np.zeros(len(splits))
        for pair in self._pairs:
            self._raise(largest, pair, splits, range(2))
        return largest

    def by_pair(self, split: NDArray[np.bool_], columns: int) -> NDArray[np.float64]:
        """For one split: the largest score by side (current, then reference), first column and second."""
        scores = np.zeros((2, columns, columns, 1))
        for pair in self._pairs:
            for side in range(2):
                self._raise(scores[side, *pair.columns], pair, split, range(side, side + 1))
        return scores[..., 0]

    def margin(self, scores: NDArray, level: Level) -> NDArray[np.float64]:
        """Sensitivity 1, as the allowance is public."""
        if not level.strict:
            return level.margin(scores, _USUAL_SHARE * self._sizes.variance, self.sensitivity)
        # S <= D_0, which has paid b for each unit of its variance: enough for a slope of b.
        allowance = level.allowance(0.0, self.sensitivity, 1 / self._candidates, _SLOPE)
        return (scores - allowance) / self.sensitivity


@compiled()
def _above(ranks: NDArray[np.float32], cut: float) -> NDArray[np.int64]:
    """How many gaps pass the cut, by first column, later column and sign. Other entries exceed any count."""
    columns, rows = ranks.shape
    counts = np.full((columns, columns, 2), rows + 1)
    whole = np.float32(np.floor(cut))  # gaps are whole numbers
    for first in range(columns):
        for second in range(first + 1, columns):
            along = against = 0
            for row in range(rows):
                along += abs(ranks[first, row] - ranks[second, row]) > whole
                against += abs(ranks[first, row] + ranks[second, row]) > whole
            counts[first, second, 0], counts[first, second, 1] = along, against
    return counts


@compiled()
def _raise_to_scores(
    largest: NDArray,
    gaps: NDArray,
    blocks: NDArray,
    splits: NDArray,
    cuts: NDArray,
    sides: NDArray,
    weights: NDArray,
    slope: float,
    step: float,
    cap: float,
    price: float,
) -> None:
    """Raise each split's entry of `largest` to this pair's S, wherever that is higher."""
    passing = np.array([np.sum(gaps > cut) for cut in cuts])
    among = np.zeros((2, len(gaps) + 1), np.int64)  # each side's rows among the widest so many
    for split in range(len(splits)):
        current = 0
        for row in range(len(gaps)):
            current += splits[split, blocks[row]]
            among[0, row + 1], among[1, row + 1] = current, row + 1 - current
        for place, cut in enumerate(cuts):
            for side in sides:
                inner = outer = passing[place]
                score, nudges = np.inf, 0
                while price * nudges < score and score > largest[split]:
                    while inner and gaps[inner - 1] <= cut + _NUDGE * nudges:
                        inner -= 1
                    while outer < len(gaps) and gaps[outer] > cut - _NUDGE * nudges:
                        outer += 1
                    left = (weights[side] - slope) * among[side, inner]
                    left -= (weights[1 - side] + slope) * among[1 - side, outer]
                    score = min(score, max(0.0, min(left, cap - step * outer)) + price * nudges)
                    nudges += 1
                largest[split] = max(largest[split], score)
