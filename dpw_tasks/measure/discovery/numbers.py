"""Bounds for numbers of unknown size: first a point among the rows, then how far they reach from it.

The outermost rows are too few to be seen through the noise. So the range that is found holds most rows, and
is then widened, the more so the more noise there was.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.discovery import counts, ranges
from dpw_tasks.counting.discovery.cells import Cells
from dpw_tasks.discovered import Learnt
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Scores, Sensitive, laplace_scale

# Rows times epsilon.
FOR_A_CENTRE, _FOR_A_RANGE = 75, 100
_MOST_FOR_A_CENTRE, _FOR_A_SECOND_LOOK, _FOR_SERIALS = 200, 3000, 150

_LOWEST_BAR = 5  # rows: however small the noise, a lone one sets no bound
_ODDS_AGAINST_NOISE = 200, 1e6
_SCALES_A_DOUBLING = 5  # a range twice too wide is e to this power less likely
_LEAST_LOSS, _MOST_LOSS = 0.007, 0.2
_MOST_OUTSIDE = 0.015
_DEVIATIONS_IN_A_RANGE = 6.5, 4  # with little noise, and with much


@dataclass(frozen=True)
class Centre:
    value: float
    rows: float  # that hold a number
    others: float  # that hold another number than this one
    noise: float  # the scale of that count's

    @property
    def seems_constant(self) -> bool:
        return self.others < _MOST_OUTSIDE * self.rows + 2 * self.noise < self.rows / 5

    @property
    def epsilon_needed(self) -> float:
        """To find a range, which only the other numbers can show."""
        return _FOR_A_RANGE / max(self.others, self.rows / (3 if self.seems_constant else 12))


def pick_or_nothing(scores: Scores, hoped: float | None, grant: Grant) -> int | None:
    """None unless some score is clear of the best that noise alone would give. The bar moves with no row.

    It is lowered, within limits, for a score that is `hoped` for.
    """
    lowest, highest = _pick_scale(grant.epsilon) * np.log(
        np.multiply(_ODDS_AGAINST_NOISE, len(scores.values))
    )
    bar = highest if hoped is None else np.clip(hoped / 2, lowest, highest)
    place = grant.noisy_max(Scores(np.append(scores.values, max(bar, _LOWEST_BAR)), scores.sensitivity))
    return place if place < len(scores.values) else None


def _pick_scale(epsilon: float) -> float:
    return 2 * laplace_scale(1, epsilon)


def count_closely(exact: Sensitive, grant: Grant, epsilon: float, most: float) -> tuple[NDArray, float]:
    """Noised counts, and the scale of their noise. While that is most of them, they are drawn again."""
    while True:
        noised = grant.take(epsilon).laplace(exact)
        most, epsilon = most - epsilon, 4 * epsilon
        if noised.values.sum() > 6 * noised.scale * math.sqrt(len(noised.values)) or epsilon > most:
            return noised.values, noised.scale


def find_centre(cells: Cells, rows: float, grant: Grant, allowed: float) -> Centre | None:
    """Spends at most `allowed`. Where most rows lie between two points, the search goes on between them."""
    counting = min(allowed / 20, 50 / rows)
    points, found, left = ranges.round_numbers(), None, allowed - counting
    step = min(max(FOR_A_CENTRE / rows, allowed / 25), _MOST_FOR_A_CENTRE / rows, left)
    while found is None:
        if step > left:
            return None
        place = pick_or_nothing(ranges.centre_scores(cells.numbers, points), rows / 3, grant.take(step))
        left -= step
        if place is None:
            step = max(step, min(2 * step, left))
        elif place < len(points):
            found = float(points[place])
        else:
            low, high = points[place - len(points) :][:2].tolist()
            points = ranges.points_in(low, high)
            # With no budget to go on, a gap will do if it is one of the first, or all but a point.
            will_do = abs(low) / 101 < high - low < abs(low) / 9 or high - low < abs(low) * 1e-7
            if len(points) < 3 or (step > left and will_do):
                found = low
    outside = counts.numbers_outside(cells, found, found)
    (others,), scale = count_closely(outside, grant, counting, counting + left / 2)
    return Centre(found, rows, float(np.clip(others, min(scale, rows), rows)), scale)


def _reach(
    cells: Cells, centre: float, held: tuple[float, float], loss: float, hoped: float | None, grant: Grant
) -> tuple[float, float] | None:
    reaches = ranges.reaches_from(centre)
    scores = ranges.range_scores(cells.numbers, centre, reaches, loss, held)
    ends_at_zero = (reaches[:, int(centre < 0)] == abs(centre)) & bool(centre)
    favoured = Scores(scores.values + _pick_scale(grant.epsilon) * ends_at_zero, scores.sensitivity)
    place = pick_or_nothing(favoured, hoped, grant)
    return None if place is None else (float(reaches[place, 0]), float(reaches[place, 1]))


def _widened(centre: float, reach: tuple[float, float], unseen: float) -> tuple[float, float]:
    """`unseen` is about the share of rows that the noise may have left outside.

    The constants were fitted, on made-up columns, to hold 98% of the rows in at most five times their range.
    """
    width, ends = sum(reach), []
    for sign, (own, other) in zip((-1, 1), (reach, reach[::-1]), strict=True):
        # A side that is long beside the other has a tail that falls slowly.
        other = min(other, abs(centre)) if sign * centre > other / 2.5 else other
        skew = float(np.clip(own / other / 1.7, 1, 7)) if other else 1
        factor = (1.1 + 19 * unseen) * skew ** (0.04 + 6.7 * unseen)
        found, wider = centre + sign * own, centre + sign * max(factor * own, own + 2 * unseen * width)
        # Amounts that stop short of zero are taken to have one sign, unless the noise could hide the other.
        short_of_zero = sign * found <= 0 < sign * wider and (unseen < 0.02 or abs(found) > width / 8)
        ends.append(0.0 if short_of_zero else wider)
    return ends[0], ends[1]


def _spread(cells: Cells, centre: Centre, reach: tuple[float, float], unseen: float, grant: Grant) -> float:
    """Between two guesses at the standard deviation: the range's, which is coarse, and the mean distance's,
    which makes too little of a long tail.
    """
    by_range = sum(reach) / float(np.interp(unseen, [_LEAST_LOSS, 0.05], _DEVIATIONS_IN_A_RANGE))
    noised = grant.laplace(counts.distances(cells, centre.value, max(reach) / 2))
    in_all = max(noised.value, 2 * noised.scale) * max(reach) / 2
    return by_range**0.4 * (1.35 * in_all / math.sqrt(centre.rows * centre.others)) ** 0.6


def find_bounds(cells: Cells, centre: Centre, grant: Grant, allowed: float) -> Learnt:
    """Spends at most `allowed`."""
    at, looks_twice = centre.value, allowed * centre.rows >= _FOR_A_SECOND_LOOK
    epsilon = allowed * (0.42 if looks_twice else 0.9)
    lost = max(_SCALES_A_DOUBLING * _pick_scale(epsilon), _LEAST_LOSS * centre.rows)
    # Where most rows hold the centre itself, the few others' tail is less of the whole.
    loss = min(max(lost, _LEAST_LOSS * (2 * centre.rows - centre.others)) / centre.others, _MOST_LOSS)
    hoped = None if centre.seems_constant else centre.others / 2
    reach = _reach(cells, at, (at, at), loss, hoped, grant.take(epsilon))
    if reach is None:
        if not centre.seems_constant:
            return Learnt(kind="elusive")
        room = abs(at) / 10 or 1.0
        return Learnt(kind="constant", bounds=(at - room, at + room), spread=room / 5)
    unseen = min(lost / centre.rows, 0.1)
    low, high = _widened(at, reach, unseen)
    spread = _spread(cells, centre, reach, unseen, grant.take(allowed * (0.05 if looks_twice else 0.0999)))
    if looks_twice:  # for a few rows that lie far from the rest
        count = counts.numbers_outside(cells, low, high)
        outside = count_closely(count, grant, allowed / 5, allowed / 5)[0].item() / centre.rows
        far = outside > _MOST_OUTSIDE and _reach(
            cells, at, (low, high), 0.15, None, grant.take(allowed * 0.32)
        )
        if far:
            low, high = min(low, at - 1.5 * far[0]), max(high, at + 1.5 * far[1])
            spread = max(spread, max(far) * math.sqrt(outside) / 2)
    return Learnt(kind="numbers", bounds=(low, high), spread=spread)


def is_serial(cells: Cells, centre: Centre, learnt: Learnt, grant: Grant) -> bool:
    """Whole numbers that lie this close together would often repeat, unless they number the rows."""
    epsilon = _FOR_SERIALS / centre.rows
    if not 0.1 <= (learnt.spread or 0) / centre.rows <= 1 or epsilon > grant.epsilon / 2:
        return False
    return grant.take(epsilon).laplace(counts.unlike_serials(cells)).value < 0.025 * centre.rows
