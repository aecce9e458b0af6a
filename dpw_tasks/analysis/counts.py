"""One line of a summary as arrays: its shares and means, each with its error."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.estimates import Figure
from dpw_tasks.summary import ColumnSummary

Range = tuple[float, float]
# Every line ends with these two cells. Before them, a line of numbers starts and ends with its outside cells.
MISSING, INVALID = [-2], [-1]
OUTSIDE, PRESENT = [0, -3], slice(None, -2)
EVIDENT = 4.0  # standard deviations: noise lifts an empty cell's count so high in under 0.2% of draws


def node_weights(values: NDArray, nodes: NDArray) -> NDArray[np.float64]:
    """By value and node: how a row is shared between the two nodes around its value.

    That keeps the mean and widens no W1. A row still adds 1 in all, so no sensitivity grows.
    """
    place = np.interp(values, nodes, np.arange(len(nodes)))
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(nodes))), 0)


def coarsening(cells: int, nodes: NDArray | None, onto: NDArray | int) -> NDArray[np.float64]:
    """By cell and new cell: takes a line onto other nodes, or folds its categories into so many cells."""
    if nodes is None:
        assert isinstance(onto, int)
        return np.eye(onto + 3)[np.append(np.arange(cells - 3) % onto, onto + np.arange(3))]
    assert not isinstance(onto, int)
    weights = np.zeros((cells, len(onto) + 4))
    weights[1:-3, 1:-3] = node_weights(nodes, onto)
    weights[[0, -3, -2, -1], [0, -3, -2, -1]] = 1
    return weights


def lines_of(summary: ColumnSummary) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The counts by segment and cell, and each cell's noise. Outside cells are added, empty, if need be."""
    counts = np.array(summary.counts)
    noise = np.full(counts.shape[1], summary.variance)
    if summary.nodes and not summary.counts_outside:
        return np.insert(counts, [0, -2], 0, axis=1), np.insert(noise, [0, -2], 0)
    return counts, noise


