"""Has the mean of a function of a row moved by more than is tolerated?

Notation. The function f is public, with values in [0, 1]. It is averaged over some rows, such as those of one
segment that hold a value: n of the window and m of the reference, both private. A changed row stays among
them, enters or leaves. t is the tolerance, and s, at most `CriticalValue.slope`, is the allowance's slope.

Test: tests/statistics/tolerance/test_sensitivity.py.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue, surprise

# The window's skew is taken from the reference's. A skew that lowers the critical value counts in part.
_SKEW_CREDIT, _SKEW_ROOM = 0.6, 0.03
_SIGNS = np.array([1.0, -1.0])[:, None, None]


@dataclass(frozen=True, repr=False)
class Means:
    """By segment and function, on one side."""

    rows: NDArray  # whole numbers, by segment
    mean: NDArray  # in [0, 1]
    variance: NDArray  # of one row's value, at most 1/4
    third: NDArray  # its third central moment
    noise: NDArray | float = 0.0  # the variance that a release's noise adds to the mean
    concentration: NDArray | float = 0.0  # 1 / j, if that noise comes evenly from j counts

    def error(self, rate: ArrayLike) -> NDArray[np.float64]:
        """The variance of the mean, for a test at this rate."""
        return self.variance / np.maximum(self.rows, 1) + heavy_tailed(self.noise, self.concentration, rate)


def heavy_tailed(noise: NDArray | float, concentration: ArrayLike, rate: ArrayLike) -> NDArray[np.float64]:
    """The variance of a normal that reaches as far, at this rate, as a sum of a few Laplace noises."""
    return noise * (1 + np.maximum(-np.log(rate) / 4 - 0.5, 0.5) * np.asarray(concentration))


def unseen(theirs: Means, rate: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """What to add to a known reference's mean, and to its error, for rare values that it may have missed.

    A reference with no rare value in it seems to have no error, though their share can be ln(1 / rate) / m.
    The shift is the term for a Poisson count's skew, and the error is that of one more row at the far end.
    Together they reach a Poisson count's upper limit, as in the interval of Fay and Feuer (1997).
    """
    rows = np.maximum(theirs.rows, 1)
    return 2 * surprise(rate) / (3 * rows), 1 / rows**2


def reference_weight(comparison: Comparison) -> float:
    """The most that a reference row weighs in a score, in rows. It is public, and at least 1.

    A critical value allows for rows that weigh up to 1. Only a small known reference has heavier ones.
    """
    return max(comparison.current.rows / comparison.reference.rows, 1) if _is_known_whole(comparison) else 1


def unseen_past_weight_one(
    comparison: Comparison, theirs: Means, rate: ArrayLike
) -> tuple[NDArray[np.float64] | float, NDArray[np.float64] | float]:
    """The part of `unseen` that a critical value does not allow for already. It is public."""
    if not (part := 1 - 1 / reference_weight(comparison)):
        return 0.0, 0.0
    shift, error = unseen(theirs, rate)
    return part * shift, part * error


def _is_known_whole(comparison: Comparison) -> bool:
    return comparison.known_reference is not None and not comparison.segmented


def compared_rows(comparison: Comparison, ours: Means, theirs: Means) -> NDArray:
    """k, which turns a difference of means into rows. No protected row then weighs more than 1."""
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
    rate = critical.rate * np.asarray(parts)
    parts = np.asarray(parts) * _share_of_a_direction(comparison, theirs, np.minimum(tolerance, 1.0), rate)
    return _each_direction(comparison, ours, theirs, tolerance, critical, parts, depth)


def rise_margins(
    comparison: Comparison,
    ours: Means,
    theirs: Means,
    tolerance: ArrayLike,
    critical: CriticalValue,
    parts: ArrayLike,
    depth: ArrayLike,
) -> NDArray[np.float64]:
    """By segment and function, when a fall is of no interest and needs no false alarms. Sensitivity 1."""
    return _each_direction(comparison, ours, theirs, tolerance, critical, np.asarray(parts), depth)[0]


def _each_direction(
    comparison: Comparison,
    ours: Means,
    theirs: Means,
    tolerance: ArrayLike,
    critical: CriticalValue,
    parts: NDArray,
    depth: ArrayLike,
) -> NDArray[np.float64]:
    test = _against_known if _is_known_whole(comparison) else _between_samples
    return test(comparison, ours, theirs, np.minimum(tolerance, 1.0), critical, parts, depth)


def _share_of_a_direction(
    comparison: Comparison, theirs: Means, tolerance: NDArray, rate: NDArray
) -> NDArray:
    """The share of a two-sided test's rate that each direction may use: from 1/2 to 1.

    A mean at its tolerance in one direction is two tolerances short in the other, so that one seldom alarms.
    The error's tail is log-concave. A critical value that is further by a share x of itself is therefore
    passed at no more than the rate times (2 rate)^x. That overstates x where noise outweighs sampling error.
    But both directions share one draw of noise, so their chances then add little to each other.

    The rows that hold a value are private, so a low guess is made from public counts.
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
    k, rate = compared_rows(comparison, ours, theirs), critical.rate * parts
    error = theirs.error(rate)
    sensitivity = 1 + tolerance + critical.slope(1.0) * variance_step(comparison, theirs, error)
    score, variance = _SIGNS * k * (ours.mean - theirs.mean), k**2 * (ours.error(rate) + error)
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
    shift, unseen_error = unseen(theirs, critical.rate * parts)
    start, error = np.minimum(start + shift, 1), theirs.error(critical.rate * parts) + unseen_error
    edge = np.minimum(start + tolerance, 1)
    variance = n * (ours.variance + (reached - edge) ** 2) + n**2 * error
    skew = np.clip(-_SIGNS * theirs.third / np.maximum(theirs.variance, 1e-12), -1, 1)
    skew = np.minimum(np.maximum(skew, _SKEW_CREDIT * skew) + _SKEW_ROOM, 1)
    slope, step = critical.slope(np.maximum(skew, 0)), (2 * comparison.current.rows + 1) * error
    sensitivity = np.maximum(1 + slope * np.maximum(2 * edge - 1, 0), edge + slope * (edge**2 + step))
    return critical.margin(
        n * (reached - start), n * (edge - start), variance, sensitivity, parts, skew, depth
    )
