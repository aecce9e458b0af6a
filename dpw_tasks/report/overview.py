"""What the page says of each monitor and dataset, chosen from the store so that its size stays bounded."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dpw_tasks.results import Change, Result, Status
from dpw_tasks.store import Store
from dpw_tasks.store.views import Budget, Entry, MonitorState
from dpw_tasks.wording import counted

DETAILED_ALARMS = 12
DETAILED_CHANGES = 80
LISTED_WINDOWS = 1_000
LISTED_DECISIONS = 100
COLUMN_LANES = 8


class Look(NamedTuple):
    """How a state is shown. Its words and its shape say what it is; its colour only repeats them."""

    title: str
    meaning: str
    colour: str
    shape: str  # an SVG path in a 12 by 12 box


_RING = "M6 0a6 6 0 1 0 0 12A6 6 0 0 0 6 0zm0 2a4 4 0 1 1 0 8a4 4 0 0 1 0-8z"
_TRIANGLE = "M6 0l6 12H0z"
_CROSS = "M2 0l4 4 4-4 2 2-4 4 4 4-2 2-4-4-4 4-2-2 4-4-4-4z"
_DASH = "M0 4h12v4H0z"

# The most urgent first.
LOOKS: dict[str, Look] = {
    "failed": Look("Last run failed", "It gave no verdict.", "#1d2733", _CROSS),
    Status.DRIFT: Look("Drift", "The data has changed by more than is tolerated.", "#b3261e", _TRIANGLE),
    Status.INVALID: Look(
        "Invalid data",
        "Too many cells do not parse or break a rule, so drift was not judged.",
        "#7b3fa0",
        _CROSS,
    ),
    Status.REFUSED: Look(
        "Refused", "Not tested: the privacy budget would have been exceeded.", "#8a5a00", _DASH
    ),
    Status.STALE: Look("Stale", "Not tested: the data has not arrived.", "#8a5a00", _DASH),
    Status.INSUFFICIENT: Look("Too few rows", "Not tested: there are too few rows to say.", "#8a5a00", _DASH),
    Status.OK: Look(
        "No evidence of drift",
        "No change past the tolerances was found. That is not proof that there is none.",
        "#2f5f8f",
        _RING,
    ),
    "waiting": Look("No verdict yet", "No window has been audited.", "#566270", _DASH),
}


def changes_of(result: Result) -> list[Change]:
    return result.explanation.changes if result.explanation else []


@dataclass(frozen=True)
class MonitorView:
    state: MonitorState
    results: list[Result]  # the newest of each window, in window order
    budget: Budget | None

    @property
    def latest(self) -> Result | None:
        return self.results[-1] if self.results else None

    @property
    def status(self) -> str:
        if self.state.failure:
            return "failed"
        return self.latest.status if self.latest else "waiting"

    @property
    def reference_is_public(self) -> bool:
        return bool(self.state.settings.get("reference", {}).get("public"))

    @cached_property
    def alarms(self) -> list[Result]:
        """The windows that drifted, newest first."""
        return [result for result in reversed(self.results) if result.status is Status.DRIFT]

    @cached_property
    def named_columns(self) -> list[tuple[str, int]]:
        """Each column that an alarm named, and how often; the most often first."""
        return Counter(name for alarm in self.alarms for name in alarm.drifted_columns).most_common()

    def detailed_alarms(self, room: int) -> list[Result]:
        """The newest alarm, and as many earlier ones as fit in `room` charts."""
        chosen: list[Result] = []
        for alarm in self.alarms[:DETAILED_ALARMS]:
            room -= len(changes_of(alarm))
            if chosen and room < 0:
                break
            chosen.append(alarm)
        return chosen


@dataclass(frozen=True)
class DatasetView:
    budget: Budget
    entries: list[Entry]

    @property
    def decisions(self) -> list[Entry]:
        """What people decided, as opposed to routine audits; newest first."""
        return [entry for entry in reversed(self.entries) if entry.kind not in ("open", "audit")]


@dataclass(frozen=True)
class Overview:
    monitors: list[MonitorView]  # the most urgent first
    datasets: list[DatasetView]

    @classmethod
    def of(cls, store: Store) -> "Overview":
        budgets = {budget.dataset: budget for budget in store.budgets()}
        monitors = [
            MonitorView(state, store.timeline(state.name), budgets.get(state.dataset))
            for state in store.monitors()
        ]
        monitors.sort(key=lambda monitor: (list(LOOKS).index(monitor.status), monitor.state.name))
        return cls(monitors, [DatasetView(budget, store.entries(name)) for name, budget in budgets.items()])

    @property
    def headline(self) -> str:
        total = len(self.monitors)
        urgent = sum(monitor.status not in (Status.OK, "waiting") for monitor in self.monitors)
        if urgent and total == 1:
            return f"Monitor {self.monitors[0].state.name} needs attention"
        if urgent:
            return f"{urgent} of {counted(total, 'monitor')} {'needs' if urgent == 1 else 'need'} attention"
        if any(monitor.status == Status.OK for monitor in self.monitors):
            return f"No evidence of drift in the latest {'window' if total == 1 else 'windows'}"
        return "Nothing has been audited yet"
