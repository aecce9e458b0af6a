"""Scores of a row's rank in the pooled data. They need no centre and no scale, so a poor one costs nothing.

Notation. M rows are ranked. A score f is a step function on [0, 1], with a jump of J(t) at each point t.
The row of rank k gets f_k, the mean of f over [(k - 1)/M, k/M]. A row that is not ranked gets 0.

Lemma 1, ties. A bound on one row's effect that holds without ties holds with them.
1. Give every row a random key, the same on both tables, and break ties by it.
2. Tied rows get the mean score of the ranks that they span, which is their expected score over the keys.
3. So an excess is the expectation of one without ties, and a mean of changes is at most the largest.

Lemma 2, a row leaves or joins the ranked rows. The others' scores change by at most `crossed` in all, where
`crossed` is the larger of the sums over t of |J(t)| t and of |J(t)| (1 - t).
1. Take one jump of 1, at t. Then f_k = c(k - t M), where c clips to [0, 1].
2. Let rank r leave. A row k < r now gets c(k - t M + t), and a row k > r gets c(k - t M - (1 - t)).
3. Over all whole k, c(k - x + h) - c(k - x) sums to h. So the first kind gain at most t in all, and the
   second lose at most 1 - t.
4. Let q = (r - 1)/(M - 1). A gain needs k > t (M - 1), so t < q. A loss needs k < t (M - 1) + 2, so t > q.
5. f is a sum of jumps, so the total is at most the sum of |J(t)| t over t < q and |J(t)| (1 - t) over t > q.
6. As q grows past t, that sum changes by |J(t)| (2t - 1). So it falls until q = 1/2 and then rises, and is
   largest at q = 0 or 1. Joining is leaving with the two tables swapped.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dpw_tasks.statistics.omnibus import kernels
from dpw_tasks.statistics.omnibus.sizes import Sizes

_STEPS = 1024
_KNOTS = np.linspace(0, 1, _STEPS + 1)


class RankScore:
    """A step function of rank on [0, 1], moved to have mean zero."""

    def __init__(self, shape: Callable[[NDArray], NDArray]) -> None:
        values = shape((_KNOTS[:-1] + _KNOTS[1:]) / 2)
        self._values = values - values.mean()
        self._farthest = float(np.abs(self._values).max())
        self._integral = np.concatenate([[0], np.cumsum(self._values)])

    @functools.cache  # noqa: B019 - the few scores live as long as the module
    def moment(self, power: int) -> float:
        return float(np.mean(self._values**power))

    def of_cells(self, counts: NDArray) -> NDArray[np.float64]:
        """The score of the rows in each cell, ranked among these cells' rows."""
        return kernels.step_means(self._values, self._integral, np.ascontiguousarray(counts, float))

    def sensitivity(self, sizes: Sizes) -> float:
        """Claim. One row moves this score's excess by at most the figure returned.

        1. Against a known null the ranks are public. Only the row's own term moves, within the range of f.
        2. Otherwise let the row, of weight w, move up from rank i to rank j; moving down is the reverse.
           That is a run of swaps with the next row. The swap at k, with a row of weight w', adds
           (w - w') (f_(k+1) - f_k).
        3. w - w' is 0 or +-`swing`, and its sign depends on w alone. So the total is at most `swing` times
           the sum of the rises of f_k, or of its falls. Means over ranks rise and fall no more than f does.
        4. If the row leaves or joins the ranked rows, its own term is at most max |f|. The others' terms
           move by at most `crossed`, by Lemma 2 and |w| <= 1. If it is ranked on neither table, none moves.

        Test: test_a_rank_score_comes_near_its_sensitivity_and_never_past.
        """
        if not sizes.reference:
            return float(np.ptp(self._values))
        return max(sizes.swing * self._one_way, self._farthest + self.crossed)

    @functools.cached_property
    def _one_way(self) -> float:
        jumps = np.diff(self._values)
        return float(max(jumps[jumps > 0].sum(), -jumps[jumps < 0].sum()))

    @functools.cached_property
    def crossed(self) -> float:
        """Lemma 2's bound. Test: test_a_row_that_leaves_moves_the_others_by_what_they_cross."""
        jumps, places = np.abs(np.diff(self._values)), _KNOTS[1:-1]
        return float(max(jumps @ places, jumps @ (1 - places)))


SPREAD = RankScore(lambda rank: np.minimum(ndtri(rank) ** 2 / 4, 1))
HIGH = RankScore(lambda rank: np.minimum(-np.log1p(-rank) / 3, 1))
LOW = RankScore(lambda rank: np.minimum(-np.log(rank) / 3, 1))
SKEW = RankScore(lambda rank: np.cos(3 * np.pi * rank) / 2)
PEAKS = RankScore(lambda rank: np.cos(4 * np.pi * rank) / 2)


def mid_ranks(counts: NDArray, rows: float) -> NDArray[np.float64]:
    """For each cell, half of (the share of all rows in lower cells - the share in higher ones).

    Claim. With pooled counts and `rows` = N, one row moves this score's excess by at most 1.

    1. The excess is the sum over pairs of rows of (w - w') h / N, where h is 1/2 if the first is higher,
       -1/2 if it is lower, and 0 if they tie or either has no value. This is Mann and Whitney's statistic.
    2. w - w' is 0 within a side, and s N / (n m) for a current row and a reference row.
    3. A current row is in m such pairs, and moves each h by at most 1. That is s/n <= 1 in all. A reference
       row likewise gives s/m.
    4. Against a known null the scores are public, and lie within [-1/2, 1/2].

    Test: test_no_family_of_a_column_moves_by_more_than_one.
    """
    below = np.cumsum(counts) - counts
    return (2 * below + counts - counts.sum()) / (2 * rows)
