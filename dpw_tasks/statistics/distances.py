"""What a column's reading is made from: its distance from the reference, and some of its counts.

Each is one vector, whose parts have public weights. The comparison is of one segment, or of the whole table.
Test: tests/statistics/tolerance/test_sensitivity.py.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.grid import PRESENT
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.statistics.comparison import Comparison, cdf
from dpw_tasks.statistics.omnibus import ranks
from dpw_tasks.statistics.omnibus.sizes import Sizes
from dpw_tasks.statistics.pilot import Range


def _fewest(comparison: Comparison, cells: slice = PRESENT) -> NDArray[np.float64]:
    """k of `tolerance.means`: the rows of the exact side that has fewer, by segment."""
    return functools.reduce(
        np.minimum, (side.counts[:, cells].sum(axis=1) for side in comparison.exact_sides)
    )


def number_reading(comparison: Comparison, ends: Range, weight: float) -> Sensitive:
    """How far values rose and how far they fell, in rows times widths of the range; then, times `weight`,
    each exact side's missing and invalid rows, and in a segment, its rows that hold a value.

    Rise and fall add up to k W1, and differ by k times the change in the mean.

    Claim: one row moves the vector by at most the larger of 1 + weight and 2 weight; in a segment, 1 + 2
    weight.
    1. It moves k (G - F) by at most 1 at each point (`tolerance.means._between_samples`), so its mean over
       the range by at most 1, and the means of its positive and negative parts by at most 1 together.
    2. It leaves at most one count and joins at most one. In a whole table, if it does both, it held no
       value before or after, and step 1 moved nothing.
    """
    assert comparison.nodes is not None
    gaps = np.diff(comparison.nodes.clip(*ends)) / (ends[1] - ends[0])
    risen = _fewest(comparison)[0] * (cdf(comparison.reference) - cdf(comparison.current))[0]
    parts = [np.array([gaps @ np.maximum(risen, 0), gaps @ np.maximum(-risen, 0)])]
    for side in comparison.exact_sides:
        parts.append(weight * side.counts[0, -2:])
        if comparison.segmented:
            parts.append(weight * side.counts[:, PRESENT].sum(axis=1))
    sensitivity = 1 + 2 * weight if comparison.segmented else max(1 + weight, 2 * weight)
    return Sensitive(np.concatenate(parts), sensitivity * SLACK)


def category_reading(comparison: Comparison, group_of_cell: NDArray[np.intp], weight: float) -> Sensitive:
    """The rows that moved between categories; then, times `weight`, each exact side's rows in each group.

    Claim: one row moves the vector by at most 1 + 2 weight.
    1. All gains, and all losses, are each the largest change of a set's share, which k times moves by at most
       1 (`tolerance.means._between_samples`). So does the lesser.
    2. The row leaves at most one group and joins at most one.
    """
    ours, theirs = (
        np.clip(
            side.counts[0, PRESENT] / max(side.counts.sum() if comparison.segmented else side.rows, 1), 0, 1
        )
        for side in (comparison.current, comparison.reference)
    )
    change = _fewest(comparison, slice(None))[0] * (ours - theirs / max(theirs.sum(), 1))
    moved = min(change[change > 0].sum(), -change[change < 0].sum())
    groups = [weight * np.bincount(group_of_cell, side.counts[0]) for side in comparison.exact_sides]
    return Sensitive(np.concatenate([[moved], *groups]), (1 + 2 * weight) * SLACK)


def change_within_segments(comparison: Comparison, values: NDArray) -> Sensitive:
    """The sum over segments of k times the change in the mean of `values`, which are in [0, 1], by present
    cell.

    A change in the segments' mix leaves it at zero. Claim: one row moves it by at most 2. It leaves one
    segment and enters another, and moves each one's term by at most 1 (`tolerance.means._between_samples`).
    """
    sides = [side.counts[:, PRESENT] for side in (comparison.current, comparison.reference)]
    ours, theirs = (np.clip(counts @ values / np.maximum(counts.sum(axis=1), 1), 0, 1) for counts in sides)
    comparable = sides[1].sum(axis=1) >= 1
    return Sensitive(float((_fewest(comparison) * comparable) @ (ours - theirs)), 2 * SLACK)


def histograms(comparison: Comparison, weights: NDArray) -> list[Sensitive]:
    """Each exact side's rows in some groups; `weights` shares each cell among them.

    Sensitivity 2: a row is on one side, where it takes 1 from some groups and adds 1 to others.
    """
    return [Sensitive(side.counts[0] @ weights, 2 * SLACK) for side in comparison.exact_sides]


def rank_scores(comparison: Comparison) -> Sensitive:
    """A whole table's scores of shift and of spread, which need no range.

    Sensitivity 2: each is scaled to the sensitivity of 1 that `omnibus.ranks` proves.
    """
    ours, theirs = comparison.current, comparison.reference
    if comparison.known_reference:
        sizes, pooled = Sizes(ours.rows), np.maximum(theirs.counts[0, PRESENT], 0)
        pooled = pooled / max(pooled.sum(), theirs.rows)
    else:
        sizes = Sizes(ours.rows, theirs.rows)
        pooled = (ours.counts + theirs.counts)[0, PRESENT] / sizes.pooled
    excess = sizes.smaller * (ours.counts / ours.rows - theirs.counts / theirs.rows)[0, PRESENT]
    spread = ranks.SPREAD.of_cells(pooled) / ranks.SPREAD.sensitivity(sizes)
    return Sensitive(np.array([excess @ ranks.mid_ranks(pooled, 1.0), excess @ spread]), 2 * SLACK)
