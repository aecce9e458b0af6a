"""What changed in a column, and how severely, as figures and as a sentence."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dpw_tasks.analysis.alternatives import Alternative
from dpw_tasks.analysis.bars import bars_of
from dpw_tasks.analysis.counts import OUTSIDE
from dpw_tasks.analysis.distances import Numbers, compare_numbers
from dpw_tasks.analysis.estimates import Figure, along, direction, magnitude, sure_direction
from dpw_tasks.analysis.readings import SHARES, Sides
from dpw_tasks.drift_state import Cause
from dpw_tasks.results import Change, Direction, Estimate, Kind, Segment
from dpw_tasks.wording import amount, figure

_SHARPER = "More rows, a higher epsilon or narrower bounds would give its size."
_WORDS = {
    ("shift", "up"): "moved up",
    ("shift", "down"): "moved down",
    ("spread", "up"): "became more spread out",
    ("spread", "down"): "became less spread out",
    ("tail", "up"): "moved up in a tail",
    ("tail", "down"): "moved down in a tail",
    ("unclear", None): "changed",
}
_ONE_WAY = 0.7  # a change is a shift if the mean moved by this share of the distance
_TAIL, _MOST_MOVED = 0.04, 0.25  # shares of the rows: that a tail held, and that moved to it or from it
_NAMED_SHAPES: dict[Alternative | None, tuple[Kind, Direction]] = {
    Alternative.UP: ("shift", "up"),
    Alternative.DOWN: ("shift", "down"),
    Alternative.WIDER: ("spread", "up"),
    Alternative.NARROWER: ("spread", "down"),
}
_ASPECTS: dict[Alternative | None, tuple[str, ...]] = {
    Alternative.ABSENT: ("missing", "invalid"),
    Alternative.OUTSIDE: ("outside",),
}
_ASPECTS |= {Alternative.SPIKE: ("spike",)}
_BEYOND_DOUBT = 2.3  # half-widths of an interval: noise passes so many under once in 1,000


@dataclass(frozen=True)
class Drifted:
    """A column to describe. `plain_among` is how many figures were looked at to find it, if none named it."""

    sides: Sides
    segment: Segment | None = None
    alternative: Alternative | None = None
    plain_among: float | None = None
    within_segments: bool | None = None
    mixed_by: str | None = None  # the column whose segments `within_segments` is about


def _signed(sides: Sides, aspect: str) -> Figure | None:
    ours, theirs = sides.current, sides.reference
    if aspect == "spike":
        return ours.spike - theirs.spike if ours.spike and theirs.spike else None
    counted = aspect != "outside" or (ours.counts_outside and theirs.counts_outside)
    return sides.share_change(SHARES[aspect]) if counted else None


def _moved(sides: Sides, aspect: str) -> Estimate | None:
    """A share cannot fall by more than it was, whatever the noise says."""
    if (signed := _signed(sides, aspect)) is None:
        return None
    if aspect not in ("missing", "invalid"):  # of the others, only a rise is a fault
        return signed.estimate(0, 1)
    return signed.estimate(-sides.reference.share(SHARES[aspect]).estimate(0, 1, 100).high, 1)


def _sizes(sides: Sides) -> dict[str, Estimate]:
    """Of the change in each aspect that was counted."""
    sizes = {} if sides.column.presence_only else {"values": sides.distance}
    for aspect in (*SHARES, "spike"):
        if moved := _moved(sides, aspect):
            sizes[aspect] = magnitude(moved)
    return sizes


def changes_of(drifted: Drifted) -> list[tuple[Change, Cause]]:
    """Every aspect that is plainly past its limit, and the one that naming pointed to, worst first."""
    sides, sizes = drifted.sides, _sizes(drifted.sides)

    def past(aspect: str) -> float:
        """In half-widths of its interval."""
        size = sizes[aspect]
        return (size.value - sides.limits[aspect]) / max(
            size.value - size.low, size.high - size.value, 1e-300
        )

    def is_plain(aspect: str) -> bool:
        size, room = sizes[aspect], math.log(20 * (drifted.plain_among or 8)) / math.log(20)
        return size.low > 0 and size.value - room * (size.value - size.low) > sides.limits[aspect]

    aspects = [aspect for aspect in sizes if is_plain(aspect)]
    if drifted.plain_among is None:
        pointed = _ASPECTS.get(drifted.alternative, ["values"])
        best = max(pointed, key=lambda aspect: past(aspect) if aspect in sizes else -math.inf)
        # Naming can point to the wrong aspect, so it gives way where only another aspect plainly changed.
        if not (aspects and best in sizes and (sizes[best].low <= 0 or past(best) <= 0)):
            aspects = list(dict.fromkeys([best, *aspects]))
    if "outside" in aspects and "spike" in aspects:  # the rows that left cannot have made a spike
        aspects.remove("spike")
    found = [_described(drifted, aspect, sizes.get(aspect)) for aspect in aspects]
    found.sort(key=lambda each: -(each[0].severity or 0))
    return [
        (change.model_copy(update={"bars": [] if at else bars_of(sides)}), cause)
        for at, (change, cause) in enumerate(found)
    ]


def _described(drifted: Drifted, aspect: str, size: Estimate | None) -> tuple[Change, Cause]:
    sides = drifted.sides
    if aspect != "values":
        change = _of_share(sides, aspect, size)
    elif sides.column.categories:
        change = _of_categories(sides)
    else:
        change = _of_numbers(sides, drifted.alternative)
    # With no tolerance, the limit is the least change that the summary could show.
    limit = sides.limits[aspect] or ((size.high - size.low) / 2 if size else 0)
    ends = (size.value, size.value - _BEYOND_DOUBT * (size.value - size.low)) if size else (0, 0)
    severity, least = (max(end / limit, 1) if limit else 1.0 for end in ends)
    where = f"In {drifted.segment.column} {drifted.segment.value}, " if drifted.segment else ""
    within = drifted.within_segments if aspect == "values" else None
    change = change.model_copy(
        update={
            "summary": where + change.summary + _about_the_mix(within, drifted.mixed_by),
            "segment": drifted.segment,
            "within_segments": within,
            "severity": float(f"{severity:.3g}"),
        }
    )
    signed = aspect != "values" or change.kind in ("shift", "tail", "category", "relation")
    cause = Cause(
        column=sides.name,
        segment=drifted.segment,
        aspect=aspect,
        names=tuple(change.columns),
        direction=change.direction if signed else None,
        cell=sides.moved_most if aspect == "values" else None,
        ends=sides.numbers.ends if sides.numbers and aspect == "values" else None,
        limit=sides.limits[aspect],
        severity=severity,
        least_severity=least,
    )
    was = size_now(cause, sides)
    # The verdict and the summary measure a shift, or a category's share, in the same way.
    alike = drifted.alternative in (Alternative.UP, Alternative.DOWN) or sides.column.categories
    seen = {"size": max(was.low, 0.0), "measurable": bool(alike) and was.high > cause.limit} if was else {}
    return change, cause.model_copy(update=seen)


def size_now(cause: Cause, sides: Sides) -> Estimate | None:
    """What a cause measured, in this window: positive in the direction of the drift. None if it is unseen."""
    moved: Estimate | None
    if cause.aspect != "values":
        signed = _signed(sides, cause.aspect)
        moved = signed.estimate(-1, 1) if signed else None
    elif sides.current.nodes is not None:
        nodes, ends = sides.current.nodes, cause.ends or (-math.inf, math.inf)
        first = max(int(nodes.searchsorted(ends[0], "right")) - 1, 0)
        covering = float(nodes[first]), float(nodes[min(int(nodes.searchsorted(ends[1])), len(nodes) - 1)])
        numbers = compare_numbers(sides.current, sides.reference, 0, covering)
        moved = (numbers.change if cause.direction else numbers.distance) if numbers else None
    elif cause.direction and cause.cell is not None:
        moved = (
            sides.share_change([cause.cell]).estimate(-1, 1) if cause.cell <= len(sides.labels) > 0 else None
        )
    else:
        moved = sides.distance
    return moved and along(moved, cause.direction or "up")


def _about_the_mix(within_segments: bool | None, by: str | None) -> str:
    if within_segments is None:
        return ""
    if within_segments:
        return f" The mix of {by} does not explain it."
    return f" That comes mostly from a change in the mix of {by}."


def _shape(numbers: Numbers, alternative: Alternative | None) -> tuple[Kind, Direction | None]:
    """A best guess at the kind of change."""
    theirs, moved, distance = numbers.reference, numbers.change, numbers.distance
    values = theirs.values.clip(*numbers.ends)
    below, areas = theirs.cdf()[0], np.diff(values) * numbers.rises
    way = sure_direction(moved)
    if way and abs(moved.value) >= _ONE_WAY * distance.value:
        tail = np.minimum(below, 1 - below) <= _TAIL
        # A shift moves far more rows past the middle than into a tail.
        in_tail = np.abs(numbers.rises[tail & (np.diff(values) > 0)]).max(initial=0)
        few = _MOST_MOVED > in_tail > 0.55 * np.abs(numbers.rises).max()
        return "tail" if few and abs(areas[tail].sum()) > abs(moved.value) / 2 else "shift", way
    if alternative in _NAMED_SHAPES:
        return _NAMED_SHAPES[alternative]
    apart = np.abs(values - values[min(int(np.maximum.accumulate(below).searchsorted(0.5)), len(values) - 1)])
    spread = numbers.current.mean(apart) - theirs.mean(apart)
    if abs(spread.value) > max(0.65 * spread.half_width(), 0.5 * abs(moved.value)):
        return "spread", direction(spread.value)
    return ("shift", way) if way else ("unclear", None)


def _of_numbers(sides: Sides, alternative: Alternative | None) -> Change:
    numbers, column, size = sides.numbers, sides.column, sides.distance
    kind, way = _shape(numbers, alternative) if numbers else _NAMED_SHAPES.get(alternative, ("unclear", None))
    words = f"{sides.name} {_WORDS[kind, way]}"
    change = Change(columns=[sides.name], kind=kind, direction=way, summary=f"{words}. {_SHARPER}")
    if not numbers or (size.low <= 0 and size.high > (numbers.ends[1] - numbers.ends[0]) / 5):
        return change
    unit = f" {column.measured_in}" if column.measured_in and not column.transform else ""
    words += " by " if kind == "shift" else ", by a distance of "
    # Values beyond the outermost nodes count as if they lay on them, so they may have gone much further.
    cut = sides.current.evident[OUTSIDE].any() or (sides.current.total is None and _is_cut_short(sides))
    if cut:
        words += f"at least {figure(size.low, size, rounded=math.floor)}{unit}"
    else:
        words += amount(size, 1, unit)
    words += " on the log1p scale" if column.transform else ""
    before, after = sides.mean(sides.reference), None if cut else sides.mean(sides.current)
    if before and after and max(mean.high - mean.low for mean in (before, after)) < abs(numbers.change.value):
        change = change.model_copy(update={"before": before, "after": after})
        if kind == "shift" and not column.transform:
            start, end = (figure(mean.value, numbers.change) for mean in (before, after))
            words += f": its mean went from {start} to {end}{unit}"
    return change.model_copy(update={"size": size, "measure": "distance", "summary": f"{words}."})


def _is_cut_short(sides: Sides) -> bool:
    """Whether rows have piled up on an outermost node of a segment, which has no cells beyond them."""
    nodes, declared = sides.current.nodes, sides.column.declared_range
    assert nodes is not None
    ours, theirs = (side.counts[[1, -4]] / side.rows for side in (sides.current, sides.reference))
    # Rows that lay on a bound before are taken to hold that value.
    on_bounds = np.array([nodes[0] <= declared[0], nodes[-1] >= declared[1]])
    return bool((ours - theirs * on_bounds > 0.05).any())


def _of_categories(sides: Sides) -> Change:
    name, moved, cell, size = sides.name, sides.change, sides.moved_most, sides.distance
    related = sides.column.related
    if moved and cell is not None and (way := sure_direction(moved)):
        before, after = (side.share([cell]).estimate(0, 1) for side in (sides.reference, sides.current))
        what = "values that are not listed" if sides.category is None else f'"{sides.category}"'
        change = Change(
            columns=[name], kind="category", direction=way, category=sides.category, size=magnitude(moved),
            measure="share", before=before, after=after,
            summary=f"{name}: the share of {what} {_share_phrase(moved, before, after)}.",
        )  # fmt: skip
    elif size.high - size.low > 0.6 or size.high == 0:
        words = f"{name} changed. More rows or a higher epsilon would size it."
        change = Change(columns=[name], kind="unclear", summary=words)
    else:
        words = f"{name}: {amount(size, 100, '%')} of rows moved between categories."
        change = Change(columns=[name], kind="unclear", size=size, measure="share", summary=words)
    if not related:
        return change
    words = f"{related[0]} and {related[1]} go together differently, as after a bad join. {change.summary}"
    return change.model_copy(update={"columns": list(related), "kind": "relation", "summary": words})


def _of_share(sides: Sides, aspect: str, size: Estimate | None) -> Change:
    name, ours, theirs, moved = sides.name, sides.current, sides.reference, _moved(sides, aspect)
    change = Change.model_validate({"columns": [name], "kind": aspect, "direction": "up", "summary": ""})
    if aspect == "spike":
        words = f"{name}: more rows hold one and the same value, as when a default fills in"
        words += f": {amount(size, 100, '%')} of all rows more." if size and size.low > 0 else "."
    elif size is None or moved is None:
        words = f"{name}: more values lie outside its bounds."
    else:
        before, after = (side.share(SHARES[aspect]).estimate(0, 1) for side in (theirs, ours))
        change = change.model_copy(update={"before": before, "after": after})
        if aspect == "outside":
            return _sized(change, size, f"{name}: {_outside_phrase(sides, after)}.")
        change = change.model_copy(update={"direction": direction(moved.value)})
        words = f"{name}: the share of {aspect} cells {_share_phrase(moved, before, after)}."
    return _sized(change, size, words)


def _sized(change: Change, size: Estimate | None, words: str) -> Change:
    return change.model_copy(update={"size": size, "measure": size and "share", "summary": words})


def _outside_phrase(sides: Sides, outside: Estimate) -> str:
    if outside.low <= 0:
        return "more values lie outside its bounds"
    below, above = sides.current.evident[OUTSIDE].tolist()
    where = "outside" if below == above else "below" if below else "above"
    return f"{amount(outside, 100, '%')} of rows lie {where} its bounds"


def _share_phrase(moved: Estimate, before: Estimate, after: Estimate) -> str:
    if moved.high - moved.low > 0.8:
        return "changed, by an amount that the noise hides"
    if not sure_direction(moved):
        return f"changed by {amount(magnitude(moved), 100, ' percentage points')}"
    words = (
        f"{'rose' if moved.value > 0 else 'fell'} by {amount(magnitude(moved), 100, ' percentage points')}"
    )
    return f"{words}, from {figure(before.value, moved, 100)}% to {figure(after.value, moved, 100)}%"


def with_mix(drifted: Drifted, by: str, segments: list[Sides]) -> Drifted:
    """Says whether the segments' own changes account for the whole table's, if that can be told."""
    whole = drifted.sides
    if whole.change is None or not sure_direction(whole.change):
        return drifted
    within = Figure(0.0)
    for sides in segments:
        ours, theirs = sides.current, sides.reference
        if ours.held and theirs.held:
            if whole.numbers:
                values = ours.values.clip(*whole.numbers.ends)
                moved = ours.mean(values) - theirs.mean(values)
            else:
                moved = sides.share_change([whole.moved_most or 0])
            within -= moved * (-ours.rows / whole.current.rows)
    explained = along(within.estimate(-math.inf, math.inf), direction(whole.change.value))
    total = abs(whole.change.value)
    verdict = False if explained.high < total / 2 else True if explained.low > total / 4 else None
    return replace(drifted, within_segments=verdict, mixed_by=by)
