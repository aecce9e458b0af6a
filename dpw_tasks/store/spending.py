"""The most that any one row or person has been charged.

Charges fall into groups. Within a group the ledger knows which charges can meet on a row. Between groups it
knows nothing, so it assumes that one row is the most charged in all of them: the groups' peaks add up.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from pydantic import BaseModel, ConfigDict

from dpw_tasks.store.amounts import ZERO
from dpw_tasks.store.periods import Periods, Span
from dpw_tasks.windows import label_meaning, label_pattern

Place = str | Span  # of a window: its label, or where it lies on a line
ALWAYS: Span = (-1e308, 1e308)


class Extent(BaseModel):
    """The rows or people that a charge falls on, in public terms. The default is all of them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sources: tuple[str, ...] = ()
    """Digests of the table and of how its rows are placed in windows: one for each of its formats."""
    axis: str = ""
    """Only windows on one axis can be shown to be disjoint. A source has its own, unless it was linked."""
    labels: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    """Of each label."""
    formerly: dict[str, tuple[str, ...]] = {}
    """Charged labels that are gone from the table, and that each of `labels` may be a new spelling of."""
    spans: tuple[Span, ...] = ()
    """From the first value up to, and not including, the second. Times are microseconds since 1970."""
    max_windows: int = 1
    """How many of the axis's labels one row or person can lie in."""
    basis: str | None = None
    """With `unit.max_windows`: a digest of the windows and row counts that decided who was kept."""
    cohort: int = 0
    """The charges of one cohort found each row, or kept each person, in the same windows. Cohorts add up."""
    immutable: bool = False
    """The monitor declared that rows never change window."""
    sizes: tuple[tuple[Place, int], ...] = ()
    """The rows of its windows, from which a restored store learns them again."""
    periods: tuple[str, ...] = ()
    """With `budget.per`: those that its windows touch."""
    times: tuple[Span, ...] = ()
    """With `budget.per`: the spans of its windows."""

    @property
    def stored(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude_defaults=True)


@dataclass(frozen=True)
class Sizes:
    """What one reading of a table shows of where its rows are."""

    view: str  # a digest of how the table was cut into windows
    reading: str  # equal for two readings only if they show the same sizes
    rows: Mapping[Place, int] | None  # absent when membership is hidden
    labels: Mapping[str, str]  # by the place, as text
    left_out: int  # by `window.start` or `window.labels`, at most
    of_frame: bool
    last_change: str | None  # the window column, if it is named like the time of a row's last change


@dataclass(frozen=True)
class TableFacts:
    """The table as it is now, to compare with what earlier charges said of it."""

    labels: frozenset[str] = frozenset()
    bases: frozenset[str] = frozenset()  # every `Extent.basis` that still describes it
    sourceless: str = ""  # how charges that name no source, as those of format 0001, knew it
    sources: tuple[str, ...] = ()
    sizes: Sizes | None = None  # absent if no move could matter


class _Spellings:
    """The labels that were charged, by what a new spelling of one would keep: its meaning, or its size."""

    def __init__(self) -> None:
        self._by_meaning: dict[object, set[str]] = {}
        self._by_rows: dict[int, dict[str, set[str]]] = {}

    def add(self, extent: Extent) -> None:
        for label in extent.labels:
            self._by_meaning.setdefault(label_meaning(label), set()).add(label)
        for label, rows in zip(extent.labels, extent.rows, strict=False):
            self._by_rows.setdefault(rows, {}).setdefault(label_pattern(label), set()).add(label)

    def alike(self, label: str, rows: int) -> set[str]:
        """Labels of one pattern with different numbers are different windows, whatever their sizes."""
        own = label_pattern(label)
        as_large = (labels for pattern, labels in self._by_rows.get(rows, {}).items() if pattern != own)
        return self._by_meaning.get(label_meaning(label), set()).union(*as_large)


