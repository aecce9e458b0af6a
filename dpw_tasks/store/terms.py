"""What a dataset promises, and how an amount in its ledger is stated as an epsilon."""

import functools
import math
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Self

from dpw_tasks.privacy.definitions import Measure, Neighbours
from dpw_tasks.store.amounts import ZERO, as_delta, as_text, rounded

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor

# The split of delta is fixed beforehand, so that the cap on rho does not depend on what was released.
_DISCOVERY_SHARE = Fraction(1, 10)
PERIOD_NAMES = {"1mo": "month", "1q": "quarter", "1y": "year"}


@dataclass(frozen=True)
class Terms:
    """Only the caps can change after a dataset is opened. An amount is an epsilon, or under zCDP a rho."""

    cap: Fraction
    neighbours: Neighbours = Neighbours()  # noqa: RUF009 (it is frozen)
    delta_cap: Fraction = ZERO
    measure: Measure = Measure.PURE
    per: str | None = None

    @classmethod
    def of(cls, monitor: "Monitor") -> Self:
        """Those of a dataset that this monitor opens."""
        budget, data = monitor.budget, monitor.data
        neighbours = Neighbours("person" if data.unit else "row", data.hide_membership)
        measure = Measure(budget.accounting)
        return cls(Fraction(budget.epsilon), neighbours, Fraction(budget.delta), measure, budget.per)

    @property
    def discovery_delta(self) -> Fraction:
        """What all discoveries together may spend. Under zCDP the rest states rho as an epsilon."""
        return self.delta_cap * (1 if self.measure is Measure.PURE else _DISCOVERY_SHARE)

    @property
    def limit(self) -> Fraction:
        """The cap, as an amount."""
        return self.amount(self.cap)

    def epsilon(self, amount: Fraction) -> Fraction:
        """What the amount gives at the dataset's delta, rounded up."""
        if self.measure is Measure.PURE or not amount:
            return amount
        return _epsilon(amount, self.delta_cap - self.discovery_delta)

    def amount(self, epsilon: Fraction | Decimal | str) -> Fraction:
        """The most that can be spent within this epsilon."""
        if self.measure is Measure.PURE:
            return Fraction(epsilon)
        return _rho(Fraction(epsilon), self.delta_cap - self.discovery_delta)

    def one_draw(self, epsilon: Fraction | Decimal | str) -> Fraction:
        """The epsilon of the largest pure draw that can be paid for within this one."""
        return self.measure.epsilon(self.amount(epsilon))

    @property
    def words(self) -> str:
        words = f"epsilon {as_text(self.cap)} a {self.neighbours.protects}"
        words += f" in each {PERIOD_NAMES[self.per]} of the data" if self.per else ""
        words += f", and delta {as_delta(self.delta_cap)}" if self.delta_cap else ""
        return words + ", under zCDP accounting" * (self.measure is Measure.ZCDP)


@functools.lru_cache(maxsize=256)
def _epsilon(rho: Fraction, delta: Fraction) -> Fraction:
    from dpw_tasks.privacy.conversion import epsilon_at  # OpenDP is slow to import

    return Fraction(rounded(Fraction(epsilon_at(rho, delta)), 4, ROUND_UP))


@functools.lru_cache(maxsize=256)
def _rho(epsilon: Fraction, delta: Fraction) -> Fraction:
    """Bisects on the epsilon of one pure draw, to six digits, so that both it and its rho are decimals."""
    fits, too_much = Fraction(1, 10**9), Fraction(math.sqrt(2 * epsilon) + 1)
    while fits < (middle := Fraction(rounded(Fraction(math.sqrt(fits * too_much)), 6))) < too_much:
        if _epsilon(Measure.ZCDP.cost(middle), delta) <= epsilon:
            fits = middle
        else:
            too_much = middle
    return Measure.ZCDP.cost(fits)
