"""A column beside its reference, and its reading: how far apart they lie, whatever the verdict."""

import functools
import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dpw_tasks.analysis.counts import INVALID, MISSING, OUTSIDE, Counts, on_shared_cells
from dpw_tasks.analysis.distances import (
    Numbers,
    compare_categories,
    compare_numbers,
    may_have_strayed,
    mean_of,
)
from dpw_tasks.analysis.estimates import Figure, estimate, sure_direction
from dpw_tasks.config import Column
from dpw_tasks.results import Estimate, Interval, Reading

SHARES = {"missing": MISSING, "invalid": INVALID, "outside": OUTSIDE}
_COARSE = 4  # tolerances
_COARSE_RATIO = 4  # of its ends: a wide interval that is far from zero still tells a size
_NONE = Estimate(value=0, low=0, high=0)


def tolerated(column: Column) -> dict[str, float]:
    """The change that the config allows in each aspect of a column."""
    absent, spike = column.allowed_missing_change, column.spike_tolerance or 0
    shares = {"missing": absent, "invalid": absent, "outside": column.outside_tolerance, "spike": spike}
    return {"values": column.tolerance or 0, **shares}


@dataclass(frozen=True, eq=False)
class Reference:
    """What one line of a window's summary is held against."""

    counts: Counts
    limits: dict[str, float] = field(default_factory=dict)  # under `history`, in place of `tolerated`
    band: float | None = None  # under `history`: how far the mean, or the leading share, usually strays
    since_start: Estimate | None = None


