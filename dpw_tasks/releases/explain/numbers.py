"""What changed in a column of numbers: its level, its spread, a tail, or how often it is absent."""

import math

import numpy as np

from dpw_tasks.exact.count.grid import PRESENT
from dpw_tasks.exact.scores.comparison import Comparison
from dpw_tasks.exact.scores.omnibus import ranks
from dpw_tasks.exact.scores.omnibus.sizes import Sizes
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.releases.explain.bins import Bins, can_search, declared_stretch, find_stretch
from dpw_tasks.releases.explain.distance import distance
from dpw_tasks.releases.explain.histogram import Histogram, amount, direction
from dpw_tasks.results import Change, Kind

_STRETCH, _BARS, _SHAPE, _DISTANCE = 0.1, 0.27, 0.23, 0.4  # shares of the column's epsilon
_ONE_WAY = 0.7  # of a distance: so large a change in the mean makes it a shift
_TAIL = 0.03  # a tail holds at most this share of one side's rows
_WORDS = {
    ("shift", "up"): "moved up",
    ("shift", "down"): "moved down",
    ("spread", "up"): "became more spread out",
    ("spread", "down"): "became less spread out",
    ("tail", "up"): "moved up in a tail",
    ("tail", "down"): "moved down in a tail",
    ("unclear", None): "changed, in a way that the noise hides",
}


def number_changes(name: str, sides: Comparison, grant: Grant) -> list[Change]:
    epsilon = grant.epsilon
    searched = can_search(sides, _STRETCH * epsilon)
    stretch = find_stretch(sides, grant.take(_STRETCH * epsilon)) if searched else declared_stretch(sides)
    bins = Bins(sides, stretch)
    histogram = Histogram(sides, bins.of_cell, bins.count + 2, grant.take(_BARS * epsilon))
    kind, signed = _kind(sides, histogram, grant.take(_SHAPE * epsilon))
    size = distance(sides, bins, histogram, stretch, grant)

    if (
        kind == "spread"
        and size
        and abs(mean := _mean_change(bins, histogram, stretch)) > _ONE_WAY * size.high
    ):
        kind, signed = "shift", mean  # a skewed column that grows also spreads, but nearly all of it one way
    changes = histogram.absent_changes(name)
    if not changes or (kind != "unclear" and size and size.low > (sides.column.tolerance or 0)):
        way = direction(signed) if signed else None
        summary = f"{name} {_WORDS[kind, way]}"
        if size:
            summary += f" by {amount(size)}" if kind == "shift" else f", by a distance of {amount(size)}"
            summary += " on the log1p scale" if sides.column.transform else ""
        measure = "distance" if size else None
        changes.insert(
            0,
            Change(
                columns=[name], kind=kind, direction=way, size=size, measure=measure, summary=f"{summary}."
            ),
        )
    bars = [histogram.bar(label, [place]) for place, label in enumerate(bins.labels())]
    return [changes[0].model_copy(update={"bars": bars + histogram.absent_bars()}), *changes[1:]]


def _mean_change(bins: Bins, histogram: Histogram, stretch: tuple[float, float]) -> float:
    """From the released bars. The outer ones count at the stretch's ends, which keeps their noise small."""
    middles = np.clip((bins.edges[:-1] + bins.edges[1:]) / 2, *stretch)
    ours, theirs = (np.maximum(side.shares[:-2], 1e-9) for side in (histogram.current, histogram.reference))
    return float(np.average(middles, weights=ours) - np.average(middles, weights=theirs))


def _shape(sides: Comparison) -> list[float]:
    """The rank scores of shift and of spread, each scaled to the sensitivity 1 that `ranks` proves."""
    current, reference = sides.current, sides.reference
    if reference.private:
        sizes = Sizes(int(current.rows), int(reference.rows))
        pooled = (current.shares * current.rows + reference.shares * reference.rows)[PRESENT] / sizes.pooled
    else:
        sizes, pooled = Sizes(int(current.rows)), np.maximum(reference.shares[PRESENT], 0)
        pooled = pooled / max(pooled.sum(), 1)
    excess = sizes.smaller * (current.shares - reference.shares)[PRESENT]
    spread = ranks.SPREAD.of_cells(pooled) / ranks.SPREAD.sensitivity(sizes)
    return [float(excess @ ranks.mid_ranks(pooled, 1.0)), float(excess @ spread)]


def _kind(sides: Comparison, histogram: Histogram, grant: Grant) -> tuple[Kind, float]:
    """The kind of change, and a number whose sign is its direction."""
    epsilon = grant.epsilon
    shift, spread = grant.laplace(Sensitive(np.array(_shape(sides)), 2 * SLACK)).values / sides.smaller
    sampling = (1 / sides.current.rows + 1 / sides.reference.rows) / 12
    doubt = math.hypot(2 * math.sqrt(sampling), 2.3 * 2 / (epsilon * sides.smaller))
    lower, upper = _tail_change(histogram, upper=False), _tail_change(histogram, upper=True)
    moved = upper if abs(upper) >= abs(lower) else -lower
    # Moving a share of the rows into a tail moves the shift score by half of that share.
    if abs(moved) > 1.4 * abs(shift) and lower * upper <= 0 and abs(moved) > 1.4 * abs(spread):
        return "tail", moved
    if max(abs(shift), abs(spread)) < doubt:
        return "unclear", 0.0
    return ("shift", shift) if abs(shift) >= abs(spread) else ("spread", spread)


def _tail_change(histogram: Histogram, upper: bool) -> float:
    """The clearest change in the share of rows in one tail, or 0."""
    bins = np.arange(len(histogram.current.shares) - 2)
    best = 0.0
    for count in range(1, len(bins) // 2 + 1):
        tail = bins[-count:] if upper else bins[:count]
        moved, half = histogram.change(tail, figures=len(bins))
        if min(histogram.current.total(tail)[0], histogram.reference.total(tail)[0]) > _TAIL:
            break
        if abs(moved) > max(half, abs(best)):
            best = moved
    return best
