"""One decision rule: a statistic, less a threshold from its replicates under the null, plus noise."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled
from dpw_tasks.privacy.sensitive import SLACK, Margin, laplace_scale

_SOLVER_TOLERANCE = 1e-7
# Below this, replicates under the null would take too long, and omnibus uses union bounds.
SMALLEST_RESAMPLED_ALPHA = 1e-3


def chance_of_rejecting(margins: Sequence[Margin]) -> float:
    """Over the noise of `measure.verdict`. It is not private: it is for simulated rows."""
    scaled = np.array([margin.value * margin.epsilon / margin.sensitivity for margin in margins])
    tail = np.exp(-np.abs(scaled)) / 2
    return float(1 - np.where(scaled > 0, tail, 1 - tail).prod())


def threshold(statistics: NDArray, scale: float, alpha: float, chances: NDArray | None = None) -> float:
    """The t at which the mean of P(T_i + Laplace(scale) > t), weighted by any `chances`, is alpha. It is not
    private.

    t is symmetric in the T_i, so if they are exchangeable, T_0 + noise exceeds it with probability
    alpha. It rises with each T_i and moves by c when all do, so it moves no more than they do.
    """
    scaled = np.asarray(statistics, dtype=float) / scale
    if chances is None:
        chances = np.full(len(scaled), 1 / len(scaled))
    return scale * _passed_at(scaled, chances, alpha, _SOLVER_TOLERANCE / max(scale, 1.0))


@compiled()
def _passed_at(values: NDArray, chances: NDArray, rate: float, tolerance: float) -> float:
    """What a value drawn with these chances, plus Laplace(1), passes at this rate. By bisection.

    The tails of the values outside the bracket all shrink by one factor, so they are kept as two sums.
    """
    reach = abs(math.log(2 * rate)) + 1
    low, high = values.min() - reach, values.max() + reach
    middle, at_low, at_high, beyond = (low + high) / 2, 0.0, 0.0, 0.0
    while high - low > tolerance and low < middle < high:
        lifted, dropped, above = at_low * math.exp(low - middle), at_high * math.exp(middle - high), beyond
        for place, value in enumerate(values):
            if low < value <= middle:
                lifted += chances[place] * math.exp(value - middle) / 2
            elif middle < value <= high:
                dropped += chances[place] * math.exp(middle - value) / 2
                above += chances[place]
        if lifted + above - dropped > rate:
            low, at_low = middle, lifted
        else:
            high, at_high, beyond = middle, dropped, above
        middle = (low + high) / 2
    return middle


def resplit_margin(statistics: NDArray, sensitivity: float, epsilon: float, alpha: float) -> Margin:
    """T_0 against T_1..T_B from re-splits of the pooled rows.

    Sensitivity: one row moves T_0 and the threshold by at most `sensitivity` each.
    """
    return _margin(statistics / sensitivity, 2 * SLACK, epsilon, alpha)


def simulated_margin(statistics: NDArray, sensitivity: float, epsilon: float, alpha: float) -> Margin:
    """T_0 against T_1..T_B simulated from a public null.

    Sensitivity: only T_0 reads the rows, and the threshold follows it with a slope between 0 and 1,
    so their difference moves by no more than T_0 does.
    """
    return _margin(statistics / sensitivity, SLACK, epsilon, alpha)


def _margin(statistics: NDArray, sensitivity: float, epsilon: float, alpha: float) -> Margin:
    scale = laplace_scale(sensitivity, epsilon)
    return Margin(float(statistics[0]) - threshold(statistics, scale, alpha), sensitivity, epsilon)
