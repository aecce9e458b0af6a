"""Measure a column of numbers: W1 and the change in the mean, among the rows that hold a value."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from dpw_tasks.measure.estimates import Shares, estimate, half_width
from dpw_tasks.measure.profile import ROWS_TO_SEARCH, release_numbers
from dpw_tasks.measure.readings.measured import Measured, reading
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Estimate
from dpw_tasks.statistics.comparison import Comparison, ReleasedSide
from dpw_tasks.statistics.distances import number_reading
from dpw_tasks.statistics.pilot import Pilot, Range
from dpw_tasks.statistics.tolerance import Alternative

# The weight of the counts of absent cells, beside the distance's 1.
_WEIGHTS = {
    None: 0.2,
    Alternative.UP: 0.05,
    Alternative.DOWN: 0.05,
    Alternative.SHAPE: 0.05,
    Alternative.FAR: 0.25,
    Alternative.ABSENT: 2.0,
    Alternative.OUTSIDE: 0.25,
}
_CUTS = (0.02, 0.01, 0.005, 0.002, 0.0005, 0.0)
_CLEAR = 3.5  # scales of noise that a count must differ by from what is expected, to be believed


def measure_numbers(name: str, comparison: Comparison, grant: Grant, aim: Alternative | None) -> Measured:
    pilot = guide_to(comparison, grant)
    ends = _best_range(comparison, pilot, grant.epsilon / (1 + _WEIGHTS[aim]))
    if aim is not Alternative.FAR:
        return _measure(name, comparison, pilot, ends, grant, aim)
    if 2 * (ends[1] - ends[0]) >= pilot.whole[1] - pilot.whole[0]:
        return _measure(name, comparison, pilot, pilot.whole, grant, aim)
    # A rough look at the whole range shows how far the values went, and so where to look closely.
    whole = _measure(name, comparison, pilot, pilot.whole, grant.share(0.35), aim)
    rough, way = whole.reading.distance, whole.reading.direction
    room = 2 * rough.value * (rough.low > 0)
    ends = (
        max(ends[0] - room * (way != "up"), pilot.whole[0]),
        min(ends[1] + room * (way != "down"), pilot.whole[1]),
    )
    near = _measure(name, comparison, pilot, ends, grant, aim)
    # Clipping only shortens a distance, so the whole range is believed where it shows clearly more.
    close = near.reading.distance
    if rough.low > close.high or (close.high >= pilot.whole[1] - pilot.whole[0] and rough.low > 0):
        return whole
    if rough.low <= close.value:
        return near
    both = {
        "distance": close.model_copy(update={"high": max(close.high, rough.high)}),
        "within_tolerance": False,
    }
    return replace(near, reading=near.reading.model_copy(update=both))


def guide_to(comparison: Comparison, grant: Grant) -> Pilot:
    """A known reference is a pilot for free.

    Otherwise a part of the grant buys a coarse one of both sides.
    """
    nodes = comparison.nodes
    assert nodes is not None
    if known := comparison.known_reference:
        return Pilot.of(known, nodes)
    whole = float(nodes[0]), float(nodes[-1])
    rows = int(comparison.expected_rows * (1 + comparison.reference.rows / comparison.current.rows))
    least = 1.7 * ROWS_TO_SEARCH / rows
    if least > 0.55 * grant.epsilon:
        return Pilot.declared(comparison.column, whole)
    pooled = comparison.current.counts + comparison.reference.counts
    released, _ = release_numbers(
        pooled, nodes, rows, grant.take(max(least, min(0.2 * grant.epsilon, 1500 / rows))), most=12
    )
    side = ReleasedSide(np.array([released.counts]), rows, released.noise_variance)
    return replace(Pilot.of(side, np.array(released.nodes)), whole=whole)


def _best_range(comparison: Comparison, pilot: Pilot, epsilon: float) -> Range:
    """The widest range that costs little more than the best: a wide one has more noise, and misses less."""
    tolerance = comparison.column.tolerance or 0
    rows = min(comparison.expected_rows, *(side.rows for side in comparison.exact_sides))
    ranges = [pilot.central(cut, tolerance) for cut in _CUTS]
    while ranges[-1] != pilot.whole:
        low, high = ranges[-1]
        least = max((pilot.whole[1] - pilot.whole[0]) / 1000, math.ulp(max(abs(low), abs(high))))
        ranges.append(pilot.widened(ranges[-1], max((high - low) / 4, least)))
    floor = max(2 * math.sqrt(pilot.moments(ranges[2])[1] / rows), tolerance / 4)
    costs = [
        math.hypot(4.2 * (high - low) / (rows * epsilon), floor) + pilot.beyond((low, high))
        for low, high in ranges
    ]
    most = 1.04 * min(costs)
    return next(ends for ends, cost in zip(ranges[::-1], costs[::-1], strict=True) if cost <= most)


@dataclass(frozen=True)
class _Rows:
    """One side's absent shares, and its rows that hold a value, with their variance."""

    shares: Shares
    held: float
    variance: float


