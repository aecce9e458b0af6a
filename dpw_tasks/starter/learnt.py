"""The entries of a monitor's columns, from what discovery released."""

import math
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal

from dpw_tasks.config.base import fold
from dpw_tasks.discovered import Discovery, Learnt, Sought
from dpw_tasks.starter import entries, names
from dpw_tasks.starter.entries import Entry

_LEAST_LISTED = 0.75  # of the rows: a change among unlisted values is not seen, and one among buckets is
# A window's rows times epsilon: for each column in each segment, and for each pair.
_ROWS_A_SEGMENT, _ROWS_A_PAIR = 300, 400
_SPIKE_TOLERANCE = 0.02
_SPEND_MORE = "declare it yourself, or discover it with --column or a larger --epsilon"
_LEFT_OUT = {
    "dates": entries.A_DATE,
    "identifier": f"{entries.IDENTIFIER}: --column keeps it",
    "counter": "a serial number, by its values, so it would always drift: --column keeps it",
    "nested": entries.NESTED,
    "sparse": f"empty, or the noise hid what it holds: {_SPEND_MORE}",
}


def entry_for(name: str, sought: Sought, found: Discovery, rows_times_epsilon: float) -> Entry:
    """`rows_times_epsilon` is that of the rows which a window is compared with."""
    learnt = found.columns[name]
    if learnt.kind == "categories" or (learnt.kind == "sparse" and sought.is_text):
        return _categories(name, learnt, found, rows_times_epsilon)
    if learnt.kind == "elusive":
        return _of_any_size(name, learnt)
    if not (learnt.bounds and learnt.spread):
        return Entry(name, left_out=_LEFT_OUT[learnt.kind])
    spike = _SPIKE_TOLERANCE if learnt.varied else None
    entry = entries.measured(name, *learnt.bounds, learnt.spread, entries.FINE, spike)
    if learnt.kind == "numbers":
        return entry
    if names.is_period(name) and not sought.chosen:
        return Entry(name, left_out="one value here, and named like a period, so it changes in later windows")
    return replace(entry, remark="nearly every row holds one value, so the range around it is a guess")


def _of_any_size(name: str, learnt: Learnt) -> Entry:
    """A log scale holds amounts up to a billion. A few rows among zeros move its mean only a little."""
    tolerance = 0.03 if learnt.centre == 0 else 0.1
    return Entry(
        name,
        f"{{transform: log1p, bounds: [0, 21], tolerance: {tolerance}}}",
        remark="the noise hid its range, so this watches its size alone: declare bounds to see more",
    )


def _categories(name: str, learnt: Learnt, found: Discovery, rows_times_epsilon: float) -> Entry:
    # A config trims what it lists, and one that held this word would count as unfinished.
    listed = [each for each in learnt.categories if each == each.strip() and each != "TODO"]
    if not listed or learnt.listed < _LEAST_LISTED * (learnt.listed + learnt.unlisted):
        remark = "too few of its values are frequent enough to name" if found.costs.delta else None
        return replace(entries.categories(name, "any"), remark=remark)
    # Unlisted values count as invalid, so the quality gate may need a limit above its default.
    unlisted = learnt.unlisted if len(listed) == len(learnt.categories) else 1
    allowed = min(math.ceil(10 * (unlisted + learnt.error + 0.1)) / 10, 1)
    affordable = rows_times_epsilon >= _ROWS_A_SEGMENT * len(found.columns) * len(listed)
    entry = entries.categories(
        name,
        f"[{', '.join(map(entries.scalar, listed))}]",
        may_segment=affordable and 1 < len(listed) <= entries.MOST_SEGMENTS,
        max_invalid=allowed if allowed > 0.3 else None,
    )
    return replace(entry, remark="rarer values count together") if unlisted > learnt.error else entry


def pair_entries(found: Discovery, taken: Collection[str]) -> list[Entry]:
    """As many as a window's rows afford: each one is a column more to share the noise."""
    written, folded = [], set(map(fold, taken))
    for pair in found.pairs[: int(found.rows * found.costs.for_noise / _ROWS_A_PAIR)]:
        name = "_with_".join(each[:90] for each in pair)
        centres = ", ".join(entries.figure(Decimal(repr(found.columns[each].centre))) for each in pair)
        derive = f"{{same_side: [{', '.join(map(entries.scalar, pair))}], of: [{centres}]}}"
        if fold(name) not in folded:
            folded.add(fold(name))
            declaration = f"{{derive: {derive}, tolerance: {entries.SHARE_TOLERATED}}}"
            written.append(Entry(name, declaration, remark="related, so a broken join shows here"))
    return written
