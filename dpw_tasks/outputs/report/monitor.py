"""All that the store says of one monitor."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dpw_tasks.drift_state import Marks, StandingDrift
from dpw_tasks.outputs.report.commands import Commands
from dpw_tasks.outputs.report.records import Record, Window
from dpw_tasks.outputs.report.settings import Settings
from dpw_tasks.results import Status
from dpw_tasks.store import Budget, Entry, MonitorState


@dataclass(frozen=True, eq=False)
class Version:
    """One set of settings that the monitor has had."""

    number: int
    settings: Settings


@dataclass(frozen=True, eq=False)
class MonitorView:
    state: MonitorState
    windows: list[Window]
    awaited: Record | None  # why the last run had no window to audit
    drift: StandingDrift | None  # what the alerts go by
    budget: Budget | None
    entries: list[Entry]  # its own, and the changes of its datasets' caps
    marks: Mapping[str | None, Marks]
    command: Commands

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def config(self) -> str:
        return self.state.config or "CONFIG"

    @cached_property
    def acceptances(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "accept"]

    @property
    def accepted_settings(self) -> Settings:
        """As the newest acceptance left them."""
        return Settings(self.acceptances[-1].settings or self.state.settings)

    @cached_property
    def settings(self) -> Settings:
        """Those in force."""
        return Settings(self.state.settings)

    @cached_property
    def versions(self) -> list[Version]:
        """In the order of their first use. Those in force are among them, tested or not."""
        records = sorted((draw for window in self.windows for draw in window.draws), key=lambda r: r.id)
        versions: list[Version] = []
        for settings in dict.fromkeys([*(record.settings for record in records), self.settings]):
            if settings and not any(version.settings.same_as(settings) for version in versions):
                newest = self.settings if self.settings.same_as(settings) else settings
                versions.append(Version(len(versions) + 1, newest))
        return versions

    def version_of(self, settings: Settings | None) -> Version | None:
        return next((it for it in self.versions if settings and it.settings.same_as(settings)), None)

    def windows_under(self, version: Version) -> list[str]:
        return [
            window.name
            for window in self.windows
            if any(draw.settings and draw.settings.same_as(version.settings) for draw in window.draws)
        ]

    @cached_property
    def judged(self) -> list[Window]:
        return [window for window in self.windows if window.record.has_verdict]

    @cached_property
    def alarms(self) -> list[Window]:
        return [window for window in self.windows if window.result.status is Status.DRIFT]

    @cached_property
    def places(self) -> dict[str | None, int]:
        return {window.result.window: place for place, window in enumerate(self.windows)}

    @cached_property
    def made_usual(self) -> dict[str, list[range]]:
        """Under history, by column: the places of the windows whose change was then taken as usual."""
        found: dict[str, list[range]] = {}
        for label, last in self.places.items():
            for column, first in self.marks.get(label, Marks()).accepted.items():
                found.setdefault(column, []).append(range(self.places.get(first, 0), last + 1))
        return found

    def acceptance_of(self, record: Record) -> Entry | None:
        """The decision, made after this drift was found, that replaced its reference or made it usual."""
        result = record.result
        if result.status is not Status.DRIFT:
            return None
        later = (entry for entry in self.acceptances if entry.at > result.audited_at)
        if record.settings and record.settings.learns:  # an earlier incident stays one
            later = (it for it in later if self.places.get(it.window, 0) <= self.places.get(result.window, 0))
        return next(later, None)

    def raise_since(self, record: Record) -> Entry | None:
        """The newest raise of the cap that refused this window, if it came afterwards."""
        result = record.result
        if result.status is not Status.REFUSED or result.unfinished:
            return None
        later = [entry for entry in self.entries if entry.kind == "raise" and entry.at > result.audited_at]
        return next((entry for entry in reversed(later) if entry.dataset == record.refuser), None)

    def notes_on(self, record: Record) -> list[str]:
        """A record's notes, unless they speak of a cap that no longer holds."""
        if raised := self.raise_since(record):
            return [f"Refused under an earlier cap of {raised.dataset}, which has since been raised."]
        return record.result.notes
