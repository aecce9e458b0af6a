"""How far one line of a summary lies from another: W1 for numbers, and for categories the rows that moved."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import OUTSIDE, PRESENT, Counts, Range
from dpw_tasks.analysis.estimates import Figure, estimate
from dpw_tasks.results import Estimate

# The mean size of a difference d plus an error of variance 1. Laplace's is used: it is below the normal's,
# so it errs towards a longer distance.
_DIFFERENCES = np.append(0, np.geomspace(0.01, 50, 80))
_MEAN_SIZES = _DIFFERENCES + np.exp(-math.sqrt(2) * _DIFFERENCES) / math.sqrt(2)
_NORMAL_MEAN_SIZE = math.sqrt(2 / math.pi)


def _without_chance(observed: float, errors: float) -> float:
    """The largest true sum of sizes whose noisy version has this mean. `errors` sums the standard errors.

    The mean size is convex in the difference, so by Jensen's inequality the true sum is largest when each
    difference is the same multiple of its standard error.
    """
    if observed >= _MEAN_SIZES[-1] * errors:
        return observed
    return errors * float(np.interp(observed / errors, _MEAN_SIZES, _DIFFERENCES))


def _sum_of_sizes(differences: NDArray, variances: NDArray, half: float, least: Figure) -> Estimate:
    """Chance can only add to it on average. `half` bounds its error, and `least` estimates a lower bound."""
    observed, errors = float(np.abs(differences).sum()), float(np.sqrt(variances).sum())
    bias, signed = _NORMAL_MEAN_SIZE * errors, abs(least.value)
    low = max(signed - least.half_width(), observed - bias - half, 0)
    high = max(_without_chance(observed + half, errors), signed + least.half_width(), half)
    value = max(signed, math.sqrt(max(observed**2 - (1.15 * bias) ** 2, 0)))
    return Estimate(value=min(max(value, low), high), low=low, high=high)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Two lines of numbers on the same nodes, compared on the range `ends`."""

    current: Counts  # without the cells beyond that range
    reference: Counts
    ends: Range
    distance: Estimate
    change: Estimate  # of the mean
    rises: NDArray[np.float64]  # by gap between values: how many more of the rows now lie above it
    beyond: Estimate  # the share of the window's rows that lie beyond that range


def _inside(counts: Counts, ends: Range) -> NDArray[np.bool_]:
    return np.concatenate([(counts.values >= ends[0]) & (counts.values <= ends[1]), [True, True]])


def _seen_range(current: Counts, reference: Counts, tolerance: float) -> Range:
    """The bulk, with any rows that have visibly left it, and as much more as adds little to the error."""
    nodes = current.nodes
    assert nodes is not None
    noise = np.sqrt(current.noise[1:-3]) / current.rows + 1 / current.rows
    seen = current.evident[1:-3] | (
        reference.evident[1:-3] & (reference.counts[1:-3] > noise * reference.rows)
    )
    seen[[0, -1]] |= (current.evident | reference.evident)[OUTSIDE]
    beyond = np.flatnonzero(seen & ((nodes < current.bulk[0]) | (nodes > current.bulk[1])))
    # Rows on a node lie between the nodes on either side of it.
    first = int(max(min([nodes.searchsorted(current.bulk[0], "right") - 1, *(beyond - 1)]), 0))
    last = int(min(max([nodes.searchsorted(current.bulk[1]), *(beyond + 1)]), len(nodes) - 1))

    def error(first: int, last: int) -> float:
        ours, theirs = (
            side.only(_inside(side, (nodes[first], nodes[last]))) for side in (current, reference)
        )
        return (ours.mean(ours.values) - theirs.mean(theirs.values)).half_width()

    if first > 0 or last < len(nodes) - 1:
        affordable = max(1.15 * error(first, last), tolerance / 3)
        while last < len(nodes) - 1 and error(first, last + 1) <= affordable:
            last += 1
        while first > 0 and error(first - 1, last) <= affordable:
            first -= 1
    return float(nodes[first]), float(nodes[last])


def _between_nodes(rises: NDArray, errors: NDArray, gaps: NDArray, cut: tuple[bool, bool]) -> float:
    """A guess at the distance that the nodes miss, from the gaps beside. `cut` is for each end of the range.

    Rises and falls cancel within a gap in which they change places, and those at a cut end go on beyond it.
    """
    clear, gaps = (np.sign(rises) * np.maximum(np.abs(rises) - errors / 2, 0))[gaps > 0], gaps[gaps > 0]
    turning = clear[:-2] * clear[2:] < 0
    within = float((turning * gaps[1:-1]) @ (np.abs(clear[:-2]) + np.abs(clear[2:]))) / 4
    return within + float(np.array(cut) @ (gaps * np.abs(clear))[[0, -1]]) / 2 if len(gaps) else 0.0


def _allowing_for_rounding(distance: Estimate, moved: Figure, error: float) -> Estimate:
    """Moving rows between nodes keeps their mean, and changes a distance by at most `error`.

    Only rows that all hold one value reach that bound. The estimate and the top of its interval take rows to
    be spread out between the nodes, which leaves about a quarter of it.
    """
    low = max(distance.low - error, abs(moved.value) - moved.half_width(), 0)
    value = max(math.sqrt(max(distance.value**2 - (error / 4) ** 2, 0)), abs(moved.value), low)
    return Estimate(value=value, low=low, high=distance.high + error / 4)


