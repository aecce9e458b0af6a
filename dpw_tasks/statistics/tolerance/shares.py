"""Has the share of rows that are missing, invalid or outside the bounds changed by more than is tolerated?

A share is the mean of a function that is 1 on some cells and 0 on the rest, so the proofs in `means` apply.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.grid import ABOVE_CELL, BELOW_CELL
from dpw_tasks.statistics.comparison import Comparison, ReleasedSide, Side
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue
from dpw_tasks.statistics.tolerance.means import Means, mean_margins, rise_margins

_ABSENT_PARTS = np.array([0.8, 0.2])  # missing, invalid
_ABSENT_DEPTH, _OUTSIDE_DEPTH = 1.5, 1.2


def _shares(side: Side, counts: NDArray, cells: int, segmented: bool) -> Means:
    """`counts` holds the rows in some sets of cells, by segment and set. Each set has `cells` cells."""
    total = side.counts.sum(axis=1, keepdims=True) if segmented else np.full((1, 1), float(side.rows))
    width = side.counts.shape[1]
    rows = np.where(total > segmented * 4 * math.sqrt(side.noise * width), np.floor(total + 1e-6), 0)
    share = np.clip(counts / np.maximum(total, 1), 0, 1)
    # A segment's size is the sum of its noised counts, where the table's is known.
    pulls = cells * (1 - share) ** 2 + (width - cells) * share**2 if segmented else np.full_like(share, cells)
    noise = side.noise * pulls / np.maximum(total, 1) ** 2
    variance = np.minimum(share * (1 - share) + np.sqrt(noise), 0.25)
    return Means(rows, share, variance, share * (1 - share) * (1 - 2 * share), noise, 1 / cells)


def shares_of_both(comparison: Comparison, counts: list[NDArray], cells: int) -> tuple[Means, Means]:
    return (
        _shares(comparison.current, counts[0], cells, comparison.segmented),
        _shares(comparison.reference, counts[1], cells, comparison.segmented),
    )


def absent_margin(comparison: Comparison, critical: CriticalValue) -> NDArray[np.float64]:
    """By segment. Sensitivity 1."""
    absent = [side.counts[:, -2:] for side in (comparison.current, comparison.reference)]
    allowed = comparison.column.allowed_missing_change
    return mean_margins(
        comparison,
        *shares_of_both(comparison, absent, 1),
        allowed,
        critical,
        _ABSENT_PARTS,
        _ABSENT_DEPTH,
    ).max(axis=(0, 2))


def outside_margin(comparison: Comparison, critical: CriticalValue) -> NDArray[np.float64]:
    """Has the share of rows below or above the bounds grown by more than `outside_tolerance`? By segment.

    It is -inf where there are no such cells: for categories, and in the segments of a released reference.

    Sensitivity 1. A row is in one cell, so it adds 0 or 1 to the sum of the two. The share is thus the mean
    of a public function with values in [0, 1], which is all that `rise_margins` requires.
    """
    nodes, released = comparison.nodes, isinstance(comparison.reference, ReleasedSide)
    # The cell for rows below the bounds has the same value as the first node.
    if nodes is None or (released and (comparison.segmented or nodes[0] < nodes[1])):
        return np.full(len(comparison.current.counts), -np.inf)
    outside = [
        side.counts[:, [BELOW_CELL, ABOVE_CELL]].sum(axis=1, keepdims=True)
        for side in (comparison.current, comparison.reference)
    ]
    shares, allowed = shares_of_both(comparison, outside, 2), comparison.column.outside_tolerance
    return rise_margins(comparison, *shares, allowed, critical, 1.0, _OUTSIDE_DEPTH)[:, 0]
