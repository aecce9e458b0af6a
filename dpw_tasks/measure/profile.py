"""A distribution as noised counts: a private reference released once, or a pilot for one reading."""

import hashlib
import json
import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import grid_of
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.errors import sealed
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive, laplace_scale
from dpw_tasks.results import ColumnProfile, Profile
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.pilot import Range
from dpw_tasks.statistics.profile_cells import nodes_around, onto_nodes, range_scores, whole_range

ROWS_TO_SEARCH = 80  # rows times epsilon: with fewer, a search for the data's range is led by its noise
_SEARCH_SHARE = 0.3
_MOST_NODES = 129


def find_range(counts: NDArray, nodes: NDArray, rows: int, grant: Grant) -> Range:
    """A range that holds nearly all the rows. The more noise, the more a narrow one is preferred."""
    loss = float(np.clip(6 / (rows * grant.epsilon), 0.004, 0.06))
    ranges, scores = range_scores(counts, nodes, loss)
    low, high = ranges[grant.noisy_max(scores)].tolist()
    return low, high


def release_counts(counts: NDArray, nodes: NDArray | None, grant: Grant) -> ColumnProfile:
    """Sensitivity 2: a row takes 1 from some counts and adds 1 to others, in its segment or another."""
    noised = grant.laplace(Sensitive(counts.ravel(), 2 * SLACK))
    listed = None if nodes is None else nodes.tolist()
    return ColumnProfile(counts=noised.values.tolist(), noise_variance=noised.variance, nodes=listed)


def _node_count(rows: float, grant: Grant, fewest: int) -> int:
    """As many as leave the noise in a mean below its sampling error."""
    return int(np.clip(rows / (4 * laplace_scale(2, grant.left) ** 2), fewest, _MOST_NODES))


def release_numbers(
    counts: NDArray, fine: NDArray, rows: int, grant: Grant, most: int = _MOST_NODES
) -> tuple[ColumnProfile, Range]:
    """First where the values lie, since declared bounds are often far too wide; then their counts."""
    held = whole = float(fine[0]), float(fine[-1])
    search = min(max(ROWS_TO_SEARCH / rows, min(3000 / rows, _SEARCH_SHARE * grant.epsilon)), grant.epsilon)
    if search <= 0.6 * grant.epsilon and whole[1] > whole[0]:
        held = find_range(counts[0], fine, rows, grant.take(search))
    nodes = nodes_around(held, whole, min(_node_count(rows, grant, 8), most))
    return release_counts(onto_nodes(counts, fine, nodes), nodes, grant), held


def _fine_nodes(column: Column, rows: int) -> NDArray[np.float64]:
    return np.clip(grid_of(column).nodes, *whole_range(column, rows))


def _weights(design: Design) -> dict[tuple[str, str | None], float]:
    """A segment has fewer rows than the table, so its counts need more of the epsilon."""
    weights: dict[tuple[str, str | None], float] = {(name, None): 1.0 for name in design.columns}
    for name, by in design.segmented:
        weights[name, by] = math.sqrt(len(design.columns[by].categories or ()))
    return weights


def profile_share(design: Design, name: str, by: str | None) -> float:
    weights = _weights(design)
    return weights.get((name, by), 1.0) / sum(weights.values())


@sealed
def release_profile(design: Design, histogram: Histogram, grant: Grant) -> Profile:
    epsilon, rows = float(grant.left), histogram.rows
    parts = iter(grant.split(*_weights(design).values()))
    columns, held = {}, {}
    for name, column in design.columns.items():
        counts = histogram.by_segment(name, None)
        if column.categories:
            columns[name] = release_counts(counts, None, next(parts))
        else:
            columns[name], held[name] = release_numbers(counts, _fine_nodes(column, rows), rows, next(parts))
    segments: dict[str, dict[str, ColumnProfile]] = {by: {} for by in design.segments}
    for (name, by), part in zip(design.segmented, parts, strict=True):
        counts, nodes = histogram.by_segment(name, by), None
        if name in held:
            nodes = np.linspace(*held[name], _node_count(rows / len(counts), part, 3))
            counts = onto_nodes(counts, _fine_nodes(design.columns[name], rows), nodes)
        segments[by][name] = release_counts(counts, nodes, part)
    return Profile(rows=rows, epsilon=epsilon, columns=columns, segments=segments)


def profile_key(design: Design) -> str:
    """A profile can be reused while this is unchanged. Tolerances, alpha and epsilon are not part of it."""
    cells = {
        name: [
            c.bounds,
            c.tail and (c.tail.center, c.tail.scale, c.tail.c1),
            c.categories,
            c.transform,
            *c.missing,
            *c.reading_key,
            *([{"segments": True}] if name in design.segments else []),
        ]
        for name, c in design.columns.items()
    }
    return hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()
