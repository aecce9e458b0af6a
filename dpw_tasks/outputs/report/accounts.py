"""The ledger, for a privacy officer: what was spent on what, who decided what, and what is public."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, pairwise

from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.monitor import MonitorView
from dpw_tasks.outputs.report.settings import Settings
from dpw_tasks.store import Budget, Entry
from dpw_tasks.store.amounts import as_delta

ANOTHER_MONITOR = "another monitor"

# What each kind of charge pays for.
_PURPOSES = {
    "audit": "Audits",
    "rerun": "Windows audited again",
    "release": "Noised summaries of a reference",
    "pool": "Tests of several windows together, paid for by their audits",
    "count": "Noised counts of windows' rows",
    "discover": "Discovery of bounds and categories",
}
# The kinds of entry that a person asked for.
_DECISIONS = {
    "open": "Budget opened",
    "raise": "Cap raised",
    "rerun": "Window audited again",
    "release": "Reference summarised, with noise",
    "discover": "Bounds and categories discovered",
    "accept": "Reference accepted",
    "link": "Declared that the table had only been moved or converted",
    "moved": "Rows may have changed window, so later charges add",
    "reconcile": "Charges that the store had lost were entered again",
}


@dataclass(frozen=True)
class Expense:
    """One monitor's charges of one kind and size."""

    monitor: str
    purpose: str
    epsilon: Decimal  # of each
    charges: int
    unfinished: int
    windows: str
    added: Decimal  # to the total of the most-charged row
    why: str  # that is, or is not, the sum of the charges


@dataclass(frozen=True)
class Decision:
    entry: Entry
    monitor: str | None
    what: str


@dataclass(frozen=True)
class PublicReference:
    name: str
    monitor: str
    dataset: str
    at: datetime  # when the store first learnt of it
    who: str | None
    standing: str  # whether it is still the reference


@dataclass(frozen=True, eq=False)
class Account:
    """A dataset's ledger. Monitors that are not on the page still count in it, but are not named."""

    budget: Budget
    entries: list[Entry]
    shown: Collection[str]

    def name_of(self, monitor: str | None) -> str:
        return monitor if monitor and monitor in self.shown else ANOTHER_MONITOR

    def _why(self, added: Decimal, in_all: Decimal, charges: int) -> str:
        budget = self.budget
        if added >= in_all:
            return f"each may fall on the same {budget.protects}" if charges > 1 and in_all else ""
        reasons = (
            budget.protects == "row" and "charges to different rows do not add up",
            len(budget.periods) > 1 and f"each {budget.period} has a total of its own",
            budget.accounting == "zcdp" and "under zCDP, charges add up to less than their sum",
        )
        return (
            "; ".join(each for each in reasons if isinstance(each, str)) or "a person is kept in few windows"
        )

    @cached_property
    def expenses(self) -> list[Expense]:
        groups: dict[tuple[str, str, Decimal], list[tuple[Entry, Decimal]]] = defaultdict(list)
        spent = accumulate((entry.spent for entry in self.entries), max, initial=Decimal(0))  # in any period
        for entry, (before, after) in zip(self.entries, pairwise(spent), strict=True):
            if entry.epsilon or entry.kind in _PURPOSES:
                key = self.name_of(entry.monitor), entry.kind, entry.epsilon
                groups[key].append((entry, after - before))
        return [
            Expense(
                monitor,
                _PURPOSES.get(kind, kind.capitalize()),
                epsilon,
                len(charges),
                sum(entry.unfinished for entry, _ in charges),
                text.span([entry.window for entry, _ in charges if entry.window]),
                added := sum((each for _, each in charges), Decimal(0)),
                self._why(added, epsilon * len(charges), len(charges)),
            )
            for (monitor, kind, epsilon), charges in sorted(groups.items())
        ]

    @cached_property
    def decisions(self) -> list[Decision]:
        """Newest first."""
        return [
            Decision(entry, entry.monitor and self.name_of(entry.monitor), _decided(entry, before))
            for before, entry in pairwise([self.entries[0], *self.entries])
            if entry.kind in ("open", "raise", "discover", "moved", "reconcile")
            or (entry.kind in _DECISIONS and entry.monitor in self.shown)
        ][::-1]

    @property
    def has_history(self) -> bool:
        """Whether a chart would say more than the meter does."""
        return len({(entry.spent, entry.cap) for entry in self.entries}) > 2

    @property
    def plot(self) -> drawing.Plot:
        return drawing.Plot(float(self.budget.cap))


def _decided(entry: Entry, before: Entry) -> str:
    words, cap, delta_cap = _DECISIONS[entry.kind], text.amount(entry.cap), as_delta(entry.delta_cap)
    if entry.kind == "open":
        return f"{words} with a cap of {cap}" + f", and of {delta_cap} on delta" * bool(entry.delta_cap)
    if entry.kind == "raise":
        raised = [f"from {text.amount(before.cap)} to {cap}"] * (entry.cap != before.cap)
        if entry.delta_cap != before.delta_cap:
            raised.append(f"on delta from {as_delta(before.delta_cap)} to {delta_cap}")
        return f"{words} {', and '.join(raised)}"
    if entry.kind == "accept" and entry.settings:
        if (settings := Settings(entry.settings)).learns:
            return f"Change accepted as usual, from window {entry.window} on"
        return f"{words}: {settings.reference_words}"
    subject = f": {entry.window}" if entry.window else ""
    cost = f"epsilon {text.amount(entry.epsilon)}" + f" and delta {as_delta(entry.delta)}" * bool(entry.delta)
    return f"{words}{subject}, for {cost}" if entry.epsilon else words


def public_references(accounts: Iterable[Account], monitors: Iterable[MonitorView]) -> list[PublicReference]:
    """Every reference that was ever declared public, oldest first. What was once public stays so."""
    by_name = {monitor.name: monitor for monitor in monitors}
    found: dict[tuple[str, str, str], PublicReference] = {}

    def add(settings: Settings, monitor: str, dataset: str, at: datetime, who: str | None) -> None:
        if settings.reference_is_public:
            name = settings.reference_name
            current = by_name[monitor].settings if monitor in by_name else None
            in_force = current and current.reference_is_public and current.reference_name == name
            standing = "in force" if in_force else "replaced" if current else ""
            found.setdefault(
                (name, monitor, dataset), PublicReference(name, monitor, dataset, at, who, standing)
            )

    for account in accounts:
        for entry in account.entries:
            if entry.settings:
                add(
                    Settings(entry.settings),
                    account.name_of(entry.monitor),
                    entry.dataset,
                    entry.at,
                    entry.who,
                )
    for monitor in by_name.values():
        add(
            Settings(monitor.state.settings),
            monitor.name,
            monitor.state.dataset,
            monitor.state.last_run_at,
            None,
        )
    return sorted(found.values(), key=lambda reference: reference.at)
