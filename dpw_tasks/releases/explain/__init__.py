"""After a rejection: which columns changed, how, and by how much. All of it takes fresh noise."""

import math

import numpy as np

from dpw_tasks.exact.count.tally import Tally
from dpw_tasks.exact.scores import tolerance
from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.comparison import Totals, compare
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.omnibus.fit import Fit
from dpw_tasks.exact.scores.omnibus.two_sample import column_scores, relation_scores
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.releases.explain.categories import category_changes
from dpw_tasks.releases.explain.histogram import CONFIDENCE
from dpw_tasks.releases.explain.numbers import number_changes
from dpw_tasks.releases.explain.relations import relation_changes
from dpw_tasks.releases.naming import name_high
from dpw_tasks.results import Change, Explanation, Profile

# The chances of naming an unchanged column: by sampling, by noise, and as part of a relation.
_BY_SAMPLING, _BY_NOISE, _BY_RELATION = 0.015, 0.025, 0.01
_NAMING_SHARE = 0.65


def explain(
    design: Design,
    current: Tally,
    reference: Tally | Profile | None,
    grant: Grant,
    rng: np.random.Generator,
) -> Explanation:
    """Names the columns, then shares what is left of `epsilon` equally among them."""
    totals = current.totals(), reference.totals() if isinstance(reference, Tally) else reference
    names, epsilon, wrong_name_rate = list(design.columns), grant.epsilon, design.test.alpha
    if len(names) > 1:  # the verdict itself has named a lone column
        level = Level(_BY_SAMPLING / len(names), noise=0.0)
        scores = np.array([_evidence(design, name, *totals, level) for name in names])
        smaller = min(current.rows, reference.rows) if reference else current.rows
        named = name_high(
            scores, grant.share(_NAMING_SHARE), _BY_NOISE, fine_enough=0.15 * math.sqrt(smaller)
        )
        names = [names[place] for place in named]
        wrong_name_rate = _BY_SAMPLING + _BY_NOISE + _BY_RELATION

    changes: list[Change] = []
    for name, own in zip(names, grant.split(*[1] * len(names)) if names else [], strict=True):
        describe = category_changes if design.columns[name].categories else number_changes
        changes += describe(name, compare(design, name, *totals), own)
    # A column that changed alters its products with unchanged ones, so relations are a last resort.
    if not names and isinstance(reference, Tally) and len(current.recipe.dealt) > 1:
        relations = relation_scores(design, current.shuffled_head(rng), reference.shuffled_head(rng))
        changes = relation_changes(design.exact, relations, grant, _BY_RELATION)
    return Explanation(
        changes=changes,
        confidence=CONFIDENCE,
        wrong_name_rate=round(wrong_name_rate, 12),
        epsilon=round(epsilon * design.rows_per_person, 12),
    )


def _evidence(
    design: Design, name: str, current: Totals, reference: Totals | Profile | None, level: Level
) -> float:
    """The column's own margin, of sensitivity 1. Under its null it is positive at the level's rate."""
    if design.released or design.columns[name].tolerant:
        return tolerance.margin(compare(design, name, current, reference), level)
    if isinstance(reference, dict):
        scores, excess = column_scores(design, name, current[name], reference[name])
    else:
        fit = Fit(design, name, int(current[name].sum()))
        scores, excess = fit.scores, fit.excess(current[name])
    return float(scores.margin(excess, level)[0])
