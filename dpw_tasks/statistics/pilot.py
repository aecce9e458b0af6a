"""Where a column's values lie, as far as public or released counts tell. Nothing here is private."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled
from dpw_tasks.counting.grid import PRESENT
from dpw_tasks.statistics.comparison import PublicSide, ReleasedSide

Range = tuple[float, float]
_CLEAR_OF_NOISE = 3.5  # standard deviations
_LEAST_WIDTH = 12  # tolerances


@dataclass(frozen=True)
class Pilot:
    values: NDArray[np.float64]
    shares: NDArray[np.float64]
    whole: Range

    @classmethod
    def of(cls, side: PublicSide | ReleasedSide, nodes: NDArray) -> "Pilot":
        counts = side.counts[:, PRESENT].sum(axis=0)
        noise = math.sqrt(side.noise * len(side.counts))
        held = counts > noise
        if noise:  # a small noised count is believed only beside or between large ones
            clear = np.convolve(counts > _CLEAR_OF_NOISE * noise, [1, 1, 1])[1:-1]
            held &= (np.cumsum(clear) > 0) & (np.cumsum(clear[::-1])[::-1] > 0)
        whole = float(nodes[0]), float(nodes[-1])
        if not held.any():
            return cls.widest(whole)
        values, counts = nodes[held], counts[held]
        if noise:  # it hides a thin tail, which is taken to reach as far again as the values that are seen
            reach = max(values[-1] - values[0], np.diff(nodes).max() / 64) * np.array([0.15, 0.4, 1])
            hidden = noise * np.array([0.5, 0.3, 0.15])
            values = np.clip(np.concatenate([values[0] - reach[::-1], values, values[-1] + reach]), *whole)
            counts = np.concatenate([hidden[::-1], counts, hidden])
        return cls(values, counts / counts.sum(), whole)

    @classmethod
    def widest(cls, whole: Range) -> "Pilot":
        """For when nothing is known: no distribution has a larger sampling error."""
        return cls(np.array(whole), np.full(2, 0.5), whole)

    @functools.cached_property
    def _below(self) -> NDArray[np.float64]:
        return np.cumsum(self.shares)

    def quantile(self, level: float) -> float:
        return float(self.values[min(int(self._below.searchsorted(level)), len(self.values) - 1)])

    def central(self, outside: float, tolerance: float) -> Range:
        """All but a share `outside` of each tail, and room for the values to move by a few tolerances."""
        low, high = self.quantile(outside), self.quantile(1 - outside)
        least = (
            _LEAST_WIDTH * tolerance if tolerance else (high == low) * (self.whole[1] - self.whole[0]) / 64
        )
        return self.widened((low, high), max(tolerance, (least - high + low) / 2))

    def widened(self, ends: Range, room: float) -> Range:
        return max(ends[0] - room, self.whole[0]), min(ends[1] + room, self.whole[1])

    def moments(self, ends: Range) -> tuple[float, float, float]:
        """The mean, variance and third central moment of the values clipped to a range."""
        return _clipped(self.values, self.shares, float(ends[0]), float(ends[1]))[:3]

    def beyond(self, ends: Range) -> float:
        """How far clipping to a range moves a value, on average."""
        return _clipped(self.values, self.shares, float(ends[0]), float(ends[1]))[3]


@compiled()
def _clipped(values: NDArray, shares: NDArray, low: float, high: float) -> tuple[float, float, float, float]:
    """`Pilot.moments`, then `Pilot.beyond`. Choosing a range asks for them many times."""
    mean = variance = third = moved = 0.0
    for place in range(len(values)):
        clipped = min(max(values[place], low), high)
        mean += shares[place] * clipped
        moved += shares[place] * abs(values[place] - clipped)
    for place in range(len(values)):
        apart = min(max(values[place], low), high) - mean
        variance += shares[place] * apart**2
        third += shares[place] * apart**3
    return mean, variance, third, moved