class _Labels:
    """A row lies in at most `limit` labels, and a charge falls on it once, however many of them it covers.

    So its total is at most the sum of the `limit` most charged labels, and at most the sum of all charges.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._loads: dict[str, Fraction] = {}
        self._heaviest: list[str] = []  # loads only grow, so only a label just charged can join these
        self._total = ZERO
        self.peak = ZERO
        self.bases: set[str | None] = set()
        self.spellings = _Spellings()

    def peak_with(self, extent: Extent, amount: Fraction) -> Fraction:
        return min(self._total + amount, sum(self._heaviest_with(extent, amount).values(), ZERO))

    def add(self, extent: Extent, amount: Fraction) -> None:
        self.peak = self.peak_with(extent, amount)
        self._heaviest = list(self._heaviest_with(extent, amount))
        self._loads.update(self._raised(extent, amount))
        self._total += amount
        self.bases.add(extent.basis)
        self.spellings.add(extent)

    def is_charged(self, place: Place) -> bool:
        return place in self._loads

    def _raised(self, extent: Extent, amount: Fraction) -> dict[str, Fraction]:
        return {
            label: amount
            + max(self._loads.get(name, ZERO) for name in (label, *extent.formerly.get(label, ())))
            for label in extent.labels or ("",)
        }

    def _heaviest_with(self, extent: Extent, amount: Fraction) -> dict[str, Fraction]:
        loads = {label: self._loads[label] for label in self._heaviest} | self._raised(extent, amount)
        return dict(heapq.nlargest(self._limit, loads.items(), key=lambda item: item[1]))


def _surely_covering(start: float, end: float) -> tuple[float, float]:
    """Edges too close for floats to tell apart are moved out, so that a span is never empty."""
    step = math.ulp(max(abs(start), abs(end))) if isinstance(end, float) else 0
    return (start, end) if end - start > 8 * step else (start - 2 * step, end + 2 * step)


class _Line:
    """A row lies at one point of a line. `_loads[i]` holds from `_edges[i]` up to the next edge."""

    def __init__(self) -> None:
        self._edges: list[float] = [float("-inf")]
        self._loads = [ZERO]
        self.peak = ZERO

    def peak_with(self, extent: Extent, amount: Fraction) -> Fraction:
        return max([self.peak, *(self._loads[piece] + amount for piece in self._pieces(extent))])

    def add(self, extent: Extent, amount: Fraction) -> None:
        self.peak = self.peak_with(extent, amount)
        for piece in self._pieces(extent):
            self._loads[piece] += amount

    def is_charged(self, place: Place) -> bool:
        if isinstance(place, str):
            return False
        return any(self._loads[bisect_right(self._edges, place[0]) - 1 : bisect_left(self._edges, place[1])])

    def _pieces(self, extent: Extent) -> set[int]:
        spans = [_surely_covering(*span) for span in extent.spans]
        for edge in (edge for span in spans for edge in span):
            at = bisect_left(self._edges, edge)
            if self._edges[at : at + 1] != [edge]:
                self._edges.insert(at, edge)
                self._loads.insert(at, self._loads[at - 1])
        return {
            piece
            for start, end in spans
            for piece in range(bisect_left(self._edges, start), bisect_left(self._edges, end))
        }


class Spending:
    """The charges of one dataset. Adding one takes a time that does not grow with those before it."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, bool, int, int], _Labels | _Line] = {}
        self._axes: dict[str, str] = {}  # of each source
        self._sourceless: dict[str, str] = {}  # axes that no source has taken up yet
        self._cohorts: dict[str, int] = {}  # the newest that was charged, of each axis
        self._ended: dict[str, int] = {}  # the newest whose windows have lost rows
        self.periods = Periods()
        self.immutable = False  # some charge relied on that declaration
        self.total = ZERO  # over all periods
        self.by_period: dict[str, Fraction] = {}

    @property
    def spent(self) -> Fraction:
        """What the cap applies to."""
        return max(self.by_period.values(), default=self.total)

    @property
    def has_lost_rows(self) -> bool:
        return bool(self._ended)

    def spent_with(self, extent: Extent, amount: Fraction) -> Fraction:
        """The most that a row would have lost after this charge: in all, or in a period of the charge."""
        total = self._total_with(extent, amount)
        return max(self._periods_with(extent, amount, total).values(), default=total)

    def _total_with(self, extent: Extent, amount: Fraction) -> Fraction:
        group = self._group(extent)
        return self.total - group.peak + group.peak_with(extent, amount)

    def _periods_with(self, extent: Extent, amount: Fraction, total: Fraction) -> dict[str, Fraction]:
        return {each: min(total, self.load(each, extent.immutable) + amount) for each in extent.periods}

    def load(self, period: str, immutable: bool) -> Fraction:
        return self.periods.load(period) + (ZERO if immutable else self.periods.moved_into(period))

    def add(self, extent: Extent, amount: Fraction) -> None:
        self.total = self._total_with(extent, amount)
        for period, spent in self._periods_with(extent, amount, self.total).items():
            self.by_period[period] = max(spent, self.by_period.get(period, ZERO))
        self._group(extent).add(extent, amount)
        self.periods.add(extent.times, extent.periods, amount)
        self._cohorts[extent.axis] = max(extent.cohort, self._cohorts.get(extent.axis, 0))
        self.immutable |= extent.immutable
        self.link(extent)

    def is_charged(self, axis: str, place: Place | None) -> bool:
        """Whether rows that left this place, or any, would be charged too little where they are now."""
        cohort = self._ended.get(axis, -1) + 1
        groups = (self._groups.get((axis, on_line, 1, cohort)) for on_line in (False, True))
        if any(group and (group.is_charged(place) if place else group.peak) for group in groups):
            return True
        return not isinstance(place, str) and self.periods.charged(place or ALWAYS)

    def lose_rows(self, extent: Extent) -> None:
        """From now on, the rows of the axis's charged windows may be in any other."""
        self._ended[extent.axis] = self._cohorts.get(extent.axis, -1)
        self.periods.lose_rows(extent.times)

    def adds_for_moves(self, extent: Extent) -> bool:
        """Whether a charge that was placed here costs more than it would had no rows been lost."""
        moved = extent.axis in self._ended and extent.cohort > 0
        return not extent.immutable and (moved or any(map(self.periods.moved_into, extent.periods)))

    def link(self, extent: Extent) -> None:
        """From now on, charges to the extent's sources lie on its axis."""
        self._axes.update(dict.fromkeys(extent.sources, extent.axis))
        if extent.sources and self._sourceless:
            self._sourceless = {key: axis for key, axis in self._sourceless.items() if axis != extent.axis}

    def offer(self, axis: str, sourceless: str) -> None:
        """The first source that is read as these older charges' table was takes up their axis."""
        self._sourceless[sourceless] = axis

    def axis_of(self, sources: tuple[str, ...], table: TableFacts) -> str | None:
        """None for a source that is new to this dataset."""
        known = (self._axes[source] for source in sources if source in self._axes)
        return next(known, self._sourceless.get(table.sourceless))

    def place(self, extent: Extent, table: TableFacts) -> Extent:
        """The extent as it is stored: with its axis, its cohort and its labels' former spellings."""
        if extent.sources:
            axis = self.axis_of(extent.sources, table) or extent.sources[0]
            cohort = self._cohorts.get(axis, 0) if extent.immutable else self._ended.get(axis, -1) + 1
            extent = extent.model_copy(update={"axis": axis, "cohort": 0 if extent.basis else cohort})
        extent = self._in_cohort(extent, table.bases)
        if isinstance(group := self._group(extent), _Labels):
            # Labels that stand side by side in the table are disjoint, however alike they are.
            formerly = {
                label: tuple(sorted(gone))
                for label, rows in zip(extent.labels, extent.rows, strict=False)
                if (gone := group.spellings.alike(label, rows) - table.labels)
            }
            extent = extent.model_copy(update={"formerly": formerly})
        return extent

    def _in_cohort(self, extent: Extent, bases: frozenset[str]) -> Extent:
        """Place a charge in the first cohort whose earlier windows still stand as they did.

        A person is kept in their first windows. Once old windows are dropped or rewritten, they can be kept
        again in later ones, and `max_windows` no longer bounds their total: a new cohort starts.
        """
        while extent.basis is not None:
            group = self._group(extent)
            if isinstance(group, _Labels) and group.bases <= bases:
                break
            extent = extent.model_copy(update={"cohort": extent.cohort + 1})
        return extent

    def _group(self, extent: Extent) -> _Labels | _Line:
        key = (extent.axis, bool(extent.spans), extent.max_windows, extent.cohort)
        if key not in self._groups:
            self._groups[key] = _Line() if extent.spans else _Labels(extent.max_windows)
        return self._groups[key]
