"""Where a column's numbers lie, among candidates and cells that depend on no row.

A candidate that is far from all the rows scores 0, however extreme a value one row holds.
Test: test_one_row_moves_no_statistic_past_its_sensitivity.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.discovery.cells import Floats
from dpw_tasks.privacy.sensitive import SLACK, Scores, Sensitive

_GAP_WEIGHT = 0.7  # a point ends the search and a gap does not, so a point is preferred
_STEPS_IN_A_GAP = 1000
# Often written for a missing value. Each is counted apart, so that it need not stretch the bounds.
SENTINELS = np.array([-99999, -9999, -999, -99, 999, 9999, 99999, 999999], float)


@functools.cache
def round_numbers() -> Floats:
    """Those of two digits at ordinary sizes, of one digit further out, and then powers of ten."""
    sizes = [f"{lead}e{power}" for power in range(-4, 6) for lead in range(10, 100)]
    sizes += [f"{lead}e{power}" for power in range(-18, 21) for lead in range(1, 10)]
    sizes += [f"1e{power}" for power in range(-40, 41)]
    positive = np.unique(np.array(sizes, dtype=float))
    return np.concatenate([-positive[::-1], [0], positive])


def points_in(low: float, high: float) -> Floats:
    """Evenly spaced, and as round as the ends are."""
    steps = _STEPS_IN_A_GAP * (0.9 if 0 < 9 * min(abs(low), abs(high)) < max(abs(low), abs(high)) else 1)
    return np.unique([float(f"{point:.15g}") for point in np.linspace(low, high, round(steps) + 1)])


def centre_scores(numbers: Floats, points: Floats) -> Scores:
    """For each point, how deep in the rows it lies. Then for each gap between two, how many rows it holds.

    Zeros add depth to zero alone. Or with half of the rows at zero, any tiny point would be a centre.

    Claim: sensitivity 1. A depth is the lesser of two counts, of the rows on either side, and a row moves
    each by at most 1. A gap's score is a count, with a weight under 1.
    """
    others = numbers[numbers != 0]
    below, up_to = np.searchsorted(others, points), np.searchsorted(others, points, side="right")
    depths = np.minimum(up_to, len(others) - below) + (points == 0) * (len(numbers) - len(others))
    return Scores(np.concatenate([depths, _GAP_WEIGHT * (below[1:] - up_to[:-1])]), SLACK)


@dataclass(frozen=True)
class Rings:
    """Cells on either side of a centre, which widen with their distance from it."""

    centre: float
    cells_a_doubling: int

    @functools.cached_property
    def edges(self) -> Floats:
        """How far each cell reaches. One ends at zero, so that a range can end there."""
        # Rows on both sides of zero may have any tiny centre, so its size sets no upper limit.
        size = round(math.log2(abs(self.centre))) if self.centre else 0
        doublings = np.arange(size - 40, max(size + 20, 64), 1 / self.cells_a_doubling)
        return (abs(self.centre) / 2.0**size or 1) * 2**doublings

    def places(self, numbers: Floats) -> NDArray[np.intp]:
        """Each number's cell: first those below the centre, outwards, and then those above it."""
        steps = np.searchsorted(self.edges[:-1], np.abs(numbers - self.centre))
        return steps + len(self.edges) * (numbers > self.centre)

    def histogram(self, numbers: Floats) -> Sensitive:
        """The rows in each cell, and then those on each sentinel.

        Claim: a row is counted at most once, by its own value. So a changed row moves two counts by 1.
        """
        others = numbers[(numbers != self.centre) & np.isfinite(numbers)]
        cells = np.bincount(self.places(others[~np.isin(others, SENTINELS)]), minlength=2 * len(self.edges))
        apart = [(others == each).sum() for each in SENTINELS]
        return Sensitive(np.append(cells, apart), 2, l2=math.sqrt(2) * SLACK)