@functools.lru_cache(maxsize=64)
def _held_missing_invalid(cells: int) -> np.ndarray:
    return np.append(np.zeros(cells - 2, np.intp), [1, 2])


def _rows(comparison: Comparison, counts: np.ndarray, scale: float) -> list[_Rows]:
    """From each exact side's noised counts of absent cells."""
    found, known = [], comparison.known_reference
    if known:
        shares = Shares.of_known(known, _held_missing_invalid(known.counts.shape[1]))
        found.append(_Rows(shares, float(shares.shares[0] * shares.rows), 0.0))
    usual = found[0].shares.shares[-2:].clip(0, 1) if known else np.zeros(2)
    exact = []
    for side, own in zip(
        comparison.exact_sides, counts.reshape(len(comparison.exact_sides), -1), strict=True
    ):
        if comparison.segmented:
            rows, held, variance = max(float(own.sum()), 1), float(own[2]), 2 * scale**2
        else:
            clear = np.abs(own - usual * side.rows) > _CLEAR * scale
            absent = np.where(clear, own, usual * side.rows)
            # Against a known reference, a change that the noise hides is small, or the verdict would be about
            # it.
            variance = (
                2 * scale**2 if clear.any() or not known else min(2 * scale**2, (0.03 * side.rows) ** 2)
            )
            rows, held = side.rows, side.rows - float(np.maximum(absent, 0).sum())
        exact.append(_Rows(Shares.of_counts(own[:2], 2 * scale**2, rows), held, variance))
    return exact + found


