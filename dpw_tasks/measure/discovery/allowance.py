"""Draws whose cost depends on what earlier ones showed."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Scores, Sensitive, laplace_scale

_LOWEST_THRESHOLD = 5  # rows: however small the noise, a lone one is never picked
_ODDS_AGAINST_NOISE = 200, 1e6


class Allowance:
    """Permission to spend up to a share of what a grant has left. What is not spent stays in the grant."""

    def __init__(self, grant: Grant, share: float) -> None:
        self._grant, self._kept = grant, grant.unspent * (1 - Fraction(min(share, 0.999)))

    @property
    def epsilon(self) -> float:
        """Of the largest draw that it still allows."""
        return float(self._grant.measure.epsilon(max(self._grant.unspent - self._kept, Fraction(0))))

    def take(self, epsilon: float) -> Grant:
        """At most half of what is allowed, so that there is always something for the next draw."""
        return self._grant.take(min(epsilon, self._grant.measure.part(self.epsilon, 0.5)))


def count_closely(exact: Sensitive, allowance: Allowance, epsilon: float) -> tuple[NDArray, float]:
    """Noised counts, and the scale of their noise. While that is most of them, they are drawn again."""
    while True:
        noised = allowance.take(epsilon).laplace(exact)
        epsilon *= 4
        clear = noised.values.sum() > 6 * noised.scale * math.sqrt(len(noised.values))
        if clear or 2 * epsilon > allowance.epsilon or noised.scale < 1:
            return noised.values, noised.scale


def pick_or_nothing(scores: Scores, hoped: float, grant: Grant) -> int | None:
    """None unless some score is clear of the best that noise alone would give. No row moves the threshold.

    Within limits, it is half of the score that is `hoped` for.
    """
    scale = 2 * laplace_scale(scores.sensitivity, grant.epsilon)
    lowest, highest = scale * np.log(np.multiply(_ODDS_AGAINST_NOISE, len(scores.values)))
    threshold = max(np.clip(hoped / 2, lowest, highest), _LOWEST_THRESHOLD)
    place = grant.noisy_max(Scores(np.append(scores.values, threshold), scores.sensitivity))
    return place if place < len(scores.values) else None
