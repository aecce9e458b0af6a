"""One column's counts on the two sides, in the whole table or in each segment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.history import Baselines
from dpw_tasks.config import Column
from dpw_tasks.counting.grid import PRESENT, grid_of
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.errors import Fault
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.nulls import CategoryNull, Null, cell_probabilities
from dpw_tasks.statistics.summary_cells import onto_cells
from dpw_tasks.summary import Part, Summary

# A reference's rows, their released summary, what earlier windows make usual, or nothing for a known null.
Counted = Histogram | Summary | Baselines | None
_POINTS_IN_A_GAP = 16
_ROWS_OF_A_NULL = 10**15  # a known distribution is a sample too large to have an error


@dataclass(frozen=True, repr=False)
class Side:
    counts: NDArray[
        np.float64
    ]  # by segment and cell, in the order of `count.grid`; a whole table is one segment
    rows: int  # of the whole table, which is public
    noise: float = 0.0  # the variance of the noise in each count


class ExactSide(Side):
    """The counts of protected rows."""


class PublicSide(Side):
    """The counts of rows that are declared public, or of a known distribution."""


class ReleasedSide(Side):
    """Counts that have had their noise. Some may be negative."""


@dataclass(frozen=True, repr=False)
class Comparison:
    column: Column
    current: ExactSide
    reference: ExactSide | PublicSide | ReleasedSide
    nodes: NDArray[np.float64] | None = None  # for numbers: each present cell's value, after clipping
    rounding_error: float = 0.0  # how far, in W1, the reference's counts can be from its true ones
    segmented: bool = False  # a segment's rows are private, where the table's are public

    @property
    def known_reference(self) -> PublicSide | ReleasedSide | None:
        """The reference, if it may be looked at for free."""
        return None if isinstance(self.reference, ExactSide) else self.reference


def compare(
    design: Design, name: str, current: Histogram, reference: Counted, by: str | None = None
) -> Comparison:
    """`by` names a column of `design.segments`."""
    column, ours, error, pooled = design.columns[name], current.by_segment(name, by), 0.0, current.rows
    theirs: ExactSide | PublicSide | ReleasedSide
    assert not isinstance(reference, Baselines)
    if isinstance(reference, Summary):
        released = reference.part(name, by)
        assert released
        theirs, nodes = ReleasedSide(np.array(released.counts), released.rows, released.variance), None
        if released.nodes:
            ours = onto_cells(ours, column, np.array(released.nodes), released.counts_outside)
            nodes = np.pad(released.nodes, int(released.counts_outside), "edge")
        error = released.rounding_error or 0.0
        return Comparison(column, ExactSide(ours, current.rows), theirs, nodes, error, by is not None)
    if reference is None:
        assert design.nulls
        shares, error = null_shares(column, design.nulls[name])
        theirs = PublicSide(shares[None] * _ROWS_OF_A_NULL, _ROWS_OF_A_NULL)
    else:
        side = PublicSide if design.reference == "public" else ExactSide
        theirs, pooled = side(reference.by_segment(name, by), reference.rows), pooled + reference.rows
    nodes = None
    if not column.categories:
        nodes = grid_of(column).nodes.clip(*clip_range(column, pooled, design.test.alpha))
    return Comparison(column, ExactSide(ours, current.rows), theirs, nodes, error, by is not None)


def cdf(side: Side, cells: NDArray | slice = PRESENT) -> NDArray[np.float64]:
    """Among the rows that hold a value, at each cell but the last. Sensitivities need it in [0, 1]."""
    below = side.counts[:, cells].cumsum(axis=1)
    return (below[:, :-1] / np.maximum(below[:, -1:], 1)).clip(0, 1)


def null_shares(column: Column, null: Null) -> tuple[NDArray[np.float64], float]:
    """The null, rounded to the grid as its column's rows are, and a bound on the error of doing so."""
    if isinstance(null, CategoryNull) or not column.tolerant:
        return cell_probabilities(column, null), 0.0
    # After random rounding, the CDF at a node is the mean of the clipped null's CDF over the next gap.
    grid = grid_of(column)
    gaps = np.diff(grid.nodes[1:-1])
    points = grid.nodes[1:-2, None] + gaps[:, None] * np.linspace(0, 1, _POINTS_IN_A_GAP + 1)
    least, most = null.cdf(grid.edges[[0, -1]])
    cdf = np.where(points < grid.low, least, np.where(points >= grid.high, most, null.cdf(points)))
    below = np.maximum.accumulate([least, *np.trapezoid(cdf, axis=1) / _POINTS_IN_A_GAP, most])
    # The trapezoid rule is off by at most half a step times the rise of a monotone function.
    error = float(gaps @ (cdf[:, -1] - cdf[:, 0])) / (2 * _POINTS_IN_A_GAP)
    return np.concatenate([np.diff(below, prepend=0, append=1), [0, 0]]), error


def public_side(design: Design, part: Part, reference: Histogram | None) -> PublicSide:
    """A reference that is declared public, or a known distribution."""
    if reference is None and design.nulls:
        shares, _ = null_shares(design.columns[part[0]], design.nulls[part[0]])
        return PublicSide(shares[None] * _ROWS_OF_A_NULL, _ROWS_OF_A_NULL)
    if reference is None or design.reference != "public":
        raise Fault("A private reference was about to be read without noise.")
    return PublicSide(reference.by_segment(*part), reference.rows)
