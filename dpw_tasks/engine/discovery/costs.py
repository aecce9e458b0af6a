"""How a dataset's cap is shared between discovery and the monitor that it writes."""

from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from fractions import Fraction

from dpw_tasks.discovered import Costs
from dpw_tasks.store.amounts import as_decimal

# Rows times epsilon for each column, with which a reference's noise hides little; and the most that it may
# cost to get there, in multiples of discovery's epsilon.
_FOR_A_REFERENCE, _DEAREST_REFERENCE = 1000, 3
_MOST_AUDITS_PLANNED = 12  # with `unit`: to share the cap among more would leave each audit blind


def two_digits(amount: Fraction, rounding: str = ROUND_DOWN) -> Decimal:
    return Context(prec=2, rounding=rounding).divide(amount.numerator, amount.denominator)


@dataclass(frozen=True)
class Room:
    """What the rows that discovery reads have left under the cap, and what must fit into it."""

    left: Fraction
    columns: int
    audits: int | None  # the windows that wait, if their charges add to discovery's, as they do with `unit`
    history: bool

    def costs(self, epsilon: Decimal, delta: Decimal, rows: int) -> Costs:
        """An audit costs as discovery does. A fixed reference may cost more: its noise is in every audit."""
        parts = 2 if self.audits is None else 3
        if self.left - Fraction(epsilon) < Fraction(epsilon) * (parts - 1) / 4:
            epsilon = two_digits(self.left / parts)
        left = self.left - Fraction(epsilon)
        clear = two_digits(Fraction(_FOR_A_REFERENCE * self.columns, max(rows, 1)), ROUND_UP)
        wanted = max(epsilon, min(clear, _DEAREST_REFERENCE * epsilon, two_digits(left * 2 / 3)))
        if self.audits is None:
            most = as_decimal(left)
            return Costs(epsilon=epsilon, delta=delta, release=min(wanted, most), audit=min(epsilon, most))
        release = min(wanted, two_digits(left / 3))
        left -= 0 if self.history else Fraction(release)
        audit = min(epsilon, two_digits(left / min(max(self.audits, 1), _MOST_AUDITS_PLANNED)))
        return Costs(
            epsilon=epsilon, delta=delta, release=release, audit=audit, audits=left // Fraction(audit)
        )
