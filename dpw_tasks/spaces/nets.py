"""Lemma 1's partition of any metric space, from the distances between public points."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpw_tasks.errors import InputError
from dpw_tasks.spaces.base import DEEPEST, Cells, Space

_MOST_POINTS = 5_000  # their distances take 200 MB
_DISTANCES_AT_ONCE = 1 << 21


def _numbers(given: ArrayLike, what: str) -> NDArray[np.float64]:
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"The {what} must be a table of numbers.") from None
    if array.ndim != 2 or not 1 <= len(array) <= _MOST_POINTS or not np.isfinite(array).all():
        raise InputError(f"The {what} must be a table of finite numbers, with 1 to {_MOST_POINTS} rows.")
    return array


def _nested_cells(distances: NDArray[np.float64]) -> list[Cells]:
    """Each point's cell at each level, down to the level that tells all points apart.

    The centres of level j are chosen farthest first, until every point is within r_j = diameter / 3^(j+1) of
    one. They are more than r_j apart, so no cover by sets of diameter r_j is smaller: Lemma 1's size.
    Each cell of level j + 1 joins the centre of level j nearest to its own. A point is then within
    r_j + r_(j+1) + ... < 1.5 r_j of its centre, so a cell's diameter is under 3 r_j: Lemma 1's diameter.
    """
    centres, gaps = [0], distances[0].copy()
    sizes = []
    for level in range(1, DEEPEST + 1):
        radius = distances.max() / 3 ** (level + 1)
        while gaps.max() > radius:
            centres.append(int(gaps.argmax()))
            np.minimum(gaps, distances[centres[-1]], out=gaps)
        sizes.append(len(centres))
        if not gaps.any():
            break
    levels: list[Cells] = []
    owners = np.arange(len(distances))
    for size in reversed(sizes):
        levels.insert(0, distances[:, centres[:size]].argmin(axis=1)[owners])
        owners = np.array(centres)[levels[0]]
    return levels


class FiniteSpace(Space):
    """One column of categories, with the distance between each two, in the order that they are listed.

    The triangle inequality is not checked. Without it cells may be wider, which costs power alone.
    """

    def __init__(self, column: str, distances: ArrayLike) -> None:
        matrix = _numbers(distances, "distances")
        self.diameter = float(matrix.max(initial=0))
        rounding = 1e-6 * self.diameter
        if (
            matrix.shape[0] != matrix.shape[1]
            or matrix.min() < 0
            or matrix.diagonal().max() > rounding
            or np.abs(matrix - matrix.T).max() > rounding
        ):
            raise InputError("The distances must be square, symmetric, at least 0, and 0 on the diagonal.")
        matrix = np.maximum(matrix, matrix.T)
        np.fill_diagonal(matrix, 0)
        self.columns = (column,)
        self.points = len(matrix)
        self._levels = _nested_cells(matrix)
        self.depth = len(self._levels)

    def size(self, level: int) -> int:
        return int(self._levels[level - 1].max()) + 1

    def cells(self, points: NDArray, depth: int) -> list[Cells]:
        """A point is a category's place in the list."""
        return [level[points[:, 0].astype(np.intp)] for level in self._levels[:depth]]


class MetricSpace(Space):
    """Numeric columns under any metric. A row counts as the nearest of `points`, which must be public.

    `metric(a, b)` gives the distance from each row of a to each row of b, as scipy's `cdist` does. Privacy
    needs each distance to depend on its two points alone, so the metric may not standardise by its input.
    If every row is within r of a point, cells are at most 2r wider than Lemma 1 says.
    """

    def __init__(
        self, columns: Sequence[str], points: ArrayLike, metric: Callable[[NDArray, NDArray], NDArray]
    ) -> None:
        self.columns = tuple(columns)
        self._points, self._metric = _numbers(points, "points"), metric
        if not 1 <= len(set(self.columns)) == len(self.columns) == self._points.shape[1]:
            raise InputError("The points need one coordinate for each of the space's columns, named once.")
        self._net = FiniteSpace(self.columns[0], metric(self._points, self._points))
        if self._net.points != len(self._points):
            raise InputError("metric(a, b) must give the distance from each row of a to each row of b.")
        self.diameter, self.depth = self._net.diameter, self._net.depth

    def size(self, level: int) -> int:
        return self._net.size(level)

    def cells(self, points: NDArray, depth: int) -> list[Cells]:
        nearest = np.empty(len(points), np.intp)
        step = _DISTANCES_AT_ONCE // len(self._points)
        with np.errstate(all="ignore"):  # a warning would tell of a row's value
            for start in range(0, len(points), step):
                distances = self._metric(points[start : start + step], self._points)
                nearest[start : start + step] = np.argmin(distances, axis=1)
        return self._net.cells(nearest[:, None], depth)
