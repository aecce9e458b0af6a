"""All the noise of one run: the quality gate, the verdict, and the explanation."""

import numpy as np

from dpw_tasks.errors import Fault, sealed
from dpw_tasks.exact.count.tally import Tally
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.margins import raw_margins
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.releases import gate
from dpw_tasks.releases.explain import explain
from dpw_tasks.releases.verdict import release_margin
from dpw_tasks.results import Finding, Profile, Status


@sealed
def assess(design: Design, current: Tally, reference: Tally | Profile | None, grant: Grant) -> Finding:
    """Each step depends only on what was released before it.

    With `test.cumulative`, an `ok` leaves a part of the grant unspent, for `assess_pool`.
    """
    sample = reference if isinstance(reference, Tally) else None
    if any(
        tally.totals()[next(iter(design.columns))].sum() != tally.rows for tally in (current, sample) if tally
    ):
        raise Fault("A sample's counts do not add up to its rows.")
    shares = design.shares(min(current.rows, sample.rows) if sample else current.rows)
    checks = gate.checks(design, current, sample)
    grant.protect_groups_of(design.rows_per_person)
    if gate.fails(checks, grant.take(shares.gate)):
        return gate.name_failures(checks, grant)

    rng = np.random.default_rng()
    margin = release_margin(raw_margins(design, current, reference, shares.verdict, rng), grant)
    if margin <= 0:
        return Finding(status=Status.OK, margin=margin)
    explanation = explain(design, current, reference, grant, rng)
    return Finding(status=Status.DRIFT, margin=margin, explanation=explanation)


@sealed
def assess_pool(design: Design, pooled: Tally, reference: Tally | Profile | None, grant: Grant) -> Finding:
    """One look at the rows of several windows together, paid for by what each of them left unspent."""
    grant.protect_groups_of(design.rows_per_person)
    rng, verdict = np.random.default_rng(), grant.share(0.7)
    margin = release_margin(raw_margins(design, pooled, reference, verdict.epsilon, rng), verdict)
    if margin <= 0:
        return Finding(status=Status.OK, margin=margin)
    explanation = explain(design, pooled, reference, grant, rng)
    return Finding(status=Status.DRIFT, margin=margin, explanation=explanation)
