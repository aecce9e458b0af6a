"""Privacy amounts are exact: fractions in sums, decimal text in the store."""

from decimal import ROUND_DOWN, Context, Decimal, Inexact
from fractions import Fraction

ZERO = Fraction(0)
_EXACT = Context(prec=10_000, traps=[Inexact])


def as_decimal(amount: Fraction) -> Decimal:
    """Every amount is a sum of decimals, so the division ends."""
    return _EXACT.divide(amount.numerator, amount.denominator)


def rounded(amount: Fraction, digits: int, rounding: str = ROUND_DOWN) -> Decimal:
    """To so many significant digits."""
    return Context(prec=digits, rounding=rounding).divide(amount.numerator, amount.denominator)


def as_text(amount: Fraction | Decimal) -> str:
    return f"{as_decimal(Fraction(amount)):f}"


def as_delta(amount: Fraction | Decimal) -> str:
    """With an exponent, such as 1e-6, since zeros are hard to count."""
    return f"{as_decimal(Fraction(amount)).normalize(_EXACT):e}" if amount else "0"
