"""From a column's exact counts to what its summary holds, and where its values lie."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import node_weights
from dpw_tasks.config import Column
from dpw_tasks.counting.grid import ABOVE_CELL, BELOW_CELL, PRESENT, grid_of
from dpw_tasks.privacy.sensitive import SLACK, Scores, Sensitive

HISTOGRAM_SENSITIVITY = 2 * SLACK, math.sqrt(2) * SLACK  # in L1 and in L2
_STEPS_IN_AN_OCTAVE, _OCTAVES, _PLACES_IN_A_WIDTH = 2, 11, 4
_FEWEST_GAPS = 3
_ZERO_WEIGHT = 0.15


def onto_cells(counts: NDArray, column: Column, cells: NDArray | int, outside: bool = True) -> NDArray:
    """By segment, on these nodes or folded into so many categories. A row still adds 1 in all.

    Without `outside`, rows beyond the bounds go to the outermost nodes, and have no cells of their own.
    """
    if isinstance(cells, int):
        listed = np.zeros((len(counts), math.ceil((counts.shape[1] - 3) / cells) * cells))
        listed[:, : counts.shape[1] - 3] = counts[:, :-3]
        return np.hstack([listed.reshape(len(counts), -1, cells).sum(axis=1), counts[:, -3:]])
    filled = np.flatnonzero(counts[:, PRESENT].any(axis=0))  # empty cells are skipped for speed alone
    fine = grid_of(column).nodes
    filled = filled[(filled > 0) & (filled < len(fine) - 1)] if outside else filled
    on_nodes = counts[:, filled] @ node_weights(fine[filled], cells)
    if not outside:
        return np.hstack([on_nodes, counts[:, -2:]])
    return np.hstack([counts[:, [BELOW_CELL]], on_nodes, counts[:, ABOVE_CELL:]])


def histogram(counts: NDArray) -> Sensitive:
    """Claim: one row moves it by at most 2 in L1, and by the root of 2 in L2.

    The row takes weights that sum to 1 from some counts, and adds such weights to others, in its segment or
    another. Each set of weights has a length of at most 1, and none is negative, so their difference has a
    length of at most the root of 2. Test: tests/statistics/test_summary_cells.py.
    """
    return Sensitive(counts.ravel(), HISTOGRAM_SENSITIVITY[0], l2=HISTOGRAM_SENSITIVITY[1])


def spike(counts: NDArray) -> float:
    """The most rows by which two neighbouring nodes pass those on either side. One value fills at most two.

    Claim: one row moves it by at most 3/2. Each candidate is a sum over rows of a weight of
    1, 0 or -1/2, and their largest moves no more than they do. Test: tests/statistics/test_summary_cells.py.
    """
    return float(np.convolve(counts[BELOW_CELL + 1 : ABOVE_CELL], [-0.5, -0.5, 1, 1, -0.5, -0.5]).max())


def range_scores(counts: NDArray, nodes: NDArray, loss: float) -> tuple[NDArray[np.float64], Scores]:
    """Ranges, and how well each holds the rows: one half as wide is better if it loses under a share `loss`.

    Sensitivity 1: a score is the rows in a fixed range, each with a public weight of at most 1.
    Test: tests/statistics/test_summary_cells.py.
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
