"""Has a column of numbers moved by more than its tolerance, in W1 among the rows that hold a value?

W1 is the largest change in the mean of any function with a slope of at most 1, so each such function may be
tested against the whole tolerance. A value clipped to a range is one. A row can move it by only the range's
width, so a range that fits the data needs far less noise than the declared one.
"""

import math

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
    mean_margins,
    rise_margins,
    unseen_past_weight_one,
    variance_step,
)
from dpw_tasks.statistics.tolerance.ranges import Ranges, blind, from_pilot, tail_ramps

# Shares of the false alarms. Most real drift has a direction, and then the change in the mean is all of W1.
_MEAN_SHARE, _SPREAD_SHARE, _DISTANCE_SHARE = 0.9, 0.04, 0.06
_RAMPS_SHARE = 0.026  # of the mean's share
_FAR_DEPTH, _SHAPE_DEPTH, _RAMP_DEPTH = 1.8, 1.5, 1.2
_BIAS_SLOPE = 0.1


def _means(side: Side, cells: NDArray, values: NDArray) -> Means:
    """`values` holds each function, by cell and function."""
    counts = side.counts[:, cells]
    total = counts.sum(axis=1, keepdims=True)
    # A segment that a release's noise could account for is taken to be empty.
    rows = np.where(total > 4 * math.sqrt(side.noise * len(cells)), np.floor(total + 1e-6), 0)
    shares = counts / np.maximum(total, 1)
    mean, square = (shares @ values).clip(0, 1), shares @ values**2
    cube = shares @ (values**2 * values)  # NumPy takes a third power slowly
    variance, third = square - mean**2, cube - 3 * mean * square + 2 * mean**3
    if not side.noise:
        return Means(rows, mean, np.clip(variance, 0, 0.25), third)
    pulls = side.noise * (values[None] - mean[:, None]) ** 2 / np.maximum(total, 1)[:, None] ** 2
    noise = pulls.sum(axis=1)
    concentration = (pulls**2).sum(axis=1) / np.maximum(noise, 1e-100) ** 2
    variance = np.clip(variance + np.sqrt(noise) / 2, 0, 0.25)  # the noise may have hidden some spread
    return Means(rows, mean, variance, third, noise, concentration)


def _means_of_both(comparison: Comparison, cells: NDArray, values: NDArray) -> tuple[Means, Means]:
    return _means(comparison.current, cells, values), _means(comparison.reference, cells, values)


def number_margins(comparison: Comparison, critical: CriticalValue) -> NDArray[np.float64]:
    """By segment and alternative: up, down, shape and far. Sensitivity 1."""
    nodes, known = comparison.nodes, comparison.known_reference
    assert nodes is not None
    tolerance = (comparison.column.tolerance or 0) + comparison.rounding_error
    whole, pilot = (float(nodes[0]), float(nodes[-1])), known and Pilot.of(known, nodes)
    rows = min(comparison.current.rows, comparison.reference.rows) / len(comparison.current.counts)
    anchor = grid_of(comparison.column).anchor
    ranges = (
        from_pilot(pilot, tolerance, rows, critical.noise)
        if pilot
        else blind(whole, anchor, tolerance, rows, critical.noise)
    )

    # Cells that no row holds add nothing to any sum, and are skipped for speed alone.
    used = np.asarray(
        np.vstack([comparison.current.counts, comparison.reference.counts])[:, PRESENT].any(axis=0)
    )
    used[slice(None) if comparison.reference.noise else [0, -1]] = True  # a release's noise is in every cell
    cells, widths = np.flatnonzero(used), ranges.high - ranges.low
    values = np.clip((nodes[cells, None] - ranges.low) / widths, 0, 1)
    ours, theirs = _means_of_both(comparison, cells, values)
    ramps = tail_ramps(pilot, nodes, widths[0]) if pilot else []
    for_ramps = _ramps_share(comparison, theirs, tolerance / widths[0], critical) if ramps else 0.0
    parts, depth = _MEAN_SHARE * (1 - for_ramps) * ranges.parts, np.where(ranges.far, _FAR_DEPTH, 1.0)
    moved = mean_margins(comparison, ours, theirs, tolerance / widths, critical, parts, depth)

    shape_critical = critical.share(_DISTANCE_SHARE if pilot else _DISTANCE_SHARE + _SPREAD_SHARE)
    shape = _distance_margins(
        comparison, cells, values, ours, theirs, tolerance / widths, shape_critical, ranges
    )
    if pilot:
        shape[:, 0] = np.maximum(shape[:, 0], _spread_margin(comparison, cells, pilot, tolerance, critical))

    def largest(margins: NDArray, far: bool) -> NDArray:
        return margins[..., ranges.far == far].max(axis=-1, initial=-np.inf)

    far = np.maximum(largest(moved, True).max(axis=0), largest(shape, True))
    if ramps:
        ramps_critical = critical.share(_MEAN_SHARE * for_ramps)
        far = np.maximum(far, _ramp_margin(comparison, cells, ramps, tolerance, ramps_critical))
    return np.column_stack([*largest(moved, False), largest(shape, False), far])


