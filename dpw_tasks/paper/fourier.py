"""Appendix B.1's goodness-of-fit test: a weighted Fourier U-statistic, made private."""

import functools
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column, TestSettings
from dpw_tasks.counting.method import Method
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.errors import InputError
from dpw_tasks.paper.cell_fit import Counts, FitTest, cell_probabilities, chunks, refuse_tolerances
from dpw_tasks.paper.concentration import norm_margin
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.sources.rows import Numbers, Rows
from dpw_tasks.spaces import Space
from dpw_tasks.spaces.cube import inner_edges
from dpw_tasks.statistics.nulls import Null, NumberNull
from dpw_tasks.stats.rates import bounded_density_rate

_MOST_JOINT_COLUMNS = 6  # four cells an axis already make 4,096
_FLOOR = 16  # keeps the root away from 0, where it is steep


def check(
    columns: Mapping[str, Column],
    test: TestSettings,
    nulls: Mapping[str, Null] | None,
    space: Space | None = None,
    independent: bool = False,
) -> None:
    """Refuse what this method cannot do, with the reason."""
    if nulls is None:
        raise InputError(
            "method: fourier tests goodness of fit, and cannot compare two samples. "
            "Give reference.distribution, or use method: omnibus or minimax."
        )
    if space is not None:
        raise InputError("method: fourier works on a cube. For another space, use method: minimax.")
    refuse_tolerances(columns, "fourier")
    if listed := [name for name, column in columns.items() if column.categories]:
        raise InputError(
            f"method: fourier needs numbers, and these columns are categories: {', '.join(listed)}. "
            "Use method: omnibus or minimax."
        )
    if independent and len(columns) > _MOST_JOINT_COLUMNS:
        raise InputError(
            f"method: fourier tests at most {_MOST_JOINT_COLUMNS} columns jointly, since its modes multiply "
            "with each. Remove independent to test each column on its own, or use method: omnibus."
        )


def build(
    columns: Mapping[str, Column],
    test: TestSettings,
    nulls: Mapping[str, Null] | None,
    current_rows: int,
    reference_rows: int | None,
    epsilon: float,
    space: Space | None = None,
    independent: bool = False,
) -> Method:
    """One joint test if the columns are declared independent, and otherwise one for each."""
    check(columns, test, nulls, space, independent)
    numbers = {name: null for name, null in (nulls or {}).items() if isinstance(null, NumberNull)}
    ranges = {name: _range(columns[name], numbers[name], current_rows, test.alpha) for name in columns}
    groups = [ranges] if independent else [{name: ends} for name, ends in ranges.items()]
    return FitTest([Spectrum(group, numbers, current_rows) for group in groups], [1.0])


def _range(column: Column, null: NumberNull, rows: int, alpha: float) -> tuple[float, float]:
    """A tail's radius is several times the null's own width, which would waste most of the modes."""
    low, high = clip_range(column, rows, alpha)
    if column.bounds:
        return low, high
    with np.errstate(all="ignore"):
        first, last = np.clip(null.quantile(np.array([1e-4, 1 - 1e-4])), low, high)
    room = (last - first) / 8
    return (first - room, last + room) if room > 0 else (low, high)


