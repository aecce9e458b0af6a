"""Decide, from public facts and the ledger, what becomes of each window. Nothing is written."""

import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.inputs import Inputs, open_inputs, profile_subject
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store, draws, ledger, monitors
from dpw_tasks.store.amounts import as_text
from dpw_tasks.store.draws import Subject
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.ledger import Account, Charge, OverBudget
from dpw_tasks.store.settings import digest
from dpw_tasks.store.spending import Extent

Action = Literal["draw", "replay", "refused", "insufficient", "stale"]


class WrongWindow(InputError):
    """A slip on the command line, and no sign that the monitor is broken."""


@dataclass(frozen=True)
class Request:
    every_window: bool
    window: str | None = None
    rerun: bool = False


@dataclass(frozen=True)
class Item:
    """One result to come."""

    action: Action
    subject: Subject
    index: int | None = None  # in the first pass
    note: str | None = None
    charges: tuple[Charge, ...] = ()
    unfinished: bool = False  # charged by a run that never stored its result


@dataclass
class Plan:
    inputs: Inputs
    rerun: bool
    spent: dict[str, Fraction]  # of each dataset, before the plan
    accounts: dict[str, Account]  # as they would stand after the plan
    items: list[Item] = field(default_factory=list)
    release: Item | None = None  # to be drawn before any window
    notes: list[str] = field(default_factory=list)


def make_plan(
    configured: Monitor,
    store: Store,
    request: Request,
    hooks: Hooks,
    earlier: dict[str, Account] | None = None,
) -> Plan:
    """`earlier` holds accounts as other plans would leave them, to be used in place of the store's."""
    from dpw_tasks.exact.scores.design import Design

    with store.reading() as db:
        monitor = monitors.in_force(db, configured)
    design = Design.of(monitor)
    subject = profile_subject(monitor, design) if monitor.reference.release else None
    with store.reading() as db:
        released = draws.released(db, monitor.name, subject) if subject else None
    inputs = open_inputs(monitor, design, hooks, released)
    with store.reading() as db:
        cap = Fraction(monitor.budget.epsilon)
        accounts = {
            name: (earlier or {}).get(name) or store.ledger.copy_of(db, name, cap)
            for name in datasets_of(monitor)
        }
        spent = {name: account.spending.spent for name, account in accounts.items()}
        planner = _Planner(
            Plan(inputs, request.rerun, spent, accounts), draws.claimed(db, monitor.name), subject
        )
        planner.plan.notes = [*inputs.windowed.notes, *_budget_notes(db, monitor, accounts)]
    planner.add(request, accepted=monitor is not configured)
    return planner.plan


def datasets_of(monitor: Monitor) -> list[str]:
    reference = monitor.reference
    return [monitor.dataset, *([reference.dataset] if reference.dataset and not reference.public else [])]


def require_unit(db: Connection, monitor: Monitor, dataset: str) -> None:
    if ledger.protects(db, dataset) == "person" and not monitor.data.unit:
        raise InputError(
            f"The budget of {dataset} protects people, and a run without data.unit could charge a person "
            "once for each of their rows. Set data.unit."
        )


def _budget_notes(db: Connection, monitor: Monitor, accounts: dict[str, Account]) -> list[str]:
    notes = []
    for name in accounts:
        require_unit(db, monitor, name)
        if ledger.protects(db, name) == "row" and monitor.data.unit:
            notes.append(
                f"The budget of {name} was opened without data.unit: its cap is for a row, not a person."
            )
    cap = accounts[monitor.dataset].cap
    if cap != Fraction(monitor.budget.epsilon):
        notes.append(
            f"The stored cap of {monitor.dataset} is {as_text(cap)}, and that holds, though the config says "
            f"{as_text(monitor.budget.epsilon)}. Only `dpw budget raise` changes it."
        )
    return notes


def _unfinished(what: str) -> str:
    return (
        f"An earlier run was charged for {what} and stopped before it stored anything. That charge stays "
        "spent. `dpw run --rerun` pays for a new draw."
    )


