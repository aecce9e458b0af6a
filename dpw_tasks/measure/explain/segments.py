"""Tell a change within segments from a change in their mix, and from one that is everywhere."""

import math

import numpy as np

from dpw_tasks.counting.grid import PRESENT
from dpw_tasks.measure.estimates import half_width
from dpw_tasks.measure.explain.changes import Drifted
from dpw_tasks.measure.readings import Measured
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.distances import change_within_segments

_MOSTLY = 0.5


def is_within_segments(by_segment: Comparison, whole: Measured, grant: Grant) -> bool | None:
    """Whether the segments' own changes account for the whole table's. None if that cannot be told."""
    reading, pilot = whole.reading, whole.pilot
    if reading.change is None or reading.direction is None:
        return None
    if pilot and by_segment.nodes is not None:
        low, high = pilot.central(0.005, reading.tolerance or 0)
        width = max(high - low, 1e-300)
        values, variance = (
            np.clip((by_segment.nodes - low) / width, 0, 1),
            pilot.moments((low, high))[1] / width**2,
        )
    else:
        labels = [*(by_segment.column.categories or ()), None]
        values, variance, width = np.array([label == reading.category for label in labels], float), 0.25, 1.0
    held = [
        max(1 - float(np.clip(side.shares[-2:], 0, 1).sum()), 0.01)
        for side in (whole.current, whole.reference)
    ]
    rows = min(side.rows * share for side, share in zip(by_segment.exact_sides, held, strict=False))
    noised = grant.laplace(change_within_segments(by_segment, values))
    reference = by_segment.reference
    released = reference.noise * reference.counts[:, PRESENT].size / 4 / reference.rows**2
    half = half_width(
        variance * (1 / by_segment.current.rows + 1 / reference.rows), noised.variance / rows**2 + released
    )
    within, total = (
        math.copysign(1, reading.change.value) * noised.value / rows,
        abs(reading.change.value) / width,
    )
    if within + half < _MOSTLY * total:
        return False
    return True if within - half > 0.25 * total else None


def told_once(drifted: list[Drifted], rows: int) -> list[Drifted]:
    """Where a column is named both in the whole table and in segments, keep what accounts for the other."""
    kept = list(drifted)
    for whole in [each for each in drifted if each.segment is None]:
        parts = [each for each in drifted if each.name == whole.name and each.segment]
        size = whole.measured.reading.distance
        ordinary = [part for part in parts if part.measured.reading.distance.low <= 1.3 * size.high]
        accounted = sum(
            part.measured.reading.distance.value * part.measured.current.rows / rows
            for part in parts
            if all(part is not other for other in ordinary)
        )
        gone = [*ordinary, *([whole] if accounted > 0.7 * size.value > 0 else [])]
        kept = [each for each in kept if all(each is not other for other in gone)]
    return kept
