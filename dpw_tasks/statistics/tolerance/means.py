"""Has the mean of a function of a row moved by more than is tolerated?

Notation. The function f is public, with values in [0, 1]. It is averaged over some rows, such as those of one
segment that hold a value: n of the window and m of the reference, both private. A changed row stays among
them, enters or leaves. t is the tolerance, and s, at most `CriticalValue.slope`, is the allowance's slope.

Test: tests/statistics/tolerance/test_sensitivity.py.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue

# The window's skew is taken to be the reference's, but only this part of one that favours the test.
_SKEW_CREDIT, _SKEW_ROOM = 0.6, 0.03
_SIGNS = np.array([1.0, -1.0])[:, None, None]


@dataclass(frozen=True, repr=False)
class Means:
    """By segment and function, on one side."""

    rows: NDArray  # whole numbers, by segment
    mean: NDArray  # in [0, 1]
    variance: NDArray  # of one row's value, at most 1/4
    third: NDArray  # its third central moment
    noise: NDArray | float = 0.0  # the variance that a profile's noise adds to the mean

    @property
    def error(self) -> NDArray[np.float64]:
        """The variance of the mean."""
        return self.variance / np.maximum(self.rows, 1) + self.noise


def heavy_tailed(noise: NDArray, concentration: ArrayLike, critical: CriticalValue) -> NDArray[np.float64]:
    """A profile's noise variance, raised for Laplace's tails as far as one count's noise makes up the sum."""
    surprise = -math.log(critical.rate)
    return noise * (1 + max(surprise / 4 - 0.5, 0.5) * np.asarray(concentration))


def _is_known_whole(comparison: Comparison) -> bool:
    return comparison.known_reference is not None and not comparison.segmented


def compared_rows(comparison: Comparison, ours: Means, theirs: Means) -> NDArray:
    """k, which turns a difference of means into rows. No exact row then weighs more than 1."""
    return (
        ours.rows * (theirs.rows > 0) if _is_known_whole(comparison) else np.minimum(ours.rows, theirs.rows)
    )


def variance_step(comparison: Comparison, theirs: Means, theirs_error: NDArray) -> NDArray | float:
    """Claim: one row moves V = k^2 (our error + theirs) by at most this.

    1. Our term is (k / n)^2 times a sum of squared deviations, which one row moves by at most 1. Where n > k
       grows, the sum rises and the factor falls, by at most 1 each. Their rows, if exact, do the same.
    2. Where k itself steps, it moves their term by at most (2 k + 1) times their error. For exact rows that
       is at most 1/2, as their error is at most 1 / (4 m) and k < m.
    3. Otherwise their error is public, and so is a bound on k: m in a segment, or else the window's rows.
    """
    if not comparison.known_reference:
        return 1.5
    return 1 + (2 * (theirs.rows if comparison.segmented else comparison.current.rows) + 1) * theirs_error


def mean_margins(
    comparison: Comparison,
    ours: Means,
    theirs: Means,
    tolerance: ArrayLike,
    critical: CriticalValue,
    parts: ArrayLike,
    depth: ArrayLike = 1.0,
) -> NDArray[np.float64]:
    """By direction (up, down), segment and function. Sensitivity 1."""
    tolerance = np.minimum(tolerance, 1.0)
    parts = np.asarray(parts) * _share_of_a_direction(
        comparison, theirs, tolerance, critical.rate * np.asarray(parts)
    )
    test = _against_known if _is_known_whole(comparison) else _between_samples
    return test(comparison, ours, theirs, tolerance, critical, parts, depth)


