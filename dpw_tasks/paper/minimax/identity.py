"""Algorithm 1's tester for one level: a sample's counts against the null's cell probabilities."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from dpw_tasks.paper.cell_fit import Counts, chunks
from dpw_tasks.paper.concentration import sub_gaussian_margin
from dpw_tasks.paper.minimax.partition import Partition
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.sources.rows import Codes, Numbers, Rows
from dpw_tasks.statistics.nulls import Null, NumberNull

_NEVER = 1e-6  # a cell that expects fewer rows than this should be empty
_ROWS_AT_ONCE = 1 << 17
_DRAWS_FOR_A_MEAN = 1 << 20


class Excess:
    """T = sum over cells of (X - k)+ - pi X, with k the first whole number above the expected count.

    Where cells are full, T is half the l1 distance to the null; where they are sparse, it counts collisions.
    pi = P(Binomial(n - 1, q) >= k) is the slope of E (X - k)+ at the null. Taking it off leaves E T convex in
    the true probabilities and least at the null, so that, unlike plain l1, no alternative lowers it.
    A cell that should be empty has k = 0 and the least pi of the others, so each row in it counts in full.

    Sensitivity: a row entering a cell adds 0 or 1, less that cell's pi. Moving one therefore changes T by at
    most 1 + max pi - min pi.
    """

    def __init__(self, probabilities: NDArray[np.float64], rows: int) -> None:
        self._rows = rows
        self._support = np.flatnonzero(probabilities)
        self._chances = probabilities[self._support]
        likely = rows * probabilities >= _NEVER
        self._knots = np.where(likely, np.floor(rows * probabilities) + 1, 0).astype(np.int64)
        knots = self._knots[likely]
        slopes = np.where(knots < rows, betainc(knots, np.maximum(rows - knots, 1), probabilities[likely]), 0)
        self._slopes = np.full(len(probabilities), slopes.min())
        self._slopes[likely] = slopes
        self.sensitivity = 1 + float(np.ptp(slopes))
        self.cost = min(len(self._support), rows + 500)

    def _of(self, cells: NDArray | slice, counts: NDArray) -> NDArray[np.float64]:
        return np.maximum(counts - self._knots[cells], 0).sum(axis=-1) - counts @ self._slopes[cells]

    def __call__(self, counts: Counts) -> float:
        return float(self._of(slice(None), counts))

    def simulate(self, replicates: int, rng: np.random.Generator) -> NDArray[np.float64]:
        if self.cost == len(self._support):
            samples = (
                rng.multinomial(self._rows, self._chances, size) for size in chunks(replicates, self.cost)
            )
            return np.concatenate([self._of(self._support, counts) for counts in samples])
        # With more cells than rows, it is quicker to draw the rows.
        edges = np.cumsum(self._chances)[:-1]
        statistics = np.empty(replicates)
        for replicate in range(replicates):
            drawn = np.searchsorted(edges, np.sort(rng.random(self._rows)), side="right")
            cells, counts = np.unique(drawn, return_counts=True)
            statistics[replicate] = self._of(self._support[cells], counts)
        return statistics

    def bounded(self, counts: Counts, epsilon: float, alpha: float, rng: np.random.Generator) -> Margin:
        """T less the mean of a few replicates. McDiarmid's inequality covers the rows of all of them."""
        replicates = min(32, 2 + _DRAWS_FOR_A_MEAN // self.cost)
        excess = self(counts) - float(self.simulate(replicates, rng).mean())
        spread = self.sensitivity / 2 * math.sqrt(self._rows * (1 + 1 / replicates))
        return sub_gaussian_margin(excess, spread, self.sensitivity, epsilon, alpha)


class DrawnExcess(Excess):
    """For a space whose cell probabilities have no formula.

    They are estimated, which shapes the statistic. Its replicates come from rows drawn from the null itself,
    so the estimate's error does not touch the level.
    """

    def __init__(self, draw: Callable[[int, np.random.Generator], Counts], rows: int) -> None:
        pilot = draw(max(8 * rows, 1 << 16), np.random.default_rng(0))
        super().__init__(pilot / pilot.sum(), rows)
        self._draw = draw
        self.cost = 8 * (rows + 1000)

    def simulate(self, replicates: int, rng: np.random.Generator) -> NDArray[np.float64]:
        return np.array([self(self._draw(self._rows, rng)) for _ in range(replicates)])


class Identity:
    """The levels of one partition, against a null under which its columns are independent."""

    def __init__(self, partition: Partition, nulls: Mapping[str, Null], rows: int) -> None:
        self._partition, self._rows = partition, rows
        self._nulls = {name: nulls[name] for factor in partition.factors for name in factor.columns}
        self._probabilities = [
            partition.probabilities(index, nulls) for index in range(len(partition.levels))
        ]

    def count(self, rows: Rows) -> list[Counts]:
        located = zip(self._partition.locate(rows), self._partition.sizes, strict=True)
        return [np.bincount(cells, minlength=size) for cells, size in located]

    @functools.cached_property
    def scores(self) -> list[Excess]:
        return [
            DrawnExcess(functools.partial(self._draw, index), self._rows)
            if probabilities is None
            else Excess(probabilities, self._rows)
            for index, probabilities in enumerate(self._probabilities)
        ]

    def _draw(self, index: int, rows: int, rng: np.random.Generator) -> Counts:
        counts = np.zeros(self._partition.sizes[index], np.int64)
        for start in range(0, rows, _ROWS_AT_ONCE):
            size = min(_ROWS_AT_ONCE, rows - start)
            drawn = Rows(size, {name: _sample(null, size, rng) for name, null in self._nulls.items()})
            counts += np.bincount(self._partition.locate(drawn)[index], minlength=len(counts))
        return counts


def _sample(null: Null, size: int, rng: np.random.Generator) -> Numbers | Codes:
    if isinstance(null, NumberNull):
        return Numbers(null.sample(size, rng))
    return rng.choice(len(null.probabilities), size, p=null.probabilities).astype(np.uint16)
