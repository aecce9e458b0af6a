"""`hide_membership`: which windows' rows a run must count, with noise, before it can decide anything.

A stored count stands in for a window's size wherever the engine would use one. So whether a window is too
small, stale or of an odd volume follows from released values alone, and is free to ask again. But a test
reads only rows that its own run has counted: any that were lost since an older count would be padded.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.store.ledger import Charge
from dpw_tasks.wording import counted

if TYPE_CHECKING:
    from dpw_tasks.counting.windows.windowed import WindowedTable


@dataclass(frozen=True, repr=False)
class Count:
    """One draw of noised counts."""

    table: "WindowedTable"
    indexes: tuple[int, ...]
    charges: tuple[Charge, ...]
    of_reference: bool

    @property
    def label(self) -> str | None:
        return self.table.windows[self.indexes[-1]].label

    @property
    def reason(self) -> str:
        first, whose = self.table.windows[self.indexes[0]].label, "the reference's " * self.of_reference
        several = f" in {counted(len(self.indexes), 'window')}, from {first}" * (len(self.indexes) > 1)
        return f"{whose}rows{several}"


@dataclass(repr=False)
class Counts:
    """Those that a plan waits for."""

    inputs: Inputs
    own: set[int] = field(default_factory=set)
    compared: set[int] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.own or self.compared)

    def of_windows(self, indexes: Iterable[int], afresh: bool = False) -> list[Count]:
        return list(self._of_windows(self._waiting(self.inputs.windowed, indexes, afresh)))

    def of_reference(self, index: int, afresh: bool) -> list[Count]:
        reference = self.inputs.reference
        if reference.table is None or self.inputs.monitor.reference.public:
            return []
        return list(self._of_reference(self._waiting(reference.table, reference.windows_for(index), afresh)))

    def is_due(self, table: "WindowedTable", index: int, afresh: bool) -> bool:
        known = self.inputs.is_fresh(table, index) if afresh else table.windows[index].counted
        return table.hides_membership and not known

    def add(self, counts: Iterable[Count]) -> None:
        for count in counts:
            (self.compared if count.of_reference else self.own).update(count.indexes)

    def next(self) -> list[Count]:
        """The windows come first: if they prove too small, their reference need not be counted."""
        return list(self._of_windows(self.own) if self.own else self._of_reference(self.compared))

    def _waiting(self, table: "WindowedTable", indexes: Iterable[int], afresh: bool) -> Iterator[int]:
        """Those that are due, and that no count of this plan covers yet."""
        audited, compared = table is self.inputs.windowed, table is self.inputs.reference.table
        for index in indexes:
            planned = (audited and index in self.own) or (compared and index in self.compared)
            if not planned and self.is_due(table, index, afresh):
                yield index

    def _of_windows(self, indexes: Iterable[int]) -> Iterator[Count]:
        inputs = self.inputs
        for group in self._groups(indexes):
            yield Count(
                inputs.windowed, group, inputs.pricing.count(group, inputs.design.rows_per_person), False
            )

    def _of_reference(self, indexes: Iterable[int]) -> Iterator[Count]:
        inputs = self.inputs
        assert inputs.reference.table
        for group in self._groups(indexes):
            charges = inputs.pricing.count_reference(group, inputs.design.rows_per_person)
            yield Count(inputs.reference.table, group, charges, True)

    def _groups(self, indexes: Iterable[int]) -> list[tuple[int, ...]]:
        """One charge covers a row, which lies in one window. A person can lie in all, so pays for each."""
        ordered = tuple(sorted(indexes))
        return [(index,) for index in ordered] if self.inputs.monitor.data.unit else [ordered] * bool(ordered)