def _share_of_a_direction(
    comparison: Comparison, theirs: Means, tolerance: NDArray, rate: NDArray
) -> NDArray:
    """A mean that is at its tolerance one way is two tolerances short of it the other way.

    The error's tail is log-concave, so a critical value that is further by a share x of itself is passed at
    the rate times (2 rate)^x or less. Where the critical value is mostly noise, x is less than is taken here;
    but the two directions share one draw of it, and then seldom add to each other. The rows that hold a value
    are guessed low, from public counts.
    """
    held = (
        theirs.rows / comparison.reference.rows / 2 if comparison.known_reference else 0.05 / len(theirs.rows)
    )
    rows = held * min(comparison.current.rows, comparison.reference.rows)
    rate = np.minimum(rate, 0.25)
    return 1 / (1 + (2 * rate) ** (2 * tolerance * np.sqrt(rows / -np.log(2 * rate))))


def _between_samples(
    comparison: Comparison,
    ours: Means,
    theirs: Means,
    tolerance: NDArray,
    critical: CriticalValue,
    parts: NDArray,
    depth: ArrayLike,
) -> NDArray[np.float64]:
    """Claim: with k = min(n, m), one row moves k (our mean - theirs - t) - s V by at most 1 + t + s d.

    1. Say that the row is ours. If n < m, the first term is a sum over our rows of f - their mean - t. The
       row changes, adds or removes one term, by at most 1 + t.
    2. Otherwise k stays m, and the row moves our mean by at most 1 / n <= 1 / k.
    3. V moves by at most d, the `variance_step`.
    """
    k = compared_rows(comparison, ours, theirs)
    sensitivity = 1 + tolerance + critical.slope(1.0) * variance_step(comparison, theirs, theirs.error)
    score, variance = _SIGNS * k * (ours.mean - theirs.mean), k**2 * (ours.error + theirs.error)
    return critical.margin(score, k * tolerance, variance, sensitivity, parts, depth=depth)


def _against_known(
    comparison: Comparison,
    ours: Means,
    theirs: Means,
    tolerance: NDArray,
    critical: CriticalValue,
    parts: NDArray,
    depth: ArrayLike,
) -> NDArray[np.float64]:
    """The reference is public, so the variance is taken about the public c = their mean + t, the null's edge.

    For a fall, read 1 - f for f. Claim: one row moves sum (f - c) - s V, where V = sum (f - c)^2 + n^2 e and
    e is their error, by at most the larger of 1 + s (2c - 1) and c + s (c^2 + (2N + 1) e), or 1, for N rows
    in all.
    1. A row that stays changes g(f) = f - c - s (f - c)^2. As s <= 1/2, g rises on [0, 1], so it changes by
       at most g(1) - g(0) = 1 + s (2c - 1).
    2. A row that enters or leaves adds g(f), from -(c + s c^2) to 1 - c, and moves n^2 e by at most (2N + 1)
       e.
    3. Leaving the tolerance out of the first term raises that to at most 1, and no lower.
    """
    n = compared_rows(comparison, ours, theirs)
    start, reached = (np.where(_SIGNS > 0, side.mean, 1 - side.mean) for side in (theirs, ours))
    # Few reference rows can miss a tail, or overstate how sure their own mean is.
    unsure = -2 * np.log(2 * np.minimum(critical.rate * parts, 0.25)) / (3 * np.maximum(theirs.rows, 1))
    start = np.minimum(start + unsure, 1)
    edge = np.minimum(start + tolerance, 1)
    variance = n * (ours.variance + (reached - edge) ** 2) + n**2 * theirs.error
    skew = np.clip(-_SIGNS * theirs.third / np.maximum(theirs.variance, 1e-12), -1, 1)
    skew = np.minimum(np.maximum(skew, _SKEW_CREDIT * skew) + _SKEW_ROOM, 1)
    slope, step = critical.slope(np.maximum(skew, 0)), (2 * comparison.current.rows + 1) * theirs.error
    sensitivity = np.maximum(1 + slope * np.maximum(2 * edge - 1, 0), edge + slope * (edge**2 + step))
    return critical.margin(
        n * (reached - start), n * (edge - start), variance, sensitivity, parts, skew, depth
    )
