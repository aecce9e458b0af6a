"""Algorithm 2: at each level, the l1 distance between two samples' cell shares."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dpw_tasks.paper.concentration import sub_gaussian_margin
from dpw_tasks.paper.minimax.clipping import RadialClip
from dpw_tasks.paper.minimax.factors import Factor
from dpw_tasks.paper.minimax.partition import MOST_CELLS, Partition
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.sources.rows import Rows
from dpw_tasks.statistics.splits import Blocks, null_replicates, resplits
from dpw_tasks.statistics.thresholds import resplit_margin

# For each level, the rows in each occupied cell of each block.
Table = list[sparse.csr_array]

# What one level may spend on re-splits: a few seconds. Past it, a tail bound takes over.
_MOST_PRODUCTS = 3_000_000_000
_MOST_REPLICATES = 100_000
_MOST_COUNTS = 1 << 24
_FEWER_CELLS = 8_191  # a prime that keeps the most blocks under _MOST_COUNTS
_CELLS_AT_ONCE = 512


class Closeness:
    """T = sum over cells of |X / n - Y / m|.

    Sensitivity: under any split, a row that changes cell moves two terms, each by 1/n or by 1/m. So T moves
    by at most 2 / min(n, m), and so does its mean over splits.
    """

    def __init__(
        self, factors: Sequence[Factor], shares: Mapping[int, float], clip: RadialClip, n: int, m: int
    ) -> None:
        self._n, self._m, self._clip = n, m, clip
        self._shares = list(shares.values())
        self._blocks = Blocks.for_sizes(n, m)
        self._height = max(self._blocks.current, self._blocks.reference) + 1
        fits = min(max(n, m), self._height * MOST_CELLS) <= _MOST_COUNTS
        self._partition = Partition(factors, list(shares), MOST_CELLS if fits else _FEWER_CELLS)
        self._sensitivity = 2 / min(n, m)

    def tabulate(self, rows: Rows, blocks: NDArray[np.int32]) -> Table:
        located = zip(self._partition.locate(self._clip(rows)), self._partition.sizes, strict=True)
        return [self._count(cells, blocks, size) for cells, size in located]

    def _count(self, cells: NDArray[np.int64], blocks: NDArray[np.int32], size: int) -> sparse.csr_array:
        shape = size, self._height
        if math.prod(shape) <= len(cells):  # counting every pair is then quicker than sorting the rows
            pairs = np.bincount(cells * self._height + blocks, minlength=math.prod(shape))
            return sparse.csr_array(pairs.reshape(shape))
        return sparse.csr_array((np.ones_like(cells), (cells.astype(np.int32), blocks)), shape=shape)

    def merge(self, first: Table, second: Table) -> Table:
        return [one + other for one, other in zip(first, second, strict=True)]

    def margins(
        self, current: Table, reference: Table | None, epsilon: float, alpha: float, rng: np.random.Generator
    ) -> list[Margin]:
        assert reference is not None
        margins = []
        for first, second, share in zip(current, reference, self._shares, strict=True):
            counts = sparse.hstack([first, second], format="csr", dtype=float)
            replicates = null_replicates(alpha * share)
            # The choice may not depend on how many counts are occupied, which is private.
            products = replicates * min(self._n + self._m, math.prod(counts.shape))
            occupied = counts[np.flatnonzero(np.diff(counts.indptr))]
            if replicates <= _MOST_REPLICATES and products <= _MOST_PRODUCTS:
                statistics = self._on_resplits(occupied, replicates, rng)
                margins.append(resplit_margin(statistics, self._sensitivity, epsilon * share, alpha * share))
            else:
                margins.append(self._bounded(occupied, epsilon * share, alpha * share))
        return margins

    def _on_resplits(self, counts: sparse.csr_array, replicates: int, rng: np.random.Generator) -> NDArray:
        pieces = [
            counts[start : start + _CELLS_AT_ONCE] for start in range(0, counts.shape[0], _CELLS_AT_ONCE)
        ]
        movable = np.r_[: self._blocks.current, self._height : self._height + self._blocks.reference]
        statistics = []
        for splits in resplits(self._blocks, replicates, rng):
            sides = np.zeros((2 * self._height, len(splits)), bool)
            sides[self._blocks.current] = True  # the current sample's rows left over
            sides[movable] = splits.T
            weights = np.where(sides, 1 / self._n, -1 / self._m)
            statistics.append(sum(np.abs(piece @ weights).sum(axis=0) for piece in pieces))
        return np.concatenate(statistics)

    def _bounded(self, counts: sparse.csr_array, epsilon: float, alpha: float) -> Margin:
        """T less its exact mean over all re-splits of rows, against a tail bound.

        Swapping two rows moves T by at most c = 2 (1/n + 1/m). Reveal the smaller sample's s rows in turn,
        the larger having l: step i moves the conditional mean within a range of c l / (N - i). The squares
        of these sum to at most c^2 l^2 s / ((l - 1/2)(N - 1/2)), and Azuma's inequality applies.
        """
        n, m = self._n, self._m
        current, pooled = counts[:, : self._height].sum(axis=1), counts.sum(axis=1)
        step, larger = 1 / n + 1 / m, max(n, m)
        deviation = np.abs(current - pooled * n / (n + m)).sum() - mean_deviation(pooled, n, m)
        spread = step * larger * math.sqrt(min(n, m) / (larger - 0.5) / (n + m - 0.5))
        return sub_gaussian_margin(step * deviation, spread, 2 * self._sensitivity, epsilon, alpha)


def mean_deviation(pooled: NDArray, n: int, m: int) -> float:
    """The sum over cells of E |X - E X|, where X counts a cell's rows among n drawn from all n + m."""
    from scipy.stats import binom  # slow to import

    total = n + m
    sizes, cells = np.unique(pooled, return_counts=True)
    above = np.floor(sizes * (n / total)) + 1
    # The hypergeometric's mass, through binomials: they keep their precision with billions of rows.
    share = n / total
    mass = (
        binom.pmf(above, sizes, share)
        * binom.pmf(n - above, total - sizes, share)
        / binom.pmf(n, total, share)
    )
    return float(cells @ (2 * above * ((m - sizes + above) / total) * mass))
