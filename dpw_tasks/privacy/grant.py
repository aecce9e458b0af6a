"""The right to spend an amount of privacy loss, and of delta, once.

Claim. All that is released through a grant, and the grants taken from it, is together (amount, delta)-DP in
one row. Under zCDP it is delta-approximately amount-zCDP. Delta is 0 for all but discovery's grants.

1. Each draw loses at most what it debits: `mechanisms` and `thresholded` check that against OpenDP's own
   figure, given the declared sensitivity.
2. Debits are exact fractions, made before the draw, and one that would pass what is left raises. A grant
   that is taken from another is itself a debit. So on every path the debits sum to at most the charge.
3. Losses and deltas add up even when each step, and its cost, is chosen from earlier releases (Rogers,
   Roth, Ullman and Vadhan, "Privacy Odometers and Filters", 2016; for rho, Whitehouse, Ramdas, Rogers and Wu,
   "Fully Adaptive Composition in Differential Privacy", 2023).

Tests: tests/privacy/test_grant.py.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NoReturn, Self

from dpw_tasks.errors import Fault
from dpw_tasks.privacy.definitions import Amount, Measure
from dpw_tasks.privacy.sensitive import KeyedCounts, Noise, Scores, Sensitive

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NONE = Fraction(0)


@dataclass(frozen=True, kw_only=True)
class Noised(Noise):
    """Released values, each with this noise, independently."""

    values: "NDArray"

    @property
    def value(self) -> float:
        return float(self.values.item())


class Grant:
    """The ledger makes one for each charge. Use it in a `with` block, after which it can draw no more."""

    def __init__(self, amount: Amount, delta: Amount = 0, measure: Measure = Measure.PURE) -> None:
        self._unspent, self._delta, self._group, self.measure = Fraction(amount), Fraction(delta), 1, measure
        self._guard = threading.Lock()
        self._ended = threading.Event()  # shared with every grant taken from this one

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def __reduce__(self) -> NoReturn:
        raise Fault("A grant cannot be copied: each copy could spend it again.")

    @property
    def unspent(self) -> Fraction:
        """What is left of the charge, in its measure."""
        return self._unspent

    @property
    def _for_one_row(self) -> Fraction:
        return self._unspent / self.measure.group_factor(self._group)

    @property
    def left(self) -> Fraction:
        """The epsilon, for one row, of the largest pure draw that this grant can still pay for."""
        return self.measure.epsilon(self._for_one_row)

    @property
    def epsilon(self) -> float:
        """`left`, rounded down, for thresholds that must allow for the noise."""
        nearest = float(self.left)
        return nearest if nearest <= self.left else math.nextafter(nearest, 0)

    @property
    def delta(self) -> Fraction:
        """What is left of it."""
        return self._delta

    def _debit(self, amount: Fraction, delta: Fraction = _NONE) -> None:
        with self._guard:
            if self._ended.is_set():
                raise Fault("This grant has been used. Another draw needs another charge.")
            # A group's delta is more than so many times a row's, so a grant for groups spends none.
            most_delta = self._delta if self._group == 1 else 0
            if not (0 < amount <= self._for_one_row and 0 <= delta <= most_delta):
                raise Fault("A release would have spent more than was charged, so nothing was released.")
            self._unspent -= amount * self.measure.group_factor(self._group)
            self._delta -= delta

    def _spend_all(self, delta: Fraction = _NONE) -> Fraction:
        """Returns the epsilon of the pure draw that was paid for."""
        amount = self._for_one_row
        self._debit(amount, delta)
        return self.measure.epsilon(amount)

    def _part(self, amount: Fraction, delta: Fraction = _NONE) -> "Grant":
        self._debit(amount, delta)
        part = Grant(amount, delta, self.measure)
        part._ended = self._ended
        return part

    def take(self, epsilon: Amount, delta: Amount = 0) -> "Grant":
        """A grant that pays for one pure draw of so much."""
        return self._part(self.measure.cost(max(Fraction(epsilon), _NONE)), Fraction(delta))

    def share(self, fraction: Amount) -> "Grant":
        """A grant of this fraction of what is left, in its measure."""
        return self._part(self._for_one_row * Fraction(fraction))

    def split(self, *weights: float) -> list["Grant"]:
        """All that is left, in these proportions of its measure."""
        unit = self._for_one_row / sum(map(Fraction, weights))
        return [self._part(unit * Fraction(weight)) for weight in weights]

    def protect_groups_of(self, rows: int) -> None:
        """One protected person can be so many rows. From now on, debits pay for changing them all."""
        self._group = max(self._group, rows)

    def variance(self, sensitivity: float, l2: float = math.inf) -> float:
        """Of the noise that `noise` would add now. Asking costs nothing."""
        return Noise.least(self.measure, self.left, sensitivity, l2).variance

    def noise(self, exact: Sensitive) -> Noised:
        """Spend all that is left on releasing the value, with the least noise that the measure allows."""
        return self._release([exact], self.measure)[0]

    def noise_disjoint(self, parts: Sequence[Sensitive]) -> list[Noised]:
        """As `noise`, for values of which one row can change only one, such as a window's and a reference's.

        The others are the same on both tables, so are free.
        """
        return self._release(parts, self.measure)

    def laplace(self, exact: Sensitive) -> Noised:
        """As `noise`, for a threshold that was worked out for Laplace noise."""
        return self._release([exact], Measure.PURE)[0]

    def _release(self, parts: Sequence[Sensitive], measure: Measure) -> list[Noised]:
        epsilon = self._spend_all()
        noises = [Noise.least(measure, epsilon, part.sensitivity, part.l2) for part in parts]
        return [
            Noised(noise.scale, noise.gaussian, values=self._add_noise(part, noise, epsilon))
            for part, noise in zip(parts, noises, strict=True)
        ]

    def _add_noise(self, exact: Sensitive, noise: Noise, epsilon: Fraction) -> "NDArray":
        from dpw_tasks.privacy import mechanisms  # OpenDP is slow to import, and most commands need none

        return mechanisms.add_noise(exact, noise, epsilon)

    def noisy_max(self, scores: Scores) -> int:
        """Spend all that is left on releasing the place of the largest score."""
        from dpw_tasks.privacy import mechanisms

        return mechanisms.noisy_max(scores, self._spend_all())

    def laplace_threshold(self, exact: KeyedCounts) -> dict[str, float]:
        """Spend all that is left, with its delta, on releasing the keys whose noised counts are large."""
        from dpw_tasks.privacy import thresholded

        delta = self._delta
        return thresholded.laplace_threshold(exact, self._spend_all(delta), delta)
