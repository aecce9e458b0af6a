"""Which monitors and datasets the page shows, in what order, and how much room each gets."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from dpw_tasks.errors import InputError
from dpw_tasks.outputs.report import bars, text
from dpw_tasks.outputs.report.accounts import Account, PublicReference, public_references
from dpw_tasks.outputs.report.commands import Commands
from dpw_tasks.outputs.report.model import ModelCharts
from dpw_tasks.outputs.report.monitor import MonitorView
from dpw_tasks.outputs.report.records import Window, read_marks, read_windows
from dpw_tasks.outputs.report.states import LOOKS, State, states_of
from dpw_tasks.outputs.report.timeline import Timeline
from dpw_tasks.outputs.report.trends import Trend
from dpw_tasks.results import Status
from dpw_tasks.store import Budget, MonitorState, Store
from dpw_tasks.wording import counted

# Shared among the monitors of a page, so that it stays small enough to mail and to read.
CHARTED_READINGS = 40_000
CHARTED_CHANGES = 80
UNFOLDED_STRIPS = 100
LISTED_WINDOWS = 1_000


@dataclass(frozen=True, eq=False)
class Section:
    """One monitor's part of the page."""

    monitor: MonitorView
    sharing: int  # with so many monitors, itself included
    min_severity: float | None = None
    worst_first: bool = True

    @cached_property
    def states(self) -> list[State]:
        return states_of(self.monitor)

    @property
    def state(self) -> State:
        return self.states[0]

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.monitor)

    @cached_property
    def model(self) -> ModelCharts:
        return ModelCharts(self.timeline)

    @cached_property
    def trends(self) -> dict[str, Trend]:
        timeline = self.timeline
        return {column: Trend(timeline, column) for column in timeline.columns if timeline.readings[column]}

    @cached_property
    def charted(self) -> list[str]:
        """The columns with a chart of their own: every one, when the monitor has the page to itself."""
        room = max(CHARTED_READINGS // (self.sharing * max(len(self.timeline.windows), 1)), 6)
        return list(self.trends)[: room if self.sharing > 1 else None]

    @property
    def unfolded_strips(self) -> int:
        return max(UNFOLDED_STRIPS // self.sharing, 12)

    @property
    def own_page(self) -> str:
        return self.monitor.command("report", "--monitor", self.monitor.name)

    @property
    def room_for_changes(self) -> int:
        return max(CHARTED_CHANGES // self.sharing, 4)

    @property
    def has_noisy_ranges(self) -> bool:
        return any(chart.paths.get("range") for name in self.charted for chart in self.trends[name].charts)

    def _in_order(self, alarms: list[Window]) -> list[Window]:
        newest_first = [alarm for alarm in reversed(self.monitor.alarms) if alarm in alarms]
        return sorted(newest_first, key=lambda alarm: -(alarm.result.severity or 0) * self.worst_first)

    @cached_property
    def severe_alarms(self) -> list[Window]:
        return [it for it in self.monitor.alarms if (it.result.severity or 1) >= (self.min_severity or 0)]

    @cached_property
    def alarms(self) -> list[Window]:
        """The alarms that get charts, the newest first. Those that the page links to are preferred."""
        severe, timeline = self.severe_alarms, self.timeline
        linked = [finding.alarm for state in self.states for finding in state.findings]
        linked += [timeline.windows[strip.marks[-1]] for strip in timeline.segment_strips]
        wanted = [*severe[-1:], *(it for it in linked if it and it in severe), *self._in_order(severe)]
        chosen = bars.detailed_alarms(wanted, self.room_for_changes)
        return [*chosen[:1], *self._in_order(chosen[1:])]

    @cached_property
    def chart_ids(self) -> set[str]:
        return {it.record.chart_id(at) for it in self.alarms for at in range(len(it.record.changes))}

    @property
    def urgency(self) -> tuple[int, float, str]:
        severity = max((finding.severity or 0 for finding in self.state.findings), default=0)
        return list(LOOKS).index(self.state.kind), -severity * self.worst_first, self.monitor.name


@dataclass(frozen=True)
class Overview:
    sections: list[Section]  # the most urgent first
    accounts: list[Account]
    scope: list[str]  # what the page was limited to
    commands: Commands

    @classmethod
    def of(
        cls,
        store: Store,
        monitors: Collection[str] = (),
        datasets: Collection[str] = (),
        min_severity: float | None = None,
        worst_first: bool = True,
    ) -> "Overview":
        known, budgets = store.monitors(), {budget.dataset: budget for budget in store.budgets()}
        chosen = _choose(known, budgets, monitors, datasets)
        names = {state.name for state in chosen}
        used = [
            budget for budget in budgets.values() if not (monitors or datasets) or names & {*budget.monitors}
        ]
        accounts = [Account(budget, store.entries(budget.dataset), names) for budget in used]
        entries = sorted((entry for account in accounts for entry in account.entries), key=lambda it: it.id)
        sections, commands = [], Commands.on(store)
        for state in chosen:
            own = [entry for entry in entries if entry.monitor == state.name or entry.kind == "raise"]
            view = MonitorView(
                state,
                *read_windows(store, state.name),
                store.standing_drift(state.name),
                budgets.get(state.dataset),
                own,
                read_marks(store, state.name),
                commands,
            )
            sections.append(Section(view, len(chosen), min_severity, worst_first))
        sections.sort(key=lambda section: section.urgency)
        scope = [*(f"monitor {name}" for name in monitors), *(f"dataset {name}" for name in datasets)]
        return cls(sections, accounts, scope, commands)

    @cached_property
    def public_references(self) -> list[PublicReference]:
        return public_references(self.accounts, (section.monitor for section in self.sections))

    @property
    def headline(self) -> str:
        total, states = len(self.sections), [section.state for section in self.sections]
        urgent = sum(state.look.urgent for state in states)
        if urgent and total == 1:
            return f"Monitor {self.sections[0].monitor.name} needs attention"
        if urgent:
            return f"{urgent} of {counted(total, 'monitor')} {'needs' if urgent == 1 else 'need'} attention"
        kinds = {state.kind for state in states} - {"waiting"}
        if not kinds:
            return "Nothing has been audited yet"
        if kinds == {Status.OK}:
            return f"No evidence of drift in the latest {'window' if total == 1 else 'windows'}"
        if watched := [it.monitor.name for it in self.sections if it.state.kind in ("nearing", "creeping")]:
            return f"No alarm is standing, but keep an eye on {text.some_of(watched, 3)}"
        return states[0].look.title if total == 1 else "No alarm is standing"


def _choose(
    known: list[MonitorState],
    budgets: dict[str, Budget],
    monitors: Collection[str],
    datasets: Collection[str],
) -> list[MonitorState]:
    """The monitors that are among `monitors` and use one of `datasets`. Either may be empty, to mean any."""
    users = {name: set(budget.monitors) for name, budget in budgets.items()}
    for state in known:
        users.setdefault(state.dataset, set()).add(state.name)
    for kind, asked, names in (
        ("monitor", monitors, [it.name for it in known]),
        ("dataset", datasets, [*users]),
    ):
        if unknown := [name for name in asked if name not in names]:
            has = f"It has {text.some_of(names, 20)}." if names else "It has none."
            raise InputError(f"The store has no {kind} named {unknown[0]}. {has}")
    chosen = [
        state
        for state in known
        if (not monitors or state.name in monitors)
        and (not datasets or any(state.name in users[name] for name in datasets))
    ]
    if monitors and not chosen:
        raise InputError("No monitor that --monitor names uses a dataset that --dataset names.")
    return chosen
