"""Which columns go together differently, when none has changed on its own."""

from collections.abc import Sequence

import numpy as np

from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.omnibus.relations import RelationScores
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.releases.explain.histogram import amount, direction, estimate, half_width
from dpw_tasks.releases.naming import pick_one
from dpw_tasks.results import Change

_PICKING_SHARE = 0.8


def relation_changes(names: Sequence[str], scores: RelationScores, grant: Grant, rate: float) -> list[Change]:
    excess, level = scores.true_excess(), Level(rate / (2 * len(scores.groups)), noise=0.0)
    margins = np.concatenate([scores.product_margins(excess, order, level)[0] for order in scores.groups])
    place = pick_one(margins, grant.share(_PICKING_SHARE), rate / 2)
    if place is None:
        return []
    columns = [
        names[index] for index in [group for groups in scores.groups.values() for group in groups][place]
    ]
    if len(columns) == 3:
        summary = f"{columns[0]}, {columns[1]} and {columns[2]} go together differently."
        return [Change(columns=columns, kind="relation", summary=summary)]

    noised = grant.laplace(Sensitive(scores.products(excess, 2)[0, place], SLACK))
    moved = scores.correlation(noised.value)
    half = scores.correlation(half_width(scores.product_variance(2, strict=True), noised.variance))
    size = estimate(abs(moved), half, half, 2)
    way = "rose" if moved > 0 else "fell"
    summary = f"The rank correlation of {columns[0]} and {columns[1]} {way} by {amount(size)}."
    return [
        Change(
            columns=columns, kind="relation", direction=direction(moved), size=size, measure="correlation",
            summary=summary,
        )
    ]  # fmt: skip