@dataclass(frozen=True, eq=False)
class Counts:
    """Of the whole table, or of one segment. Their cells are those of `ColumnSummary`."""

    counts: NDArray[np.float64]
    noise: NDArray[np.float64]  # the variance of each count
    total: float | None  # the rows, if they are known without noise, as a segment's are not
    nodes: NDArray[np.float64] | None = None
    bulk: Range = (-math.inf, math.inf)
    spike: Figure | None = None  # as a share of the rows
    gaussian: bool = False
    counts_outside: bool = False  # else rows beyond the outermost nodes were counted on them
    rounding_error: float = 0.0  # in W1: the most that moving its rows from other nodes has changed it

    @classmethod
    def of(cls, summary: ColumnSummary, segmented: bool = False) -> list[Self]:
        """One for each line."""
        (lines, noise), gaussian, spike = lines_of(summary), summary.noise == "gaussian", None
        if summary.spike:
            share, variance = summary.spike.rows / summary.rows, summary.spike.variance / summary.rows**2
            sampling = min(max(share, 0.05), 0.25) / summary.rows
            spike = Figure(share, sampling + variance * gaussian, variance * (not gaussian))
        nodes = None if summary.nodes is None else np.array(summary.nodes)
        total, bulk = None if segmented else summary.rows, summary.bulk or cls.bulk
        outside, error = summary.counts_outside, summary.rounding_error or 0.0
        return [cls(line, noise, total, nodes, bulk, spike, gaussian, outside, error) for line in lines]

    def __add__(self, other: "Counts") -> "Counts":
        """The rows of both, on the cells that they share."""
        ours, theirs = on_shared_cells(self, other)
        total = ours.total and theirs.total and ours.total + theirs.total
        return replace(
            ours, counts=ours.counts + theirs.counts, noise=ours.noise + theirs.noise, total=total, spike=None
        )

    def onto(self, cells: NDArray | int) -> Self:
        """On some of its nodes, or with its categories folded. Nothing is approximated."""
        if np.array_equal(cells, len(self.counts) - 3 if self.nodes is None else self.nodes):
            return self
        if isinstance(cells, int):  # a matrix would be too large for a long list
            group = np.append(np.arange(len(self.counts) - 3) % cells, cells + np.arange(3))
            return replace(
                self,
                counts=np.bincount(group, self.counts).astype(float),
                noise=np.bincount(group, self.noise).astype(float),
            )
        weights = coarsening(len(self.counts), self.nodes, cells)
        # Neighbours' errors are now correlated. With unsquared weights, no mean's variance is understated.
        return replace(self, counts=self.counts @ weights, noise=self.noise @ weights, nodes=cells)

    def merging(self, cells: NDArray[np.intp]) -> Self:
        """With these cells of categories as one, which comes first."""
        counts, noise = (
            np.append(each[cells].sum(), np.delete(each, cells)) for each in (self.counts, self.noise)
        )
        return replace(self, counts=counts, noise=noise)

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """With the other cells taken to be empty, so that their noise is left out too."""
        return replace(self, counts=self.counts * kept, noise=self.noise * kept)

    @property
    def rows(self) -> float:
        return max(self.total or float(self.counts.sum()), 1)

    @functools.cached_property
    def values(self) -> NDArray[np.float64]:
        """Of each cell that holds numbers. A value outside the bounds counts as if it lay on them."""
        assert self.nodes is not None
        return np.concatenate([self.nodes[:1], self.nodes, self.nodes[-1:]])

    @functools.cached_property
    def evident(self) -> NDArray[np.bool_]:
        """The cells that hold more rows than noise would put there."""
        return self.counts > EVIDENT * np.sqrt(self.noise)

    @functools.cached_property
    def _pull_of_total(self) -> NDArray[np.float64]:
        """The share of the sum's error that each cell is expected to bear."""
        summed = float(self.noise.sum())
        return self.noise / summed if self.total and summed else np.zeros_like(self.noise)

    @functools.cached_property
    def adjusted(self) -> NDArray[np.float64]:
        """The counts, moved to add up to a known total (by generalised least squares)."""
        return self.counts - (self.counts.sum() - self.rows) * self._pull_of_total

    @functools.cached_property
    def held(self) -> float:
        """The rows that hold a value, or 0 if the noise could account for them."""
        present = np.ones(len(self.counts))
        present[-2:] = 0
        held, noise = float(self.adjusted @ present), float(self._noise_terms(present).sum())
        return held if held > max(2 * math.sqrt(noise), 1) else 0.0

    @property
    def adjusted_noise(self) -> NDArray[np.float64]:
        return self.noise * (1 - self._pull_of_total)

    def _noise_terms(self, slopes: NDArray) -> NDArray[np.float64]:
        """Each count's part in the variance of a figure with these slopes in the adjusted counts."""
        return self.noise * (slopes - (slopes @ self._pull_of_total)[..., None]) ** 2

    def _figure(self, value: float, sampling: float, slopes: NDArray) -> Figure:
        terms = self._noise_terms(slopes)
        noise = float(terms.sum())
        # A sum of many Laplace draws is nearly normal. Its tails are heavy as far as one draw dominates.
        laplace = float(terms @ terms) / noise if noise and not self.gaussian else 0.0
        return Figure(value, sampling + noise - laplace, laplace)

    def share(self, cells: Sequence[int]) -> Figure:
        """Of all rows."""
        inside, rows = np.zeros(len(self.counts)), self.rows
        inside[cells] = 1
        share = float(self.adjusted @ inside) / rows
        # The true share may lie nearer to a half than the noised one, and a count of 0 is not certain.
        doubt = (math.sqrt(self.noise @ inside) + 2) / rows
        within = min(max(min(share, 1 - share), 0) + doubt, 0.5)
        return self._figure(share, within * (1 - within) / rows, (inside - min(max(share, 0), 1)) / rows)

    def mean(self, values: NDArray) -> Figure:
        """Among the rows that hold a value, of a function that has these values in the present cells."""
        held, counts = max(self.held, 1), self.adjusted[PRESENT]
        mean = float(counts @ values) / held
        least, most = float(values.min()), float(values.max())
        apart, slopes = values - min(max(mean, least), most), np.zeros(len(self.counts))
        spread = min(float(np.maximum(counts, 0) @ apart**2) / held, (most - least) ** 2 / 4)
        slopes[PRESENT] = apart / held
        return self._figure(mean, spread / held, slopes)

    def cdf(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Among the rows that hold a value, its mean over each gap between `values`, and the variance."""
        held, cells = max(self.held, 1), len(self.counts) - 2
        below = self.adjusted[: cells - 1].cumsum() / held
        likely = below.clip(0, 1)
        slopes = np.zeros((cells - 1, cells + 2))
        slopes[:, :cells] = (np.tri(cells - 1, cells) - likely[:, None]) / held
        return below, likely * (1 - likely) / held + self._noise_terms(slopes).sum(axis=1)


def on_shared_cells(first: Counts, second: Counts) -> tuple[Counts, Counts]:
    """Both lines on the nodes that both have, or folded as the more folded one is."""
    shared: NDArray | int
    if first.nodes is None or second.nodes is None:
        shared = min(len(first.counts), len(second.counts)) - 3
    else:
        shared = np.intersect1d(first.nodes, second.nodes)
    return first.onto(shared), second.onto(shared)
