"""Which columns go together differently, when none has changed on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dpw_tasks.analysis.estimates import Figure, direction, estimate
from dpw_tasks.measure.naming import pick_one
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.results import Change
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.omnibus import products
from dpw_tasks.statistics.omnibus.products import Product
from dpw_tasks.statistics.omnibus.relations import RelationScores
from dpw_tasks.wording import amount

_PICKING_SHARE = 0.8
# For each kind of score: what a rise says, and what a fall says. None stands for discordant rows.
_SENTENCES: dict[Product | None, tuple[str, str]] = {
    products.INTERACTION: ("{0}, {1} and {2} go together differently.",) * 2,
    products.SPREAD_BY_LEVEL: (
        "The spread of {0} has shifted towards rows where {1} is high.",
        "The spread of {0} has shifted towards rows where {1} is low.",
    ),
    products.SPREAD_BY_SPREAD: (
        "{0} and {1} are more often far from their medians in the same row.",
        "{0} and {1} are less often far from their medians in the same row.",
    ),
    None: (
        "More rows break the usual link between {0} and {1}, as after a bad join.",
        "Fewer rows break the usual link between {0} and {1}.",
    ),
}


@dataclass(frozen=True)
class _Candidate:
    product: Product | None
    place: int  # among the product's groups
    columns: Sequence[int]
    fell: bool


def relation_changes(names: Sequence[str], scores: RelationScores, grant: Grant, rate: float) -> list[Change]:
    """At most one. The chance of naming any when nothing changed is at most `rate`."""
    candidates, margins = _candidates(scores, Level(rate / 2 / (len(scores.groups) + 1), noise=0.0))
    place = pick_one(np.array(margins), grant.share(_PICKING_SHARE), rate / 2)
    if place is None:
        return []
    picked = candidates[place]
    columns = [names[index] for index in picked.columns]
    if picked.product is products.CORRELATION:
        return [_correlation_change(columns, scores, picked.place, grant)]
    summary = _SENTENCES[picked.product][picked.fell].format(*columns)
    return [Change(columns=columns, kind="relation", severity=1, summary=summary)]


def _candidates(scores: RelationScores, level: Level) -> tuple[list[_Candidate], list[float]]:
    """A list that the config fixes, and each one's margin, of sensitivity 1."""
    candidates, margins = [], []
    pairs = scores.groups[products.SPREAD_BY_SPREAD]
    discordant = scores.discordant.by_pair(scores.true_split, pairs.max() + 1)[:, *pairs.T]
    for fell in (False, True):
        for product, groups in scores.groups.items():
            excess = scores.products(product, scores.true_split)[0]
            margins += scores.product_margin(product, -excess if fell else excess, level).tolist()
            candidates += [_Candidate(product, place, group, fell) for place, group in enumerate(groups)]
        margins += scores.discordant.margin(discordant[int(fell)], level).tolist()
        candidates += [_Candidate(None, place, pair, fell) for place, pair in enumerate(pairs)]
    return candidates, margins


def _correlation_change(columns: list[str], scores: RelationScores, place: int, grant: Grant) -> Change:
    product = products.CORRELATION
    noised = grant.laplace(Sensitive(scores.products(product, scores.true_split)[0, place], SLACK))
    moved = scores.correlation(product, noised.value)
    error = Figure(0, scores.product_variance(product, True), noised.variance)
    half = scores.correlation(product, error.half_width())
    size = estimate(abs(moved), half, half, 2)
    verb = "rose" if moved > 0 else "fell"
    summary = f"The rank correlation of {columns[0]} and {columns[1]} {verb} by {amount(size)}."
    return Change(
        columns=columns, kind="relation", direction=direction(moved), size=size, measure="correlation",
        severity=float(f"{max(abs(moved) / half, 1):.3g}"), summary=summary,
    )  # fmt: skip
