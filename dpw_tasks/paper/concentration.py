"""Thresholds from tail bounds, for an alpha too small to reach by simulation."""

import math

import numpy as np

from dpw_tasks.privacy.sensitive import SLACK, Margin, laplace_scale


def sub_gaussian_margin(
    excess: float, spread: float, sensitivity: float, epsilon: float, alpha: float
) -> Margin:
    """The margin of a statistic that under the null has mean 0 and is sub-Gaussian with scale `spread`.

    With noise of scale b, Chernoff's bound says that for any 0 < s < 1/b,
    P(excess + noise > t) <= exp(s^2 spread^2 / 2 - s t) / (1 - s^2 b^2). The threshold is the least such t
    over a mesh of s. It is public, so the margin has the sensitivity of `excess`.
    """
    scale, spread = laplace_scale(SLACK, epsilon), spread / sensitivity
    surprise = -math.log(alpha)
    slopes = np.linspace(0.01, 0.99, 99) * min(1 / scale, 2 * math.sqrt(2 * surprise) / spread)
    thresholds = ((slopes * spread) ** 2 / 2 - np.log1p(-((slopes * scale) ** 2)) + surprise) / slopes
    return Margin(excess / sensitivity - float(thresholds.min()), SLACK, epsilon)


def norm_margin(norm: float, variance: float, longest: float, epsilon: float, alpha: float) -> Margin:
    """The margin of |sum Z|, for independent vectors no longer than `longest`, with mean 0 under the null.

    With `variance` the sum of E |Z|^2, Pinelis's form of Bernstein's inequality says that
    P(|sum Z| > x) <= 2 exp(-x^2 / (2 variance + 2 longest x / 3)). It and the noise each take half of alpha.
    The threshold is public, and one row moves the norm by at most 2 `longest`.
    """
    surprise = math.log(4 / alpha)
    linear = longest * surprise / 3
    reach = linear + math.sqrt(linear**2 + 2 * variance * surprise)
    noise_reach = -math.log(alpha) * laplace_scale(SLACK, epsilon)
    return Margin((norm - reach) / (2 * longest) - noise_reach, SLACK, epsilon)
