"""Have more rows than is tolerated moved between categories?

The share that moved is the lesser of all gains and all losses. That is the total variation when the share
missing is steady, and does not count rows that went missing.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.grid import PRESENT
from dpw_tasks.statistics.allowance import mean_absolute
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue
from dpw_tasks.statistics.tolerance.means import (
    Means,
    compared_rows,
    heavy_tailed,
    mean_margins,
    reference_weight,
    unseen_past_weight_one,
    variance_step,
)
from dpw_tasks.statistics.tolerance.shares import shares_of_both

_ALL_SHARE = 0.9  # of the false alarms; the rest go to single categories
_STEEPNESS = 1.4
_VARIANCE_FACTOR = 1.1  # of a sum of `debiased` terms, over that of the riskiest set of categories


def category_margin(comparison: Comparison, critical: CriticalValue) -> NDArray[np.float64]:
    """By segment. Sensitivity 1."""
    present = [side.counts[:, PRESENT] for side in (comparison.current, comparison.reference)]
    cells, tolerance = present[0].shape[1], comparison.column.tolerance or 0
    each = shares_of_both(comparison, present, 1)
    others = shares_of_both(
        comparison, [counts.sum(axis=1, keepdims=True) - counts for counts in present], cells - 1
    )
    # Rows have moved only if one category has gained and the others have lost, or the reverse.
    part = (1 - _ALL_SHARE) / cells
    one, rest = (mean_margins(comparison, *sets, tolerance, critical, part) for sets in (each, others))
    return np.maximum(np.minimum(one, rest[::-1]).max(axis=(0, 2)), _all_margin(comparison, *each, critical))


def debiased(change: NDArray, variance: NDArray, weight: float = 1.0) -> NDArray[np.float64]:
    """The size of a count's change, lowered where chance could explain it: its mean is at most the true size.

    A large change is left as it is, so drift in a few categories does not pay for the chance in all.
    `weight` is that of the heaviest row. A count is small or large in units of that weight.
    """
    size = np.abs(change)
    return np.minimum(size, _STEEPNESS * (size - weight * mean_absolute(variance / weight**2)))


def _all_margin(
    comparison: Comparison, ours: Means, theirs: Means, critical: CriticalValue
) -> NDArray[np.float64]:
    """Half of the sum of `debiased` changes, less half of the net change.

    Claim: one row moves it by at most L (1 + b), where L is `_STEEPNESS` and 2 b bounds the summed change of
    the cells' `mean_absolute`.
    1. It moves the cells' changes D by at most 2 in all, absent cells included, since k times our shares is
       a sum over rows of a unit vector, or a mean of at least k of them. The net change is that of the absent
       cells.
       A released segment's shares can sum to more than 1, and an entering row adds that excess: b covers it.
    2. So the first part, which has a slope of at most L in each D, moves by at most 2 L / 2.
    3. Each cell's variance is k^2 (x + y) / (n m), for counts x and y, plus k^2 times public noise.
    4. In a whole table n, m and k are public. Two variances move, each by d = k^2 / (n m), and
       `mean_absolute` in units of the weight w by at most 2 d / w, and at most the root of d.
    5. In a segment all of them move, by at most 3 in all. A released reference adds the excess of its shares'
       sum, and (2 m + 1) times its noise. `mean_absolute` has a slope of at most 2.
    """
    k, tolerance = compared_rows(comparison, ours, theirs), comparison.column.tolerance or 0
    n, m = np.maximum(ours.rows, 1), np.maximum(theirs.rows, 1)
    change = k * (ours.mean - theirs.mean)
    noise = comparison.reference.noise / m**2
    variances = k**2 * (ours.mean / m + theirs.mean / n + noise)
    weight, rate = reference_weight(comparison), critical.rate * _ALL_SHARE
    moved = debiased(change, variances, weight).sum(axis=1, keepdims=True)
    score = (moved - np.abs(change.sum(axis=1, keepdims=True))) / 2

    def riskiest(side: Means) -> NDArray:
        """The largest variance that any set's share can have. It is no more sensitive than one set's."""
        share = np.minimum(1 - side.mean.max(axis=1, keepdims=True), 0.5)
        return share * (1 - share) / np.maximum(side.rows, 1)

    cells, rows = change.shape[1], comparison.current.rows
    shift, unseen_error = unseen_past_weight_one(comparison, theirs, rate)
    theirs_error = riskiest(theirs) + heavy_tailed(cells * noise / 2, 1 / cells, rate) + unseen_error
    if not comparison.segmented:
        step = float(k.item()) ** 2 / (rows * comparison.reference.rows)
        bias_step = min(2 * step / weight, math.sqrt(step))
    elif comparison.known_reference:
        bias_step = 3 + theirs.mean.sum(axis=1, keepdims=True) + (2 * m + 1) * cells * noise
    else:
        bias_step = 3.0
    least = _STEEPNESS * (1 + bias_step) + tolerance  # k is public wherever `shift` is not 0
    sensitivity = least + critical.slope(0.5, least) * _VARIANCE_FACTOR * variance_step(
        comparison, theirs, theirs_error
    )
    variance = _VARIANCE_FACTOR * k**2 * (riskiest(ours) + theirs_error)
    return critical.margin(score, k * (tolerance + shift), variance, sensitivity, _ALL_SHARE, 0.5)[:, 0]
