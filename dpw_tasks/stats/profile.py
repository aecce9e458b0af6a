"""A private reference, released once as noised counts. Stored profiles depend on these nodes: keep them."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.count.grid import PRESENT, grid_of
from dpw_tasks.count.tally import Tally
from dpw_tasks.errors import sealed
from dpw_tasks.results import ColumnProfile, Profile
from dpw_tasks.stats import noise
from dpw_tasks.stats.decision import SLACK
from dpw_tasks.stats.design import Design
from dpw_tasks.stats.radius import clip_range

_FEWEST_NODES, _MOST_NODES = 17, 129
_CLIP_ALPHA = 0.01  # fixed, so that a change of test.alpha needs no new release


def profile_nodes(column: Column, rows: int, count: int) -> NDArray[np.float64]:
    """`count` values across the clipped range, closer together near the grid's anchor."""
    low, high = clip_range(column, rows, _CLIP_ALPHA)
    fine = np.unique(np.clip(grid_of(column).nodes, low, high))
    place = np.linspace(0, 1, len(fine))
    if column.bounds:  # tight bounds are filled evenly, and loose ones near the anchor
        place = (place + 2 * (fine - fine[0]) / (fine[-1] - fine[0])) / 3
    return np.interp(np.linspace(0, 1, count), place, fine)


def onto_nodes(amounts: NDArray, fine: NDArray, nodes: NDArray) -> NDArray[np.float64]:
    """Share each fine node's amount between the two nodes around it. That keeps the mean and widens no W1."""
    place = np.interp(fine, nodes, np.arange(len(nodes)))
    lower = np.minimum(place.astype(int), len(nodes) - 2)
    upward = amounts[PRESENT] * (place - lower)
    moved = np.bincount(lower, amounts[PRESENT] - upward, len(nodes)) + np.bincount(
        lower + 1, upward, len(nodes)
    )
    return np.concatenate([moved, amounts[-2:]])


@sealed
def release_profile(design: Design, tally: Tally, epsilon: float) -> Profile:
    """Sensitivity: a row takes 1 from some counts of each column and adds 1 to others, so 2 a column."""
    sensitivity = 2 * len(design.columns) * SLACK
    variance = 2 * noise.laplace_scale(sensitivity, float(epsilon)) ** 2
    # As many nodes as leave the noise in a CDF near its sampling error; odd, so that one is in the middle.
    count = int(np.clip(tally.rows / (2 * variance), _FEWEST_NODES, _MOST_NODES)) | 1
    exact: list[NDArray] = []
    for name, totals in tally.totals().items():
        column = design.columns[name]
        if column.categories:
            exact.append(totals)
        else:
            exact.append(onto_nodes(totals, grid_of(column).nodes, profile_nodes(column, tally.rows, count)))
    noised = noise.laplace_vector(np.concatenate(exact), sensitivity, float(epsilon))
    by_column = np.split(noised, np.cumsum([len(counts) for counts in exact])[:-1])
    columns = {
        name: ColumnProfile(counts=counts.tolist(), noise_variance=variance)
        for name, counts in zip(design.columns, by_column, strict=True)
    }
    return Profile(rows=tally.rows, epsilon=float(epsilon), columns=columns)


def profile_key(design: Design) -> str:
    """A profile can be reused while this is unchanged. Tolerances, alpha and epsilon are not part of it."""
    cells = {
        name: [
            c.bounds,
            c.tail and (c.tail.center, c.tail.scale, c.tail.c1),
            c.categories,
            c.transform,
            *c.missing,
        ]
        for name, c in design.columns.items()
    }
    return hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()
