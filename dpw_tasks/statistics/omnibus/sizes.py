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
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.statistics.splits import Blocks

_MANY_COLUMNS, _FEWEST_BLOCKS = 5, 64


@dataclass(frozen=True)
class Sizes:
    """The public row counts n and m. Against a known distribution there is no m."""

    current: int
    reference: int | None = None

    @cached_property
    def smaller(self) -> int:
        return min(self.current, self.reference or self.current)

    @cached_property
    def pooled(self) -> int:
        return self.current + (self.reference or 0)

    @cached_property
    def swing(self) -> float:
        """The gap between the two sides' weights: from 1 to 2."""
        return self.smaller / self.current + (self.smaller / self.reference if self.reference else 0)

    @cached_property
    def variance(self) -> float:
        """Under the null, a score's variance is this times the variance of its values over the rows."""
        return self.smaller * self.swing

    @cached_property
    def step(self) -> float:
        """`variance` / N, which is s^2 / (n m) and so at most 1. It is 0 for a known null."""
        return self.variance / self.pooled if self.reference else 0.0

    def excess(self, current: NDArray, pooled: NDArray) -> NDArray:
        """From sums over the current side and over both."""
        assert self.reference
        return current * self.swing - pooled * (self.smaller / self.reference)

    def weights(self, on_current: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Each row's w, or each block's."""
        assert self.reference
        weights = np.multiply(on_current, self.swing, dtype=np.float64)
        weights -= self.smaller / self.reference
        return weights


def blocks_for(current_rows: int, reference_rows: int, columns: int) -> Blocks:
    """With many columns, blocks are joined in twos, which halves the work of every re-split.

    With fewer blocks, a real change widens its own score's re-splits more. That hardly raises a threshold
    which the scores of many other columns share.
    """
    blocks = Blocks.for_sizes(current_rows, reference_rows)
    if columns < _MANY_COLUMNS or min(blocks.current, blocks.reference) < 2 * _FEWEST_BLOCKS:
        return blocks
    return Blocks(2 * blocks.size, blocks.current // 2, blocks.reference // 2)
