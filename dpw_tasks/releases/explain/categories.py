"""What changed in a column of categories. It all follows from one noised histogram."""

import numpy as np

from dpw_tasks.exact.scores.comparison import Comparison
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.releases.explain.histogram import (
    Histogram,
    direction,
    estimate,
    is_clearly_filled,
    share_phrase,
)
from dpw_tasks.results import Change

_MOST_BARS = 12


def category_changes(name: str, sides: Comparison, grant: Grant) -> list[Change]:
    assert sides.column.categories
    listed, cells = sides.column.categories, len(sides.current.shares)
    histogram = Histogram(sides, np.arange(cells), cells, grant)
    ours, theirs = histogram.current.shares[:-2], histogram.reference.shares[:-2]
    changes = histogram.absent_changes(name)

    # Rows that go missing lower every category. Only what they do not account for is a change of category.
    kept = np.clip(ours.sum(), 1e-9, 1) / np.clip(theirs.sum(), 1e-9, 1) if changes else 1.0
    own = ours - theirs * kept if kept <= 1 else ours / kept - theirs
    most = int(
        np.argmax(np.maximum(own, -0.8 * own))
    )  # of two that mirror each other, name the one that rose
    moved, half = histogram.change([most], figures=len(own))
    if min(abs(own[most]), abs(moved)) > (max(half, sides.column.tolerance or 0) if changes else half):
        category = listed[most] if most < len(listed) else None
        size = estimate(abs(moved), half, half, 1)
        what = "values that are not listed" if category is None else f'"{category}"'
        change = Change(
            columns=[name], kind="category", direction=direction(moved), category=category, size=size,
            measure="share", summary=f"{name}: the share of {what} {share_phrase(moved, size)}.",
        )  # fmt: skip
        changes.insert(0, change)
    if not changes:
        summary = f"{name} changed, and no one category stands out from the noise."
        changes.append(Change(columns=[name], kind="unclear", summary=summary))

    by_weight = np.argsort(-(ours + theirs + 4 * np.abs(own))[: len(listed)])
    shown = sorted({*by_weight[:_MOST_BARS].tolist(), most} - {len(listed)})
    bars = [histogram.bar(listed[place], [place]) for place in shown]
    unlisted = histogram.bar("not listed", [len(listed)])
    if most == len(listed) or is_clearly_filled(unlisted):
        bars.append(unlisted)
    return [changes[0].model_copy(update={"bars": bars + histogram.absent_bars()}), *changes[1:]]
