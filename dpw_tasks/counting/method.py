"""What a method that counts rows in its own way (`minimax`, `fourier`) gives to the rest of dpw."""

from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.sources.rows import Rows

Table = TypeVar("Table")


class Method(Protocol[Table]):
    """Built from public values, for one pair of sample sizes. It and its tables can be pickled."""

    def tabulate(self, rows: Rows, blocks: NDArray[np.int32]) -> Table:
        """Summarise a batch, given each row's block. It is the same if the two sample sizes are swapped.

        With two samples the blocks are those of `Blocks.for_sizes`, numbered from 0 on each side, and the
        next number holds the rows left over. Against a distribution, every row is in block 0.
        """
        ...

    def merge(self, first: Table, second: Table) -> Table:
        """The table of both batches. Its size does not grow with the rows, beyond a fixed cap."""
        ...

    def margins(
        self, current: Table, reference: Table | None, epsilon: float, alpha: float, rng: np.random.Generator
    ) -> list[Margin]:
        """What goes to the noise. The margins' epsilons sum to at most `epsilon`."""
        ...
