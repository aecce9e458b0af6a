"""The ledger: what each dataset has spent, and what a charge adds. Writes run inside `Store.writing`."""

import copy
import functools
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection, delete, select

from dpw_tasks.errors import Fault, InputError
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import journal, moves
from dpw_tasks.store.amounts import ZERO, as_delta, as_text
from dpw_tasks.store.datasets import (
    add_entry,
    open_dataset,
    required_reason,
    terms,
    terms_as_row,
    terms_from,
    unknown,
)
from dpw_tasks.store.settings import digest, how_read
from dpw_tasks.store.spending import Extent, Spending, TableFacts
from dpw_tasks.store.tables import draws, entries, reserves, settings
from dpw_tasks.store.terms import Terms
from dpw_tasks.store.views import Budget, EntryKind


@dataclass(frozen=True)
class Charge:
    dataset: str
    amount: Fraction  # in the dataset's measure: see `Terms.amount`
    extent: Extent
    table: TableFacts = TableFacts()  # noqa: RUF009 (it is frozen)
    delta: Fraction = ZERO
    measure: Measure = Measure.PURE  # this and `per` are as the run took them to be
    per: str | None = None


class OverBudget(Exception):
    """The message says by how much."""

    def __init__(self, dataset: str, message: str) -> None:
        super().__init__(message)
        self.dataset = dataset


@dataclass
class Account:
    terms: Terms
    spending: Spending
    delta_spent: Fraction = ZERO  # deltas always add up, whichever rows they fell on
    loss: moves.Loss | None = None  # counted here, and not yet entered in the ledger

    @property
    def cap(self) -> Fraction:
        return self.terms.cap

    @property
    def spent(self) -> Fraction:
        """As an epsilon, like the cap. What is left is an amount, so that it can be divided."""
        return self.terms.epsilon(self.spending.spent)

    @property
    def left(self) -> Fraction:
        """For the most-charged row, in the latest period if there are any."""
        by_period = self.spending.by_period
        return max(self.terms.limit - (by_period[max(by_period)] if by_period else self.spending.total), ZERO)

    @property
    def delta_left(self) -> Fraction:
        return self.terms.discovery_delta - self.delta_spent

    def left_in(self, period: str, immutable: bool) -> Fraction:
        return self.terms.limit - self.spending.load(period, immutable)

    def left_for(self, charge: Charge) -> Fraction:
        """What the rows of this charge have left. A charge of the whole cap makes them the most charged."""
        extent, limit = self.spending.place(charge.extent, charge.table), self.terms.limit
        return 2 * limit - self.spending.spent_with(extent, limit)

    def add(self, kind: str, extent: Extent, amount: Fraction, delta: Fraction = ZERO) -> None:
        if kind == "link":
            self.spending.link(extent)
        elif kind == "moved":
            self.spending.lose_rows(extent)
        else:
            self.spending.add(extent, amount)
        self.delta_spent += delta


def price(charges: Sequence[Charge], accounts: dict[str, Account]) -> list[tuple[Extent, Fraction]]:
    """Where each charge would fall, and `Spending.spent_with` it. Each must be to another dataset."""
    priced = []
    for charge in charges:
        account = accounts[charge.dataset]
        promised, spending = account.terms, account.spending
        extent = spending.place(charge.extent, charge.table)
        if (promised.measure, promised.per) != (charge.measure, charge.per):
            raise InputError(
                f"The dataset {charge.dataset} has just been opened with another budget.accounting or "
                "budget.per. Nothing was spent. Run again."
            )
        if promised.per and not extent.periods:
            raise Fault("A charge names no period of its budget.")
        spent = spending.spent_with(extent, charge.amount)
        if spent > promised.limit:
            period = max(extent.periods, key=spending.periods.load, default=None)
            raise OverBudget(
                charge.dataset,
                f"This would bring the budget of {charge.dataset}{f' for {period}' * bool(period)} to "
                f"{as_text(promised.epsilon(spent))} spent, past its cap of {as_text(promised.cap)}. "
                "Nothing was spent. "
                + f"{moves.ADVICE} " * spending.adds_for_moves(extent)
                + "`dpw budget raise` sets a new cap.",
            )
        if charge.delta > account.delta_left:
            whose = "its cap" if promised.measure is Measure.PURE else "discovery's part of its cap, a total"
            raise OverBudget(
                charge.dataset,
                f"This would bring the delta of {charge.dataset} to "
                f"{as_delta(account.delta_spent + charge.delta)} spent, past {whose} of "
                f"{as_delta(promised.discovery_delta)}. Nothing was spent. "
                "`dpw budget raise --delta` sets a new cap.",
            )
        priced.append((extent, spent))
    return priced


