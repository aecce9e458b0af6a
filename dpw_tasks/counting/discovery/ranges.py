"""Scores for finding where a column's numbers lie, among candidates that no row has a say in.

A candidate that is far from all the rows scores 0, however extreme a value one row holds.
Test: test_one_row_moves_no_statistic_past_its_sensitivity.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.privacy.sensitive import SLACK, Scores

Floats = NDArray[np.float64]

_GAP_WEIGHT = 0.7  # a point ends the search and a gap does not, so a point is preferred
_STEPS_IN_A_GAP = 1000
_SHORT_SIDES = np.array([0, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 0.4, 0.65])  # as shares of the long one


@functools.cache
def round_numbers() -> Floats:
    """Those of two digits at ordinary sizes, of one digit further out, and then powers of ten."""
    sizes = [f"{lead}e{power}" for power in range(-4, 6) for lead in range(10, 100)]
    sizes += [f"{lead}e{power}" for power in range(-18, 21) for lead in range(1, 10)]
    sizes += [f"1e{power}" for power in range(-40, 41)]
    positive = np.unique(np.array(sizes, dtype=float))
    return np.concatenate([-positive[::-1], [0], positive])


def points_in(low: float, high: float) -> Floats:
    """Evenly spaced, and as round as the ends are."""
    steps = _STEPS_IN_A_GAP * (0.9 if 0 < 9 * min(abs(low), abs(high)) < max(abs(low), abs(high)) else 1)
    return np.unique([float(f"{point:.15g}") for point in np.linspace(low, high, round(steps) + 1)])


def centre_scores(numbers: Floats, points: Floats) -> Scores:
    """For each point, how deep in the rows it lies. Then for each gap between two, how many rows it holds.

    Claim: sensitivity 1. A depth is the lesser of two counts, of the rows on either side, and a row moves
    each by at most 1. A gap's score is a count, with a weight under 1.
    """
    below, up_to = np.searchsorted(numbers, points), np.searchsorted(numbers, points, side="right")
    depths = np.minimum(up_to, len(numbers) - below)
    return Scores(np.concatenate([depths, _GAP_WEIGHT * (below[1:] - up_to[:-1])]), SLACK)


def reaches_from(centre: float) -> Floats:
    """Pairs of how far a range reaches below the centre, and above. Some end at zero."""
    # Rows on both sides of zero may have any tiny centre, so its size sets no upper limit.
    size = round(np.log2(abs(centre))) if centre else -22
    lengths = 2 ** np.arange(size - 48, max(size + 20, 72), 0.5)
    upward = np.column_stack([np.outer(lengths, _SHORT_SIDES).ravel(), lengths.repeat(len(_SHORT_SIDES))])
    pairs = [upward, upward[:, ::-1], np.column_stack([lengths, lengths])]
    if centre:
        beyond = lengths[(lengths > abs(centre) / 16) & (lengths < abs(centre) * 2**20)]
        pairs.append(np.column_stack([np.full(len(beyond), abs(centre)), beyond])[:, :: int(np.sign(centre))])
    return np.concatenate(pairs)


def range_scores(
    numbers: Floats, centre: float, reaches: Floats, loss: float, held: tuple[float, float]
) -> Scores:
    """How well each range holds the rows outside `held`: twice the width must hold a share `loss` more.

    A row in the range counts 1, less `loss` for each doubling from its own distance to the range's width, and
    never under 0. So a range that is far too wide scores as little as one that is far too narrow.

    Claim: sensitivity 1. A score is a sum over rows, of terms in [0, 1] that each depend on one row alone.
    """
    widths, scores = reaches.sum(axis=1), np.zeros(len(reaches))
    nearest = widths * 2 ** (-1 / loss)
    sides = centre - numbers[numbers < held[0]][::-1], numbers[numbers > held[1]] - centre
    for distances, reach in zip(sides, reaches.T, strict=True):
        doublings = np.append(0, np.cumsum(np.log2(distances[distances <= reach.max()])))
        last = np.searchsorted(distances, reach, side="right")
        first = np.minimum(np.searchsorted(distances, nearest), last)
        scores += (last - first) * (1 - loss * np.log2(widths)) + loss * (doublings[last] - doublings[first])
    return Scores(scores, SLACK)
