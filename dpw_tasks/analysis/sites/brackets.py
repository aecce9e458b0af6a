"""The mean of a function of a site's values, when the site's cells do not fit the function.

A site's counts then give two figures, between which the true one lies. Where the cells fit, they are equal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import PRESENT, Counts
from dpw_tasks.analysis.estimates import Figure
from dpw_tasks.results import Estimate

# For a line, the least and the most that a count in each of its present cells can add to the function's sum.
Function = Callable[[Counts], tuple[NDArray, NDArray]]


@dataclass(frozen=True)
class Bracket:
    least: Figure
    most: Figure

    def __sub__(self, other: "Bracket") -> "Bracket":
        return Bracket(self.least - other.most, self.most - other.least)

    def share(self) -> Estimate:
        least, most = self.least.estimate(0, 1), self.most.estimate(0, 1)
        return Estimate(value=least.value, low=least.low, high=max(most.high, least.high))


class Sample:
    """The rows of some lines together, each line on its own cells."""

    def __init__(self, lines: Sequence[Counts]) -> None:
        def joined(arrays: list[NDArray]) -> NDArray:
            return np.concatenate([*(each[PRESENT] for each in arrays), sum(each[-2:] for each in arrays)])

        self.lines = lines
        self.counts = Counts(
            joined([line.counts for line in lines]),
            joined([line.noise for line in lines]),
            sum(line.total or 0 for line in lines),
            gaussian=all(line.gaussian for line in lines),
        )

    @property
    def has_values(self) -> bool:
        """Whether plainly more rows hold a value than the noise could account for."""
        return self.counts.held > 4 * np.sqrt(self.counts.noise[-2:].sum())

    def mean(self, function: Function) -> Bracket:
        least, most = map(np.concatenate, zip(*map(function, self.lines), strict=True))
        lower = self.counts.mean(least)
        return Bracket(lower, lower if np.array_equal(least, most) else self.counts.mean(most))


@dataclass(frozen=True)
class Contrast:
    """A function whose mean differs between two sites by no more than their distance."""

    function: Function
    choices: float  # how many functions it counts for, having been chosen from the same counts
