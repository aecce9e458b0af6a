"""The unit that every score is measured in, and the notation of the proofs.

n and m are the public row counts of the current side and of the reference, N = n + m, and s = min(n, m).
A row's weight w is s/n on the current side and -s/m on the reference, so |w| <= 1.
The excess of a score is the sum over rows of w times the row's score. For a set of cells, the score is 1
inside the set. Against a known distribution there is no m, and the score's public mean is subtracted.
A pooled share is a share of all N rows. Against a known distribution it is a probability, and is public.

Two facts are used throughout. One row moves:
  (a) the excess of any fixed set of cells by at most 1, since only its own term changes;
  (b) a pooled share p by at most 1/N, and so `variance` p and `variance` p (1 - p) by at most `step`.
"""

from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class Sizes:
    """The public row counts n and m. Against a known distribution there is no m."""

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
        """`variance` / N, which is s^2 / (n m) and so at most 1. It is 0 for a known null."""
        return self.variance / self.pooled if self.reference else 0.0

    def excess(self, current: NDArray, pooled: NDArray) -> NDArray:
        """From sums over the current side and over both."""
        assert self.reference
        return current * self.swing - pooled * (self.smaller / self.reference)
