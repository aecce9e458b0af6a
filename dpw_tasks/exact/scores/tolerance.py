"""Has a column moved by more than its tolerance?

Under this null the two sides differ, so pooled rows cannot be re-split. Each distance is compared with its
tolerance plus a bound on its sampling error, in which each side keeps its own variance.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.exact.count.grid import PRESENT, grid_of
from dpw_tasks.exact.scores.allowance import Level, capped_root, laplace_in_normal_terms, mean_absolute
from dpw_tasks.exact.scores.comparison import Comparison, Side

_VALUES_SHARE = 0.8  # of a column's false alarms; the rest go to its missing and invalid cells
_HALVINGS = 7
_BIAS_SLOPE = 0.1
_VARIANCE_STEP = 1.5
_FEW_CATEGORIES = 24


def margin(sides: Comparison, level: Level) -> float:
    """Sensitivity 1, as the largest of margins that each have it."""
    return float(np.max(margins(sides, level)))


def margins(sides: Comparison, level: Level) -> tuple[float, float]:
    """That of the column's values, and that of its missing and invalid cells."""
    values = _category_margin if sides.nodes is None else _number_margin
    return values(sides, level.share(_VALUES_SHARE)), _absent_margin(sides, level.share(1 - _VALUES_SHARE))


def _profile_noise(reference: Side, level: Level) -> float:
    """The variance of a profile's noise in one share, raised for Laplace tails being heavier than normal."""
    return reference.noise * float(laplace_in_normal_terms(level.rate / 10)) / 2


def _absent_margin(sides: Comparison, level: Level) -> float:
    """One row moves s times a share by at most 1, and s^2 times its variance by at most 1."""
    current, reference, s = sides.current, sides.reference, sides.smaller
    ours, theirs = current.shares[-2:], reference.shares[-2:]
    variance = (
        current.share_variance(ours) + reference.share_variance(theirs) + _profile_noise(reference, level)
    )
    over = np.abs(ours - theirs) - sides.column.allowed_missing_change
    return float(level.margin(s * over, s**2 * variance, 1.0, 1.0, parts=0.25).max())


def _category_margin(sides: Comparison, level: Level) -> float:
    """The share of rows that moved between categories: the lesser of all gains and all losses.

    That is the total variation when the share missing is steady, and does not count rows that went missing.
    One row moves s times it by at most 1. Its error is at most that of the worst set of categories, and
    the variance of any set is at most that of `riskiest`, which one row moves by at most 1 / n or 1 / m.
    """
    current, reference, s = sides.current, sides.reference, sides.smaller
    change = current.shares[PRESENT] - reference.shares[PRESENT]
    moved = min(change[change > 0].sum(), -change[change < 0].sum())
    over, cells = s * (moved - (sides.column.tolerance or 0)), len(change)
    noise = s**2 * _profile_noise(reference, level)

    def riskiest(side: Side) -> float:
        return float(side.share_variance(min(1 - side.shares.max(), 0.5)))

    variance = s**2 * (riskiest(current) + riskiest(reference)) + cells * noise
    unit = s**2 * (1 / current.rows + 1 / reference.rows)
    if cells <= _FEW_CATEGORIES:
        # Either a union bound over the sets, or the most that the error can average: both are public.
        by_sets = level.margin(over, variance, 1.0, 1.0, parts=0.5 / 2**cells)
        by_mean = level.margin(
            over - 0.4 * math.sqrt(cells * (unit + cells * noise)), variance, 1.0, 1.0, 0.5
        )
        return float(max(by_sets, by_mean))
    # The mean error, from pooled shares. One row moves it by at most 1/2 in each of two cells.
    weight = current.rows / (current.rows + reference.rows)
    pooled = np.clip(weight * current.shares[PRESENT] + (1 - weight) * reference.shares[PRESENT], 0, 1)
    expected = mean_absolute(unit * pooled).sum() / 2 + 0.4 * cells * math.sqrt(noise)
    return float(level.margin(over - expected, variance, 2.0, 1.0))


