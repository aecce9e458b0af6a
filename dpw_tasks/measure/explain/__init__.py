"""After a rejection: which columns changed, where, how, and by how much. All of it takes fresh noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.measure.explain.changes import Drifted, absent_changes
from dpw_tasks.measure.explain.histogram import release_histogram
from dpw_tasks.measure.explain.relations import relation_changes
from dpw_tasks.measure.explain.segments import is_within_segments, told_once
from dpw_tasks.measure.explain.shape import UNCLEAR, Shape, release_shape
from dpw_tasks.measure.explain.suspects import (
    FIRST_RATE,
    LATER_RATE,
    SAMPLING_RATE,
    Suspect,
    Suspects,
    epsilon_to_size,
)
from dpw_tasks.measure.readings import Measured, measure, measure_all
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import CONFIDENCE, Change, Explanation, Reading, Segment
from dpw_tasks.statistics.comparison import Counted, compare
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import Scored
from dpw_tasks.statistics.omnibus.two_sample import relation_scores
from dpw_tasks.statistics.tolerance import Alternative

_RELATION_RATE, _READING_RATE = 0.01, 0.01
_NAMED_SHAPES: dict[Alternative, Shape] = {
    Alternative.UP: ("shift", "up"),
    Alternative.DOWN: ("shift", "down"),
}
_ROWS_FOR_BARS = 35  # rows times epsilon
_FAR_PAST = 80  # rows: a margin that may hide values far from the reference's


@dataclass(frozen=True, repr=False)
class Alarm:
    """A rejection, with the exact counts and scores behind it."""

    design: Design
    current: Histogram
    reference: Counted
    scored: Scored
    margin: float  # released, in rows


def explain(alarm: Alarm, grant: Grant, rng: np.random.Generator) -> tuple[Explanation, list[Reading]]:
    """Names columns, sizes those, and with what is left, reads the others. A pooled look has no readings."""
    design, current, reference, epsilon = alarm.design, alarm.current, alarm.reference, grant.epsilon
    has_relations = isinstance(reference, Histogram) and len(current.binning.dealt) > 1
    # With few rows, the readings of other columns would be too coarse to be worth any of the epsilon.
    rows_a_column = current.rows * design.epsilon / max(len(design.columns), 6)
    for_readings = np.interp(math.log(rows_a_column), np.log([250, 1700]), [0.015, 0.45])
    reserved = 0.0 if design.pooled else float(for_readings) * epsilon
    suspects = Suspects(design, current, reference, alarm.scored).all(alarm.margin, grant, reserved)
    named = {suspect.column for suspect in suspects if suspect.by is None}
    others = [] if design.pooled else [name for name in design.columns if name not in named]

    changes: list[Change] = []
    drifted: list[Drifted] = []
    if suspects:
        needs = [epsilon_to_size(suspect) for suspect in suspects]
        fair = 3 * len(suspects) / (3 * len(suspects) + len(others))
        most = 1 - min(reserved / grant.epsilon, 0.6) if others else 1
        sizing = grant.share(min(max(fair, 2.5 * sum(needs) / grant.epsilon), most))
        drifted = [
            _size(alarm, suspect, part) for suspect, part in zip(suspects, sizing.split(*needs), strict=True)
        ]
    elif has_relations:  # a column that changed alters its products with unchanged ones, so these come last
        assert isinstance(reference, Histogram)
        relations = relation_scores(design, current.shuffled_head(rng), reference.shuffled_head(rng))
        changes = relation_changes(design.strict, relations, grant.share(0.9), _RELATION_RATE)

    measured = measure_all(design, others, current, reference, grant) if others else {}
    drifted += [found for name, each in measured.items() if (found := _clearly_drifted(design, name, each))]
    measured |= {each.name: each.measured for each in drifted if each.segment is None}
    changes += [change for each in told_once(drifted, current.rows) for change in each.changes()]
    explanation = Explanation(
        changes=changes,
        confidence=CONFIDENCE,
        wrong_name_rate=round(wrong_name_rate(design), 12),
        epsilon=round(epsilon * design.rows_per_person, 12),
    )
    return explanation, [] if design.pooled else [measured[name].reading for name in design.columns]


def wrong_name_rate(design: Design) -> float:
    """The most often that a run names a column that has not changed, whatever the others have done."""
    if len(design.columns) == 1:
        return design.test.alpha
    naming = FIRST_RATE + LATER_RATE + _READING_RATE + (SAMPLING_RATE + _RELATION_RATE) * bool(design.strict)
    return design.test.alpha + naming


def _size(alarm: Alarm, suspect: Suspect, grant: Grant) -> Drifted:
    design, name = alarm.design, suspect.column
    comparison = compare(design, name, alarm.current, alarm.reference, suspect.by).only(suspect.segment)
    segment = None
    if suspect.by is not None:
        segment = Segment(
            column=suspect.by, value=(design.columns[suspect.by].categories or ())[suspect.segment]
        )
    aim = (
        Alternative.FAR
        if suspect.margin > _FAR_PAST and suspect.way is not Alternative.ABSENT
        else suspect.way
    )

    shape, numeric = _NAMED_SHAPES.get(suspect.way, UNCLEAR), comparison.nodes is not None
    if numeric and shape == UNCLEAR and aim is not Alternative.ABSENT and segment is None:
        shape = release_shape(
            comparison, grant.take(min(0.28 * grant.epsilon, 450 / comparison.expected_rows))
        )
    mixed_by = next((by for by in design.segments if by != name), None) if segment is None else None
    mix = grant.share(0.2) if mixed_by and name not in design.segments else None
    # The size comes before bars, unless rows are so many that bars cost little.
    spare = grant.epsilon * min(
        max(1 - epsilon_to_size(suspect) / grant.epsilon, 0.25 * (comparison.expected_rows > 1500)), 0.35
    )
    drawn = numeric and comparison.expected_rows * spare >= _ROWS_FOR_BARS
    bars = grant.take(spare) if drawn else None
    measured = measure(name, comparison, grant, aim)
    drifted = Drifted(name, design.columns[name], measured, suspect.way, segment, shape)
    if bars and measured.pilot:
        moved = (
            measured.reading.change.value if measured.reading.change and measured.reading.direction else 0.0
        )
        drifted = replace(drifted, histogram=release_histogram(comparison, measured.pilot, moved, bars))
    if mix:
        within = is_within_segments(
            compare(design, name, alarm.current, alarm.reference, mixed_by), measured, mix
        )
        drifted = replace(drifted, within_segments=within, mixed_by=mixed_by)
    return drifted


def _clearly_drifted(design: Design, name: str, measured: Measured) -> Drifted | None:
    """A sharp reading names its column for free, if it is past the tolerance with room to spare."""
    drifted, distance = Drifted(name, design.columns[name], measured), measured.reading.distance
    room = np.log(len(design.columns) / _READING_RATE) / np.log(1 / (1 - CONFIDENCE))

    def is_past(value: float, low: float, allowed: float) -> bool:
        return bool(low > 0 and value - room * (value - low) > allowed)

    absent = [change.size for change in absent_changes(drifted) if change.size]
    if is_past(distance.value, distance.low, drifted.column.tolerance or 0) or any(
        is_past(size.value, size.low, drifted.column.allowed_missing_change) for size in absent
    ):
        return drifted
    return None
