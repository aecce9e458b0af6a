"""Exact values on their way to the noise. Whoever makes one proves its sensitivity, beside the code."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dpw_tasks.errors import Fault
from dpw_tasks.privacy.definitions import Amount, Measure

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Sensitivities are declared this much above what is proved, for solvers' tolerances and for rounding.
SLACK = 1.001
# Covers the rounding in OpenDP's own accounting, which errs upward.
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True, repr=False)
class Sensitive:
    """One row changes `value` by at most `sensitivity`. For a vector, that is the sum of its changes."""

    value: "float | NDArray"
    sensitivity: float
    l2: float = field(default=math.inf, kw_only=True)
    """Bounds the root of the sum of the squared changes, where that is less than `sensitivity`."""


@dataclass(frozen=True, repr=False)
class Margin(Sensitive):
    """A statistic less a threshold that allows for the noise of `epsilon`. Noised and positive: reject."""

    value: float
    epsilon: float


@dataclass(frozen=True, repr=False)
class Scores:
    """One row changes each of `values` by at most `sensitivity`, and may change them all."""

    values: "NDArray"
    sensitivity: float

    def largest(self) -> Sensitive:
        """If no value moves by more than d, neither does their maximum."""
        return Sensitive(float(self.values.max()), self.sensitivity)

    def together(self) -> Sensitive:
        size = len(self.values)
        return Sensitive(self.values, self.sensitivity * size, l2=self.sensitivity * math.sqrt(size))


@dataclass(frozen=True, repr=False)
class KeyedCounts:
    """Rows by a key that is itself private. A row adds 1 to at most one count, and no count is 0."""

    counts: dict[str, int]


def laplace_scale(sensitivity: float, epsilon: Amount) -> float:
    """The scale of the noise that a grant will add. It is public, and thresholds allow for it."""
    if not (0 < sensitivity < math.inf and 0 < epsilon < math.inf):
        raise Fault("Noise needs a positive, finite sensitivity and epsilon.")
    return sensitivity / float(epsilon) * _ROUNDING


@dataclass(frozen=True)
class Noise:
    """Laplace noise of this scale, or Gaussian noise of this standard deviation. It is public."""

    scale: float
    gaussian: bool = False

    @classmethod
    def least(cls, measure: Measure, epsilon: Amount, sensitivity: float, l2: float = math.inf) -> "Noise":
        """The noise of least variance that costs what one pure draw of `epsilon` does.

        Pure epsilon cannot pay for Gaussian noise. Rho can, and gets a variance of (l2 / epsilon)^2, which is
        always below Laplace's 2 (sensitivity / epsilon)^2.
        """
        gaussian = measure is Measure.ZCDP
        return cls(laplace_scale(min(sensitivity, l2) if gaussian else sensitivity, epsilon), gaussian)

    @property
    def variance(self) -> float:
        return self.scale**2 * (1 if self.gaussian else 2)