def compare_numbers(
    current: Counts, reference: Counts, tolerance: float, ends: Range | None = None
) -> Numbers | None:
    """Among the rows that hold a value. None if a side has too few of those to tell.

    Under loose bounds, a few rows at the far end hide in the noise. So the distance is measured on a range,
    and the rows beyond it are taken to change by no more than the reference holds there.
    """
    if not (current.held and reference.held):
        return None
    ends = ends or _seen_range(current, reference, tolerance)
    values, inside = current.values, _inside(current, ends)
    kept = inside.copy()
    kept[OUTSIDE] &= (current.evident | reference.evident)[OUTSIDE]  # the verdict tests these more sharply
    ours, theirs = current.only(kept), reference.only(kept)
    if not (ours.held and theirs.held):
        return None
    clipped, most = values.clip(*ends), float(values[-1] - values[0])
    moved, gaps = ours.mean(clipped) - theirs.mean(clipped), np.diff(clipped)
    (below, variance), (below_before, variance_before) = ours.cdf(), theirs.cdf()
    rises = below_before - below
    distance = _sum_of_sizes(gaps * rises, gaps**2 * (variance + variance_before), moved.half_width(), moved)

    if error := current.rounding_error + reference.rounding_error:
        distance = _allowing_for_rounding(distance, moved, error)

    left_out = ~kept[PRESENT] * np.maximum(reference.counts - np.sqrt(reference.noise), 0)[PRESENT]
    reach = np.maximum(np.abs(values - clipped), min(ends[1] - ends[0], most) / 2)
    unseen, half = float(left_out @ reach) / reference.held, moved.half_width()
    cut = ends[0] > values[0], ends[1] < values[-1]
    missed = unseen + _between_nodes(rises, np.sqrt(variance + variance_before), gaps, cut)
    distance = estimate(
        distance.value, distance.value - distance.low, distance.high - distance.value + missed, most
    )
    change = estimate(moved.value, half + unseen, half + unseen, most, -most)
    beyond = current.share(np.flatnonzero(~inside).tolist()).estimate(0, 1)
    return Numbers(ours, theirs, ends, distance, change, rises, beyond)


def may_have_strayed(current: Counts, reference: Counts, ends: Range, tolerance: float) -> bool:
    """Whether rows may have gone so far beyond the range that they alone pass the tolerance.

    The gain in the cells from a node outwards, times the gap before that node, is a lower bound on W1.
    """
    values = current.values
    gains = (current.adjusted / current.rows - reference.adjusted / reference.rows)[PRESENT]
    above, reach = values > ends[1], np.abs(values - values.clip(*ends))
    outwards = np.where(above, gains[::-1].cumsum()[::-1], gains.cumsum())
    for cell in np.flatnonzero(outwards * reach > tolerance).tolist():
        cells = list(range(cell, len(values)) if above[cell] else range(cell + 1))
        doubt = (current.share(cells) - reference.share(cells)).half_width()
        if (outwards[cell] - doubt) * reach[cell] > tolerance:
            return True
    return False


def mean_of(counts: Counts, ends: Range, rounding: float) -> Estimate | None:
    """The column's own mean. None if rows visibly lie outside the bounds, where their values are unknown.

    The value is from the range `ends`. The interval also allows for all rows that the noise may hide beyond
    it, so it is wide under loose bounds.
    """
    if not counts.held or counts.evident[OUTSIDE].any():
        return None
    values, inside = counts.values, _inside(counts, ends)
    inside[OUTSIDE] = False
    near = counts.only(inside).mean(values.clip(*ends))
    # Clipping on one side can only move the mean away from that side.
    least, most = counts.mean(np.minimum(values, ends[1])), counts.mean(np.maximum(values, ends[0]))
    below = max(near.value - least.value + least.half_width(), near.half_width())
    above = max(most.value + most.half_width() - near.value, near.half_width())
    return estimate(near.value, below + rounding, above + rounding, float(values[-1]), float(values[0]))


def compare_categories(current: Counts, reference: Counts) -> Estimate:
    """The share of rows that moved. Cells that seem empty add only noise, so they are also tried as one."""
    apart = _rows_moved(current, reference)
    rare = np.flatnonzero(~(current.evident | reference.evident)[PRESENT])
    if len(rare) < 2:
        return apart
    merged = _rows_moved(current.merging(rare), reference.merging(rare))
    # No more rows can have moved among those cells than they held.
    high = merged.high + reference.share(rare.tolist()).estimate(0, 1).high
    return merged.model_copy(update={"high": high}) if high < apart.high else apart


def _rows_moved(current: Counts, reference: Counts) -> Estimate:
    """The lesser of all gains and all losses, so not rows that went missing."""
    ours, theirs = (side.adjusted[PRESENT] / side.rows for side in (current, reference))
    likely = ((ours + theirs) / 2).clip(0, 1)
    variances = sum(
        likely * (1 - likely) / side.rows + side.adjusted_noise[PRESENT] / side.rows**2
        for side in (current, reference)
    )
    changes = ours - theirs
    gained, lost = (
        current.share(cells) - reference.share(cells)
        for cells in (np.flatnonzero(changes > 0).tolist(), np.flatnonzero(changes <= 0).tolist())
    )
    absent = current.share([-2, -1]) - reference.share([-2, -1])
    net = abs(absent.value) if abs(absent.value) > absent.half_width() else 0.0
    half = max(gained.half_width(), lost.half_width())
    # The largest single change bounds the distance from below, once it allows for having been chosen.
    largest = int(np.abs(changes).argmax())
    one = current.share([largest]) - reference.share([largest])
    doubt = one.half_width(max(len(changes) - 2, 1))
    least = Figure(
        max(abs(one.value) - net / 2 - doubt + one.half_width(), 0) + net / 2, one.normal, one.laplace
    )
    size = _sum_of_sizes(changes / 2, np.asarray(variances) / 4, half, least * (not net))
    return estimate(size.value - net / 2, size.value - size.low, size.high - size.value, 1)
