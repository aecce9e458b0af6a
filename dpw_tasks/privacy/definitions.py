"""What a promise of privacy is made of: which tables must look alike, and how their likeness is measured."""

import math
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from typing import Literal

Amount = Fraction | Decimal | float


@dataclass(frozen=True)
class Neighbours:
    """Tables that differ in the values of one row or person, or if membership is hidden, by all of one."""

    protects: Literal["row", "person"] = "row"
    hides_membership: bool = False


class Measure(StrEnum):
    """The measure of privacy loss: epsilon, or the rho of zero-concentrated differential privacy.

    Facts about rho are from Bun and Steinke, "Concentrated Differential Privacy", 2016.
    """

    PURE = "pure"
    ZCDP = "zcdp"

    def cost(self, epsilon: Amount) -> Fraction:
        """Of one pure draw (Proposition 1.4)."""
        return Fraction(epsilon) if self is Measure.PURE else Fraction(epsilon) ** 2 / 2

    def epsilon(self, amount: Fraction) -> Fraction:
        """Of the largest pure draw that the amount pays for. A root that is no fraction is rounded down."""
        if self is Measure.PURE:
            return amount
        above, below = (2 * amount).as_integer_ratio()
        return Fraction(math.isqrt(above * below << 128), below << 64)

    def group_factor(self, rows: int) -> int:
        """Changing so many rows costs this many times as much as changing one (Proposition 1.9)."""
        return rows if self is Measure.PURE else rows**2

    def part(self, epsilon: float, share: float) -> float:
        """The epsilon of a pure draw that costs this share of what a draw of `epsilon` does."""
        return epsilon * (share if self is Measure.PURE else math.sqrt(share))
