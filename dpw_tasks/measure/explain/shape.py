"""The kind of change in a column of numbers. It is a best guess, from all that was released."""

import math

import numpy as np

from dpw_tasks.measure.estimates import direction, sure_direction
from dpw_tasks.measure.explain.histogram import Histogram
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Direction, Kind, Reading
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.distances import rank_scores

Shape = tuple[Kind, Direction | None]
UNCLEAR: Shape = "unclear", None
_ONE_WAY = 0.85  # of a distance: so large a change in the mean makes it a shift
_MOST_MOVED = 0.25  # of the rows, to a tail or from it
_TAIL = 0.03  # a tail holds at most this share of one side's rows


def release_shape(comparison: Comparison, grant: Grant) -> Shape:
    """For when naming has not told which way the values went."""
    noised, rows = grant.laplace(rank_scores(comparison)), min(side.rows for side in comparison.exact_sides)
    shift, spread = (noised.values / rows).tolist()
    sampling = (1 / comparison.current.rows + 1 / comparison.reference.rows) / 12
    if max(abs(shift), abs(spread)) < math.hypot(2 * math.sqrt(sampling), 1.5 * noised.scale / rows):
        return UNCLEAR
    return ("shift", direction(shift)) if abs(shift) >= abs(spread) else ("spread", direction(spread))


def kind_of_change(shape: Shape, reading: Reading, bars: Histogram | None) -> Shape:
    if bars and len(bars.labels) > 3:
        lower, upper = _tail_change(bars, upper=False), _tail_change(bars, upper=True)
        moved = upper if abs(upper) >= abs(lower) else -lower
        gaps = np.cumsum((bars.current.shares - bars.reference.shares)[:-2])
        # A shift would move far more rows past the middle than into a tail.
        if lower * upper <= 0 and _MOST_MOVED > abs(moved) > 0.8 * np.abs(gaps).max():
            return "tail", direction(moved)
    if shape[0] == "shift" or not (reading.direction and reading.change):
        return shape
    # A skewed column that grows also spreads, but nearly all of it one way.
    one_way = abs(reading.change.value) >= _ONE_WAY * reading.distance.value and reading.distance.low > 0
    return ("shift", reading.direction) if one_way or shape == UNCLEAR else shape


def _tail_change(bars: Histogram, upper: bool) -> float:
    """The largest clear change in the share of rows in one tail, or 0."""
    places, best = np.arange(len(bars.labels)), 0.0
    for count in range(1, len(places) // 2 + 1):
        tail = places[-count:] if upper else places[:count]
        if min(bars.current.total(tail)[0], bars.reference.total(tail)[0]) > _TAIL:
            break
        change = bars.current.change_from(bars.reference, tail, len(places))
        if sure_direction(change) and abs(change.value) > abs(best):
            best = change.value
    return best
