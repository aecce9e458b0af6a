"""Which monitors and datasets the page shows, in what order, and how much room each gets."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from dpw_tasks.errors import InputError
from dpw_tasks.outputs.report import text
from dpw_tasks.outputs.report.accounts import Account, PublicReference, public_references
from dpw_tasks.outputs.report.monitor import MonitorView
from dpw_tasks.outputs.report.records import read_windows
from dpw_tasks.outputs.report.states import LOOKS, State, command, states_of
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
        return command("report", "--monitor", self.monitor.name)

    @property
    def room_for_changes(self) -> int:
        return max(CHARTED_CHANGES // self.sharing, 4)


@dataclass(frozen=True)
class Overview:
    sections: list[Section]  # the most urgent first
    accounts: list[Account]
    scope: list[str]  # what the page was limited to

    @classmethod
    def of(cls, store: Store, monitors: Collection[str] = (), datasets: Collection[str] = ()) -> "Overview":
        known, budgets = store.monitors(), {budget.dataset: budget for budget in store.budgets()}
        chosen = _choose(known, budgets, monitors, datasets)
        names = {state.name for state in chosen}
        used = [
            budget for budget in budgets.values() if not (monitors or datasets) or names & {*budget.monitors}
        ]
        accounts = [Account(budget, store.entries(budget.dataset), names) for budget in used]
        entries = sorted((entry for account in accounts for entry in account.entries), key=lambda it: it.id)
        sections = []
        for state in chosen:
            own = [entry for entry in entries if entry.monitor == state.name or entry.kind == "raise"]
            view = MonitorView(
                state,
                *read_windows(store, state.name),
                store.standing_drift(state.name),
                budgets.get(state.dataset),
                own,
            )
            sections.append(Section(view, len(chosen)))
        sections.sort(key=lambda section: (list(LOOKS).index(section.state.kind), section.monitor.name))
        scope = [*(f"monitor {name}" for name in monitors), *(f"dataset {name}" for name in datasets)]
        return cls(sections, accounts, scope)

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
