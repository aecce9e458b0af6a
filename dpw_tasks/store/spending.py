"""The most that any one row or person has been charged.

Charges fall into groups. Within a group the ledger knows which charges can meet on a row. Between groups it
knows nothing, so it assumes that one row is the most charged in all of them: the groups' peaks add up.
"""

import heapq
from bisect import bisect_left
from fractions import Fraction

from pydantic import BaseModel, ConfigDict

ZERO = Fraction(0)


class Extent(BaseModel):
    """The rows or people that a charge falls on, in public terms. The default is all of them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    axis: str = ""
    """How rows are placed in windows. Only windows on one axis can be shown to be disjoint."""
    labels: tuple[str, ...] = ()
    spans: tuple[tuple[int | float, int | float], ...] = ()
    """From the first value up to, and not including, the second. Times are microseconds since 1970."""
    max_windows: int = 1
    """How many of the axis's labels one row or person can lie in."""
    basis: str | None = None
    """With `unit.max_windows`: a digest of the windows and row counts that decided who was kept."""
    cohort: int = 0
    """Charges in one cohort kept people in the same windows. Cohorts add up."""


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

    def peak_with(self, extent: Extent, epsilon: Fraction) -> Fraction:
        return min(self._total + epsilon, sum(self._heaviest_with(extent, epsilon).values(), ZERO))

    def add(self, extent: Extent, epsilon: Fraction) -> None:
        self.peak = self.peak_with(extent, epsilon)
        self._heaviest = list(self._heaviest_with(extent, epsilon))
        self._loads.update(self._raised(extent, epsilon))
        self._total += epsilon
        self.bases.add(extent.basis)

    def _raised(self, extent: Extent, epsilon: Fraction) -> dict[str, Fraction]:
        return {label: self._loads.get(label, ZERO) + epsilon for label in extent.labels or ("",)}

    def _heaviest_with(self, extent: Extent, epsilon: Fraction) -> dict[str, Fraction]:
        loads = {label: self._loads[label] for label in self._heaviest} | self._raised(extent, epsilon)
        return dict(heapq.nlargest(self._limit, loads.items(), key=lambda item: item[1]))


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
        for edge in (edge for span in extent.spans for edge in span):
            at = bisect_left(self._edges, edge)
            if self._edges[at : at + 1] != [edge]:
                self._edges.insert(at, edge)
                self._loads.insert(at, self._loads[at - 1])
        return {
            piece
            for start, end in extent.spans
            for piece in range(bisect_left(self._edges, start), bisect_left(self._edges, end))
        }


class Spending:
    """The charges of one dataset. Adding one takes a time that does not grow with those before it."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, bool, int, int], _Labels | _Line] = {}
        self.spent = ZERO

    def spent_with(self, extent: Extent, epsilon: Fraction) -> Fraction:
        """What `spent` would be after this charge."""
        group = self._group(extent)
        return self.spent - group.peak + group.peak_with(extent, epsilon)

    def add(self, extent: Extent, epsilon: Fraction) -> None:
        self.spent = self.spent_with(extent, epsilon)
        self._group(extent).add(extent, epsilon)

    def in_cohort(self, extent: Extent, bases: frozenset[str]) -> Extent:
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
