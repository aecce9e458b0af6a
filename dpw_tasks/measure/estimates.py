"""Intervals around released figures, and how they are written."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dpw_tasks.results import CONFIDENCE, Direction, Estimate
from dpw_tasks.statistics.allowance import laplace_in_normal_terms
from dpw_tasks.statistics.comparison import Side


@functools.cache
def _tail(figures: int) -> tuple[float, float]:
    tail = (1 - CONFIDENCE) / (2 * figures)
    return float(-ndtri(tail)), float(laplace_in_normal_terms(tail)) / 2


def half_width(sampling_variance: float, noise_variance: float, figures: int = 1) -> float:
    """Of an interval for normal error plus Laplace noise, which holds for so many figures at once."""
    z, heavier = _tail(figures)
    return z * math.sqrt(sampling_variance + noise_variance * heavier)


def estimate(value: float, below: float, above: float, most: float, least: float = 0.0) -> Estimate:
    """Noise can carry a figure out of its possible range. It is brought back before its interval is drawn."""
    middle = min(max(value, least), most)
    return Estimate(value=middle, low=max(middle - below, least), high=min(middle + above, most))


def direction(signed: float) -> Direction:
    return "up" if signed > 0 else "down"


def sure_direction(change: Estimate) -> Direction | None:
    return direction(change.value) if change.low > 0 or change.high < 0 else None


@dataclass(frozen=True)
class Shares:
    """One side's public or released shares of some groups of cells."""

    shares: NDArray
    noise: NDArray  # each share's variance from noise
    rows: float

    @classmethod
    def of_counts(cls, counts: NDArray, noise: NDArray | float, rows: float) -> "Shares":
        rows = max(rows, 1)
        return cls(counts / rows, np.full(counts.shape, noise / rows**2), rows)

    @classmethod
    def of_known(cls, side: Side, group_of_cell: NDArray[np.intp]) -> "Shares":
        counts = np.bincount(group_of_cell, side.counts[0])
        return cls.of_counts(counts, side.noise * np.bincount(group_of_cell), float(side.counts.sum()))

    def total(self, groups: NDArray | slice | list[int]) -> tuple[float, float, float]:
        """A sum of shares, and its variances from sampling and from noise."""
        share, noise = float(self.shares[groups].sum()), float(self.noise[groups].sum())
        # The true share may lie nearer to a half than the noised one, and a count of 0 is not certain.
        within = min(max(min(share, 1 - share), 0) + math.sqrt(noise) + 2 / self.rows, 0.5)
        return share, within * (1 - within) / self.rows, noise

    def estimate(self, groups: NDArray | slice | list[int]) -> Estimate:
        share, sampling, noise = self.total(groups)
        half = half_width(sampling, noise)
        return estimate(share, half, half, 1)

    def change_from(
        self, before: "Shares", groups: NDArray | slice | list[int], figures: int = 1
    ) -> Estimate:
        ours, theirs = self.total(groups), before.total(groups)
        half = half_width(ours[1] + theirs[1], ours[2] + theirs[2], figures)
        return estimate(ours[0] - theirs[0], half, half, 1, -1)


def magnitude(change: Estimate) -> Estimate:
    """The size of a signed change, the way that it went."""
    low, high = (change.low, change.high) if change.value >= 0 else (-change.high, -change.low)
    return Estimate(value=abs(change.value), low=max(low, 0), high=high)
