"""One column's two sides as shares of cells, whether the reference is a sample, a profile or a known null."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.exact.count.grid import PRESENT, grid_of
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.nulls import CategoryNull, Null, cell_probabilities
from dpw_tasks.exact.scores.profile_cells import onto_nodes, profile_nodes
from dpw_tasks.exact.scores.radius import clip_range
from dpw_tasks.results import Profile

Totals = dict[str, NDArray[np.int64]]
_POINTS_IN_A_GAP = 16


@dataclass(frozen=True, repr=False)
class Side:
    shares: NDArray[np.float64]  # of all rows, in the order of `count.grid`; a profile's may be negative
    rows: float  # infinite for a known null
    noise: float = 0.0  # the variance of the noise in each share

    @property
    def private(self) -> bool:
        """Whether these are a sample's exact shares."""
        return not self.noise and self.rows < math.inf

    @property
    def present(self) -> float:
        """The share of rows that hold a value."""
        return max(float(self.shares[PRESENT].sum()), 0.0)

    @property
    def among_present(self) -> NDArray[np.float64]:
        return self.shares[PRESENT] / self.present if self.present else np.zeros(len(self.shares) - 2)

    @property
    def cdf(self) -> NDArray[np.float64]:
        """Among present rows, at each node but the last. Sensitivities need it in [0, 1], even if noised."""
        return np.clip(np.cumsum(self.among_present)[:-1], 0, 1)

    def share_variance(self, shares: NDArray | float) -> NDArray[np.float64]:
        """The sampling variance of shares of all rows."""
        within = np.clip(shares, 0, 1)
        return within * (1 - within) / self.rows


@dataclass(frozen=True, repr=False)
class Comparison:
    column: Column
    current: Side
    reference: Side
    nodes: NDArray[np.float64] | None = None  # for numbers: each present cell's value, after clipping
    rounding_error: float = 0.0  # how far, in W1, the reference's shares can be from its true ones

    @property
    def smaller(self) -> float:
        return min(self.current.rows, self.reference.rows)


def compare(design: Design, name: str, current: Totals, reference: Totals | Profile | None) -> Comparison:
    column, rows = design.columns[name], int(current[name].sum())
    shares, error = current[name] / rows, 0.0
    if isinstance(reference, Profile):
        released = reference.columns[name]
        other = Side(
            np.array(released.counts) / reference.rows,
            reference.rows,
            released.noise_variance / reference.rows**2,
        )
        if column.categories:
            return Comparison(column, Side(shares, rows), other)
        nodes = profile_nodes(column, reference.rows, len(released.counts) - 2)
        return Comparison(column, Side(onto_nodes(shares, grid_of(column).nodes, nodes), rows), other, nodes)
    if reference is None:
        assert design.nulls
        probabilities, error = null_shares(column, design.nulls[name])
        other, pooled = Side(probabilities, math.inf), rows
    else:
        reference_rows = int(reference[name].sum())
        other, pooled = Side(reference[name] / reference_rows, reference_rows), rows + reference_rows
    if column.categories:
        return Comparison(column, Side(shares, rows), other)
    nodes = np.clip(grid_of(column).nodes, *clip_range(column, pooled, design.test.alpha))
    return Comparison(column, Side(shares, rows), other, nodes, error)


def null_shares(column: Column, null: Null) -> tuple[NDArray[np.float64], float]:
    """The null, rounded to the grid as its column's rows are, and a bound on the error of doing so."""
    if isinstance(null, CategoryNull) or not column.tolerant:
        return cell_probabilities(column, null), 0.0
    # After random rounding, the CDF at a node is the mean of the clipped null's CDF over the next gap.
    grid = grid_of(column)
    gaps = np.diff(grid.nodes)
    points = grid.nodes[:-1, None] + gaps[:, None] * np.linspace(0, 1, _POINTS_IN_A_GAP + 1)
    cdf = np.where(points < grid.low, 0, np.where(points >= grid.high, 1, null.cdf(points)))
    below = np.maximum.accumulate(np.trapezoid(cdf, axis=1) / _POINTS_IN_A_GAP)
    # The trapezoid rule is off by at most half a step times the rise of a monotone function.
    error = float(gaps @ (cdf[:, -1] - cdf[:, 0])) / (2 * _POINTS_IN_A_GAP)
    return np.concatenate([np.diff(below, prepend=0, append=1), [0, 0]]), error
