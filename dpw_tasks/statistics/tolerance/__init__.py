"""Has a column moved by more than its tolerance?

Under this null the two sides differ, so pooled rows cannot be re-split. Instead each of several statistics,
whose mean is at most the true distance, is compared with the tolerance plus a bound on its error.
"""

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.alternatives import Alternative
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.tolerance.categories import category_margin
from dpw_tasks.statistics.tolerance.critical_value import CriticalValue
from dpw_tasks.statistics.tolerance.numbers import number_margins
from dpw_tasks.statistics.tolerance.shares import absent_margin, outside_margin

__all__ = ["Alternative", "CriticalValue", "margins", "outside_margin"]

_ABSENT_SHARE, _OUTSIDE_SHARE = 0.04, 0.03  # of a column's false alarms


def margins(comparison: Comparison, critical: CriticalValue) -> NDArray[np.float64]:
    """By segment and `Alternative`; -inf where an alternative does not apply.

    Each has sensitivity 1, as the largest of margins that each have it. A row that changes segment leaves
    one segment's comparison and enters another's, and the proofs cover both.
    """
    found = np.full((len(comparison.current.counts), len(Alternative)), -np.inf)
    found[:, Alternative.ABSENT] = absent_margin(comparison, critical.share(_ABSENT_SHARE))
    if comparison.nodes is None:
        found[:, Alternative.SHAPE] = category_margin(comparison, critical.share(1 - _ABSENT_SHARE))
        return found
    found[:, Alternative.OUTSIDE] = outside_margin(comparison, critical.share(_OUTSIDE_SHARE))
    if comparison.nodes[-1] > comparison.nodes[0]:  # floats may not hold a tiny scale beside its centre
        values = critical.share(1 - _ABSENT_SHARE - _OUTSIDE_SHARE)
        found[:, : Alternative.ABSENT] = number_margins(comparison, values)
    return found