class Spectrum:
    """The statistic of some columns, on a grid that caps the modes.

    A row's features Z are its cell's weighted cosines, less their mean under the null. A row with a missing
    cell has instead Z = R e_1, and one with an invalid cell R e_2: two further axes, where R = max |Z|.
    The paper's statistic is U = (|sum Z|^2 - sum |Z|^2) / (n (n - 1)). One row can move U by far more than
    its spread under the null, so the score is S = sqrt(n (n - 1) U + (n + 16) R^2), which rises with U.

    Sensitivity: let one row's z become z', and let A be the sum of the other rows' Z. Then
        S^2 = |A + z|^2 + sum (R^2 - |Z|^2) + 16 R^2 >= (|A| - R)^2 + 16 R^2 >= |A|^2 / (1 + 1/16),
    and so is S'^2. Now |S^2 - S'^2| = 2 |<A, z - z'>| <= 4 R |A|, and dividing by S + S' leaves
    |S - S'| <= 2 R sqrt(1 + 1/16).
    """

    def __init__(
        self, ranges: Mapping[str, tuple[float, float]], nulls: Mapping[str, NumberNull], rows: int
    ) -> None:
        d = len(ranges)
        side = min(128, max(4, int(min(max(rows / 2, 1024), 32_768) ** (1 / d) + 1e-9)))
        self._rows, self._shape, self.cost = rows, (side,) * d, side**d
        self._edges = {name: inner_edges(*ends, side) for name, ends in ranges.items()}
        axes = [cell_probabilities(nulls[name], edges) for name, edges in self._edges.items()]
        self._probabilities = functools.reduce(np.multiply.outer, axes).ravel()

        modes = np.arange(side)
        # Cell by mode. Mirroring the cube onto the torus joins modes m and -m into one cosine.
        self._cosines = np.cos(np.pi * np.outer(modes + 0.5, modes) / side) * np.where(modes, math.sqrt(2), 1)
        squares = functools.reduce(np.add.outer, [modes**2] * d).ravel()
        smoothing = bounded_density_rate(max(rows, 16), d) ** 2 / d  # Lemma 12's t, less its constant
        self._weights = np.append(0, np.exp(-2 * squares[1:] * smoothing) / squares[1:])

        self._centre = self._along_axes(self._probabilities, self._cosines)[0]
        self._lengths = (  # |Z|^2 of each cell
            self._along_axes(self._weights, self._cosines.T**2)[0]
            - 2 * self._along_axes(self._weights * self._centre, self._cosines.T)[0]
            + self._weights @ self._centre**2
        )
        self._longest = float(self._lengths.max())  # R^2
        self.sensitivity = 2 * math.sqrt(self._longest * (1 + 1 / _FLOOR))

    @property
    def scores(self) -> list["Spectrum"]:
        return [self]

    def _along_axes(self, grids: NDArray, matrix: NDArray) -> NDArray[np.float64]:
        """Multiply each flattened grid by the matrix along every axis."""
        result = grids.reshape(-1, *self._shape)
        for _ in self._shape:
            result = np.tensordot(result, matrix, axes=(1, 0))
        return result.reshape(len(result), -1)

    def count(self, rows: Rows) -> list[Counts]:
        """The rows in each cell, then those with a missing value, then those with an invalid one."""
        cells, gap = np.zeros(rows.size, np.int64), np.zeros(rows.size, np.int64)
        for name, edges in self._edges.items():
            numbers = rows.columns[name]
            assert isinstance(numbers, Numbers)
            cells = cells * (len(edges) + 1) + np.searchsorted(edges, numbers.values)
            gap = np.maximum(gap, np.isnan(numbers.values))
            if numbers.invalid is not None:
                gap[numbers.invalid] = 2
        size = len(self._probabilities)
        return [np.bincount(np.where(gap, size + gap - 1, cells), minlength=size + 2)]

    def _squared_sum(self, counts: NDArray) -> NDArray[np.float64]:
        """|sum Z|^2 for each row of counts."""
        cells, gaps = counts[:, :-2], counts[:, -2:]
        sums = self._along_axes(cells, self._cosines) - cells.sum(axis=1, keepdims=True) * self._centre
        return sums**2 @ self._weights + (gaps**2).sum(axis=1) * self._longest

    def _root(self, counts: Counts) -> NDArray[np.float64]:
        values = counts.astype(float)
        slack = values[:, :-2] @ (self._longest - self._lengths)
        return np.sqrt(self._squared_sum(values) + slack + _FLOOR * self._longest)

    def __call__(self, counts: Counts) -> float:
        return float(self._root(counts[None])[0])

    def simulate(self, replicates: int, rng: np.random.Generator) -> NDArray[np.float64]:
        samples = (
            rng.multinomial(self._rows, self._probabilities, size) for size in chunks(replicates, self.cost)
        )
        return np.concatenate([self._root(np.pad(counts, ((0, 0), (0, 2)))) for counts in samples])

    def bounded(self, counts: Counts, epsilon: float, alpha: float, rng: np.random.Generator) -> Margin:
        """|sum Z| stands in for S here, since its tail has a much tighter bound."""
        norm = math.sqrt(self._squared_sum(counts[None].astype(float))[0])
        variance = self._rows * max(0.0, float(self._probabilities @ self._lengths))
        return norm_margin(norm, variance, math.sqrt(self._longest), epsilon, alpha)
