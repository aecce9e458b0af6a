"""How far chance and noise can carry a score, as a function that one row barely moves.

Scores are measured in rows. One that is standardised by dividing by its standard deviation has no useful
sensitivity, since the divisor is private too. So each score has an allowance subtracted instead.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

SLOPE = 0.2

Figures = NDArray | float
Parts = float | tuple[float, ...]  # of a rate: for all scores, or for each along the last axis


def capped_root(variance: Figures, z: Figures, slope: float) -> NDArray[np.float64]:
    """At least z sqrt(variance), and never steeper than `slope`: near zero a tangent replaces the curve."""
    on_curve = np.maximum(variance, (z / (2 * slope)) ** 2)
    return z * np.sqrt(on_curve) + slope * (variance - on_curve)


def laplace_in_normal_terms(rate: ArrayLike) -> NDArray[np.float64]:
    """The variance of a normal that is as likely as `rate` to pass the same point as Laplace(1), or 2."""
    rate = np.minimum(rate, 0.25)
    return np.maximum((np.log(2 * rate) / ndtri(rate)) ** 2, 2.0)


@functools.lru_cache(maxsize=256)
def _tail(rate: float, parts: Parts) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The normal's quantile and `laplace_in_normal_terms`. Every column of a test asks for the same few."""
    rates = np.minimum(rate * np.asarray(parts), 0.25)
    return -ndtri(rates), laplace_in_normal_terms(rates)


def mean_absolute(variance: NDArray) -> NDArray[np.float64]:
    """About the mean size of a centred count. A step of at most 1 in `variance` moves it by at most 1.

    It is the normal's 0.8 sqrt(variance), raised where a count is only a few rows. The steepest step is
    the first, from 0 to 0.8 + 0.2.
    """
    root = np.sqrt(variance)
    return np.minimum(2 * variance, 0.8 * root + 0.2 * np.minimum(variance, 1 / np.maximum(root, 1)))


def whole_sensitivity(sensitivity: Figures, variance_step: float) -> Figures:
    """Of a score less its allowance.

    One row moves the score by at most `sensitivity` and the variance by at most `variance_step`. It
    therefore moves the allowance by at most SLOPE times that step.
    """
    return sensitivity + SLOPE * variance_step


@dataclass(frozen=True)
class Level:
    """What a group of scores is measured against.

    A strict level is itself the threshold, so its allowances are union bounds. Any
    other only shares alpha fairly among scores, and replicates under the null then set the threshold.
    """

    rate: float  # of false alarms
    noise: float  # the scale of the Laplace noise to come, for a sensitivity of 1
    strict: bool = True

    def share(self, part: float) -> "Level":
        return Level(self.rate * part, self.noise, self.strict)

    def allowance(
        self, variance: Figures, sensitivity: Figures, parts: Parts = 1.0, slope: float = math.inf
    ) -> NDArray[np.float64]:
        """What a score, with the noise that its sensitivity brings, exceeds at `parts` of the rate."""
        z, noise_variance = _tail(self.rate, parts)
        total = variance + self.noise**2 * noise_variance * sensitivity**2
        normal = z * np.sqrt(total) if slope == math.inf else capped_root(total, z, slope)
        return normal + z**2 / 6  # Cornish and Fisher's term for skew, when no row weighs more than 1

    def margin(
        self,
        score: Figures,
        variance: Figures,
        sensitivity: Figures,
        variance_step: float = 0.0,
        parts: Parts = 1.0,
    ) -> NDArray[np.float64]:
        """The score less its allowance, scaled to a sensitivity of 1."""
        whole = whole_sensitivity(sensitivity, variance_step)
        return (score - self.allowance(variance, whole, parts, SLOPE if variance_step else math.inf)) / whole