def rehearse(charges: Sequence[Charge], accounts: dict[str, Account]) -> None:
    """Charge copies of the accounts, by the same rule as the real ones."""
    for charge, (extent, _) in zip(charges, price(charges, accounts), strict=True):
        accounts[charge.dataset].add("audit", extent, charge.amount, charge.delta)


class Ledger:
    """Remembers the entries that it has summed, so that each is read once.

    A restored store gives its ids to other entries, so a sum holds only while its last entry is as it was.
    """

    def __init__(self) -> None:
        self._summed: dict[str, tuple[int, object, Account]] = {}
        self._guard = threading.Lock()

    def copy_of(self, db: Connection, dataset: str) -> Account | None:
        with self._guard:
            return copy.deepcopy(self._account(db, dataset))

    def left(self, db: Connection, dataset: str) -> tuple[Terms, Fraction]:
        """As `Account.left`, without the copy."""
        with self._guard:
            account = self._account(db, dataset) or unknown(dataset)
            return account.terms, account.left

    def observe(self, db: Connection, dataset: str, table: TableFacts, **facts: Any) -> None:
        """Note the table's row counts. If a charged window has lost rows, enter that."""
        with self._guard:
            self._observed(db, dataset, table, facts)

    def charge(self, db: Connection, charges: Sequence[Charge], kind: EntryKind, **facts: Any) -> Grant:
        """Add all of the charges, or raise `OverBudget`. Use the grant only once they are committed."""
        journal.require_current(db)
        with self._guard:
            # Another monitor may have charged the same table, in another state, since this run began.
            whose = {"monitor": facts.get("monitor")}
            accounts = {each.dataset: self._observed(db, each.dataset, each.table, whose) for each in charges}
            priced = price(charges, accounts)
        (measure,) = {account.terms.measure for account in accounts.values()}
        for charge, (extent, spent) in zip(charges, priced, strict=True):
            promised = accounts[charge.dataset].terms
            amounts = {
                "epsilon": promised.epsilon(charge.amount),
                "rho": charge.amount if measure is Measure.ZCDP else None,
                "delta": charge.delta or None,
                "spent": promised.epsilon(spent),
            }
            add_entry(db, charge.dataset, kind, extent=extent.stored, **amounts, **facts)
        return Grant(min(each.amount for each in charges), min(each.delta for each in charges), measure)

    def budget(self, db: Connection, dataset: str, monitors: list[str], behind: bool) -> Budget:
        account = self.copy_of(db, dataset) or unknown(dataset)
        promised, spending = account.terms, account.spending
        periods = {period: promised.epsilon(spent) for period, spent in sorted(spending.by_period.items())}
        return Budget(
            dataset=dataset,
            monitors=monitors,
            **terms_as_row(promised),
            spent=account.spent,
            left=max(promised.cap - next(reversed(periods.values()), account.spent), ZERO),
            delta_spent=account.delta_spent,
            rho=spending.spent if promised.measure is Measure.ZCDP else None,
            periods=periods,
            total=promised.epsilon(spending.total),
            immutable=spending.immutable,
            behind=behind,
        )

    def reconcile(self, db: Connection, reason: str) -> Counter[str]:
        """Enter again what this machine has seen and the store has lost. Returns each dataset's charges."""
        lost, entered = journal.missing(db), Counter[str]()
        accounts = {name: self.copy_of(db, name) for name in {seen.dataset for seen in lost}}
        for seen in lost:
            promised, account = terms_from(seen.terms), accounts[seen.dataset]
            if account is None:
                open_dataset(db, seen.dataset, promised, seen.entry["monitor"])
                account = accounts[seen.dataset] = Account(promised, Spending())
            if replace(promised, cap=account.cap, delta_cap=account.terms.delta_cap) != account.terms:
                raise InputError(
                    f"The dataset {seen.dataset} has been opened again with another data.unit, "
                    "data.hide_membership, budget.accounting or budget.per, so its lost charges cannot be "
                    "added to it. Nothing was changed."
                )
            if seen.dataset not in entered:
                add_entry(db, seen.dataset, "reconcile", reason=required_reason(reason))
            amounts = {
                key: Fraction(seen.entry[key]) for key in ("epsilon", "rho", "delta") if seen.entry[key]
            }
            amount, extent = amounts.get("rho", amounts["epsilon"]), Extent(**seen.entry["extent"])
            account.add(seen.entry["kind"], extent, amount)
            again = {"made_at": seen.made_at, "spent": account.spent, "reason": "lost, and entered again"}
            facts: dict[str, Any] = seen.entry | amounts | again
            entry = add_entry(db, seen.dataset, **facts)
            moves.recall(db, seen.dataset, extent, seen.entry["window_label"], entry)
            entered[seen.dataset] += bool(amount)
        if lost:
            db.execute(delete(reserves))  # the lost runs may have spent them
        journal.require_current(db)
        return entered

    def _observed(self, db: Connection, dataset: str, table: TableFacts, facts: dict[str, Any]) -> Account:
        account = self._account(db, dataset) or unknown(dataset)
        if loss := moves.find(db, dataset, table, account.spending):
            add_entry(db, dataset, "moved", extent=loss.extent.stored, reason=loss.reason, **facts)
            # A row that has moved into a window was never charged for that window's reserve.
            charged = select(entries.c.monitor).where(entries.c.dataset == dataset)
            kept = select(draws.c.id).where(draws.c.monitor.in_(charged))
            db.execute(delete(reserves).where(reserves.c.draw.in_(kept)))
            account = copy.deepcopy(account)
            account.spending.lose_rows(loss.extent)
        moves.remember(db, dataset, table, account.spending, afresh=bool(loss))
        return account

    def _account(self, db: Connection, dataset: str) -> Account | None:
        opened = terms(db, dataset)
        if opened is None:
            return None
        last, stamp, account = self._summed.pop(dataset, (0, None, None))
        if account is None or stamp != _stamp(db, last):
            last, account = 0, Account(opened, Spending())
        newer = (
            select(*entries.c["id", "kind", "extent", "epsilon", "rho", "delta", "settings"])
            .where(entries.c.dataset == dataset, entries.c.id > last, entries.c.extent.is_not(None))
            .order_by(entries.c.id)
        )

        @functools.cache
        def sourceless(axis: str, key: str) -> str:
            body = db.execute(select(settings.c.body).filter_by(digest=key)).scalar_one()
            return digest([axis, how_read(body)])

        for entry in db.execute(newer).all():
            extent, last = Extent.model_validate(entry.extent), entry.id
            account.add(entry.kind, extent, entry.rho or entry.epsilon, entry.delta or ZERO)
            if extent.axis and not extent.sources and entry.settings:
                account.spending.offer(extent.axis, sourceless(extent.axis, entry.settings))
        account.terms = opened
        self._summed[dataset] = last, _stamp(db, last), account
        return account


def _stamp(db: Connection, entry: int) -> object:
    """A charge that was entered again keeps its time, and gets another reason."""
    return db.execute(select(*entries.c["made_at", "reason", "spent"]).filter_by(id=entry)).first()
