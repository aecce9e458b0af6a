"""Has a column of numbers moved by more than its tolerance, in W1 among the rows that hold a value?

W1 is the largest change in the mean of any function with a slope of at most 1, so each such function may be
tested against the whole tolerance. A value clipped to a range is one. A row can move it by only the range's
width, so a range that fits the data needs far less noise than the declared one.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.grid import PRESENT, grid_of
from dpw_tasks.statistics.allowance import capped_root
from dpw_tasks.statistics.comparison import Comparison, Side, cdf
from dpw_tasks.statistics.pilot import Pilot, Range
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue
from dpw_tasks.statistics.tolerance.means import (
    Means,
    compared_rows,
    heavy_tailed,
    mean_margins,
    variance_step,
)

# Shares of the false alarms. Most real drift has a direction, and then the change in the mean is all of W1.
_MEAN_SHARE, _SPREAD_SHARE, _DISTANCE_SHARE = 0.9, 0.04, 0.06
_CUTS, _WIDE_CUT = (0.004, 0.008, 0.015, 0.025), 0.001  # shares of rows that a range leaves in each tail
# With a private reference, a tolerance is the one hint of scale: widths in tolerances, and their shares.
_BLIND_WIDTHS = {28: 0.15, 48: 0.38, 90: 0.3, 200: 0.08, 600: 0.03, 2000: 0.01}
_NEAR_WIDTH, _MOST_PLACES = 100, 48
_FAR_DEPTH, _SHAPE_DEPTH = 1.8, 1.5
_BIAS_SLOPE = 0.1
_LONG_TAIL = 1.35


@dataclass(frozen=True)
class Ranges:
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


def _from_pilot(pilot: Pilot, tolerance: float, rows: float, noise: float) -> Ranges:
    """The range that promises most, one that holds a long tail too, and a few that reach further."""
    deviation = pilot.beyond((pilot.quantile(0.5),) * 2) or 1.0

    def promise(ends: Range) -> float:
        """Roughly, what clipping leaves of a drift past the tolerance, over its error."""
        error = math.hypot(math.sqrt(pilot.moments(ends)[1] / rows), 2 * noise * (ends[1] - ends[0]) / rows)
        return (1 - 3 * pilot.beyond(ends) / deviation) / (error or math.inf)

    best, ends = (
        max((pilot.central(cut, tolerance) for cut in _CUTS), key=promise),
        pilot.central(_WIDE_CUT, tolerance),
    )
    long_tail = ends[1] - ends[0] > _LONG_TAIL * (best[1] - best[0])
    weighted = [(best, 0.82, False), (ends if long_tail else best, 0.15, False)]
    for part in (0.02, 0.006):
        ends = pilot.widened(ends, 1.5 * (ends[1] - ends[0]))
        weighted.append((ends, part, True))
    return Ranges.of([*weighted, (pilot.whole, 0.004, True)])


def _blind(whole: Range, anchor: float, tolerance: float, rows: float, noise: float) -> Ranges:
    """Ranges of several widths that overlap by half. Data is likeliest to lie near the anchor."""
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


def _means(side: Side, cells: NDArray, values: NDArray, critical: CriticalValue) -> Means:
    """`values` holds each function, by cell and function."""
    counts = side.counts[:, cells]
    total = counts.sum(axis=1, keepdims=True)
    # A segment that a profile's noise could account for is taken to be empty.
    rows = np.where(total > 4 * math.sqrt(side.noise * len(cells)), np.floor(total + 1e-6), 0)
    shares = counts / np.maximum(total, 1)
    mean, square = np.clip(shares @ values, 0, 1), shares @ values**2
    variance, third = square - mean**2, shares @ values**3 - 3 * mean * square + 2 * mean**3
    if not side.noise:
        return Means(rows, mean, np.clip(variance, 0, 0.25), third)
    pulls = side.noise * (values[None] - mean[:, None]) ** 2 / np.maximum(total, 1)[:, None] ** 2
    noise = pulls.sum(axis=1)
    concentration = (pulls**2).sum(axis=1) / np.maximum(noise, 1e-100) ** 2
    variance = np.clip(variance + np.sqrt(noise) / 2, 0, 0.25)  # the noise may have hidden some spread
    return Means(rows, mean, variance, third, heavy_tailed(noise, concentration, critical))


def number_margins(comparison: Comparison, critical: CriticalValue) -> NDArray[np.float64]:
    """By segment and way: up, down, shape and far. Sensitivity 1."""
    nodes, known = comparison.nodes, comparison.known_reference
    assert nodes is not None
    tolerance = (comparison.column.tolerance or 0) + comparison.rounding_error
    whole, pilot = (float(nodes[0]), float(nodes[-1])), known and Pilot.of(known, nodes)
    rows = min(comparison.current.rows, comparison.reference.rows) / len(comparison.current.counts)
    anchor = grid_of(comparison.column).anchor
    ranges = (
        _from_pilot(pilot, tolerance, rows, critical.noise)
        if pilot
        else _blind(whole, anchor, tolerance, rows, critical.noise)
    )

    # Cells that no row holds add nothing to any sum, and are skipped for speed alone.
    used = np.asarray(
        np.vstack([comparison.current.counts, comparison.reference.counts])[:, PRESENT].any(axis=0)
    )
    used[slice(None) if comparison.reference.noise else [0, -1]] = True  # a profile's noise is in every cell
    cells, widths = np.flatnonzero(used), ranges.high - ranges.low
    values = np.clip((nodes[cells, None] - ranges.low) / widths, 0, 1)
    ours, theirs = (
        _means(side, cells, values, critical) for side in (comparison.current, comparison.reference)
    )
    depth = np.where(ranges.far, _FAR_DEPTH, 1.0)
    moved = mean_margins(
        comparison, ours, theirs, tolerance / widths, critical, _MEAN_SHARE * ranges.parts, depth
    )

    shape_critical = critical.share(_DISTANCE_SHARE if pilot else _DISTANCE_SHARE + _SPREAD_SHARE)
    shape = _distance_margins(
        comparison, cells, values, ours, theirs, tolerance / widths, shape_critical, ranges
    )
    if pilot:
        shape[:, 0] = np.maximum(shape[:, 0], _spread_margin(comparison, cells, pilot, tolerance, critical))

    def largest(margins: NDArray, far: bool) -> NDArray:
        return margins[..., ranges.far == far].max(axis=-1, initial=-np.inf)

    far = np.maximum(largest(moved, True).max(axis=0), largest(shape, True))
    return np.column_stack([*largest(moved, False), largest(shape, False), far])


def _spread_margin(
    comparison: Comparison, cells: NDArray, pilot: Pilot, tolerance: float, critical: CriticalValue
) -> NDArray:
    """The distance from the median is the function whose mean differs most when values spread or gather."""
    assert comparison.nodes is not None
    middle, (low, high) = pilot.quantile(0.5), pilot.central(0.005, tolerance)
    reach = max(middle - low, high - middle) or pilot.whole[1] - pilot.whole[0]
    values = np.minimum(np.abs(comparison.nodes[cells, None] - middle) / reach, 1)
    ours, theirs = (
        _means(side, cells, values, critical) for side in (comparison.current, comparison.reference)
    )
    return mean_margins(
        comparison, ours, theirs, tolerance / reach, critical, _SPREAD_SHARE, _SHAPE_DEPTH
    ).max(axis=(0, 2))


def _distance_margins(
    comparison: Comparison,
    cells: NDArray,
    values: NDArray,
    ours: Means,
    theirs: Means,
    tolerance: NDArray,
    critical: CriticalValue,
    ranges: Ranges,
) -> NDArray[np.float64]:
    """W1 itself on each range: the mean over it of k |F - G|, less the most that chance adds on average.

    That is 0.8 times the mean standard error of k (F - G). About its average, W1 varies no more than the
    mean does (Gaussian concentration).

    Claim: one row moves it by at most 1 + `_BIAS_SLOPE` times the variance's step.
    1. At each point, F and G are means of an indicator, so `means._between_samples` bounds the change of
       k (F - G) by 1, and `means.variance_step` that of its variance.
    2. `capped_root` has a slope of at most `_BIAS_SLOPE`.
    3. The weights of the points are public, and sum to 1.
    """
    k, weights = compared_rows(comparison, ours, theirs), np.diff(values, axis=0)
    below, below_before = cdf(comparison.current, cells), cdf(comparison.reference, cells)
    error_before = below_before * (1 - below_before) / np.maximum(theirs.rows, 1)
    if noise := comparison.reference.noise:
        nodes_below = np.arange(1, len(cells))
        pulls = nodes_below * (1 - below_before) ** 2 + (len(cells) - nodes_below) * below_before**2
        error_before = error_before + noise * pulls / np.maximum(theirs.rows, 1) ** 2
    errors = k**2 * (below * (1 - below) / np.maximum(ours.rows, 1) + error_before)
    score = (k * np.abs(below - below_before) - capped_root(errors, 0.8, _BIAS_SLOPE)) @ weights
    tolerance = np.minimum(tolerance, 1)
    sensitivity = (
        1
        + tolerance
        + _BIAS_SLOPE * variance_step(comparison, theirs, error_before @ weights)
        + critical.slope(1.0) * variance_step(comparison, theirs, theirs.error)
    )
    depth = np.where(ranges.far, _FAR_DEPTH, _SHAPE_DEPTH)
    variance = k**2 * (ours.error + theirs.error)
    return critical.margin(score, k * tolerance, variance, sensitivity, ranges.parts, depth=depth)