class _Stretches:
    """The clipped range, its halves, its quarters and so on, overlapping by half.

    Clipping to a stretch widens no W1, so each may be tested against the whole tolerance. A row's reach
    is only the stretch's width, so the one that holds the data needs far less noise than the whole range.
    """

    def __init__(self, nodes: NDArray, tolerance: float, anchor: float) -> None:
        self.range = nodes[-1] - nodes[0]
        self._places = places = (nodes - nodes[0]) / self.range
        ends, parts = [np.array([[0, len(nodes) - 1]])], [np.ones(1)]
        for halvings in range(1, _HALVINGS + 1):
            width = 0.5**halvings
            starts = np.arange(2 ** (halvings + 1) - 1) * width / 2
            found = np.minimum(np.searchsorted(places, np.c_[starts, starts + width] - 1e-12), len(nodes) - 1)
            found = found[np.diff(places[found])[:, 0] >= max(2 * tolerance / self.range, width / 2)]
            if len(found):
                # Data is likeliest to lie around the anchor, so that stretch gets half of this size's share.
                part = np.full(len(found), 0.5 / len(found))
                part[np.argmin(np.abs(nodes[found].mean(axis=1) - anchor))] += 0.5
                ends.append(found)
                parts.append(part / (halvings + 1))
        self._first, self._last = np.concatenate(ends).T
        self.parts = np.concatenate(parts) / np.concatenate(parts).sum()
        self.widths = places[self._last] - places[self._first]

    def _sum(self, by_gap: NDArray) -> NDArray[np.float64]:
        running = np.concatenate([[0], np.cumsum(by_gap)])
        return running[self._last] - running[self._first]

    def mean(self, by_gap: NDArray) -> NDArray[np.float64]:
        """Over each stretch, of a function that is constant between nodes."""
        return self._sum(by_gap * np.diff(self._places)) / self.widths

    def moments(self, cdf: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and variance of a value clipped to each stretch, with the stretch scaled to [0, 1]."""
        mean = self.mean(1 - cdf)
        square = self._sum((1 - cdf) * np.diff(self._places**2)) / self.widths**2
        return mean, np.clip(square - 2 * self._places[self._first] / self.widths * mean - mean**2, 0, 0.25)


def _number_margin(sides: Comparison, level: Level) -> float:
    """W1, and the change in the mean, which is at most W1, among the rows that hold a value.

    With n' and m' such rows and k = min(n', m'), the score is k (distance - tolerance), in widths of the
    stretch. Where k = n', k (F - G) is a sum of one term a current row, each of l1 norm at most 1; where
    k = m', a current row moves F by 1 / n' <= 1 / k. So one row moves k distance by at most 1, and
    k tolerance by at most the tolerance. Likewise k^2 times a variance is (k / n')^2 times a sum of squares,
    which a row moves by at most 1, plus k^2 times the other side's, which is at most 1 / (4 m'), so that a
    step in k moves it by at most 1/2. A profile's noise adds a public variance c, and a step in k moves
    z sqrt(k^2 c + anything) by at most z sqrt(c).

    The error of W1 averages at most 0.8 times the integral of the standard error of F - G, and varies about
    that average no more than the mean does, by Gaussian concentration.
    """
    assert sides.nodes is not None
    if sides.nodes[-1] == sides.nodes[0]:  # a scale so small that floats cannot hold it beside its centre
        return -1.0
    tolerance = (sides.column.tolerance or 0) + sides.rounding_error
    stretches = _Stretches(sides.nodes, tolerance, grid_of(sides.column).anchor)
    ours = _Errors(sides.current, stretches, 0.0)
    theirs = _Errors(sides.reference, stretches, _profile_noise(sides.reference, level))
    k = min(ours.rows, theirs.rows)
    allowed = tolerance / stretches.range / stretches.widths
    gap, variance = ours.cdf - theirs.cdf, k**2 * (ours.of_mean + theirs.of_mean)

    parts = 0.3 * stretches.parts
    sensitivity = 1 + allowed + level.z(parts) * theirs.noise_in_mean
    mean = level.margin(
        k * (np.abs(stretches.mean(gap)) - allowed), variance, sensitivity, _VARIANCE_STEP, parts
    )
    bias = stretches.mean(capped_root(k**2 * (ours.of_cdf + theirs.of_cdf), 0.8, _BIAS_SLOPE))
    sensitivity = sensitivity + _BIAS_SLOPE * _VARIANCE_STEP + 0.8 * theirs.noise_in_cdf
    over = k * (stretches.mean(np.abs(gap)) - allowed) - bias
    distance = level.margin(over, variance, sensitivity, _VARIANCE_STEP, 0.4 * stretches.parts)
    return float(max(distance.max(), mean.max()))


class _Errors:
    """One side's rows that hold a value: their CDF, its variance, and that of each stretch's mean."""

    def __init__(self, side: Side, stretches: _Stretches, noise: float) -> None:
        self.cdf = cdf = side.cdf
        self.rows = side.rows * side.present
        mean, variance = stretches.moments(cdf)
        self.of_cdf, self.of_mean = cdf * (1 - cdf) / max(self.rows, 1), variance / max(self.rows, 1)
        self.noise_in_cdf, self.noise_in_mean = 0.0, np.zeros_like(mean)
        if noise and self.rows:
            # Noise in a node's count pulls the mean, or the CDF, towards that node. All of this is public.
            nodes, noise = len(cdf) + 1, noise / side.present**2
            below = np.arange(1, nodes)
            node_mean, node_variance = stretches.moments(below / nodes)
            in_cdf = noise * (below * (1 - cdf) ** 2 + (nodes - below) * cdf**2)
            in_mean = noise * nodes * (node_variance + (node_mean - mean) ** 2)
            self.of_cdf, self.of_mean = self.of_cdf + in_cdf, self.of_mean + in_mean
            self.noise_in_cdf, self.noise_in_mean = math.sqrt(in_cdf.max()), np.sqrt(in_mean)
