"""Opening a monitor's budgets, and what its owner should know about them."""

from fractions import Fraction
from typing import Any

from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.engine.charges import Pricing, datasets_of
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store, ledger
from dpw_tasks.store.amounts import as_delta, as_text
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.ledger import Account, Terms
from dpw_tasks.store.settings import Settings

NEAR_END = Fraction(1, 5)  # of the cap


def _terms_of(monitor: Monitor) -> Terms:
    """Those of a dataset that this monitor opens."""
    budget, data = monitor.budget, monitor.data
    return Terms(
        Fraction(budget.epsilon),
        "person" if data.unit else "row",
        data.hide_membership,
        Fraction(budget.delta),
    )


def copy_accounts(
    store: Store, monitor: Monitor, earlier: dict[str, Account] | None = None
) -> dict[str, Account]:
    """To rehearse charges on. Those in `earlier` are used in place of the store's."""
    asked = _terms_of(monitor)
    with store.reading() as db:
        require_promise(db, monitor)
        return {
            name: (earlier or {}).get(name) or store.ledger.copy_of(db, name, asked.cap, asked.delta_cap)
            for name in datasets_of(monitor)
        }


def require_promise(db: Connection, monitor: Monitor) -> None:
    """Raise InputError if the monitor would protect less than one of its datasets promises."""
    data, charged = monitor.data, datasets_of(monitor)
    for name in dict.fromkeys([*charged, monitor.reference.dataset or monitor.dataset]):
        opened = ledger.terms(db, name)
        if opened and opened.hides_membership and not data.hide_membership:
            raise InputError(
                f"The dataset {name} hides who is in the table, and a monitor without data.hide_membership "
                "would show its exact row counts and windows. Set data.hide_membership: true."
            )
        if opened and opened.protects == "person" and not data.unit and name in charged:
            raise InputError(
                f"The budget of {name} protects people, and a run without data.unit could charge a person "
                "once for each of their rows. Set data.unit."
            )


def open_budgets(db: Connection, monitor: Monitor) -> list[str]:
    """Open those of the monitor's budgets that are new. Returns what to announce."""
    require_promise(db, monitor)  # another monitor may have opened one since this one planned
    asked = _terms_of(monitor)
    words = f"epsilon {as_text(asked.cap)} a {asked.protects}"
    words += f", and delta {as_delta(asked.delta_cap)}" if asked.delta_cap else ""
    words += ". It hides who is in the table" if asked.hides_membership else ""
    return [
        f"Opened a new budget for the dataset {name}: {words}."
        for name in datasets_of(monitor)
        if ledger.open_dataset(db, name, asked, monitor.name)
    ]


def budget_notes(db: Connection, monitor: Monitor, accounts: dict[str, Account]) -> list[str]:
    """Where what the store promises is not what the config says."""
    notes, asked = [], _terms_of(monitor)
    for name in accounts:
        opened = ledger.terms(db, name) or asked
        if opened.protects == "row" and monitor.data.unit:
            notes.append(
                f"The budget of {name} was opened without data.unit: its cap is for a row, not a person."
            )
        if asked.hides_membership and not opened.hides_membership:
            notes.append(
                f"The dataset {name} was opened without data.hide_membership, so earlier or other monitors "
                "show its row counts and windows. This one adds none, but the dataset keeps the weaker "
                "promise."
            )
    own = accounts[monitor.dataset]
    for what, stored, written, words in (
        ("cap", own.cap, asked.cap, as_text),
        ("cap on the delta", own.delta_cap, asked.delta_cap, as_delta),
    ):
        if stored != written:
            notes.append(
                f"The stored {what} of {monitor.dataset} is {words(stored)}, and that holds, though the "
                f"config says {words(written)}. Only `dpw budget raise` changes it."
            )
    return notes


def windowing(settings: dict[str, Any]) -> tuple[object, ...]:
    """What two sources must share for their windows to be comparable at all."""
    by, unit = settings["data"].get("window"), settings["data"].get("unit")
    if by is None:
        return ()
    timed = WindowSettings(column=by["column"], every=by.get("every")).timed
    limit = unit and unit.get("max_windows", "all")
    return fold(by["column"]), "every" in by, timed, by.get("timezone"), limit


def earlier_source(
    db: Connection, monitor: Monitor, dataset: str, axis: str | None
) -> tuple[str, str] | None:
    """The axis that a table may have moved from, and its place in words. `axis` is the table's own."""
    own = windowing(Settings(monitor).body)
    for other, settings in ledger.last_axes(db, dataset, monitor.name):
        if other != axis and windowing(settings) == own:
            return other, settings["data"].get("path", "a query")
    return None


def new_source_note(db: Connection, monitor: Monitor, extents: Extents, account: Account) -> str | None:
    if account.spending.axis_of(extents.sources, extents.facts):
        return None
    return earlier_source(db, monitor, monitor.dataset, None) and (
        f"This source, or this way of reading it, is new to the budget of {monitor.dataset}, so its charges "
        "add to the earlier ones. If it is the same table, with each row in the window that it had, say so "
        "with `dpw budget link CONFIG --reason TEXT`."
    )


def warnings(db: Connection, pricing: Pricing, alarming: bool) -> list[str]:
    """For each budget near its end. Only one that every run draws on is `alarming`."""
    found, epsilon = [], Fraction(pricing.monitor.test.epsilon)
    for name in datasets_of(pricing.monitor):
        cap, spent = ledger.balance(db, name) or ledger.unknown(name)
        left = cap - spent
        state = f"{as_text(left)} of {as_text(cap)} is left"
        if pricing.drains(name) and (left <= NEAR_END * cap or left < 2 * epsilon):
            runs = {0: "no more runs", 1: "one more run"}.get(left // epsilon, f"{left // epsilon} more runs")
            found.append(
                f"The budget of {name} is near its end: {state}, enough for {runs}. "
                "`dpw budget raise` sets a new cap."
            )
        elif left <= NEAR_END * cap and not alarming:
            found.append(
                f"The budget of {name} is near its end for rows already tested: {state}. "
                "Rows of new windows start with the whole of it."
            )
    return found
