"""All the noise of one test: the quality gate, the verdict, after `drift` the names, and then the summary."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from dpw_tasks.analysis.alternatives import Suspect
from dpw_tasks.analysis.finding import PLAIN_RATE, Finding, explain, readings_of, side_by_side
from dpw_tasks.analysis.history import Baselines
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.drift_state import Cause
from dpw_tasks.errors import Fault, sealed
from dpw_tasks.measure.gate import checks, fails, name_failures
from dpw_tasks.measure.model import assess_model
from dpw_tasks.measure.relations import relation_changes
from dpw_tasks.measure.summary import WindowSummary
from dpw_tasks.measure.suspects import FIRST_RATE, LATER_RATE, SAMPLING_RATE, Suspects, epsilon_to_size
from dpw_tasks.measure.verdict import release_margin
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import CONFIDENCE, Change, Explanation, Status
from dpw_tasks.statistics.comparison import Counted
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import Scored, level_of, score, shares_of
from dpw_tasks.statistics.omnibus.two_sample import relation_scores
from dpw_tasks.summary import Part

POOLED_VERDICT_SHARE = 0.72
_RELATION_RATE = 0.01
# A share of rows has a larger sampling error than a number in its range, so it can bear more noise.
_CATEGORIES_WEIGHT, _SEGMENTS_WEIGHT = 0.75, 0.5
_ROWS_FOR_SEGMENTS = 300  # a segment's rows times the epsilon of one column


@sealed
def assess(
    design: Design,
    current: Histogram,
    reference: Counted,
    grant: Grant,
    scored: Scored | None = None,
    labels_due: datetime | None = None,
) -> Finding:
    """Each step, and its epsilon, depends only on what is public or was released before it.

    With `test.cumulative`, an `ok` leaves a part of the grant unspent, for `assess_pool`. `scored` is
    what `score_windows` made of these samples, if it has.
    """
    samples = [each for each in (current, reference) if isinstance(each, Histogram)]
    if any(each.by_segment(next(iter(design.counted)), None).sum() != each.rows for each in samples):
        raise Fault("A sample's counts do not add up to its rows.")
    shares = shares_of(design, current, reference)
    grant.protect_groups_of(design.rows_per_person)
    if failed := _gate(design, current, reference, shares.gate, grant):
        return failed
    model = design.model and assess_model(
        design, current, reference, grant.share(design.model_share), labels_due
    )
    if model and not design.columns:
        return model
    found = _test(design, current, reference, shares.verdict, grant, scored, shares.held_back)
    return found.with_model(model) if model else found


@sealed
def assess_labels(design: Design, current: Histogram, reference: Counted, grant: Grant) -> Finding:
    """A second look at a window, for its model alone, once its labels are due."""
    grant.protect_groups_of(design.rows_per_person)
    epsilon = shares_of(design, current, reference).gate
    return _gate(design, current, reference, epsilon, grant) or assess_model(
        design, current, reference, grant
    )


@sealed
def assess_pool(
    design: Design, pooled: Histogram, reference: Counted, grant: Grant, gate: bool = False
) -> Finding:
    """One look at the rows of several windows together, paid for by what each of them left unspent.

    `gate` is for a pool with windows that were too small to pass the quality gate alone.
    """
    grant.protect_groups_of(design.rows_per_person)
    epsilon = design.gate_epsilon(grant.epsilon, pooled.rows)
    if gate and (failed := _gate(design, pooled, reference, epsilon, grant)):
        return failed
    epsilon = grant.measure.part(grant.epsilon, POOLED_VERDICT_SHARE)
    return _test(replace(design, pooled=True), pooled, reference, epsilon, grant)


def _gate(
    design: Design, current: Histogram, reference: Counted, epsilon: float, grant: Grant
) -> Finding | None:
    """It spends `epsilon`. If it fails, naming its checks spends the rest."""
    found = checks(design, current, reference if isinstance(reference, Histogram) else None)
    return name_failures(found, grant) if fails(found, grant.take(epsilon)) else None


def _test(
    design: Design,
    current: Histogram,
    reference: Counted,
    epsilon: float,
    grant: Grant,
    scored: Scored | None = None,
    held_back: float = 0.0,
) -> Finding:
    """The verdict spends `epsilon`. Naming and the summary spend the rest, but for a share `held_back`."""
    rng = np.random.default_rng()
    scored = scored or score(design, current, reference, epsilon, rng)
    margin = release_margin(scored.margins, grant) if scored.margins else None
    drifted, available = margin is not None and margin > 0, grant.epsilon
    if design.pooled and not drifted:
        return Finding(Status.OK, margin)

    suspects, relations, evenly = list[Suspect](), list[Change](), 1.0
    if margin is not None and drifted:
        reserved = grant.measure.part(available, _share_for_all_columns(design, current.rows))
        suspects = Suspects(design, current, reference, scored).all(margin / epsilon, grant, reserved)
        # A column that changed alters its products with unchanged ones, so these come last.
        if not suspects and isinstance(reference, Histogram) and len(design.strict) > 1:
            relations = _relations(design, current, reference, grant.share(0.8), rng)
        evenly = float(grant.measure.cost(reserved) / grant.measure.cost(grant.epsilon))
        if isinstance(reference, Baselines):  # each column's level is charted, most of all on such a day
            evenly = max(evenly, 0.6)
    elif held_back:
        grant = grant.share(1 - held_back)

    weights = summary_weights(design, current.rows, suspects, min(evenly, 0.85))
    named = {(suspect.column, suspect.by) for suspect in suspects}
    summary, references = WindowSummary(design, current, reference).release(weights, named, grant)
    status, trends = Status.DRIFT if drifted else Status.OK, []
    if isinstance(reference, Baselines):
        levels = {part: level_of(design, epsilon, part[1]) for part in reference.parts}
        references = {part: own.references(levels[part]) for part, own in reference.parts.items()}
        trends = [trend for part, own in reference.parts.items() if (trend := own.trend(levels[part]))]
        status = Status.LEARNING if reference.learning and not drifted else status
    sides, explanation, causes = side_by_side(design.columns, summary, references), None, list[Cause]()
    if drifted:
        changes, causes = explain(design.columns, sides, suspects)
        explanation = Explanation(
            changes=[*changes, *relations],
            confidence=CONFIDENCE,
            wrong_name_rate=round(wrong_name_rate(design), 12),
            epsilon=round(available * design.rows_per_person, 12),
        )
    if design.pooled:
        return Finding(status, margin, explanation, causes=causes)
    readings = readings_of(sides, explanation)
    return Finding(
        status, margin, explanation, readings, summary=summary, sides=sides, causes=causes, trends=trends
    )


def _relations(
    design: Design, current: Histogram, reference: Histogram, grant: Grant, rng: np.random.Generator
) -> list[Change]:
    if design.test.method != "omnibus":
        return []
    scores = relation_scores(design, current.shuffled_subsample(rng), reference.shuffled_subsample(rng))
    return relation_changes(design.strict, scores, grant, _RELATION_RATE)


def _share_for_all_columns(design: Design, rows: int) -> float:
    """After `drift`. With few rows, only the named columns' readings can be sharp enough to be of use."""
    dearer = (
        2 if design.reference == "private" else 1
    )  # both sides are noised, and their range is searched for
    share = np.interp(
        math.log(rows * design.epsilon / dearer / max(len(design.columns), 6)),
        np.log([170, 330]),
        [0.05, 0.75],
    )
    return 0.01 if design.pooled else float(share)