@dataclass(frozen=True, eq=False)
class Sides:
    """One column in the whole table or in one segment, in the window and in its reference."""

    name: str
    column: Column
    current: Counts
    reference: Counts  # on the same cells
    held_against: Reference

    @classmethod
    def of(cls, name: str, column: Column, current: Counts, reference: Reference) -> Self:
        return cls(name, column, *on_shared_cells(current, reference.counts), reference)

    @functools.cached_property
    def limits(self) -> dict[str, float]:
        return tolerated(self.column) | self.held_against.limits

    @functools.cached_property
    def numbers(self) -> Numbers | None:
        if self.current.nodes is None:
            return None
        return compare_numbers(self.current, self.reference, self.column.tolerance or 0)

    @functools.cached_property
    def folded(self) -> bool:
        """Whether several categories share a cell, so that moves among them are not seen."""
        return len(self.current.counts) - 3 < len(self.column.categories or ())

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.column.categories or ()) if self.column.names_categories and not self.folded else ()

    @functools.cached_property
    def distance(self) -> Estimate:
        if self.current.nodes is not None:
            unknown = Estimate(value=0, low=0, high=float(np.ptp(self.current.nodes)))
            return self.numbers.distance if self.numbers else unknown
        if self.column.presence_only:
            return _NONE
        moved = compare_categories(self.current, self.reference)
        return moved.model_copy(update={"high": 1.0}) if self.folded else moved

    def mean(self, side: Counts) -> Estimate | None:
        if self.numbers is None or (
            side.total is None and self.column.declared_range != (side.values[0], side.values[-1])
        ):
            return None
        # With no tolerance, values are counted at the nearest node of a grid of 64 or more nodes an octave.
        (low, high), ends = self.column.declared_range, self.numbers.ends
        anchor = self.column.tail.center if self.column.tail else min(max(0, low), high)
        reach = max(abs(end - anchor) for end in ends) + (high - low) / 255
        return mean_of(side, ends, 0 if self.column.tolerant else reach / (128 if self.column.tail else 256))

    def share_change(self, cells: list[int]) -> Figure:
        return self.current.share(cells) - self.reference.share(cells)

    @functools.cached_property
    def moved_most(self) -> int | None:
        """A category's cell. Of two, the first, as in true and false. Else a rise is preferred to a fall."""
        if not self.labels:
            return None
        ours, theirs = (side.adjusted[:-2] / side.rows for side in (self.current, self.reference))
        # Rows that go missing lower every category. Only the rest is a change of category.
        absent = self.share_change([-2, -1])
        kept = (
            max(ours.sum(), 1e-9) / max(theirs.sum(), 1e-9) if abs(absent.value) > absent.half_width() else 1
        )
        own = ours - theirs * kept
        most = int(np.argmax(np.maximum(own, -0.8 * own)))
        return 0 if len(self.labels) == 2 and most == 1 and abs(own[0]) > abs(own[2]) else most

    @property
    def category(self) -> str | None:
        return None if self.moved_most is None else (*self.labels, None)[self.moved_most]

    @functools.cached_property
    def change(self) -> Estimate | None:
        """Of the mean, or of the share of the category that moved most."""
        if self.moved_most is None:
            return self.numbers.change if self.numbers else None
        # Two categories mirror each other, and so count as one.
        figures = len(self.labels) if len(self.labels) > 2 else 1
        return self.share_change([self.moved_most]).estimate(-1, 1, figures)

    @property
    def clipped_to(self) -> tuple[float, float] | None:
        ends = self.numbers.ends if self.numbers else None
        return None if ends is None or ends == self.column.declared_range else ends

    @property
    def coarse(self) -> bool:
        distance, spread = self.distance, 0.25
        if self.current.nodes is not None:
            if self.numbers is None:
                return True
            theirs = self.numbers.reference
            variance = theirs.mean(theirs.values**2).value - theirs.mean(theirs.values).value ** 2
            spread = min(math.sqrt(max(variance, 0)), float(np.ptp(self.current.nodes)) / 10) / 2
        wide = distance.high - distance.low > max(_COARSE * (self.column.tolerance or 0), spread)
        return wide and distance.high > _COARSE_RATIO * distance.low

    @property
    def _strayed(self) -> bool:
        """Whether the rows that the distance leaves out have visibly grown."""
        if self.numbers is None:
            return False
        grown = self.share_change(OUTSIDE).estimate(-1, 1).low > self.column.outside_tolerance
        outside = grown and self.reference.counts_outside
        return outside or may_have_strayed(
            self.current, self.reference, self.numbers.ends, self.column.tolerance or 0
        )

    def _usual(self, leading: int | None) -> Interval | None:
        """Of the figure in the reading, so it allows for the noise in this window's summary."""
        band, numbers = self.held_against.band, self.numbers
        if band is None or (numbers is None and leading is None):
            return None
        if numbers:
            values = numbers.current.values
            sides, ends = (numbers.current, numbers.reference), (values[0], values[-1])
            ours, theirs = (side.mean(values.clip(*numbers.ends)) for side in sides)
        else:
            ours, theirs = (side.share([leading or 0]) for side in (self.current, self.reference))
            ends = 0, 1
        half = math.hypot(band, ours.half_width(10))
        usual = estimate(theirs.value, half, half, ends[1], ends[0])
        return Interval(low=usual.low, high=usual.high)

    def reading(self, suspected: bool) -> Reading:
        """A column that may have raised an alarm is `suspected`, and is never said to be within tolerance."""
        column, current, numbers = self.column, self.current, self.numbers
        outside = current.share(OUTSIDE).estimate(0, 1) if current.counts_outside else None
        within = (
            column.tolerance and self.distance.high <= column.tolerance and not (suspected or self._strayed)
        )
        leading = leading_cell(self.reference) if self.labels else None
        return Reading(
            column=self.name,
            tolerance=column.tolerance,
            measure="share" if column.categories else "distance",
            distance=self.distance,
            change=self.change,
            category=self.category,
            direction=self.change and sure_direction(self.change),
            mean=self.mean(current),
            leading=None if leading is None else self.labels[leading],
            leading_share=None if leading is None else current.share([leading]).estimate(0, 1),
            usual=self._usual(leading),
            since_start=self.held_against.since_start,
            missing=current.share(MISSING).estimate(0, 1),
            invalid=current.share(INVALID).estimate(0, 1),
            outside=outside,
            clipped_to=self.clipped_to,
            beyond=numbers.beyond if numbers and self.clipped_to else None,
            within_tolerance=bool(within),
            coarse=self.coarse,
            measured_in=column.measured_in,
            transform=column.transform,
            against_history=bool(self.held_against.limits),
        )


def leading_cell(counts: Counts) -> int:
    """That of the listed category with the most rows."""
    return int(counts.counts[:-3].argmax())
