"""The most that any one row or person has been charged.

Charges fall into groups. Within a group the ledger knows which charges can meet on a row. Between groups it
knows nothing, so it assumes that one row is the most charged in all of them: the groups' peaks add up.
"""

import heapq
import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction

from pydantic import BaseModel, ConfigDict

from dpw_tasks.windows import label_meaning, label_pattern

ZERO = Fraction(0)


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
    spans: tuple[tuple[int | float, int | float], ...] = ()
    """From the first value up to, and not including, the second. Times are microseconds since 1970."""
    max_windows: int = 1
    """How many of the axis's labels one row or person can lie in."""
    basis: str | None = None
    """With `unit.max_windows`: a digest of the windows and row counts that decided who was kept."""
    cohort: int = 0
    """Charges in one cohort kept people in the same windows. Cohorts add up."""


@dataclass(frozen=True)
class TableFacts:
    """The table as it is now, to compare with what earlier charges said of it."""

    labels: frozenset[str] = frozenset()
    bases: frozenset[str] = frozenset()  # every `Extent.basis` that still describes it
    sourceless: str = ""  # how charges that name no source, as those of format 0001, knew it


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

    def peak_with(self, extent: Extent, epsilon: Fraction) -> Fraction:
        return min(self._total + epsilon, sum(self._heaviest_with(extent, epsilon).values(), ZERO))

    def add(self, extent: Extent, epsilon: Fraction) -> None:
        self.peak = self.peak_with(extent, epsilon)
        self._heaviest = list(self._heaviest_with(extent, epsilon))
        self._loads.update(self._raised(extent, epsilon))
        self._total += epsilon
        self.bases.add(extent.basis)
        self.spellings.add(extent)

    def _raised(self, extent: Extent, epsilon: Fraction) -> dict[str, Fraction]:
        return {
            label: epsilon
            + max(self._loads.get(name, ZERO) for name in (label, *extent.formerly.get(label, ())))
            for label in extent.labels or ("",)
        }

    def _heaviest_with(self, extent: Extent, epsilon: Fraction) -> dict[str, Fraction]:
        loads = {label: self._loads[label] for label in self._heaviest} | self._raised(extent, epsilon)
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

    def peak_with(self, extent: Extent, epsilon: Fraction) -> Fraction:
        return max([self.peak, *(self._loads[piece] + epsilon for piece in self._pieces(extent))])

    def add(self, extent: Extent, epsilon: Fraction) -> None:
        self.peak = self.peak_with(extent, epsilon)
        for piece in self._pieces(extent):
            self._loads[piece] += epsilon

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
        self.spent = ZERO

    def spent_with(self, extent: Extent, epsilon: Fraction) -> Fraction:
        """What `spent` would be after this charge."""
        group = self._group(extent)
        return self.spent - group.peak + group.peak_with(extent, epsilon)

    def add(self, extent: Extent, epsilon: Fraction) -> None:
        self.spent = self.spent_with(extent, epsilon)
        self._group(extent).add(extent, epsilon)
        self.link(extent)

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
            extent = extent.model_copy(update={"axis": axis})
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
