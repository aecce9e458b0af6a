"""A numeric column's W1 distance among the rows that hold a value, under noise, with an interval."""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.exact.scores.comparison import Comparison
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.releases.explain.bins import Bins
from dpw_tasks.releases.explain.histogram import Histogram, Noised, estimate, half_width
from dpw_tasks.results import Estimate

_LOOSE = 8  # a range this many times wider than the data's stretch is measured on both


def distance(
    sides: Comparison, bins: Bins, histogram: Histogram, stretch: tuple[float, float], grant: Grant
) -> Estimate | None:
    """None when too few rows hold a value. `histogram` and `stretch` are released already."""
    assert sides.nodes is not None
    pairs = (sides.current, histogram.current), (sides.reference, histogram.reference)
    surely_present = min(_surely_present(noised) for side, noised in pairs if side.private)
    whole = sides.nodes[0], sides.nodes[-1]
    if surely_present < 10 or whole[0] == whole[1]:
        return None
    width = stretch[1] - stretch[0]
    near = max(stretch[0] - width / 2, whole[0]), min(stretch[1] + width / 2, whole[1])
    loose = 0 < _LOOSE * (near[1] - near[0]) <= whole[1] - whole[0]

    def measure(within: tuple[float, float], own: Grant) -> Estimate:
        value, variance = _noised_w1(sides, within, surely_present, own)
        bias, sampling, rounding = _errors(sides, bins, histogram, within)
        half = half_width(sampling, variance) + rounding
        return estimate(value, bias + half, half, within[1] - within[0])

    if not loose:
        return measure(whole, grant)
    # Clipping only shortens a distance, so the narrow one bounds the whole from below, with far less noise.
    narrow, wide = measure(near, grant.share(0.3)), measure(whole, grant)
    if wide.low > narrow.high:
        return wide
    return Estimate(value=narrow.value, low=narrow.low, high=max(narrow.high, wide.high))


def _surely_present(side: Noised) -> float:
    absent, _, variance = side.total(slice(-2, None))
    return side.rows * (1 - max(absent + 3 * math.sqrt(variance), 0))


def _noised_w1(
    sides: Comparison, within: tuple[float, float], rows: float, grant: Grant
) -> tuple[float, float]:
    """The distance and its noise's variance.

    One row moves k W1 by at most the range, where k is the least of `rows` and the private sides' counts of
    values (the proof is in `stats.tolerance`). When `rows` is the least, dividing by it gives W1 itself.
    """
    assert sides.nodes is not None
    k = min(rows, *(side.rows * side.present for side in (sides.current, sides.reference) if side.private))
    gaps = np.diff(np.clip(sides.nodes, *within)) / (within[1] - within[0])
    apart = np.abs(sides.current.cdf - sides.reference.cdf)
    unit = (within[1] - within[0]) / rows
    noised = grant.laplace(Sensitive(k * float(gaps @ apart), SLACK))
    return noised.value * unit, noised.variance * unit**2


def _errors(
    sides: Comparison, bins: Bins, histogram: Histogram, within: tuple[float, float]
) -> tuple[float, ...]:
    """From the noised bars: W1's upward bias, its sampling variance, and the grid's own error."""
    assert sides.nodes is not None
    edges = np.clip(bins.edges, *within)
    widths, middles = np.diff(edges), (edges[:-1] + edges[1:]) / 2
    largest_gap = np.zeros(bins.count)
    np.maximum.at(largest_gap, bins.of_node[1:], np.diff(np.clip(sides.nodes, *within)))
    of_cdf, variance, rounding = np.zeros(bins.count), 0.0, sides.rounding_error
    for side, noised in (sides.current, histogram.current), (sides.reference, histogram.reference):
        shares = np.maximum(noised.shares[:-2], 1e-12)
        present = min(shares.sum(), 1)
        shares, rows = shares / shares.sum(), noised.rows * present
        spread = (middles - shares @ middles) ** 2 + widths**2 / 12
        of_cdf += _riskiest(np.cumsum(shares)) / rows
        variance += shares @ spread / rows
        rounding += shares @ largest_gap / 2
        if not side.private:  # a profile's own noise
            of_cdf += noised.noise[:-2].sum() / present**2
            variance += noised.noise[:-2] @ spread / present**2
    return 0.8 * float(widths @ np.sqrt(of_cdf)), float(variance), float(rounding)


def _riskiest(cdf: NDArray) -> NDArray[np.float64]:
    """The largest F (1 - F) within each bin, given F at each bin's end."""
    nearest_half = np.clip(0.5, np.concatenate([[0], cdf[:-1]]), np.minimum(cdf, 1))
    return nearest_half * (1 - nearest_half)
