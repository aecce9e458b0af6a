"""A column of numbers as bars, on both sides."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.measure.estimates import Shares
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Bar
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.distances import histograms
from dpw_tasks.statistics.pilot import Pilot

_BARS = 10
_CLEAR = 2  # half-widths that a share which is usually zero must pass to get a bar


@dataclass(frozen=True)
class Histogram:
    """The last two groups are the missing and the invalid cells."""

    labels: tuple[str, ...]
    current: Shares
    reference: Shares

    def bar(self, label: str, groups: NDArray | list[int]) -> Bar:
        return Bar(
            label=label, current=self.current.estimate(groups), reference=self.reference.estimate(groups)
        )

    def filled(self, groups: dict[str, list[int]]) -> list[Bar]:
        """Bars for those of these groups that clearly hold rows."""
        bars = [self.bar(label, own) for label, own in groups.items()]
        return [
            bar
            for bar in bars
            if any(s.value > _CLEAR * (s.high - s.value) for s in (bar.current, bar.reference))
        ]

    def absent_bars(self) -> list[Bar]:
        return self.filled({"missing": [-2], "invalid": [-1]})

    def bars(self) -> list[Bar]:
        return [self.bar(label, [place]) for place, label in enumerate(self.labels)] + self.absent_bars()


def release_histogram(comparison: Comparison, pilot: Pilot, moved: float, grant: Grant) -> Histogram:
    """About ten bars with round edges, over where the values lay and where they `moved` to."""
    nodes = comparison.nodes
    assert nodes is not None
    low, high = pilot.central(0.01, 0)
    low, high = max(low + min(moved, 0), pilot.whole[0]), min(high + max(moved, 0), pilot.whole[1])
    shown = _round_in_log(low, high) if comparison.column.transform else _round_numbers(low, high)
    edges = np.log1p(shown) if comparison.column.transform else shown
    inside = (edges > nodes[0]) & (edges < nodes[-1])
    shown, edges = shown[inside], edges[inside]

    weights = np.zeros((len(nodes) + 2, len(edges) + 3))
    weights[:-2, :-2], weights[-2:, -2:] = (
        _shares_of_nodes(nodes, edges, bool(comparison.reference.noise)),
        np.eye(2),
    )
    drawn = grant.laplace_disjoint(histograms(comparison, weights))
    sides = [
        Shares.of_counts(
            counts.values, counts.variance, counts.values.sum() if comparison.segmented else side.rows
        )
        for side, counts in zip(comparison.exact_sides, drawn, strict=True)
    ]
    if known := comparison.known_reference:
        sides.append(
            Shares.of_counts(
                known.counts[0] @ weights, known.noise * (weights**2).sum(axis=0), known.counts.sum()
            )
        )
    return Histogram(_labels(shown), sides[0], sides[1])


def _shares_of_nodes(nodes: NDArray, edges: NDArray, sparse: bool) -> NDArray[np.float64]:
    """How each node's rows are shared among the bars."""
    if not sparse:
        # A value on an edge may have been rounded to the node just below, so that node counts as above.
        return np.eye(len(edges) + 1)[np.searchsorted(edges, np.append(nodes[1:], math.inf))]
    # A profile's nodes are few, so each stands for the values nearer to it than to another.
    ends = np.concatenate([nodes[:1], (nodes[:-1] + nodes[1:]) / 2, nodes[-1:]])
    below = np.clip((edges - ends[:-1, None]) / np.maximum(np.diff(ends), 1e-300)[:, None], 0, 1)
    return np.diff(below, prepend=0, append=1, axis=1)


def _labels(edges: NDArray) -> tuple[str, ...]:
    if not len(edges):
        return ("any value",)
    written = [f"{edge + 0.0:,.12g}" for edge in edges.tolist()]
    return (
        f"under {written[0]}",
        *(f"{a} to {b}" for a, b in itertools.pairwise(written)),
        f"{written[-1]} and over",
    )


def _round_numbers(low: float, high: float) -> NDArray[np.float64]:
    if not high > low:
        return np.empty(0)
    power = 10.0 ** math.floor(math.log10((high - low) / _BARS))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= _BARS + 4)
    return np.unique(step * (np.ceil(low / step) + np.arange((high - low) // step + 1)))


def _round_in_log(low: float, high: float) -> NDArray[np.float64]:
    """In the column's own units, for a range on the log1p scale."""
    first, last = np.expm1(np.clip([low, high], -700, 700)).tolist()
    if high - low < math.log(30) or last < 10:
        return _round_numbers(first, last)
    powers = 10.0 ** np.arange(math.floor(math.log10(max(first, 1))), math.ceil(math.log10(last)) + 1)
    edges = np.outer(powers, [1, 2, 5] if len(powers) <= 5 else [1]).ravel()
    edges = edges[(edges >= first) & (edges <= last)]
    return edges[:: math.ceil(len(edges) / (_BARS + 4))]
