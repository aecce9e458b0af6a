"""The kinds of reference, each as it is found in the data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from dpw_tasks.config.reference import Reference
from dpw_tasks.engine.series import Series
from dpw_tasks.errors import InputError
from dpw_tasks.noised_rows import COUNT_SHARE, seems_empty
from dpw_tasks.store.summaries import Release
from dpw_tasks.summary import Summary
from dpw_tasks.windows import Window

if TYPE_CHECKING:
    from dpw_tasks.counting.windows.windowed import WindowedTable


@dataclass(frozen=True, repr=False, kw_only=True)
class OpenReference(ABC):
    table: "WindowedTable | None" = None  # where its rows are, if they are to be read
    overlap: tuple[int, ...] = ()  # the audited table's windows that hold rows of it
    unplaced: bool = False  # it holds rows of the audited table that lie in no window
    summary: Summary | None = None  # its release, once every part has been released
    caveats: tuple[str, ...] = ()  # for every result

    def windows_for(self, index: int) -> tuple[int, ...]:
        """The windows of `table` that this window is compared with."""
        return ()

    def rows_for(self, index: int) -> int | None:
        """None if it is not a sample, or has yet to be counted."""
        if self.table is None:
            return self.summary.rows if self.summary else None
        return self.table.sample_rows(self.windows_for(index))

    def reaches(self, index: int) -> bool:
        return True

    def own_windows(self) -> list[Window]:
        """The audited table's windows that it is, or was, made of."""
        return []

    @abstractmethod
    def words(self, index: int | None) -> str | None: ...


@dataclass(frozen=True, repr=False)
class KnownDistribution(OpenReference):
    def words(self, index: int | None) -> str:
        return "the declared distribution"


@dataclass(frozen=True, repr=False)
class WhatIsUsual(OpenReference):
    def words(self, index: int | None) -> str:
        return "what earlier windows make usual"


@dataclass(frozen=True, repr=False)
class ExportedSummary(OpenReference):
    file: str

    def words(self, index: int | None) -> str:
        return f"the export {Path(self.file).name}"


@dataclass(frozen=True, repr=False)
class EarlierWindow(OpenReference):
    before: dict[int, int]

    @classmethod
    def of(cls, lag: int, windowed: "WindowedTable", series: Series, needed: int) -> "EarlierWindow":
        """A lag steps over windows that cannot be tested, such as weekends. A longer one keeps its season."""
        before, keys = {}, windowed.placement.keys
        testable: list[int] = []
        for index, window in enumerate(series.windows):
            if lag > 1 and series.periodic:
                if (found := series.index_of(keys[index] - lag)) is not None:
                    before[index] = found
            elif len(testable) >= lag:
                before[index] = testable[-lag]
            elif index >= lag and index - lag not in series.strays:
                before[index] = index - lag  # too small, and the result will say so
            if windowed.hides_membership:
                # Choosing windows by a noised count near the minimum would favour counts that are too high.
                # With `unit` no window is skipped, because each count would charge the same people.
                usable = bool(windowed.table.data.unit) or not seems_empty(window)
            else:
                usable = window.rows >= needed and index not in series.strays
            if usable:
                testable.append(index)
        return cls(before, table=windowed)

    def windows_for(self, index: int) -> tuple[int, ...]:
        return (self.before[index],) if index in self.before else ()

    def reaches(self, index: int) -> bool:
        return index >= next(iter(self.before), index + 1)

    def words(self, index: int | None) -> str | None:
        assert self.table
        return f"window {self.table.windows[self.before[index]].label}" if index in self.before else None


@dataclass(frozen=True, repr=False)
class FixedReference(OpenReference):
    """The same for every window."""

    settings: Reference

    def words(self, index: int | None) -> str:
        settings = self.settings
        if settings.path:
            words = f"the file {Path(settings.path).name}"
        elif settings.window:
            words = f"window {settings.window}"
        else:
            words = f"windows {settings.first} to {settings.last}"
        return f"the released summary of {words}" if settings.release else words


@dataclass(frozen=True, repr=False)
class NamedWindows(FixedReference):
    @classmethod
    def of(cls, settings: Reference, windowed: "WindowedTable") -> "NamedWindows":
        first, last = settings.first or settings.window or "", settings.last or settings.window or ""
        try:
            indexes = windowed.between(first, last) if windowed.windows else ()
        except InputError as error:
            raise InputError(f"reference: {error}") from None
        if indexes and not windowed.windows[indexes[-1]].complete:
            raise InputError(f"reference: the window {last} is not complete yet.")
        return cls(settings, table=windowed, overlap=indexes)

    def windows_for(self, index: int) -> tuple[int, ...]:
        return self.overlap

    def own_windows(self) -> list[Window]:
        assert self.table
        return [self.table.windows[index] for index in self.overlap]


@dataclass(frozen=True, repr=False)
class OtherFile(FixedReference):
    @classmethod
    def of(cls, settings: Reference, windowed: "WindowedTable", other: "WindowedTable") -> "OtherFile":
        theirs = {identity for source in other.table.sources for identity in source.identities}
        shared = any(not theirs.isdisjoint(source.identities) for source in windowed.table.sources)
        if shared and windowed.hides_membership:
            raise InputError(
                "reference.path holds a file of data.path, and with hide_membership dpw cannot say which "
                "windows that file has rows in. Name those windows as the reference instead."
            )
        overlap, unplaced = windowed.sharing_rows_with(other.table), shared and windowed.unplaced_rows > 0
        return cls(settings, table=other, overlap=overlap, unplaced=unplaced)

    def windows_for(self, index: int) -> tuple[int, ...]:
        return (0,)


@dataclass(frozen=True, repr=False)
class ReleasedSummary(FixedReference):
    """Its rows are never read again, and may be gone."""

    made_from: list[Window] = field(default_factory=list)

    @classmethod
    def of(cls, settings: Reference, stored: Release, series: Series) -> "ReleasedSummary":
        overlap = tuple(i for i, window in enumerate(series.windows) if window.label in stored.windows)
        even = stored.summary.rows // max(len(stored.windows), 1)
        noise = 1 / float(COUNT_SHARE * Fraction(settings.release.epsilon)) if settings.release else 0
        made_from = [
            replace(window, rows=rows or 0, noise=noise)
            if window.noise
            else replace(window, rows=rows or window.rows or even)
            for label, rows in stored.windows.items()
            if (window := series.named(label))
        ]
        return cls(settings, made_from, overlap=overlap, summary=stored.summary)

    def own_windows(self) -> list[Window]:
        return self.made_from