class _Planner:
    def __init__(self, plan: Plan, claimed: dict[str, bool], profile: str | None) -> None:
        self.plan, self._claimed, self._inputs = plan, claimed, plan.inputs
        self._monitor, self._windows = plan.inputs.monitor, plan.inputs.windowed.windows
        self._extents = Extents(self._monitor, self._windows)
        self._unreleased = None if plan.inputs.profile else profile

    def add(self, request: Request, accepted: bool) -> None:
        complete = [index for index, window in enumerate(self._windows) if window.complete]
        stale = self._stale(complete[-1] if complete else None)
        if request.window is not None:
            self.plan.items = [self._one(self._named(request.window))]
        elif request.every_window and complete:
            self.plan.items = [*map(self._decide, self._backlog(accepted)), *([stale] if stale else [])]
        elif stale or not complete:
            nothing = Subject(digest(["no window"]), None)
            self.plan.items = [stale or Item("insufficient", nothing, note="No window is complete yet.")]
        else:
            self.plan.items = [self._one(complete[-1])]

    def _backlog(self, accepted: bool) -> list[int]:
        """An accepted reference is for what comes after it: earlier windows are only replayed."""
        first = min(self._inputs.fixed, default=0) if accepted else 0
        return [i for i in self._inputs.auditable() if i >= first or self._replays(self._extents.subject(i))]

    def _named(self, label: str) -> int:
        try:
            index = self._inputs.windowed.index(label)
        except InputError as error:
            raise WrongWindow(str(error)) from None
        if not self._windows[index].complete:
            raise WrongWindow(f"The window {label} is not complete yet, and a window is audited only once.")
        return index

    def _one(self, index: int) -> Item:
        if index in self._inputs.fixed and not self._replays(self._extents.subject(index)):
            raise WrongWindow(
                f"The window {self._windows[index].label} holds rows of the reference. A reference may not "
                "overlap the window: choose another with --window."
            )
        return self._decide(index)

    def _replays(self, subject: Subject) -> bool:
        return not self.plan.rerun and self._claimed.get(subject.key or "", False)

    def _stale(self, newest: int | None) -> Item | None:
        max_age = self._monitor.data.max_age
        label, end = (
            (None, None) if newest is None else (self._windows[newest].label, self._windows[newest].end)
        )
        if max_age is None or (isinstance(end, datetime) and self._inputs.now - end <= max_age):
            return None
        note = "No window is complete, and data.max_age expects one."
        if isinstance(end, datetime):
            note = (
                f"The newest complete window ended at {end:%Y-%m-%d %H:%M} UTC, longer ago than data.max_age."
            )
        return Item("stale", Subject(digest(["stale", label]), label), note=note)

    def _decide(self, index: int) -> Item:
        item = Item("draw", self._extents.subject(index), index)
        if self._replays(item.subject):
            return replace(item, action="replay")
        if not self.plan.rerun and item.subject.key in self._claimed:
            return replace(item, action="refused", note=_unfinished("this window"), unfinished=True)
        if note := self._too_few_rows(index):
            return replace(item, action="insufficient", note=note)
        if not self.plan.rerun and self._unreleased in self._claimed:
            return replace(item, action="refused", note=_unfinished("the reference's release"))
        reference = self._monitor.reference
        charged = () if reference.public or reference.release else self._inputs.reference_of(index)
        charges = self._charges((index,), charged, self._monitor.test.epsilon)
        try:
            self._rehearse(index, charges)
        except OverBudget as error:
            return replace(item, action="refused", note=str(error))
        return replace(item, charges=charges)

    def _too_few_rows(self, index: int) -> str | None:
        needed, reference_rows = self._inputs.design.minimum_rows, self._inputs.reference_rows(index)
        if self._monitor.reference.lag and not self._inputs.reference_of(index):
            return "The window that reference.lag points to has no rows."
        for side, rows in (("window", self._windows[index].rows), ("reference", reference_rows)):
            if rows is not None and rows < needed:
                return f"The {side} has fewer than the {needed:,} rows that a test at this epsilon needs."
        return None

    def _charges(
        self, own: tuple[int, ...], reference: tuple[int, ...], epsilon: Decimal
    ) -> tuple[Charge, ...]:
        other = self._monitor.reference.dataset if reference else None
        # A reference's file may also be one of the table's own. Then its rows are in both budgets.
        windows = own + (self._inputs.fixed if other else reference)
        return (
            *([self._extents.charge(windows, epsilon)] if windows else []),
            *([Charge(other, Fraction(epsilon), Extent())] if other else []),
        )

    def _rehearse(self, index: int, charges: tuple[Charge, ...]) -> None:
        """A release is paid for only if a window can then be tested against it."""
        release = self._monitor.reference.release
        if release is None or self._unreleased is None:
            ledger.rehearse(charges, self.plan.accounts)
            return
        accounts = copy.deepcopy(self.plan.accounts)
        fee = self._charges((), self._inputs.reference_of(index), release.epsilon)
        ledger.rehearse(fee, accounts)
        ledger.rehearse(charges, accounts)
        self.plan.accounts = accounts
        self.plan.release = Item("draw", Subject(self._unreleased, None), index, charges=fee)
        self._unreleased = None
