"""Bounds for numbers of unknown size: first a point among the rows, then a histogram of distances from it."""

import math
from bisect import bisect
from dataclasses import dataclass

import numpy as np

from dpw_tasks.counting.discovery import counts, ranges
from dpw_tasks.counting.discovery.cells import Cells, Floats
from dpw_tasks.discovered import Learnt
from dpw_tasks.measure.discovery.allowance import Allowance, count_closely, pick_or_nothing
from dpw_tasks.measure.discovery.bounds import read_histogram
from dpw_tasks.privacy.grant import Grant

# Rows times epsilon.
FOR_A_CENTRE, _MOST_FOR_A_CENTRE, _FOR_A_HISTOGRAM = 75, 200, 120
_FOR_FINER_CELLS = 100, 2500
_FEW_OTHERS = 0.002  # a column is constant unless a larger share of its rows hold other values


@dataclass(frozen=True)
class Centre:
    value: float
    rows: float  # that hold a number
    others: float  # that hold another number than this one
    noise: float  # the scale of that count's

    @property
    def seems_constant(self) -> bool:
        return self.others < _FEW_OTHERS * self.rows + 3 * self.noise < self.rows / 5

    @property
    def epsilon_needed(self) -> float:
        """To find a range, which only the other numbers can show."""
        return _FOR_A_HISTOGRAM / max(self.others, self.rows / (3 if self.seems_constant else 50))


def find_centre(cells: Cells, rows: float, allowance: Allowance) -> Centre | None:
    """Where most rows lie between two round numbers, the search goes on between them."""
    points, found = ranges.round_numbers(), None
    step = float(np.clip(allowance.epsilon / 25, FOR_A_CENTRE / rows, _MOST_FOR_A_CENTRE / rows))
    while found is None:
        if allowance.epsilon < FOR_A_CENTRE / rows:
            return None
        place = pick_or_nothing(ranges.centre_scores(cells.numbers, points), rows / 3, allowance.take(step))
        if place is None:
            step *= 2
        elif place < len(points):
            found = float(points[place])
        else:
            low, high = points[place - len(points) :][:2].tolist()
            points = ranges.points_in(low, high)
            # With no budget to go on, a gap will do if it is one of the first, or all but a point.
            will_do = abs(low) / 101 < high - low < abs(low) / 9 or high - low < abs(low) * 1e-7
            if len(points) < 3 or (allowance.epsilon < 2 * step and will_do):
                found = low
    (others,), scale = count_closely(counts.numbers_other_than(cells, found), allowance, 20 / rows)
    return Centre(found, rows, float(np.clip(others, min(scale, rows), rows)), scale)


def find_bounds(cells: Cells, centre: Centre, grant: Grant) -> Learnt:
    rings = ranges.Rings(centre.value, 2 ** bisect(_FOR_FINER_CELLS, grant.epsilon * centre.others))
    noised = grant.noise(rings.histogram(cells.numbers))
    found = read_histogram(noised.values, math.sqrt(noised.variance / 2), rings, centre.rows)
    if found is None:
        at, room = centre.value, abs(centre.value) / 10
        if not centre.seems_constant:
            return Learnt(kind="elusive", centre=at)
        return Learnt(kind="constant", bounds=(at - room, at + room or 1), spread=(room or 1) / 5)
    return Learnt(kind="dates") if _are_times(found) else found


def _are_times(learnt: Learnt) -> bool:
    """Seconds since 1970, or thousandths of them and so on, that lie between 1989 and 2049."""
    (low, high), spread = learnt.bounds or (0, 0), learnt.spread or 0
    return any(
        6e8 * unit < low and high < 2.5e9 * unit and spread > 300 * unit for unit in (1, 1e3, 1e6, 1e9)
    )


def may_count(learnt: Learnt, rows: float) -> bool:
    """Whole numbers that lie this close together would often recur, unless they number the rows."""
    spread = learnt.spread or 0
    return learnt.kind in ("numbers", "constant") and 10 <= spread <= rows


def is_counter(
    by_row: Floats, windows: np.ndarray, learnt: Learnt, rows: float, allowance: Allowance
) -> bool:
    threshold = rows * (0.04 if (learnt.spread or 0) > rows / 10 else 0.15)
    epsilon = 7 / threshold
    if 2 * epsilon > allowance.epsilon:
        return False
    return allowance.take(epsilon).laplace(counts.unlike_a_counter(by_row, windows)).value < threshold