def _ramps_share(comparison: Comparison, theirs: Means, tolerance: float, critical: CriticalValue) -> float:
    """The ramps' part of the mean's false alarms. `theirs` is a known reference, so this is public.

    A released reference's far cells are mostly noise, so its ramps take what the first range can spare. The
    more standard errors the tolerance spans there, the less that range's power depends on its share.
    """
    if not comparison.reference.noise:
        return _RAMPS_SHARE
    rows = comparison.current.rows / len(comparison.current.counts)
    error = theirs.error(critical.rate) + theirs.variance / rows + 2 * (critical.noise / rows) ** 2
    return float(np.clip(tolerance / math.sqrt(error[:, 0].min()) / 16, 0.1, 0.7))


def _ramp_margin(
    comparison: Comparison, cells: NDArray, ramps: list[Range], tolerance: float, critical: CriticalValue
) -> NDArray:
    """The rise in a ramp's mean, times its length, is at most W1."""
    assert comparison.nodes is not None
    starts, ends = np.array(ramps).T
    values = np.clip((comparison.nodes[cells, None] - starts) / (ends - starts), 0, 1)
    means, tolerated = _means_of_both(comparison, cells, values), tolerance / np.abs(ends - starts)
    return rise_margins(comparison, *means, tolerated, critical, 1 / len(ramps), _RAMP_DEPTH).max(axis=1)


def _spread_margin(
    comparison: Comparison, cells: NDArray, pilot: Pilot, tolerance: float, critical: CriticalValue
) -> NDArray:
    """The distance from the median is the function whose mean differs most when values spread or gather."""
    assert comparison.nodes is not None
    middle, (low, high) = pilot.quantile(0.5), pilot.central(0.005, tolerance)
    reach = max(middle - low, high - middle) or pilot.whole[1] - pilot.whole[0]
    values = np.minimum(np.abs(comparison.nodes[cells, None] - middle) / reach, 1)
    ours, theirs = _means_of_both(comparison, cells, values)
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
    """W1 itself on each range: the mean over the range of k |F - G|, less its bias.

    Chance adds at most 0.8 standard errors of k (F - G) at each point, on average. The score's variance is
    at most that of the change in the mean (Gaussian concentration).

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
    rate = critical.rate * ranges.parts
    shift, unseen_error = unseen_past_weight_one(comparison, theirs, rate)
    tolerance, theirs_error = np.minimum(tolerance + shift, 1), theirs.error(rate) + unseen_error
    sensitivity = (
        1
        + tolerance
        + _BIAS_SLOPE * variance_step(comparison, theirs, error_before @ weights)
        + critical.slope(1.0) * variance_step(comparison, theirs, theirs_error)
    )
    depth = np.where(ranges.far, _FAR_DEPTH, _SHAPE_DEPTH)
    variance = k**2 * (ours.error(rate) + theirs_error)
    return critical.margin(score, k * tolerance, variance, sensitivity, ranges.parts, depth=depth)
