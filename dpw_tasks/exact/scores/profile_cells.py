"""The cells of a released profile. Stored profiles depend on these nodes: keep them."""

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.exact.count.grid import PRESENT, grid_of
from dpw_tasks.exact.scores.radius import clip_range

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
