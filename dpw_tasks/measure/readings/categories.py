"""Measure a column of categories: the share of rows that moved, and the category that moved most."""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.measure.estimates import Shares, half_width
from dpw_tasks.measure.readings.measured import Measured, reading
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Estimate
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.distances import category_reading
from dpw_tasks.statistics.tolerance import Alternative

# Drawing noise for a count takes a tenth of a millisecond, so a long list is counted in part.
_MOST_READ, _MOST_EXPLAINED = 32, 50_000


def _groups(comparison: Comparison, aim: Alternative | None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The categories that are counted alone, and each cell's group: those, the rest, missing, invalid."""
    listed = len(comparison.column.categories or ())
    most = (_MOST_READ if aim is None else _MOST_EXPLAINED) * comparison.column.names_categories
    alone = np.arange(listed if listed <= most else 0)
    if listed > most and (known := comparison.known_reference):
        alone = np.sort(np.argsort(-known.counts[0, :listed], kind="stable")[:most])
    group_of_cell = np.full(listed + 3, len(alone))
    group_of_cell[alone], group_of_cell[-2:] = np.arange(len(alone)), len(alone) + np.array([1, 2])
    return alone, group_of_cell


def measure_categories(name: str, comparison: Comparison, grant: Grant, aim: Alternative | None) -> Measured:
    column, (alone, group_of_cell) = comparison.column, _groups(comparison, aim)
    weight = 0.4 if aim is None else 1.0
    noised = grant.laplace(category_reading(comparison, group_of_cell, weight))
    sides = [
        Shares.of_counts(
            counts, noised.variance / weight**2, counts.sum() if comparison.segmented else side.rows
        )
        for side, counts in zip(
            comparison.exact_sides,
            np.split(noised.values[1:] / weight, len(comparison.exact_sides)),
            strict=True,
        )
    ]
    rows = min(side.rows for side in sides)
    known = comparison.known_reference
    ours, theirs = sides[0], Shares.of_known(known, group_of_cell) if known else sides[1]

    labels = tuple((column.categories or ())[place] for place in alone)
    most = _moved_most(ours, theirs, len(alone))
    # Two categories mirror each other, and so count as one.
    figures = len(alone) if len(alone) > 2 else 1
    change = None if most is None else ours.change_from(theirs, [most], figures)
    # A segment's size is itself noised, and the distance is divided by it.
    unsure = ours.noise.sum() * comparison.segmented * min(noised.values[0] / rows, 1) ** 2
    distance = _distance(
        comparison, noised.values[0] / rows, noised.variance / rows**2 + unsure, ours, theirs
    )
    return Measured(
        reading(
            name,
            column,
            distance,
            change,
            ours,
            0.25,
            None if most is None or most == len(alone) else labels[most],
        ),
        ours,
        theirs,
        labels,
        before=None if most is None else theirs.estimate([most]),
        after=None if most is None else ours.estimate([most]),
        uninformative=distance.high - distance.low > 0.6,
    )


def _moved_most(ours: Shares, theirs: Shares, alone: int) -> int | None:
    """Of two listed categories, the first, as in true and false. Otherwise a rise is preferred to a fall."""
    if not alone:
        return None
    # Rows that go missing lower every category. Only what they do not account for is a change of category.
    absent = ours.change_from(theirs, slice(-2, None))
    kept = np.clip(ours.shares[:-2].sum(), 1e-9, 1) / np.clip(theirs.shares[:-2].sum(), 1e-9, 1)
    own = ours.shares[:-2] - theirs.shares[:-2] * (kept if absent.low > 0 or absent.high < 0 else 1)
    most = int(np.argmax(np.maximum(own, -0.8 * own)))
    return 0 if alone == 2 and most == 1 and abs(own[0]) > abs(own[2]) else most


def _distance(comparison: Comparison, moved: float, noise: float, ours: Shares, theirs: Shares) -> Estimate:
    """Chance can only add to the distance on average, so its bias widens the interval downward alone."""
    cells, unit = comparison.current.counts.shape[1] - 2, 1 / ours.rows + 1 / theirs.rows
    if comparison.column.presence_only:
        return Estimate(value=0, low=0, high=0)
    if known := comparison.known_reference:
        shares = np.clip(known.counts[0, :-2] / theirs.rows, 0, 1) + max(moved, 0) / (2 * cells)
        released = known.noise / theirs.rows**2
    else:
        shares, released = (
            np.clip((ours.shares + theirs.shares)[:-2] / 2 + np.sqrt(ours.noise[:-2]), 0, 1),
            0.0,
        )
        rest = cells - len(shares) + 1  # spread evenly, the rest has the largest bias
        shares = np.append(shares[:-1], np.full(rest, shares[-1] / rest))
    bias = 0.4 * float(np.sqrt(shares * unit + released).sum())
    riskiest = min(max(1 - float(shares.max()), 0) + abs(moved) + 2 * math.sqrt(noise), 0.5)
    half = half_width(riskiest * (1 - riskiest) * unit, noise + cells * released / 4)
    moved = min(max(moved, 0), 1)
    low, high = max(moved - bias - half, 0), min(moved + half, 1)
    return Estimate(value=max(math.sqrt(max(moved**2 - bias**2, 0)), low), low=low, high=high)
