"""From two samples' counts to the values that the verdict's noise is added to."""

import numpy as np

from dpw_tasks.exact.count.tally import Tally
from dpw_tasks.exact.scores import tolerance
from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.comparison import compare
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.omnibus import fit, two_sample
from dpw_tasks.privacy.sensitive import SLACK, Margin
from dpw_tasks.results import Profile


def raw_margins(
    design: Design,
    current: Tally,
    reference: Tally | Profile | None,
    epsilon: float,
    rng: np.random.Generator,
) -> list[Margin]:
    """Their epsilons sum to at most `epsilon`. `rng` orders and re-splits rows, and need not be secret."""
    alpha = design.test.alpha
    if method := current.recipe.method:
        other = reference.table if isinstance(reference, Tally) else None
        return method.margins(current.table, other, epsilon, alpha, rng)

    each_column = alpha / len(design.columns)
    found = []
    if design.exact and isinstance(reference, Tally):
        found += two_sample.margins(design, current, reference, epsilon, each_column * len(design.exact), rng)
    elif design.exact:
        found += fit.margins(design, current, epsilon, each_column * len(design.exact), rng)
    if design.tolerant:
        totals = current.totals(), reference.totals() if isinstance(reference, Tally) else reference
        level = Level(each_column, SLACK / epsilon)
        for name in design.tolerant:
            found.append(Margin(tolerance.margin(compare(design, name, *totals), level), SLACK, epsilon))
    # The largest of values of sensitivity 1 has sensitivity 1, so all of them cost the epsilon of one.
    # It is positive after noise only if one of them would be, so their false-alarm rates add up.
    return [Margin(float(np.max([margin.value / margin.sensitivity for margin in found])), 1.0, epsilon)]
