"""The unit that every score is measured in."""

from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class Sizes:
    """The public row counts n and m. Against a known distribution there is no m.

    A cell's excess is s = min(n, m) times the difference of its shares on the two sides. A row has the
    weight s/n or -s/m in it, so a row that changes cell moves two cells' excesses by at most 1 each.
    """

    current: int
    reference: int | None = None

    @property
    def smaller(self) -> int:
        return min(self.current, self.reference or self.current)

    @property
    def pooled(self) -> int:
        return self.current + (self.reference or 0)

    @property
    def swing(self) -> float:
        """The gap between the two sides' weights: from 1 to 2."""
        return self.smaller / self.current + (self.smaller / self.reference if self.reference else 0)

    @property
    def variance(self) -> float:
        """Under the null, a score's variance is this times the variance of its values over the rows."""
        return self.smaller * self.swing

    @property
    def step(self) -> float:
        """What one row can add to `variance` times a pooled share: at most 1, and 0 for a known null."""
        return self.variance / self.pooled if self.reference else 0.0

    def excess(self, current: NDArray, pooled: NDArray) -> NDArray:
        """From sums over the current side and over both."""
        assert self.reference
        return current * self.swing - pooled * (self.smaller / self.reference)
