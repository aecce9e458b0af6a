"""A column's bounds and spread, read from its released histogram. Nothing here sees a row."""

import math

import numpy as np

from dpw_tasks.counting.discovery.cells import Floats
from dpw_tasks.counting.discovery.ranges import SENTINELS, Rings
from dpw_tasks.discovered import Learnt

_BULK_DOUBLINGS, _INNER_DOUBLINGS = 2, 4
# These three are in scales of the noise.
_CLEAR = 16  # what a cell must hold to stand out among empty ones
_TAIL_THRESHOLD = 2.5  # what each cell of a tail must hold on average
_TO_CROSS_ZERO = 2  # how much more the first cell past zero must hold
_FEWEST_ROWS = 5  # however small the noise, a lone row sets no bound
_OUTSIDE = 0.0007  # the share to leave beyond each bound
_MOST_LOST = 0.012  # of the rows, in a cell near the bulk
_HEADROOM, _MOST_GUESSED = 1.1, (1.4, 4)  # as multiples of the distance that the histogram shows
_UNCLIPPED, _CLIPPED_NORMAL = 0.9, 0.91  # of the distances; and the spread that this leaves a normal column
_NEARLY_ALL = 0.9


def _sides(noised: Floats, rings: Rings, rows: float, scale: float) -> Floats:
    """The cells below the centre and those above. A sentinel counts only if it is too common to be one."""
    cells, sentinels = noised[: -len(SENTINELS)].copy(), noised[-len(SENTINELS) :]
    common = sentinels > max(rows / 4, _CLEAR * scale, _FEWEST_ROWS)
    np.add.at(cells, rings.places(SENTINELS[common]), sentinels[common])
    return cells.reshape(2, -1)


def _bulk(sides: Floats, cells: int, scale: float) -> int | None:
    """The first of so many neighbouring cells that hold the most rows, if noise cannot explain them."""
    sums = np.array([np.convolve(side, np.ones(cells), "valid") for side in (*sides, sides.sum(0))])
    # Noise reaches about one scale further with each cell that is added.
    thresholds = np.maximum(scale * (_CLEAR - 3 + np.array([[cells], [cells], [2 * cells]])), _FEWEST_ROWS)
    return int((sums - thresholds).max(0).argmax()) if (sums > thresholds).any() else None


def _cells_kept(side: Floats, wide: int, rows: float, scale: float) -> int:
    """How many cells, outwards, repay what each costs. Noise alone seldom does."""
    # With much noise, cells near the bulk cost less, or a whole side could be lost.
    least = np.clip(_MOST_LOST * rows / scale, 1, _TAIL_THRESHOLD)
    thresholds = np.interp(np.arange(len(side)), [wide, 2 * wide], [least, _TAIL_THRESHOLD + 0.5])
    cost = np.maximum(thresholds * scale, max(_OUTSIDE * rows / 2, 1.5))
    tail = int(np.append(0, np.cumsum(side - cost)).argmax())
    clusters = np.flatnonzero(side > max(_CLEAR * scale, 3 * _OUTSIDE * rows, _FEWEST_ROWS))
    return max(tail, clusters.max(initial=-1) + 1)


def _reach(side: Floats, edges: Floats, rows: float, scale: float, skew: float) -> float:
    """How far a bound lies from the centre. The tail is continued for the rows that the noise may hide.

    `skew` is this side's length over the other's. Only a long tail is continued far.
    """
    seen, hidden = float(edges[len(side) - 1]), 2 * _TAIL_THRESHOLD * scale
    # The tail is taken to go on falling at about the rate at which it was last seen to.
    beyond = np.append(0, np.cumsum(side.clip(0, None)[::-1]))[: len(side)]
    far, near = np.interp([hidden, 5 * hidden], beyond, np.log(edges[: len(side)][::-1]))
    further = 0.8 * (far - near) * math.log(max(hidden / (_OUTSIDE * rows), 1), 5)
    most = np.clip(skew, *_MOST_GUESSED) + min(8 * hidden / rows, 0.6)
    return float(np.clip(math.exp(far + further), seen * _HEADROOM, seen * most))


def _spread(sides: Floats, edges: Floats, rows: float) -> float:
    """The standard deviation, with the farthest tenth of the distances clipped."""
    within = np.cumsum(sides.sum(0))
    middles, farthest = (
        edges * math.sqrt(edges[0] / edges[1]),
        np.interp(_UNCLIPPED * within[-1], within, edges),
    )
    values, shares = np.outer([-1, 1], np.minimum(middles, farthest)), sides / max(rows, sides.sum())
    square = (shares * values**2).sum()
    return math.sqrt(max(square - (shares * values).sum() ** 2, square / 4)) / _CLIPPED_NORMAL


def read_histogram(noised: Floats, scale: float, rings: Rings, rows: float) -> Learnt | None:
    """None if it shows no rows apart from those on the centre."""
    centre, wide = rings.centre, _BULK_DOUBLINGS * rings.cells_a_doubling
    sides = _sides(noised, rings, rows, scale)
    if (bulk := _bulk(sides, wide, scale)) is None:
        return None
    inner = min(_INNER_DOUBLINGS * rings.cells_a_doubling, bulk)
    sides, edges = sides[:, bulk - inner :], rings.edges[bulk - inner :]
    others = max(sides[:, : inner + 2 * wide].sum(), 1)
    if centre:  # most amounts have one sign, so it takes clearer rows to reach past zero
        sides[int(centre < 0), np.flatnonzero(edges > abs(centre))[:1]] -= _TO_CROSS_ZERO * scale
    # A few rows far out on one side need not repay the empty cells between the centre and the bulk.
    outer = [_cells_kept(side[inner:], wide, others, scale) for side in sides]
    kept = [
        inner + n if n else _cells_kept(side[:inner], wide, others, scale)
        for side, n in zip(sides, outer, strict=True)
    ]
    seen, bounds = np.append(0, edges)[kept], []
    for sign, side, cells, own, other in zip((-1, 1), sides, kept, seen, seen[::-1], strict=True):
        side[cells:] = 0
        reach = _reach(side[:cells], edges, rows, scale, own / other if other else 2) if cells else edges[0]
        # Amounts that were seen on one side of zero alone end there, so that -1 lies outside.
        bounds.append(0.0 if own <= -sign * centre < reach else float(centre + sign * reach))
    sides = np.where(sides > scale, sides, 0)
    if not sides.any():
        return None
    return Learnt(
        kind="numbers",
        bounds=(bounds[0], bounds[1]),
        spread=_spread(sides, edges, rows),
        centre=centre,
        above=min(sides[1].sum() / rows, 1),
        varied=bool(sides.sum() - sides.max() > (1 - _NEARLY_ALL) * rows),
    )
