"""Say what changed in one column. All of it is worked out from released values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dpw_tasks.config import Column
from dpw_tasks.measure.estimates import direction, magnitude, sure_direction
from dpw_tasks.measure.explain.histogram import Histogram
from dpw_tasks.measure.explain.shape import UNCLEAR, Shape, kind_of_change
from dpw_tasks.measure.readings import Measured
from dpw_tasks.results import Bar, Change, Estimate, Segment
from dpw_tasks.statistics.tolerance import Alternative
from dpw_tasks.wording import amount, figure

_MOST_BARS = 12
_SHARPER = "More rows, a higher epsilon or narrower bounds would give its size."
_ABSENT: dict[Literal["missing", "invalid"], int] = {"missing": -2, "invalid": -1}
_WORDS = {
    ("shift", "up"): "moved up",
    ("shift", "down"): "moved down",
    ("spread", "up"): "became more spread out",
    ("spread", "down"): "became less spread out",
    ("tail", "up"): "moved up in a tail",
    ("tail", "down"): "moved down in a tail",
    ("unclear", None): "changed",
}


@dataclass(frozen=True)
class Drifted:
    """A column that was named, and what was then released about it."""

    name: str
    column: Column
    measured: Measured
    way: Alternative = Alternative.FAR  # how it passed its tolerance, as far as naming told
    segment: Segment | None = None
    shape: Shape = UNCLEAR
    histogram: Histogram | None = None
    within_segments: bool | None = None
    mixed_by: str | None = None  # the column whose segments `within_segments` is about

    def changes(self) -> list[Change]:
        changes = absent_changes(self)
        past = self.measured.reading.distance.low > (self.column.tolerance or 0)
        if self.way not in (Alternative.FAR, Alternative.ABSENT) or past or not changes:
            changes.insert(0, self._of_categories() if self.column.categories else self._of_numbers())
        return [changes[0].model_copy(update={"bars": self._bars()}), *changes[1:]]

    def change(self, words: str, **facts: object) -> Change:
        where = f"In {self.segment.column} {self.segment.value}, " if self.segment else ""
        return Change.model_validate(
            {"columns": [self.name], "segment": self.segment, "summary": where + words, **facts}
        )

    def _cause(self) -> str:
        if self.within_segments is None:
            return ""
        if self.within_segments:
            return f" The mix of {self.mixed_by} does not explain it."
        return f" That comes mostly from a change in the mix of {self.mixed_by}."

    def _of_numbers(self) -> Change:
        measured, reading = self.measured, self.measured.reading
        kind, way = kind_of_change(self.shape, reading, self.histogram)
        words = f"{self.name} {_WORDS[kind, way]}"
        facts: dict[str, object] = {"kind": kind, "direction": way, "within_segments": self.within_segments}
        if measured.uninformative:
            return self.change(f"{words}. {_SHARPER}", **facts)
        unit = f" {self.column.measured_in}" if self.column.measured_in and not self.column.transform else ""
        words += " by " if kind == "shift" else ", by a distance of "
        words += amount(reading.distance, 1, unit) + (" on the log1p scale" if self.column.transform else "")
        before, after, moved = measured.before, measured.after, reading.change
        if before and after and moved and reading.direction and before.high - before.low < abs(moved.value):
            facts |= {"before": before, "after": after}
            if kind == "shift" and not self.column.transform:
                start, end = (figure(mean.value, moved) for mean in (before, after))
                words += f": its mean went from {start} to {end}{unit}"
        return self.change(f"{words}.{self._cause()}", size=reading.distance, measure="distance", **facts)

    def _of_categories(self) -> Change:
        measured, reading = self.measured, self.measured.reading
        moved, cause = reading.change, {"within_segments": self.within_segments}
        if moved and reading.direction and measured.before and measured.after:
            what = "values that are not listed" if reading.category is None else f'"{reading.category}"'
            words = (
                f"{self.name}: the share of {what} {_share_phrase(moved, measured.before, measured.after)}."
            )
            return self.change(
                words + self._cause(), kind="category", direction=reading.direction,
                category=reading.category, size=magnitude(moved), measure="share",
                before=measured.before, after=measured.after, **cause,
            )  # fmt: skip
        if measured.uninformative or self.column.presence_only:
            return self.change(
                f"{self.name} changed. More rows or a higher epsilon would size it.", kind="unclear"
            )
        words = f"{self.name}: {amount(reading.distance, 100, '%')} of rows moved between categories."
        return self.change(words, kind="unclear", size=reading.distance, measure="share")

    def _bars(self) -> list[Bar]:
        if not self.column.categories:
            return self.histogram.bars() if self.histogram else []
        labels = self.measured.labels
        shares = Histogram(labels, self.measured.current, self.measured.reference)
        if not labels or shares.current.noise[0] > 0.1**2:
            return []
        ours, theirs = shares.current.shares[: len(labels)], shares.reference.shares[: len(labels)]
        shown = set(np.argsort(-(ours + theirs + 4 * np.abs(ours - theirs)))[:_MOST_BARS].tolist())
        shown |= {labels.index(category)} if (category := self.measured.reading.category) else set()
        bars = [shares.bar(labels[place], [place]) for place in sorted(shown)]
        if len(shown) == len(self.column.categories):
            return bars + shares.filled({"not listed": [len(labels)]}) + shares.absent_bars()
        # Many small noised counts add up to less than what the few large ones leave.
        return [*bars, _rest(shares, [*shown, -2, -1]), *shares.absent_bars()]


def _rest(shares: Histogram, apart_from: list[int]) -> Bar:
    others = shares.bar("", apart_from)
    ours, theirs = (
        Estimate(value=1 - s.value, low=1 - s.high, high=1 - s.low)
        for s in (others.current, others.reference)
    )
    return Bar(label="all others", current=ours, reference=theirs)


def absent_changes(drifted: Drifted) -> list[Change]:
    """The missing and invalid shares, where they have clearly moved by more than is allowed."""
    ours, theirs = drifted.measured.current, drifted.measured.reference
    moves = {kind: ours.change_from(theirs, [cell]) for kind, cell in _ABSENT.items()}
    likeliest = (
        max(moves, key=lambda kind: abs(moves[kind].value)) if drifted.way is Alternative.ABSENT else None
    )
    changes = []
    for kind, moved in moves.items():
        size = magnitude(moved)
        if kind == likeliest or 2 * size.low - size.value > drifted.column.allowed_missing_change:
            before, after = theirs.estimate([_ABSENT[kind]]), ours.estimate([_ABSENT[kind]])
            changes.append(
                drifted.change(
                    f"{drifted.name}: the share of {kind} cells {_share_phrase(moved, before, after)}.",
                    kind=kind, direction=direction(moved.value), size=size, measure="share",
                    before=before, after=after,
                )
            )  # fmt: skip
    return changes


def _share_phrase(moved: Estimate, before: Estimate, after: Estimate) -> str:
    words = (
        f"{'rose' if moved.value > 0 else 'fell'} by {amount(magnitude(moved), 100, ' percentage points')}"
    )
    if not sure_direction(moved):
        return words
    return f"{words}, from {figure(before.value, moved, 100)}% to {figure(after.value, moved, 100)}%"
