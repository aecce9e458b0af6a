"""All the noise of one run: the quality gate, the verdict, and then the explanation and the readings."""

from dataclasses import replace

import numpy as np

from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.errors import Fault, sealed
from dpw_tasks.measure.explain import Alarm, explain
from dpw_tasks.measure.gate import checks, fails, name_failures
from dpw_tasks.measure.readings import measure_all
from dpw_tasks.measure.verdict import release_margin
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Finding, Status
from dpw_tasks.statistics.comparison import Counted
from dpw_tasks.statistics.design import Design, gate_epsilon
from dpw_tasks.statistics.margins import Scored, score, shares_of

POOLED_VERDICT_SHARE = 0.72


@sealed
def assess(
    design: Design, current: Histogram, reference: Counted, grant: Grant, scored: Scored | None = None
) -> Finding:
    """Each step, and its epsilon, depends only on what is public or was released before it.

    With `test.cumulative`, an `ok` leaves a part of the grant unspent, for `assess_pool`. `scored` is
    what `score_windows` made of these samples, if it has.
    """
    sample = reference if isinstance(reference, Histogram) else None
    if any(
        histogram.by_segment(next(iter(design.columns)), None).sum() != histogram.rows
        for histogram in (current, sample)
        if histogram
    ):
        raise Fault("A sample's counts do not add up to its rows.")
    shares = shares_of(design, current, reference)
    grant.protect_groups_of(design.rows_per_person)
    if failed := _gate(design, current, reference, shares.gate, grant):
        return failed

    finding = _test(design, current, reference, shares.verdict, grant, scored)
    if finding.status is Status.DRIFT:
        return finding
    readings = grant.take(grant.epsilon - shares.held_back)
    measured = measure_all(design, list(design.columns), current, reference, readings)
    return finding.model_copy(update={"readings": [each.reading for each in measured.values()]})


@sealed
def assess_pool(
    design: Design, pooled: Histogram, reference: Counted, grant: Grant, gate: bool = False
) -> Finding:
    """One look at the rows of several windows together, paid for by what each of them left unspent.

    `gate` is for a pool with windows that were too small to pass the quality gate alone.
    """
    grant.protect_groups_of(design.rows_per_person)
    epsilon = gate_epsilon(grant.epsilon, pooled.rows)
    if gate and (failed := _gate(design, pooled, reference, epsilon, grant)):
        return failed
    return _test(replace(design, pooled=True), pooled, reference, POOLED_VERDICT_SHARE * grant.epsilon, grant)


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
) -> Finding:
    """The verdict spends `epsilon`. After `drift`, the explanation spends the rest."""
    rng = np.random.default_rng()
    scored = scored or score(design, current, reference, epsilon, rng)
    margin = release_margin(scored.margins, grant)
    if margin <= 0:
        return Finding(status=Status.OK, margin=margin)
    explanation, readings = explain(Alarm(design, current, reference, scored, margin / epsilon), grant, rng)
    return Finding(status=Status.DRIFT, margin=margin, explanation=explanation, readings=readings)
