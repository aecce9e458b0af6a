"""What every space provides: Definition 6's partition, with gamma = 1/3."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

# The paper's depth passes this only beyond about 10^9 rows.
DEEPEST = 10

Cells = NDArray[np.int64]


class Space(ABC):
    """Levels 1 to `depth` each refine the one before. A cell of level j is at most diameter / 3^j across."""

    columns: tuple[str, ...]
    diameter: float
    depth: int

    @abstractmethod
    def size(self, level: int) -> int:
        """How many cells a level has."""

    @abstractmethod
    def cells(self, points: NDArray, depth: int) -> list[Cells]:
        """The cell of each point at levels 1 to `depth`, from 0 up to the level's size.

        `points` has a row for each point and a finite value for each of `columns`. The points are private:
        a point's cell may depend on no other point, and no value may raise.
        """
