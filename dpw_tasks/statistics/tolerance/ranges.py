"""Which functions of a number are tested. They are chosen from public or released values alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.statistics.pilot import Pilot, Range

_CUTS, _WIDE_CUT = (0.004, 0.008, 0.015, 0.025), 0.001  # shares of rows that a range leaves in each tail
_LONG_TAIL = 1.35  # a tail is long if holding it makes the range this many times wider
# With a private reference, a tolerance is the one hint of scale: widths in tolerances, and their shares.
_BLIND_WIDTHS = {28: 0.15, 48: 0.38, 90: 0.3, 200: 0.08, 600: 0.03, 2000: 0.01}
_NEAR_WIDTH, _MOST_PLACES = 100, 48
_RAMP_GROWTH = 4


@dataclass(frozen=True)
class Ranges:
    """The ranges that values are clipped to, and their shares of the false alarms."""

    low: NDArray
    high: NDArray
    parts: NDArray  # they sum to 1
    far: NDArray[np.bool_]  # much wider than the data is likely to be

    @classmethod
    def of(cls, weighted: list[tuple[Range, float, bool]]) -> "Ranges":
        merged: dict[Range, tuple[float, bool]] = {}
        for ends, part, far in weighted:
            earlier, was_far = merged.get(ends, (0.0, True))
            if ends[1] > ends[0]:
                merged[ends] = earlier + part, far and was_far
        (low, high), (parts, far_ones) = np.array(list(merged)).T, np.array(list(merged.values())).T
        return cls(low, high, parts / parts.sum(), far_ones > 0)


def from_pilot(pilot: Pilot, tolerance: float, rows: float, noise: float) -> Ranges:
    """Three ranges: the one likeliest to find drift, one that also holds a long tail, and the whole."""
    deviation = pilot.beyond((pilot.quantile(0.5),) * 2) or 1.0

    def promise(ends: Range) -> float:
        """A rough signal-to-noise ratio: the part of a drift that clipping keeps, over the mean's error."""
        error = math.hypot(math.sqrt(pilot.moments(ends)[1] / rows), 2 * noise * (ends[1] - ends[0]) / rows)
        return (1 - 3 * pilot.beyond(ends) / deviation) / (error or math.inf)

    best, ends = (
        max((pilot.central(cut, tolerance) for cut in _CUTS), key=promise),
        pilot.central(_WIDE_CUT, tolerance),
    )
    long_tail = ends[1] - ends[0] > _LONG_TAIL * (best[1] - best[0])
    return Ranges.of(
        [(best, 0.842, False), (ends if long_tail else best, 0.154, False), (pilot.whole, 0.004, True)]
    )


def tail_ramps(pilot: Pilot, nodes: NDArray, least: float) -> list[Range]:
    """Functions that are 0 on the bulk and rise to 1 in one tail: the start and end of each.

    They have little sampling error, and take a released reference's noise from a few cells only. The longest
    ends at the bound, and the shortest is longer than `least`. Each ends on a node, where it gains most.
    """
    found = set()
    for start, sign in ((pilot.quantile(_CUTS[-1]), -1), (pilot.quantile(1 - _CUTS[-1]), 1)):
        distances = (sign * (nodes - start))[::sign]
        length = distances[-1]
        while length > least:
            found.add((start, start + sign * float(distances[distances.searchsorted(length)])))
            length /= _RAMP_GROWTH
    return sorted(found)


def blind(whole: Range, anchor: float, tolerance: float, rows: float, noise: float) -> Ranges:
    """For a private reference: ranges of several widths that overlap by half.

    Data is likeliest to lie near the anchor, so nearer ranges get larger shares. A width that is skipped
    passes its share to the next.
    """
    span = whole[1] - whole[0]
    widths = {tolerance * times: part for times, part in _BLIND_WIDTHS.items()} if tolerance else {}
    widths = widths or {span / 3**power: 0.2 for power in (4, 3, 2, 1)}
    weighted, passed_on = [], 0.0
    for width, part in widths.items():
        passed_on += part
        # A range whose noise is already small beside the tolerance gains nothing from being narrower.
        if tolerance * rows / (60 * noise) <= width < 0.8 * span:
            first, last = (math.floor(2 * (end - whole[0]) / width) for end in (anchor, whole[1]))
            places = np.arange(max(first - _MOST_PLACES, 0), min(first + _MOST_PLACES, last - 1) + 1)
            starts = np.minimum(whole[0] + places * width / 2, whole[1] - width)
            nearness = 1 / (1 + np.argsort(np.argsort(np.abs(starts + width / 2 - anchor)))) ** 2
            far = bool(tolerance) and width > _NEAR_WIDTH * tolerance
            shares = passed_on * nearness / nearness.sum()
            weighted += [
                ((a, a + width), share, far) for a, share in zip(starts.tolist(), shares, strict=True)
            ]
            passed_on = 0.0
    far = any(not far for _, _, far in weighted) and span > _NEAR_WIDTH * tolerance > 0
    return Ranges.of([*weighted, (whole, passed_on + (0.02 if tolerance else 0.2), far)])
