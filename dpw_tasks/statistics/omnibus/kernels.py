"""The loops that run for every row or for every split, compiled. They check no bounds."""

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled


@compiled()
def add_rows(sums: NDArray, cells: NDArray, size: int, scores: NDArray, places: NDArray) -> None:
    """Add each row's `scores`, and a 1 at its cell's place, to its block. The last block takes the rest."""
    for block in range(len(sums)):
        own = cells[block * size : len(cells) if block == len(sums) - 1 else (block + 1) * size]
        for score in range(len(scores)):
            total, of_cell = 0.0, scores[score]
            for row in range(len(own)):
                total += of_cell[own[row]]
            sums[block, score] += total
        for row in range(len(own)):
            sums[block, places[own[row]]] += 1


@compiled()
def add_cells(sums: NDArray, counts: NDArray, cells: NDArray, scores: NDArray, places: NDArray) -> None:
    """As `add_rows`, from each block's `counts` of these `cells`."""
    for block in range(len(sums)):
        for cell in cells:
            count = counts[block, cell]
            if count != 0:
                for score in range(len(scores)):
                    sums[block, score] += count * scores[score, cell]
                sums[block, places[cell]] += count


@compiled()
def largest_margin(excess: NDArray, at_zero: NDArray, slope: float, running: bool) -> NDArray[np.float64]:
    """For each split, the largest `slope` |excess| + `at_zero`, and at least the last of `at_zero`.

    `excess` is cells by splits. If `running`, each cell's is first summed with those before it.
    """
    cells, splits = excess.shape
    largest, total, kept = np.full(splits, at_zero[-1]), np.zeros(splits), 1.0 * running
    for cell in range(cells):
        own, start = excess[cell], at_zero[cell]
        for split in range(splits):
            summed = total[split] * kept + own[split]
            margin, before = slope * abs(summed) + start, largest[split]
            total[split], largest[split] = summed, before if before > margin else margin
    return largest


@compiled()
def absolute_sums(excess: NDArray) -> NDArray[np.float64]:
    """For each split, the sum of |excess|, which is cells by splits."""
    sums = np.zeros(excess.shape[1])
    for cell in range(len(excess)):
        for split in range(len(sums)):
            sums[split] += abs(excess[cell, split])
    return sums


@compiled()
def look_up(found: NDArray, table: NDArray, cells: NDArray) -> None:
    """`found[:] = table[cells]`, which NumPy takes several times as long over."""
    for row in range(len(cells)):
        found[row] = table[cells[row]]


@compiled(fastmath={"reassoc", "contract"})  # in any order, several terms are added at once
def product_sums(first: NDArray, second: NDArray, third: NDArray, groups: NDArray) -> NDArray[np.float64]:
    """Blocks by groups of two or three columns, from each factor's values: columns by blocks by rows."""
    _, blocks, rows = first.shape
    sums = np.empty((blocks, len(groups)))
    for block in range(blocks):
        for group in range(len(groups)):
            one, two, total = first[groups[group, 0], block], second[groups[group, 1], block], 0.0
            if groups.shape[1] == 2:
                for row in range(rows):
                    total += one[row] * two[row]
            else:
                three = third[groups[group, 2], block]
                for row in range(rows):
                    total += one[row] * two[row] * three[row]
            sums[block, group] = total
    return sums


@compiled()
def step_means(values: NDArray, integral: NDArray, widths: NDArray) -> NDArray[np.float64]:
    """A step function's mean over each of the intervals that cut [0, 1] in proportion to `widths`.

    `integral` sums the `values` before each step. An interval inside one step takes that step's value
    with no division, so a sliver's mean is not rounding error.
    """
    steps, total = len(values), widths.sum() or 1.0
    means, passed, start = np.empty(len(widths)), 0.0, 0.0
    for place, width in enumerate(widths):
        passed += width
        end = max(start, min(passed / total, 1.0) * steps)
        first, last = min(int(start), steps - 1), min(int(end), steps - 1)
        means[place] = values[first]
        if last > first:
            whole = integral[last] - integral[first + 1]
            means[place] = ((first + 1 - start) * values[first] + whole + (end - last) * values[last]) / (
                end - start
            )
        start = end
    return means
