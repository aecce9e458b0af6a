"""Scores of a row's rank in the pooled data. They need no centre and no scale, so a poor one costs nothing.

Tied rows get the average score of the ranks that they span. That is the mean over random orders of the
ties, so a bound that holds without ties holds with them.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dpw_tasks.exact.scores.omnibus.sizes import Sizes

_STEPS = 1024
_KNOTS = np.linspace(0, 1, _STEPS + 1)


class RankScore:
    """A step function of rank on [0, 1], moved to have mean zero."""

    def __init__(self, shape: Callable[[NDArray], NDArray]) -> None:
        values = shape((_KNOTS[:-1] + _KNOTS[1:]) / 2)
        self._values = values - values.mean()
        self._integral = np.concatenate([[0], np.cumsum(self._values)]) / _STEPS

    @functools.cache  # noqa: B019 - the few scores live as long as the module
    def moment(self, power: int) -> float:
        return float(np.mean(self._values**power))

    def of_cells(self, counts: NDArray) -> NDArray[np.float64]:
        """The score of the rows in each cell, ranked among these cells' rows."""
        ends = np.concatenate([[0.0], np.cumsum(counts)])
        ends /= ends[-1] or 1
        widths = np.diff(ends)
        # A sliver's quotient would be rounding error; only a known distribution has such cells.
        at_rank = self._values[np.minimum(ends[:-1] * _STEPS, _STEPS - 1).astype(int)]
        totals = np.diff(np.interp(ends, _KNOTS, self._integral))
        average = np.divide(totals, widths, out=at_rank, where=widths > 1e-12)
        return np.clip(average, self._values.min(), self._values.max())

    def sensitivity(self, sizes: Sizes) -> float:
        """Of the sum over ranked rows of weight times score, with weights as in `Sizes`.

        Against a known null the ranks are public, and a row moves its own term alone, within the range.

        Otherwise, let a row move up from rank i to j. The sum changes by that over k from i to j - 1 of
        (its weight - the weight at k + 1) (score(k + 1) - score(k)). The first factor is 0, or `swing` with
        one sign, so the change is at most `swing` times the score's total rise, or its total fall.

        Or let a row at rank r leave the ranked rows. Its own term goes, and the others spread out: on
        average t of them cross a point t below r, and 1 - t cross one above. The sum changes by at most the
        largest score plus the score's steps weighted so, at the worst r. Entering is the reverse.
        """
        if not sizes.reference:
            return float(np.ptp(self._values))
        one_way, leaving = self._variation
        return max(sizes.swing * one_way, leaving)

    @functools.cached_property
    def _variation(self) -> tuple[float, float]:
        steps, places = np.diff(self._values), _KNOTS[1:-1]
        one_way = max(steps[steps > 0].sum(), -steps[steps < 0].sum())
        # The weighted total is convex-like in r: it falls until 1/2 and then rises, so an end is worst.
        crossed = max(np.abs(steps) @ places, np.abs(steps) @ (1 - places))
        return float(one_way), float(np.abs(self._values).max() + crossed)


SPREAD = RankScore(lambda rank: np.minimum(ndtri(rank) ** 2 / 4, 1))
HIGH = RankScore(lambda rank: np.minimum(-np.log1p(-rank) / 3, 1))
LOW = RankScore(lambda rank: np.minimum(-np.log(rank) / 3, 1))
SKEW = RankScore(lambda rank: np.cos(3 * np.pi * rank) / 2)
PEAKS = RankScore(lambda rank: np.cos(4 * np.pi * rank) / 2)


def mid_ranks(counts: NDArray, rows: float) -> NDArray[np.float64]:
    """For each cell, half of (the share of all rows in lower cells - the share in higher ones).

    Summed with the weights of `Sizes`, this is Mann and Whitney's statistic: s / (n m) times the sum, over
    pairs of one row from each side, of +1/2, -1/2, or 0 for a tie or an absent value. A row is in m or n
    pairs and moves each by at most 1, so the sensitivity is 1.
    """
    below = np.cumsum(counts) - counts
    return (2 * below + counts - counts.sum()) / (2 * rows)
