"""One value that many more rows hold on one side, such as a default. Every single cell is a candidate.

Most cells hold a few rows, so a spike stands out long before it moves a scan's wider cell. How far chance
can carry the largest follows from the pooled counts, with no re-splits.

Notation. A cell of k pooled rows has v = `step` k, about the variance of its excess e. Its score is
min(|e| - b v, V - v) / (1 + b `step`), for a slope b and a cap V. T is the largest score, or 0. Over a random
split of the rows, E(x) is the expected number of cells whose score is above x.

Claim. `margin` has a false-alarm rate of at most alpha, and one row moves it by at most 2.

1. One row moves e by at most 1 and v by at most `step` <= 1, so it moves each score, and T, by at most 1.
2. Under the null, given the pooled rows, the true split is a random one. So P(T > x) <= min(E(x), 1) for
   x >= 0. Call U the variable with exactly that tail. U plus noise passes the threshold t at alpha.
3. Step 1 holds for every split, so the other table has E'(x + 1) <= E(x), and the reverse. So U, and t with
   it, moves by at most 1.
4. Cells with v >= V never score above 0, and are skipped. A cell's count on one side is hypergeometric.

Tests: test_spikes.py.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from dpw_tasks.privacy.sensitive import SLACK, Margin, laplace_scale
from dpw_tasks.statistics.omnibus.sizes import Sizes
from dpw_tasks.statistics.thresholds import threshold

_SLOPE, _CAP = 0.15, 1000


class Spikes:
    def __init__(self, current: NDArray[np.uint16], reference: NDArray[np.uint16]) -> None:
        """Each subsample holds cells, columns by rows."""
        smaller, larger = sorted([current, reference], key=lambda subsample: subsample.shape[1])
        self._sizes = sizes = Sizes(smaller.shape[1], larger.shape[1])  # |e| is the same either way round
        counts = []
        for ours, theirs in zip(smaller, larger, strict=True):
            pooled = np.bincount(np.concatenate([ours, theirs]))
            light = (pooled > 0) & (pooled * sizes.step < _CAP)
            counts.append([np.bincount(ours, minlength=len(pooled))[light], pooled[light]])
        self._smaller, self._pooled = np.hstack(counts)

    def _scores(self, smaller: NDArray, pooled: NDArray) -> NDArray[np.float64]:
        excess, step = self._sizes.excess(smaller, pooled), self._sizes.step
        return np.minimum(np.abs(excess) - _SLOPE * step * pooled, _CAP - step * pooled) / (1 + _SLOPE * step)

    def largest(self) -> float:
        return float(self._scores(self._smaller, self._pooled).max(initial=0))

    def _null(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The values that U takes, and their chances."""
        n, rows = self._sizes.current, self._sizes.pooled
        pooled, cells = np.unique(self._pooled, return_counts=True)
        # Every count that the smaller side could have, in each size of cell.
        fewest = np.maximum(pooled - (rows - n), 0)
        ways = np.minimum(pooled, n) - fewest + 1
        smaller = np.arange(ways.sum()) + np.repeat(fewest - (np.cumsum(ways) - ways), ways)
        pooled, cells = np.repeat(pooled, ways), np.repeat(cells, ways)
        scores = self._scores(smaller, pooled)

        order = np.flatnonzero(scores > 0)
        order = order[np.argsort(-scores[order])]
        smaller, pooled = smaller[order], pooled[order]
        chances = np.exp(
            _log_choose(pooled, smaller) + _log_choose(rows - pooled, n - smaller) - _log_choose(rows, n)
        )
        tail = np.minimum(np.cumsum(cells[order] * chances), 1)
        return np.append(scores[order], 0), np.diff(tail, prepend=0, append=1)

    def margin(self, epsilon: float, alpha: float) -> Margin:
        scale = laplace_scale(2 * SLACK, epsilon)
        values, chances = self._null()
        possible = chances > alpha * 1e-15  # the rest are lost in rounding, and only take time
        critical = threshold(values[possible], scale, alpha, chances[possible])
        return Margin(self.largest() - critical, 2 * SLACK, epsilon)


def _log_choose(whole: NDArray | int, part: NDArray | int) -> NDArray[np.float64]:
    return gammaln(whole + 1) - gammaln(part + 1) - gammaln(whole - part + 1)
