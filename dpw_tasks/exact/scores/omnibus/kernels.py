"""The loops that run for every row or for every split, compiled. They check no bounds."""

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(cache=True, nogil=True)
def add_rows(sums: NDArray, cells: NDArray, size: int, scores: NDArray, places: NDArray) -> None:
    """Add each row's `scores`, and a 1 at its cell's place, to its block. The last block takes the rest."""
    for block in range(len(sums)):
        end = len(cells) if block == len(sums) - 1 else (block + 1) * size
        for cell in cells[block * size : end]:
            for score in range(scores.shape[1]):
                sums[block, score] += scores[cell, score]
            sums[block, places[cell]] += 1


@numba.njit(cache=True, nogil=True)
def largest_margin(excess: NDArray, at_zero: NDArray, slope: float, running: bool) -> NDArray[np.float64]:
    """For each row, the largest `slope` |excess| + `at_zero`, and at least the last of `at_zero`.

    If `running`, the excesses are first summed along the row.
    """
    largest, total = np.full(len(excess), at_zero[-1]), np.zeros(len(excess))
    for start in range(0, len(excess), 16):  # a few rows side by side, so that no sum waits on the last
        for cell in range(excess.shape[1]):
            for row in range(start, min(start + 16, len(excess))):
                total[row] = total[row] * running + excess[row, cell]
                largest[row] = max(largest[row], slope * abs(total[row]) + at_zero[cell])
    return largest
