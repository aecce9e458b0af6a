"""Seeded noise for made-up rows, so that a plan is the same each time. It protects nothing.

The engine lies in a layer below this one, so no audit can be given such a grant.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.privacy.definitions import Amount, Measure
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Noise, Scores, Sensitive, laplace_scale


class SimulatedGrant(Grant):
    def __init__(self, amount: Amount, rng: np.random.Generator, measure: Measure = Measure.PURE) -> None:
        super().__init__(amount, measure=measure)
        self._rng = rng

    def _part(self, amount: Fraction, delta: Fraction = Fraction(0)) -> Grant:
        self._debit(amount, delta)
        return SimulatedGrant(amount, self._rng, self.measure)

    def _add_noise(self, exact: Sensitive, noise: Noise, epsilon: Fraction) -> NDArray:
        values = np.ravel(exact.value)
        if noise.gaussian:
            return values + self._rng.normal(0, noise.scale, values.size)
        up, down = self._rng.exponential(noise.scale, (2, values.size))
        return values + up - down

    def noisy_max(self, scores: Scores) -> int:
        scale = 2 * laplace_scale(scores.sensitivity, self._spend_all())
        return int(np.argmax(np.ravel(scores.values) + self._rng.exponential(scale, scores.values.size)))
