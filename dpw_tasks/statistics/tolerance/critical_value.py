"""How far sampling error and the noise to come can carry a score, as a function that one row barely moves.

Notation. A score is measured in rows, and V is its variance, which is private. The noise is Laplace of scale
b. q(V) is what Normal(0, V) + Laplace(b) exceeds at a given rate.

Claim. 0 <= dq/dV <= 1 / (2b).
1. The sum's density f solves the heat equation in V, so at a fixed tail probability dq/dV = -f'/(2f).
2. Laplace's log-density has a slope of at most 1/b, and smoothing keeps that. So |f'/f| <= 1/b.

Test: tests/statistics/tolerance/test_critical_value.py.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtr

# A critical value allows for at least so much noise, in rows. That caps its slope, and covers counts too
# small to be normal.
_LEAST_SCALE = 1.8
_VARIANCES = np.append(0, np.geomspace(0.05, 1e4, 90))  # in units of b^2
_PLACES = np.arange(len(_VARIANCES), dtype=float)
_CHORDS = 1.001  # between those, q lies above its chord by less than this factor
_STEPS_IN_A_NAT = 20
_NAMING_SCALE = 3  # naming's noise is at least this many times the verdict's


def surprise(rate: ArrayLike) -> NDArray[np.float64]:
    """What Laplace(1) exceeds at this rate, which is taken to be at most 1/4."""
    return -np.log(2 * np.minimum(rate, 0.25))


@functools.cache
def _quantiles(nats: float) -> NDArray[np.float64]:
    """q at each of `_VARIANCES` for b = 1, at the rate exp(-nats) / 2."""
    variance, rate = _VARIANCES[1:], math.exp(-nats) / 2
    sd = np.sqrt(variance)
    low, high = np.zeros_like(sd), nats + 1 + sd * (2 + math.sqrt(2 * nats))
    for _ in range(44):
        point = (low + high) / 2
        by_noise = np.exp(variance / 2 - point + log_ndtr(point / sd - sd))
        undone = np.exp(variance / 2 + point + log_ndtr(-point / sd - sd))
        too_low = ndtr(-point / sd) + (by_noise - undone) / 2 > rate
        low, high = np.where(too_low, point, low), np.where(too_low, high, point)
    return np.append(nats, high) * _CHORDS


def quantile(variance: NDArray, scale: ArrayLike, rate: ArrayLike) -> NDArray[np.float64]:
    """At least q(V). `scale` and `rate` are public."""
    steps = np.ceil(surprise(np.atleast_1d(rate)) * _STEPS_IN_A_NAT)
    table = np.array([_quantiles(step / _STEPS_IN_A_NAT) for step in steps.ravel().tolist()])
    line, scaled = np.arange(steps.size).reshape(steps.shape), variance / np.square(scale)
    place = np.interp(scaled, _VARIANCES, _PLACES)
    left = _PLACES[1:-1].searchsorted(place)
    along = place - left
    found = (1 - along) * table[line, left] + along * table[line, left + 1]
    return scale * found * np.sqrt(np.maximum(scaled / _VARIANCES[-1], 1))  # q / sqrt(V) only falls


@dataclass(frozen=True)
class CriticalValue:
    """What a group of scores must pass. All of it is public."""

    rate: float  # of false alarms, over the group
    noise: float  # the scale of the Laplace noise to come, for a sensitivity of 1
    # The margins of an unchanged column are kept this far below zero, so that naming seldom picks it.
    depth: float = 0.0

    def share(self, part: float) -> "CriticalValue":
        return replace(self, rate=self.rate * part)

    def slope(self, skew: ArrayLike, sensitivity: ArrayLike = 1.0) -> NDArray[np.float64]:
        """The most that an allowance rises for each unit of variance: under 0.4 for a skew of at most 1."""
        scale = np.maximum(_LEAST_SCALE, self.noise * np.asarray(sensitivity))
        return _CHORDS / (2 * scale) + np.asarray(skew) / (3 * scale**2)

    def margin(
        self,
        score: NDArray,
        tolerated: ArrayLike,
        variance: NDArray,
        sensitivity: ArrayLike,
        parts: ArrayLike = 1.0,
        skew: ArrayLike = 1.0,
        depth: ArrayLike = 1.0,
    ) -> NDArray[np.float64]:
        """The score less what is tolerated and its allowance, over `sensitivity`.

        The caller proves that `sensitivity` covers score - t tolerated - s variance, for t of 0 or 1 and
        every s from 0 to `slope`. `parts` are the scores' shares of the rate.

        `skew` bounds a score's third moment, against the test's direction, over its variance. Estimating the
        variance then needs skew V theta^2 / 3 more allowance (Cornish and Fisher). The tilt theta is at most
        1 / b and at most z / sqrt(V). A skew from -0.6 to 0 lowers the allowance, which still rises with V.
        """
        rate, scale = (
            self.rate * np.asarray(parts),
            np.maximum(_LEAST_SCALE, self.noise * np.asarray(sensitivity)),
        )
        for_skew = skew * np.minimum(variance / scale**2, 2 * surprise(rate)) / 3
        allowance = quantile(variance, scale, rate) + for_skew
        margin = (score - tolerated - allowance) / sensitivity
        if not self.depth:
            return margin
        # With no change, exp((score - V / 2c) / c) has a mean of at most 1, and so it has for any larger c.
        from_nothing = (score - variance / (2 * _NAMING_SCALE * scale)) / sensitivity
        return np.minimum(margin, from_nothing - self.depth * np.asarray(depth))