def summary_weights(
    design: Design, rows: int, suspects: Sequence[Suspect] = (), evenly: float = 1
) -> dict[Part, float]:
    """Each part's share of the summary. A share `evenly` is for all columns, and the rest for those named."""
    weights: dict[Part, float] = {
        (name, None): _CATEGORIES_WEIGHT if column.categories else 1.0
        for name, column in design.columns.items()
    }
    named = {suspect.column for suspect in suspects if suspect.by is None}
    for name, by in design.segmented:
        rows_a_segment = rows / len(design.columns[by].categories or ())
        affordable = rows_a_segment * design.epsilon / len(design.columns) >= _ROWS_FOR_SEGMENTS
        if design.reference == "history" or affordable or name in named:
            weights[name, by] = 1.0 if design.reference == "history" or name in named else _SEGMENTS_WEIGHT
    needs = [epsilon_to_size(suspect) for suspect in suspects]
    for_named = sum(weights.values()) * (1 - evenly) / evenly
    for suspect, need in zip(suspects, needs, strict=True):
        part = suspect.column, suspect.by
        weights[part] = weights.get(part, 0) + for_named * need / sum(needs)
    return weights


def wrong_name_rate(design: Design) -> float:
    """The most often that a run names a column that has not changed, whatever the others have done."""
    if len(design.columns) == 1:
        return design.test.alpha
    naming = FIRST_RATE + LATER_RATE + PLAIN_RATE + (SAMPLING_RATE + _RELATION_RATE) * bool(design.strict)
    return design.test.alpha + naming
