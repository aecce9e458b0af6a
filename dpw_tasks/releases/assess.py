"""All the noise of one run: the quality gate, the verdict, and the explanation."""

import numpy as np

from dpw_tasks.errors import Fault, sealed
from dpw_tasks.exact.count.tally import Tally
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.margins import raw_margins
from dpw_tasks.exact.scores.thresholds import release
from dpw_tasks.releases import gate
from dpw_tasks.releases.explain import explain
from dpw_tasks.results import Finding, Profile, Status


@sealed
def assess(design: Design, current: Tally, reference: Tally | Profile | None) -> Finding:
    """Each step depends only on what was released before it. No path spends over `design.epsilon`."""
    sample = reference if isinstance(reference, Tally) else None
    if any(
        tally.totals()[next(iter(design.columns))].sum() != tally.rows for tally in (current, sample) if tally
    ):
        raise Fault("A sample's counts do not add up to its rows.")
    shares = design.shares(min(current.rows, sample.rows) if sample else current.rows)
    checks = gate.checks(design, current, sample)
    if gate.fails(checks, shares.gate):
        return gate.name_failures(checks, shares.verdict + shares.explanation)

    rng = np.random.default_rng()
    margin = release(raw_margins(design, current, reference, shares.verdict, rng))
    if margin <= 0:
        return Finding(status=Status.OK, margin=margin)
    explanation = explain(design, current, reference, shares.explanation, rng)
    return Finding(status=Status.DRIFT, margin=margin, explanation=explanation)
