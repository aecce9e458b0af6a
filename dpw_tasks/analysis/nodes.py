"""Where a summary's nodes go: close together where rows are expected, and ever wider out to the bounds.

Nodes are round numbers, and a longer list holds a shorter one, so summaries share nodes and can be added.
"""

import heapq
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import PRESENT, Counts, Range

_LEAST_BULK = 12  # tolerances: values need room to move
_LEAST_GAP = 1.5  # tolerances
_GROWTH, _MOST_TAIL_NODES = 4, 4


@dataclass(frozen=True, eq=False)
class Expectation:
    """Where rows are expected: a distribution function that is straight between these points."""

    points: NDArray[np.float64]
    below: NDArray[np.float64]

    @classmethod
    def even(cls, ends: Range) -> Self:
        return cls(np.array(ends), np.array([0.0, 1.0]))

    @classmethod
    def of_values(cls, values: NDArray, counts: NDArray) -> Self:
        """Of exact counts on fine nodes."""
        held = counts > 0
        if not held.any():
            return cls.even((values[0], values[-1]))
        return cls(
            np.repeat(values[held], 2), np.repeat(np.append(0, counts[held].cumsum()), 2)[1:-1] / counts.sum()
        )

    @classmethod
    def of(cls, counts: Counts) -> Self:
        assert counts.nodes is not None
        values, (low, high) = counts.values, counts.bulk
        believed = (counts.evident[PRESENT] | ((values >= low) & (values <= high))) * counts.adjusted[PRESENT]
        at_nodes = np.maximum(np.add.reduceat(believed, [0, *range(2, len(values) - 1)]), 0)
        if not at_nodes.any():
            return cls.even((max(low, values[0]), min(high, values[-1])))
        # A node's rows lie around it. Beside a much wider gap, they are taken to lie near the node.
        gaps = np.diff(counts.nodes)
        reach = np.minimum(np.append(gaps[:1], gaps), np.append(gaps, gaps[-1:])) / 2
        points = (counts.nodes[:, None] + reach[:, None] * [-1, 1]).ravel().clip(values[0], values[-1])
        return cls(points, np.repeat(np.append(0, at_nodes.cumsum()), 2)[1:-1] / at_nodes.sum())

    def central(self, outside: float) -> Range:
        """The range that leaves out this share of each tail."""
        low, high = np.interp([outside, 1 - outside], self.below, self.points).tolist()
        return low, high

    def share(self, low: float, high: float) -> float:
        first, last = np.interp([low, high], self.points, self.below).tolist()
        return last - first


def _round_near(target: float, room: float, allowed: NDArray | None) -> float:
    """The roundest number within `room` of the target, or the nearest of those allowed."""
    if allowed is not None:
        return float(allowed[np.abs(allowed - target).argmin()])
    if not room > 1e-12 * abs(target):
        return target
    power = math.ceil(math.log10(room))
    for digit, place in ((1, power + 1), (5, power), (1, power), (5, power - 1), (1, power - 1)):
        rounded = float(f"{round(target / (digit * 10.0**place)) * digit}e{place}")
        if abs(rounded - target) <= room:
            return rounded
    return target


def place_nodes(
    expected: Expectation,
    bounds: Range,
    tolerance: float,
    count: int,
    outside: float,
    allowed: NDArray | None = None,
) -> tuple[NDArray[np.float64], Range]:
    """Up to `count` nodes over the bulk, which leaves out a share `outside` of each tail, and a few beyond.

    Returns them with the bulk's ends. With `allowed`, they are chosen among those nodes.
    """
    low, high = expected.central(outside)
    width = max(high - low, _LEAST_BULK * tolerance) or (bounds[1] - bounds[0]) / 64
    room, ends = (width - high + low) / 2, []
    for end, bound in zip((low - room, high + room), bounds, strict=True):
        end = min(max(end, bounds[0]), bounds[1])
        ends.append(bound if abs(bound - end) < width / 5 else _round_near(end, width / 12, allowed))
    low, high = ends if ends[0] < ends[1] else bounds
    nodes = {*bounds, low, high, *_inner_nodes(expected, (low, high), tolerance, count - 2, allowed)}
    for end, bound in zip((low, high), bounds, strict=True):
        first, last = (high - low) / 2, abs(bound - end)
        steps = min(round(math.log(max(last / first, 1), _GROWTH)), _MOST_TAIL_NODES - 1)
        for step in range(steps):
            reach = first * (last / first) ** (step / steps)
            nodes.add(_round_near(end + math.copysign(reach, bound - end), reach / 4, allowed))
    return np.array(sorted(nodes)), (low, high)


def _inner_nodes(
    expected: Expectation, bulk: Range, tolerance: float, count: int, allowed: NDArray | None
) -> list[float]:
    """Each splits the gap in which the most rows lie furthest from a node."""

    def gap(low: float, high: float) -> tuple[float, float, float]:
        even = (high - low) / (bulk[1] - bulk[0])
        return -(expected.share(low, high) + 0.2 * even) * even, low, high

    gaps, nodes = [gap(*bulk)], list[float]()
    while gaps and len(nodes) < count:
        _, low, high = heapq.heappop(gaps)
        middle = _round_near((low + high) / 2, (high - low) / 8, allowed)
        if low < middle < high and high - low >= 2 * _LEAST_GAP * tolerance:
            nodes.append(middle)
            heapq.heappush(gaps, gap(low, middle))
            heapq.heappush(gaps, gap(middle, high))
    return nodes
