"""One column's counts on the two sides, in the whole table or in each segment."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import PRESENT, grid_of
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.results import Profile
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.nulls import CategoryNull, Null, cell_probabilities
from dpw_tasks.statistics.profile_cells import nodes_of, onto_nodes

Counted = (
    Histogram | Profile | None
)  # a reference's rows, their released profile, or nothing for a known null
_POINTS_IN_A_GAP = 16
_ROWS_OF_A_NULL = 10**15  # a known distribution is a sample too large to have an error


@dataclass(frozen=True, repr=False)
class Side:
    counts: NDArray[
        np.float64
    ]  # by segment and cell, in the order of `count.grid`; a whole table is one segment
    rows: int  # of the whole table, which is public
    noise: float = 0.0  # the variance of the noise in each count

    def only(self, segment: int) -> Self:
        return replace(self, counts=self.counts[[segment]])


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
    share: float = 1.0  # a public guess at each segment's share of the table

    @property
    def exact_sides(self) -> list[ExactSide]:
        return [side for side in (self.current, self.reference) if isinstance(side, ExactSide)]

    @property
    def known_reference(self) -> PublicSide | ReleasedSide | None:
        """The reference, if it may be looked at for free."""
        return None if isinstance(self.reference, ExactSide) else self.reference

    @property
    def expected_rows(self) -> float:
        """A public guess at the window's rows in one segment. It steers how epsilon is used, and no claim."""
        return max(self.current.rows * self.share, 1)

    def only(self, segment: int) -> "Comparison":
        known = self.known_reference if self.segmented else None
        share = float(known.counts[segment].sum()) / known.rows if known else self.share
        return replace(
            self, current=self.current.only(segment), reference=self.reference.only(segment), share=share
        )


def compare(
    design: Design, name: str, current: Histogram, reference: Counted, by: str | None = None
) -> Comparison:
    """`by` names a column of `design.segments`."""
    column, ours, error, pooled = design.columns[name], current.by_segment(name, by), 0.0, current.rows
    theirs: ExactSide | PublicSide | ReleasedSide
    if isinstance(reference, Profile):
        released = reference.columns[name] if by is None else reference.segments[by][name]
        theirs = ReleasedSide(
            np.reshape(released.counts, (len(ours), -1)), reference.rows, released.noise_variance
        )
        nodes = None if column.categories else nodes_of(column, reference.rows, released)
        ours = ours if nodes is None else onto_nodes(ours, grid_of(column).nodes, nodes)
        return Comparison(
            column, ExactSide(ours, current.rows), theirs, nodes, 0.0, by is not None, 1 / len(ours)
        )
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
    return Comparison(
        column, ExactSide(ours, current.rows), theirs, nodes, error, by is not None, 1 / len(ours)
    )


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
