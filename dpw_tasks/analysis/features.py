"""The figures of a column that a baseline follows.

Each is the mean of a function of a row, with values from 0 to 1, among the rows in some cells. So it can be
estimated from a summary, and computed from exact counts with a sensitivity of one row.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.alternatives import Alternative
from dpw_tasks.analysis.readings import SHARES, tolerated
from dpw_tasks.config import Column

_EITHER_WAY = Alternative.UP, Alternative.DOWN


@dataclass(frozen=True, eq=False)
class Feature:
    aspect: str  # as in `tolerated`
    values: NDArray[np.float64]  # by cell
    among: NDArray[np.float64]  # by cell: 1 if its rows count, else 0
    unit: float = 1.0  # what a change of 1 is in the column's own units, at least
    alternatives: tuple[Alternative, Alternative | None] = _EITHER_WAY  # of a rise, and of a fall
    bursts: bool = True  # however rare, its rows may come together


@dataclass(frozen=True, eq=False)
class Features:
    """By cell and feature. For numbers, the first is the mean; for categories, the first are their shares."""

    each: list[Feature]
    sums: NDArray[np.float64]  # a row's term in the mean's sum
    among: NDArray[np.float64]
    least_change: NDArray[np.float64]  # by feature: what the config tolerates

    @classmethod
    def of(cls, column: Column, each: list[Feature]) -> Self:
        allowed = tolerated(column)
        return cls(
            each,
            np.column_stack([feature.values * feature.among for feature in each]),
            np.column_stack([feature.among for feature in each]),
            np.array([allowed[feature.aspect] / feature.unit for feature in each]),
        )

    def places(self, aspect: str) -> list[int]:
        return [place for place, feature in enumerate(self.each) if feature.aspect == aspect]


def _share(aspect: str, cells: int) -> Feature:
    values = np.zeros(cells)
    values[SHARES[aspect]] = 1
    rise, fall = (Alternative.OUTSIDE, None) if aspect == "outside" else (Alternative.ABSENT,) * 2
    return Feature(aspect, values, np.ones(cells), alternatives=(rise, fall), bursts=aspect == "missing")


def of_categories(column: Column, cells: int) -> Features:
    present, either = np.append(np.ones(cells - 2), [0, 0]), (Alternative.SHAPE, Alternative.SHAPE)
    shares = [
        Feature("values", own, present, alternatives=either, bursts=False) for own in np.eye(cells)[:-2]
    ]
    # A relation is missing only where one of its columns is, and that is those columns' own news.
    aspects = () if column.related else ("missing", "invalid")
    return Features.of(column, [*shares, *(_share(aspect, cells) for aspect in aspects)])


def of_numbers(
    column: Column, nodes: NDArray, bulk: NDArray[np.bool_], median: float, whole: bool
) -> Features:
    """`bulk` marks the cells that usually hold rows. The noise of the others is kept out of most features.

    Each function has a slope of at most 1 / `unit`, so a change in it is a lower bound on W1.
    """
    values, cells = np.concatenate([nodes[:1], nodes, nodes[-1:], [0, 0]]), len(nodes) + 4
    present, inner = np.append(np.ones(cells - 2), [0, 0]), np.unique(values[bulk])

    def ramp(low: float, high: float) -> NDArray[np.float64]:
        return ((values - low) / (high - low)).clip(0, 1)

    among, shape, far = bulk.astype(float), (Alternative.SHAPE,) * 2, (Alternative.FAR,) * 2
    pairs = sorted(itertools.combinations(inner.tolist(), 2), key=lambda ends: ends[0] - ends[1])
    each = [Feature("values", ramp(low, high), among, high - low) for low, high in pairs]
    for low, middle, high in zip(inner, inner[1:], inner[2:], strict=False):
        tent = ramp(low, middle) - ramp(middle, high)
        each.append(Feature("values", tent, among, min(middle - low, high - middle), shape))
    if inner[0] < median < inner[-1]:
        reach = max(median - inner[0], inner[-1] - median)
        each.append(Feature("values", np.minimum(np.abs(values - median) / reach, 1), among, reach, shape))
    for low, high in itertools.pairwise(nodes.tolist()):
        if low >= inner[-1] or high <= inner[0]:
            beyond = ramp(low, high) if low >= inner[-1] else ramp(high, low)
            each.append(Feature("values", beyond, present, high - low, far))
    aspects = ("missing", "invalid", "outside") if whole else ("missing", "invalid")
    return Features.of(column, [*each, *(_share(aspect, cells) for aspect in aspects)])
