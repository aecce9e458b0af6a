"""The few cells that a column's distribution is released on."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import PRESENT, grid_of
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.privacy.sensitive import SLACK, Scores
from dpw_tasks.results import ColumnProfile

_CLIP_ALPHA = 0.01  # fixed, so that a change of test.alpha needs no new release
_STEPS_IN_AN_OCTAVE, _OCTAVES, _PLACES_IN_A_WIDTH = 2, 11, 4
_FEWEST_GAPS = 3
_ZERO_WEIGHT = 0.15
_TAIL_NODES = 3


def whole_range(column: Column, rows: int) -> tuple[float, float]:
    return clip_range(column, rows, _CLIP_ALPHA)


def nodes_of(column: Column, rows: int, released: ColumnProfile) -> NDArray[np.float64]:
    """A profile that lists no nodes has them across the whole range. Stored ones depend on this: keep it."""
    if released.nodes is not None:
        return np.array(released.nodes)
    fine = np.unique(np.clip(grid_of(column).nodes, *whole_range(column, rows)))
    place = np.linspace(0, 1, len(fine))
    if column.bounds:  # tight bounds are filled evenly, and loose ones near the anchor
        place = (place + 2 * (fine - fine[0]) / (fine[-1] - fine[0])) / 3
    return np.interp(np.linspace(0, 1, len(released.counts) - 2), place, fine)


def onto_nodes(counts: NDArray, fine: NDArray, nodes: NDArray) -> NDArray[np.float64]:
    """Share each fine node's count between the two nodes around it, by segment.

    That keeps the mean and widens no W1. A row still adds 1 in all, so no sensitivity grows.
    """
    place = np.interp(fine, nodes, np.arange(len(nodes)))
    weights = np.maximum(1 - np.abs(place[:, None] - np.arange(len(nodes))), 0)
    return np.hstack([counts[:, PRESENT] @ weights, counts[:, -2:]])


def range_scores(counts: NDArray, nodes: NDArray, loss: float) -> tuple[NDArray[np.float64], Scores]:
    """Ranges, and how well each holds the rows: one half as wide is better if it loses under a share `loss`.

    Sensitivity 1: a score is the rows in a fixed range, each with a public weight of at most 1.
    """
    # Zeros count for little, or a column that is mostly zeros would get a range around zero alone.
    zero = (np.abs(nodes) <= np.abs(nodes).min()) & (nodes[0] <= 0 <= nodes[-1])
    below = np.append(0, np.cumsum(counts[PRESENT] * np.where(zero, _ZERO_WEIGHT, 1)))
    ranges, first, last, halvings = _candidate_ranges(np.asarray(nodes, float).tobytes())
    return ranges, Scores((below[last] - below[first]) * (1 - loss) ** (_OCTAVES - halvings), SLACK)


@functools.lru_cache(maxsize=64)
def _candidate_ranges(packed_nodes: bytes) -> tuple[NDArray, ...]:
    """Their ends, their first nodes and those just past their last, and how often the whole was halved."""
    nodes, found = np.frombuffer(packed_nodes), []
    for halvings in np.arange(_OCTAVES * _STEPS_IN_AN_OCTAVE + 1) / _STEPS_IN_AN_OCTAVE:
        width = (nodes[-1] - nodes[0]) / 2**halvings
        starts = np.linspace(
            nodes[0], nodes[-1] - width, math.ceil(_PLACES_IN_A_WIDTH * (2**halvings - 1)) + 1
        )
        first, last = nodes.searchsorted(starts), nodes.searchsorted(starts + width * (1 + 1e-9), "right")
        usable = ((last - first > _FEWEST_GAPS) & (starts + width > starts)) | (halvings == 0)
        ends = np.column_stack([starts[usable], starts[usable] + width])
        found.append((ends, first[usable], last[usable], np.full(len(ends), halvings)))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def nodes_around(held: tuple[float, float], whole: tuple[float, float], count: int) -> NDArray[np.float64]:
    """`count` nodes evenly over the range that holds the data, then a few out to the ends of the whole."""
    width = held[1] - held[0]
    nodes = [np.linspace(*held, count)]
    for end, limit in zip(held, whole, strict=True):
        room = abs(limit - end)
        if room > width / 50:
            steps = int(np.clip(math.ceil(math.log(room / width * 4, 4)), 1, _TAIL_NODES))
            reach = np.geomspace(min(room, width / 2), room, steps) if steps > 1 else room
            nodes.append(np.atleast_1d(end + np.sign(limit - end) * reach))
    found = np.unique(np.concatenate(nodes))
    return found if len(found) > 1 else np.array([found[0], math.nextafter(found[0], math.inf)])