def _measure(
    name: str, comparison: Comparison, pilot: Pilot, ends: Range, grant: Grant, aim: Alternative | None
) -> Measured:
    if not ends[1] > ends[0]:  # a scale so small that floats cannot hold it beside its centre
        ends = ends[0], math.nextafter(ends[0], math.inf)
    column, weight, width = comparison.column, _WEIGHTS[aim], ends[1] - ends[0]
    most = max(pilot.whole[1] - pilot.whole[0], width)
    noised = grant.laplace(number_reading(comparison, ends, weight))
    ours, theirs = _rows(comparison, noised.values[2:] / weight, noised.scale / weight)
    fewer = ours if comparison.known_reference else min(ours, theirs, key=lambda side: side.held)
    if min(ours.held, theirs.held) < 10 or fewer.held < math.sqrt(fewer.variance):
        unknown = reading(name, column, Estimate(value=0, low=0, high=most), None, ours.shares, 0)
        unknown = unknown.model_copy(update={"coarse": True})
        return Measured(unknown, ours.shares, theirs.shares, pilot=pilot, uninformative=True)

    rose, fell = (noised.values[:2] * width / fewer.held).tolist()
    apart, moved = min(max(rose + fell, 0), width), min(max(rose - fell, -width), width)
    mean, variance, third = pilot.moments(ends)
    # A drift the way that a column is skewed also widens it.
    reach = max(abs(third) / max(variance, 1e-300), math.sqrt(variance) / 2, apart)
    sampling = min(variance + apart * reach, width**2 / 4) / ours.held + variance / theirs.held
    released, released_bias = _profile_errors(comparison, ends, mean, theirs.held)
    sampling += released + apart**2 * fewer.variance / fewer.held**2
    scale, rounding = noised.scale * width / fewer.held, _rounding(comparison, pilot)
    half = (
        half_width(sampling + 2 * scale**2, 2 * scale**2) + rounding
    )  # two draws have lighter tails than one
    bias = 0.8 * pilot.cdf_error(ends) * math.sqrt(1 / ours.held + 1 / theirs.held) + released_bias
    # What lies beyond the range is not seen. It is taken to change by no more than the reference has there.
    # A coarse pilot of private rows sees little of a tail, so it is allowed twice that.
    beyond = pilot.beyond(ends) * (1 if comparison.known_reference else 2)
    if abs(moved) > half:
        beyond = max(beyond, pilot.beyond((ends[0] - moved, ends[1] - moved)) - pilot.beyond(ends))
    if aim in (Alternative.UP, Alternative.DOWN):
        # One part is known to hold the drift. The other counts only as far as it stands out from its noise.
        along, against = (rose, fell) if aim is Alternative.UP else (fell, rose)
        along, against = min(max(along, 0), width), max(against - scale / 2, 0)
        own = half_width(sampling, 2 * scale**2) + rounding
        low, high = along - math.hypot(own, bias / 2), along + against + own + beyond
        value = along + max(against - scale, 0)
    else:
        low, high = (
            max(abs(moved), apart - bias - half / 4) - half,
            max(apart, abs(moved) - half / 2) + half + beyond,
        )
        value = max(abs(moved), math.sqrt(max(apart**2 - bias**2, 0)))
    # Values that have left the range look like a distance near its width, however far they went.
    high = most if low > width / 3 and ends != pilot.whole else min(high, most)
    distance = Estimate(value=min(max(value, low), high), low=max(low, 0), high=high)
    change = estimate(moved, half + beyond * (moved < 0), half + beyond * (moved > 0), most, -most)

    before = after = None
    if comparison.known_reference:
        start, spread, _ = pilot.moments(pilot.whole)
        doubt = (
            half_width(spread / theirs.held, _profile_errors(comparison, pilot.whole, start, theirs.held)[0])
            + most * 1e-9
        )
        before = estimate(start, doubt, doubt, pilot.whole[1], pilot.whole[0])
        after = estimate(
            start + moved, half + beyond + doubt, half + beyond + doubt, pilot.whole[1], pilot.whole[0]
        )
    clipped_to = None if ends == pilot.whole else ends
    found = reading(
        name, column, distance, change, ours.shares, min(math.sqrt(variance), most / 10) / 2, None, clipped_to
    )
    uninformative = high - distance.low > 0.4 * most or (low <= 0 and half > width / 5)
    return Measured(found, ours.shares, theirs.shares, (), before, after, pilot, uninformative)


def _profile_errors(comparison: Comparison, ends: Range, mean: float, rows: float) -> tuple[float, float]:
    """The variance that a profile's own noise adds to the mean, and the bias that it adds to W1."""
    assert comparison.nodes is not None
    if not comparison.reference.noise:
        return 0.0, 0.0
    nodes, each = np.clip(comparison.nodes, *ends), comparison.reference.noise / rows**2
    return each * float(((nodes - mean) ** 2).sum()), 0.8 * math.sqrt(each * len(nodes) / 3) * (
        ends[1] - ends[0]
    )


def _rounding(comparison: Comparison, pilot: Pilot) -> float:
    """Rounding to the nearest node can move a value by half a gap. Rounding at random keeps its mean."""
    nodes = comparison.nodes
    assert nodes is not None
    if comparison.column.tolerant or comparison.reference.noise:
        return comparison.rounding_error
    gaps = np.diff(nodes)[nodes[1:-1].searchsorted(pilot.values)]
    return float(pilot.shares @ gaps) / 2
