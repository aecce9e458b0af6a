"""Where to draw a numeric column's bars: over the stretch that holds its data, found under noise."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.exact.count.grid import PRESENT
from dpw_tasks.exact.scores.comparison import Comparison
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Scores

_BARS = 10
_HALVINGS = 10
_LOSS_FOR_A_HALVING = 0.05  # a stretch half as wide is better if it loses less than this share of the rows
_ENOUGH_TO_SEARCH = 40  # rows times epsilon


def can_search(sides: Comparison, epsilon: float) -> bool:
    return sides.smaller * epsilon >= _ENOUGH_TO_SEARCH


def declared_stretch(sides: Comparison) -> tuple[float, float]:
    if tail := sides.column.tail:
        return tail.center - 2.5 * tail.scale, tail.center + 2.5 * tail.scale
    assert sides.column.bounds
    return sides.column.bounds


def find_stretch(sides: Comparison, grant: Grant) -> tuple[float, float]:
    """Sensitivity 1: a score is s times the two sides' shares of a fixed set, times at most 1."""
    assert sides.nodes is not None
    nodes, shares = sides.nodes, sides.current.shares[PRESENT] + sides.reference.shares[PRESENT]
    # Zeros are left out, or a column that is mostly zeros would get bars around zero alone.
    shares[np.abs(nodes) <= np.abs(nodes).min()] *= not nodes[0] <= 0 <= nodes[-1]
    below = np.concatenate([[0], np.cumsum(shares)])
    stretches, scores = [], []
    for halvings in range(_HALVINGS + 1):
        width = (nodes[-1] - nodes[0]) / 2**halvings
        starts = nodes[0] + np.arange(2 ** (halvings + 1) - 1) * width / 2
        first, last = np.searchsorted(nodes, starts), np.searchsorted(nodes, starts + width, side="right")
        usable = (last - first >= (4 if sides.reference.noise else _BARS)) | (halvings == 0)
        stretches += [(start, start + width) for start in starts[usable].tolist()]
        worth = (1 - _LOSS_FOR_A_HALVING) ** (_HALVINGS - halvings)
        scores += (sides.smaller * worth * (below[last] - below[first])[usable]).tolist()
    return stretches[grant.noisy_max(Scores(np.array(scores), SLACK))]


class Bins:
    """About ten bins over a stretch, and one on each side of it."""

    def __init__(self, sides: Comparison, stretch: tuple[float, float]) -> None:
        assert sides.nodes is not None
        nodes, (low, high) = sides.nodes, stretch
        if sides.reference.noise:  # a profile's nodes are few, so bins must end between them
            between = (nodes[:-1] + nodes[1:]) / 2
            inner = between[(between >= low) & (between <= high)]
            inner = inner[:: max(1, math.ceil(len(inner) / _BARS))]
            self.of_node = np.searchsorted(inner, nodes)
        else:
            inner = _round_numbers(low, high)
            inner = inner[(inner > nodes[0]) & (inner < nodes[-1])]
            # A value on an edge may have been rounded to the node just below, so that node counts as above.
            self.of_node = np.searchsorted(inner, np.append(nodes[1:], math.inf))
        self.edges = np.concatenate([nodes[:1], inner, nodes[-1:]])
        self.count = len(inner) + 1
        self.of_cell = np.concatenate([self.of_node, [self.count, self.count + 1]])

    def labels(self) -> list[str]:
        if self.count == 1:
            return ["any value"]
        places = max(0, 2 - math.floor(math.log10(np.diff(self.edges)[1:-1].min(initial=np.ptp(self.edges)))))
        inner = [f"{round(edge, places) + 0.0:,.15g}" for edge in self.edges[1:-1].tolist()]
        return [
            f"under {inner[0]}",
            *(f"{a} to {b}" for a, b in itertools.pairwise(inner)),
            f"{inner[-1]} and over",
        ]


def _round_numbers(low: float, high: float) -> NDArray[np.float64]:
    if not high > low:
        return np.empty(0)
    power = 10.0 ** math.floor(math.log10((high - low) / _BARS))
    step = next(
        power * factor for factor in (1, 2, 2.5, 5, 10) if (high - low) / (power * factor) <= _BARS + 3
    )
    return np.unique(step * (np.ceil(low / step) + np.arange((high - low) // step + 1)))
