"""Decide, from public facts and the ledger, what becomes of each window. Nothing is written."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from dpw_tasks.config import Monitor
from dpw_tasks.engine import budgets
from dpw_tasks.engine.changes import Changes, find_changes
from dpw_tasks.engine.counts import Count, Counts
from dpw_tasks.engine.freshness import Freshness, freshness
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.inputs import Inputs, OpenTable, open_inputs, open_with_counts, release_key
from dpw_tasks.engine.late_labels import due_again
from dpw_tasks.engine.usual_volume import UsualVolume
from dpw_tasks.engine.volume import VolumeCheck
from dpw_tasks.errors import InputError
from dpw_tasks.results import Change
from dpw_tasks.store import Store, draws, ledger, window_files
from dpw_tasks.store.draws import Claim, WindowKey
from dpw_tasks.store.ledger import Account, Charge, OverBudget
from dpw_tasks.store.settings import digest
from dpw_tasks.windows import Window

# `reserve` is for a window that is too small to test alone: it is charged, and all of that kept for a pool.
Action = Literal["draw", "reserve", "replay", "refused", "insufficient", "stale"]


class WrongWindow(InputError):
    """A slip on the command line, and no sign that the monitor is broken."""


@dataclass(frozen=True)
class AuditRequest:
    every_window: bool
    window: str | None = None
    rerun: bool = False

    @property
    def planner(self) -> "type[Planner]":
        return Planner


@dataclass(frozen=True)
class Item:
    """One result to come."""

    action: Action
    window: WindowKey
    index: int | None = None  # among the windows that have rows
    note: str | None = None
    charges: tuple[Charge, ...] = ()
    unfinished: bool = False  # charged by a run that never stored its result
    refused_by: str | None = None  # the dataset whose cap it would pass
    changed: str | None = None  # why the window's earlier verdict does not hold
    volume: Change | None = None
    cut_short: bool = False  # it is the last window of an extract, so too few rows are no fault
    precedes: int | None = None  # for a window with no rows, the next one that has some
    first_draw: int | None = None  # if its model alone is measured again, the draw whose other findings stand


@dataclass
class Plan:
    inputs: Inputs
    rerun: bool
    spent: dict[str, Fraction]  # of each dataset, before the plan
    accounts: dict[str, Account]  # as they would stand after the plan
    claimed: dict[str, Claim]
    attempts: dict[str | None, int]  # at each key so far
    changes: Changes
    notes: list[str]
    counts: Counts  # while it waits for any, it takes each window that was never counted to be large enough
    items: list[Item] = field(default_factory=list)  # for one window, that one is the last
    unreadable: dict[str | None, str] = field(default_factory=dict)  # why, for windows that a backfill skips
    release: Item | None = None  # to be drawn before any window
    labels_due: dict[int, int] = field(default_factory=dict)  # by window, the draw that awaited them
    shown_last: int | None = None  # the window that a gate names, which may not be its newest

    @property
    def skipped(self) -> str:
        labels, cause = list(map(str, self.unreadable)), next(iter(self.unreadable.values()))
        return (
            f"{cause}\nWindows that cannot be audited: {', '.join(labels[:6])}{', ...' * (len(labels) > 6)}."
        )


def make_plan(
    configured: Monitor,
    store: Store,
    request: AuditRequest,
    hooks: Hooks,
    earlier: dict[str, Account] | None = None,
    table: OpenTable | None = None,
) -> Plan:
    """`earlier` holds accounts as other plans would leave them, to be used in place of the store's."""
    table = table or open_with_counts(configured, store, hooks, recount=request.rerun)
    inputs = open_inputs(configured, store, hooks, table)
    monitor, accounts = inputs.monitor, budgets.copy_accounts(store, inputs.monitor, earlier, inputs.extents)
    spent = {name: account.spent for name, account in accounts.items()}
    notes = [*inputs.notes, *budgets.budget_notes(configured, accounts)]
    with store.reading() as db:
        claimed = draws.claims(db, monitor.name, inputs.source, of_frame=bool(monitor.data.frame))
        attempts = draws.last_attempts(db, monitor.name)
        seen = window_files.last_seen(db, monitor.name, inputs.source)
        labels_due = due_again(db, inputs, claimed)
        new_source = budgets.new_source_note(db, monitor, inputs.extents, accounts[monitor.dataset])
    changes = find_changes(inputs, claimed, seen)
    plan = Plan(inputs, request.rerun, spent, accounts, claimed, attempts, changes, notes, Counts(inputs))
    plan.labels_due = {} if request.rerun else labels_due
    request.planner(plan, new_source, _volume_check(store, inputs)).add(request)
    if new_source and any(item.charges for item in plan.items):
        plan.notes.append(new_source)
    return plan


