"""The data that planning assumes, since it may not look at protected rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from dpw_tasks.analysis.baseline import Baseline
from dpw_tasks.config import Column
from dpw_tasks.counting.grid import grid_of
from dpw_tasks.sources.rows import Codes, Numbers
from dpw_tasks.statistics.comparison import PublicSide, ReleasedSide, null_shares
from dpw_tasks.statistics.nulls import CategoryNull, Null, NumberNull
from dpw_tasks.statistics.pilot import Pilot


@dataclass(frozen=True)
class _Shifted:
    """Enough of a scipy.stats distribution for `NumberNull`, on the column's transformed scale."""

    null: NumberNull
    shift: float

    def cdf(self, points: NDArray) -> NDArray[np.float64]:
        return self.null.cdf(points - self.shift)

    def rvs(self, size: int, random_state: Any) -> NDArray[np.float64]:
        return self.null.sample(size, random_state) + self.shift


@dataclass(frozen=True)
class Assumed:
    null: Null
    words: str
    largest_drift: float
    counted: Pilot | None = None  # for numbers: the reference itself, in place of `null`
    absent: tuple[float, float] = (0.0, 0.0)  # the shares of the rows that are missing, and invalid

    @classmethod
    def of(cls, column: Column, declared: Null | None) -> "Assumed":
        if column.categories:
            count = len(column.categories)
            even = declared or CategoryNull((*[1 / count] * count, 0.0, 0.0, 0.0))
            assert isinstance(even, CategoryNull)
            words = "as declared" if declared else "equal shares"
            return cls(even, words, 1 - even.probabilities[_gainer(even)])
        if column.tail:
            mean, sd = column.tail.center, column.tail.scale
        else:
            assert column.bounds
            mean, sd = sum(column.bounds) / 2, (column.bounds[1] - column.bounds[0]) / 6
        words = "as declared" if declared else f"normal, mean {mean:.6g}, sd {sd:.3g}"
        return cls(declared or NumberNull(stats.norm(mean, sd)), words, 3 * sd + (column.tolerance or 0))

    @classmethod
    def like(cls, column: Column, reference: PublicSide | ReleasedSide, nodes: NDArray | None) -> "Assumed":
        words = "as in the released reference" if reference.noise else "as in the reference"
        missing, invalid = (reference.counts[0, -2:] / reference.rows).clip(0, 1).tolist()
        absent = missing, min(invalid, 1 - missing)
        if nodes is None:
            counts = np.append(np.maximum(reference.counts[0, :-2], 0) + 1e-9, [0, 0])
            return replace(
                cls.of(column, CategoryNull(tuple(counts / counts.sum()))), words=words, absent=absent
            )
        pilot = Pilot.of(reference, nodes)
        spread = math.sqrt(pilot.moments(pilot.whole)[1]) or (pilot.whole[1] - pilot.whole[0]) / 6
        return cls(cls.of(column, None).null, words, 3 * spread + 2 * (column.tolerance or 0), pilot, absent)

    @classmethod
    def usual(cls, baseline: Baseline) -> "Assumed":
        (counts,) = baseline.expected
        if counts.nodes is None:
            # A folded list's rows are put in the first categories, which are in as many different cells.
            listed = np.zeros(len(baseline.column.categories or ()) + 3)
            listed[: len(counts.counts) - 3], listed[-3:] = counts.counts[:-3], counts.counts[-3:]
            found = cls.like(baseline.column, PublicSide(listed[None], int(counts.rows)), None)
        else:
            side = ReleasedSide(counts.counts[None], int(counts.rows), float(counts.noise.min()))
            found = cls.like(baseline.column, side, counts.values)
        return replace(found, words="as is usual")

    def shares(self, column: Column, drift: float) -> NDArray[np.float64]:
        """Of each of the column's cells."""
        shares = self._among_present(column, drift) * (1 - sum(self.absent))
        shares[-2:] += self.absent
        return shares.clip(0)

    def _among_present(self, column: Column, drift: float) -> NDArray[np.float64]:
        if self.counted is None:
            shares = null_shares(column, self.drifted(drift))[0]
            if not column.categories:  # as below
                shares[[1, -4]] += shares[[0, -3]]
                shares[[0, -3]] = 0
            return shares
        nodes, pilot = grid_of(column).nodes, self.counted
        # Values move the way that the bounds leave more room for.
        way = 1 if pilot.quantile(0.5) <= sum(pilot.whole) / 2 else -1
        # They stay within the bounds, so the cells for below and above stay empty.
        place = np.interp(pilot.values + way * drift, nodes[1:-1], np.arange(1, len(nodes) - 1))
        lower = np.minimum(place.astype(int), len(nodes) - 3)
        upward = pilot.shares * (place - lower)
        cells, shares = np.append(lower, lower + 1), np.append(pilot.shares - upward, upward)
        return np.bincount(cells, shares, len(nodes) + 2).astype(float)

    def drifted(self, drift: float) -> Null:
        """Every number rises by `drift`, or that share of the rows moves to the first category."""
        if isinstance(self.null, NumberNull):
            return NumberNull(_Shifted(self.null, drift))
        chances = np.array(self.null.probabilities)
        chances *= max(1 - drift / self.largest_drift, 0)
        chances[_gainer(self.null)] += 1 - chances.sum()
        return CategoryNull(tuple(np.maximum(chances, 0)))

    def cells(self, rows: int, drift: float, rng: np.random.Generator) -> Numbers | Codes:
        null = self.drifted(drift)
        if isinstance(null, NumberNull):
            return Numbers(null.sample(rows, rng))
        return rng.choice(len(null.probabilities), rows, p=null.probabilities).astype(np.uint16)


def _gainer(null: CategoryNull) -> int:
    """The first category, or the next if that one holds every row already."""
    return int(null.probabilities[0] > 1 - 1e-9)
