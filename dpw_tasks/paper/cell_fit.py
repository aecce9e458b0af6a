"""Goodness of fit on cell counts, against fresh draws from the null: shared by `minimax` and `fourier`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config.columns import Column
from dpw_tasks.errors import InputError
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.sources.rows import Rows
from dpw_tasks.statistics.nulls import NumberNull
from dpw_tasks.statistics.splits import null_replicates
from dpw_tasks.statistics.thresholds import simulated_margin

Counts = NDArray[np.int64]

# What one level may simulate, over all its columns: a few seconds. Past it, a tail bound takes over.
_MOST_DRAWS = 60_000_000
_MOST_REPLICATES = 200_000
_CELLS_AT_ONCE = 1 << 18


class Score(Protocol):
    """A statistic of one sample's counts on public cells."""

    sensitivity: float
    cost: int  # about how many random draws one copy takes

    def __call__(self, counts: Counts) -> float: ...

    def simulate(self, replicates: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """The statistic on so many independent samples from the null."""
        ...

    def bounded(self, counts: Counts, epsilon: float, alpha: float, rng: np.random.Generator) -> Margin:
        """A margin from a tail bound, in units of the sensitivity, as `simulated_margin`'s is."""
        ...


class Part(Protocol):
    """Columns whose joint distribution the null gives, with a score at each of one or more levels."""

    def count(self, rows: Rows) -> list[Counts]: ...

    @property
    def scores(self) -> Sequence[Score]: ...


@dataclass(frozen=True)
class FitTest:
    """Level j takes `shares[j]` of epsilon and of alpha, and its parts divide that alpha equally.

    A level's margin is the largest of its parts'. That has the sensitivity of one, so parts do not divide
    epsilon; and it is positive only if some part's is, so the union bound holds under any dependence.
    """

    parts: Sequence[Part]
    shares: Sequence[float]

    def tabulate(self, rows: Rows, blocks: NDArray[np.int32]) -> list[list[Counts]]:
        return [part.count(rows) for part in self.parts]

    def merge(self, first: list[list[Counts]], second: list[list[Counts]]) -> list[list[Counts]]:
        return [list(map(np.add, *pair)) for pair in zip(first, second, strict=True)]

    def margins(
        self,
        current: list[list[Counts]],
        reference: list[list[Counts]] | None,
        epsilon: float,
        alpha: float,
        rng: np.random.Generator,
    ) -> list[Margin]:
        margins = []
        for level, share in enumerate(self.shares):
            tested = [
                (part.scores[level], counts[level])
                for part, counts in zip(self.parts, current, strict=True)
                if level < len(counts)
            ]
            each_alpha, each_draws = alpha * share / len(tested), _MOST_DRAWS // len(tested)
            each = [self._margin(*pair, epsilon * share, each_alpha, each_draws, rng) for pair in tested]
            margins.append(max(each, key=lambda margin: margin.value))
        return margins

    def _margin(
        self, score: Score, counts: Counts, epsilon: float, alpha: float, draws: int, rng: np.random.Generator
    ) -> Margin:
        if null_replicates(alpha) <= min(_MOST_REPLICATES, draws // score.cost):
            statistics = np.append(score(counts), score.simulate(null_replicates(alpha), rng))
            return simulated_margin(statistics, score.sensitivity, epsilon, alpha)
        return score.bounded(counts, epsilon, alpha, rng)


def chunks(replicates: int, cells: int) -> list[int]:
    """How many replicates to simulate at a time, so that memory does not grow with their number."""
    step = max(1, _CELLS_AT_ONCE // cells)
    return [min(step, replicates - start) for start in range(0, replicates, step)]


def cell_probabilities(null: NumberNull, inner_edges: NDArray) -> NDArray[np.float64]:
    """The null pushed through the clip: the two outer cells take all that lies beyond them."""
    below = null.cdf(inner_edges)
    if not np.isfinite(below).all():
        raise InputError("distribution: its cdf is not finite over the column's range. Check its parameters.")
    return np.diff(np.maximum.accumulate(np.clip(below, 0, 1)), prepend=0, append=1)


def refuse_tolerances(columns: Mapping[str, Column], method: str) -> None:
    if tolerant := [name for name, column in columns.items() if column.tolerant]:
        raise InputError(
            f"method: {method} tests for equality, and cannot allow the tolerance of {', '.join(tolerant)}. "
            "Remove tolerance and missing_tolerance, or use method: omnibus."
        )
