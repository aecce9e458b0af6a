"""How a dataset's cap is shared between discovery and the monitor that it writes.

Amounts are in the dataset's measure, in which charges add up. `Costs` states them as epsilons.
"""

from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from fractions import Fraction

from dpw_tasks.discovered import Costs
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.store.amounts import as_decimal, rounded
from dpw_tasks.store.terms import Terms

_FOR_A_REFERENCE = 4000  # rows times epsilon for each column, at which a reference's noise hides little
_DEAREST_REFERENCE = 3  # the most that a reference may cost, in multiples of discovery's cost
_MOST_AUDITS_PLANNED = 12  # with `unit`: to share the cap among more would leave each audit blind
_MODEST_SHARE = Fraction(1, 20), Fraction(1, 4)  # of what is left, when no epsilon is given
_SHARE_FOR_HIDDEN_ROWS = Fraction(1, 8)


@dataclass(frozen=True)
class Room:
    """What the rows that discovery reads have left under the cap, and what must fit into it."""

    terms: Terms
    left: Fraction
    columns: int
    audits: int | None  # that wait or are due in a period, if they add to discovery's cost, as with `unit`
    history: bool

    def _stated(self, amount: Fraction) -> Decimal:
        """An epsilon of two digits that the amount pays for."""
        epsilon = rounded(self.terms.epsilon(amount), 2)
        return epsilon if self.terms.amount(epsilon) <= amount else self._stated(amount * Fraction(99, 100))

    def _at_most(self, epsilon: Decimal, amount: Fraction) -> Decimal:
        if self.terms.amount(epsilon) <= amount:
            return epsilon
        return as_decimal(amount) if self.terms.measure is Measure.PURE else self._stated(amount)

    def _costs(
        self, epsilon: Decimal, delta: Decimal, release: Decimal, audit: Decimal, left: Fraction
    ) -> Costs:
        return Costs(
            epsilon=epsilon,
            delta=delta,
            release=release,
            audit=audit,
            audit_draw=float(self.terms.one_draw(audit)),
            audits=None if self.audits is None else left // self.terms.amount(audit),
        )

    def given(self, epsilon: Decimal, delta: Decimal, rows: int) -> Costs:
        """An audit costs as discovery does. A fixed reference may cost more: its noise is in every audit."""
        parts, amount = 2 if self.audits is None else 3, self.terms.amount
        if self.left - amount(epsilon) < amount(epsilon) * (parts - 1) / 4:
            epsilon = self._stated(self.left / parts)
        left = self.left - amount(epsilon)
        clear = rounded(Fraction(_FOR_A_REFERENCE * self.columns, max(rows, 1)), 2, ROUND_UP)
        dearest = min(self.terms.measure.cost(clear), _DEAREST_REFERENCE * amount(epsilon), left * 2 / 3)
        wanted = max(epsilon, self._stated(dearest))
        if self.audits is None:
            return self._costs(
                epsilon, delta, self._at_most(wanted, left), self._at_most(epsilon, left), left
            )
        release = min(wanted, self._stated(left / 3))
        left -= 0 if self.history else amount(release)
        audit = min(epsilon, self._stated(left / min(max(self.audits, 1), _MOST_AUDITS_PLANNED)))
        return self._costs(epsilon, delta, release, audit, left)

    def paced(self, delta: Decimal, wanted: float | None) -> Costs:
        """For `test.epsilon: auto`, whose audits share the rest. `wanted` is one draw that would do well."""
        least, most = (share * self.left for share in _MODEST_SHARE)
        cost = _SHARE_FOR_HIDDEN_ROWS * self.left if wanted is None else self.terms.measure.cost(wanted)
        epsilon = self._stated(min(max(cost, least), most))
        left = self.left - self.terms.amount(epsilon) * (1 if self.history else 2)
        return self._costs(epsilon, delta, epsilon, self._stated(left / (self.audits or 2)), left)