def _volume_check(store: Store, inputs: Inputs) -> VolumeCheck | UsualVolume | None:
    monitor, alpha = inputs.monitor, inputs.design.volume_alpha
    if monitor.volume is None:
        return None
    if monitor.reference.history:
        return UsualVolume(store, inputs)
    return VolumeCheck(
        monitor, alpha, inputs.series, inputs.reference.own_windows(), bool(inputs.acceptances)
    )


def _unfinished(what: str) -> str:
    return (
        f"An earlier run was charged for {what} and stopped before it stored anything. That charge stays "
        "spent. `dpw run --rerun` audits the window again, for a second charge."
    )


def stale_item(age: Freshness) -> Item | None:
    key = WindowKey(digest(["stale", age.newest]), age.newest)
    return Item("stale", key, note=age.stale) if age.stale else None


def item_of_no_window(note: str) -> Item:
    return Item("insufficient", WindowKey(digest(["no window"]), None), note=note)


class Planner:
    def __init__(
        self, plan: Plan, advice_if_refused: str | None, volume: VolumeCheck | UsualVolume | None
    ) -> None:
        self.plan, self._advice, inputs = plan, advice_if_refused, plan.inputs
        self._inputs, self._monitor, self._reference = inputs, inputs.monitor, inputs.reference
        self._series, self._windows = inputs.series, inputs.windowed.windows
        unreleased = self._monitor.reference.release and not self._reference.summary
        if unreleased:
            inputs.design.require_releasable()
        lacking = [inputs.design.definitions[part] for part in inputs.design.unreleased(inputs.released)]
        self._unreleased = digest([release_key(self._monitor), lacking]) if unreleased else None
        self._changed = {i: why for i, why in plan.changes.reasons.items() if self._windows[i].complete}
        self._volume = volume

    def add(self, request: AuditRequest) -> None:
        complete = [index for index, window in enumerate(self._windows) if window.complete]
        if request.window is not None:
            self.plan.items = [self._named(request.window)]
            self._add_changed()
            return
        age = freshness(self._inputs, complete)
        stale = stale_item(age)
        if request.every_window and complete:
            self.plan.items = [*self._backlog(), *([stale] if stale else [])]
        elif stale or not complete:
            self.plan.items = [stale or item_of_no_window("No window is complete yet.")]
        else:
            self.plan.items = list(self._latest(complete))
        if not request.every_window:
            self._add_changed()
        with suppress(OverBudget):
            self._rehearse(self.plan.counts.of_windows(age.doubtful))

    def _backlog(self) -> Iterator[Item]:
        """An accepted reference is for what comes after it: no earlier window gets its first test."""
        first = min(self._reference.overlap, default=0) if self._inputs.acceptances else 0
        auditable = set(self._inputs.auditable())
        for index in range(len(self._windows)):
            yield from self._missing_before(index)
            changed = index in self._changed and index not in self._reference.overlap
            if changed or (index in auditable and (index >= first or self._replays(index))):
                yield from self._readable([index])

    def _readable(self, indexes: Iterable[int]) -> Iterator[Item]:
        for index in indexes:
            try:
                yield self._decide(index)
            except InputError as error:
                self.plan.unreadable[self._windows[index].label] = str(error)

    def _add_changed(self) -> None:
        """The table's other windows that are due again. They are shown first, but are paid for last."""
        if not self._monitor.data.frame:
            others = {*self._changed, *self.plan.labels_due} - {item.index for item in self.plan.items}
            self.plan.items[:0] = list(self._readable(sorted(others)))

    def _latest(self, complete: list[int]) -> Iterator[Item]:
        """The latest window, and those next to it that are missing, which no other run would come to."""
        index, series = complete[-1], self._series
        regular = series.previous(index) if index in series.strays else None
        if (
            regular is not None
            and regular not in self._reference.overlap
            and self._reference.reaches(regular)
        ):
            # A tiny window that is due next counts as the latest, once the one before it has a result.
            if not (series.is_due(index) and (self._volume or self._replays(regular))):
                self.plan.notes.append(
                    f"The window {self._windows[index].label} looks like stray rows, so it is not taken "
                    "for the latest."
                )
                index = regular
            elif not self._replays(regular):
                yield self._decide(regular)
        yield from self._missing_before(index)
        after = list(self._missing_before(complete[-1] + 1)) if complete[-1] + 1 < len(self._windows) else []
        if not (after and index in self._reference.overlap):
            yield self._one(index)
        yield from after

    def _named(self, label: str) -> Item:
        try:
            index = self._inputs.windowed.index(label)
        except InputError as error:
            window = self._series.named(label) if self._volume else None
            for index in range(len(self._windows)) if window else ():
                for item in self._missing_before(index):
                    if window and item.window.label == window.label:
                        return item
            raise WrongWindow(str(error)) from None
        if not self._windows[index].complete:
            raise WrongWindow(f"The window {label} is not complete yet. Audit it once it has ended.")
        return self._one(index)

    def _one(self, index: int) -> Item:
        if index in self._reference.overlap and not self._replays(index):
            raise WrongWindow(
                f"The window {self._windows[index].label} holds rows of the reference. A reference may not "
                "overlap the window: choose another with --window."
            )
        return self._decide(index)

    def _replays(self, index: int) -> bool:
        claim = self.plan.claimed.get(self._inputs.keys[index].key or "")
        return bool(claim and claim.rows is not None) and not (self.plan.rerun or index in self._changed)

    def _missing_before(self, index: int) -> Iterator[Item]:
        """Only since the reference. A window that was audited before its rows were deleted is not missing."""
        yield from self._short_after_all(index)
        if self._volume and index > max(self._reference.overlap, default=0):
            for window in self._series.gap_before(index):
                missing = self._inputs.extents.key_of(window)
                if missing.key not in self.plan.claimed and (change := self._volume_of(window, index)):
                    yield Item("insufficient", missing, volume=change, precedes=index)

    def _short_after_all(self, index: int) -> Iterator[Item]:
        """A short window is excused while it is the table's last. Once later ones come, it alarms."""
        before, check = self._series.previous(index), self._volume
        if before is None or not isinstance(check, UsualVolume) or not self._replays(before):
            return
        if self._windows[before].label in check.excused and (
            change := check.change(self._windows[before], before)
        ):
            yield Item("insufficient", self._inputs.keys[before], volume=change, precedes=index)

    def _volume_of(self, window: Window, index: int) -> Change | None:
        due = window.complete and self._series.is_due(index)
        return self._volume.change(window, index) if self._volume and due else None

    def _decide(self, index: int) -> Item:
        item, rerun = Item("draw", self._inputs.keys[index], index), self.plan.rerun
        if self._replays(index):
            return (
                self._with_labels(item, index)
                if index in self.plan.labels_due
                else replace(item, action="replay")
            )
        self._inputs.require_readable(index)
        volume = self._volume_of(self._windows[index], index)
        item = replace(item, volume=volume, changed=self._changed.get(index))
        if isinstance(self._volume, UsualVolume):
            item = replace(item, cut_short=self._volume.is_cut_short(self._windows[index]))
        if not (rerun or item.changed) and item.window.key in self.plan.claimed:
            return replace(item, action="refused", note=_unfinished("this window"), unfinished=True)
        if note := self._too_few_rows(index):
            item = replace(item, action="insufficient", note=note)
            if self._can_be_pooled(index):
                item = replace(
                    item, action="reserve", note=f"{note} It will be tested together with the next windows."
                )
        if item.action != "insufficient" and not rerun and self._unreleased in self.plan.claimed:
            return replace(item, action="refused", note=_unfinished("the reference's release"))
        try:
            return replace(item, charges=self._pay_for(index, tested=item.action != "insufficient"))
        except OverBudget as error:
            self._count_ahead(index)
            note = " ".join(filter(None, (str(error), self._advice)))
            if self._inputs.is_fresh(self._inputs.windowed, index):
                note = note.replace("Nothing was spent.", "Only the window's count was paid for.")
            return replace(item, action="refused", note=note, refused_by=error.dataset)

    def _with_labels(self, item: Item, index: int) -> Item:
        """If the model cannot be measured again, the window's earlier result still stands."""
        self._inputs.require_readable(index)
        if self._too_few_rows(index) or self._unreleased in self.plan.claimed:
            return replace(item, action="replay")
        item = replace(item, first_draw=self.plan.labels_due[index])
        try:
            return replace(item, charges=self._pay_for(index, tested=True))
        except OverBudget as error:
            note = f"Its labels are due, but the model cannot be measured again. {error}"
            return replace(item, action="refused", note=note, refused_by=error.dataset)

    def _count_ahead(self, index: int) -> None:
        """Count a refused window too, since an earlier one may prove too small and free its budget.

        Each freed budget forces a new plan. Doubling the windows that are counted in each round keeps the
        rounds few. With `unit` only what is needed is counted, because every count charges the same people.
        """
        counts = self.plan.counts
        if not self._monitor.data.unit and 0 < len(counts.own) < len(self._inputs.table.fresh):
            with suppress(OverBudget):
                self._rehearse(counts.of_windows([index]))

    def _too_few_rows(self, index: int) -> str | None:
        needed, reference_rows = self._inputs.design.minimum_rows, self._reference_rows(index)
        hidden = self._monitor.data.hide_membership
        if self._monitor.reference.lag and not (
            self._reference.windows_for(index) if hidden else reference_rows
        ):
            return "The window that reference.lag points to has no rows."
        for side, rows in (
            ("window", self._inputs.windowed.sample_rows([index])),
            ("reference", reference_rows),
        ):
            if rows is not None and rows < needed:
                need = f"the {needed:,} rows that a test at this epsilon needs"
                if hidden:
                    return (
                        f"By its noised count, the {side} may lack {need}. If rows come later, use --rerun."
                    )
                return f"The {side} has fewer than {need}."
        return None

    def _reference_rows(self, index: int) -> int | None:
        """An old count of a private reference settles no new window: it may have been low by chance."""
        inputs, table = self._inputs, self._reference.table
        new = not self._windows[index].counted or inputs.is_fresh(inputs.windowed, index)
        compared = self._reference.windows_for(index) if new and not self._monitor.reference.public else ()
        if table and any(self.plan.counts.is_due(table, each, afresh=True) for each in compared):
            return None
        return self._reference.rows_for(index)

    def _can_be_pooled(self, index: int) -> bool:
        """A noised count has no say: windows that were chosen by theirs would seem larger than they are."""
        reference_rows = self._reference_rows(index)
        return (
            self._monitor.test.cumulative
            and not self.plan.rerun
            and (self._windows[index].rows > 0 or self._monitor.data.hide_membership)
            and index not in self._series.strays
            and (reference_rows is None or reference_rows >= self._inputs.design.minimum_rows)
        )

    def _pay_for(self, index: int, tested: bool) -> tuple[Charge, ...]:
        """The test's own charges. Counts and a release are paid for only if the test can then be."""
        pricing, counts = self._inputs.pricing, self.plan.counts.of_windows([index], afresh=tested)
        if tested or (self._volume and not self._monitor.reference.release):
            counts += self.plan.counts.of_reference(index, afresh=tested)
        if not tested:
            self._rehearse(counts)
            return ()
        whole = self._inputs.charges(index)
        charges = pricing.after_counts(whole)
        if self._unreleased is None:
            self._rehearse(counts, charges, within=whole)
            return charges
        fee = pricing.after_counts(pricing.release(self._reference.windows_for(index)))
        self._rehearse(counts, fee, charges)
        self.plan.release = Item("draw", WindowKey(self._unreleased, None), index, charges=fee)
        self._unreleased = None
        return charges

    def _rehearse(
        self, counts: list[Count], *steps: tuple[Charge, ...], within: tuple[Charge, ...] = ()
    ) -> None:
        """All of them, or none. `within` is no less than their sum: if it fits, no copy is needed."""
        steps, accounts = (*(count.charges for count in counts), *steps), self.plan.accounts
        if len(steps) > 1 and not (within and _fits(within, accounts)):
            if within and not _fits(steps[-1], accounts):
                ledger.price(within, accounts)  # raises here, before the slow copy below
            accounts = copy.deepcopy(accounts)
        for charges in steps:
            ledger.rehearse(charges, accounts)
        self.plan.accounts = accounts
        self.plan.counts.add(counts)


def _fits(charges: tuple[Charge, ...], accounts: dict[str, Account]) -> bool:
    with suppress(OverBudget):
        return bool(ledger.price(charges, accounts))
    return False
