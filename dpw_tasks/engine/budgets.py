"""Opening a monitor's budgets, and what its owner should know about them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.engine import pacing
from dpw_tasks.engine.charges import Pricing, datasets_of, rereads_reference
from dpw_tasks.errors import InputError
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.store import Store, datasets, journal, moves
from dpw_tasks.store.amounts import as_decimal, as_delta, as_text
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.ledger import Account
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.spending import Spending
from dpw_tasks.store.terms import PERIOD_NAMES, Terms
from dpw_tasks.windows import Window

NEAR_END = Fraction(1, 5)  # of the cap


def require_support(monitor: Monitor) -> None:
    """Raise InputError for keys that cannot work with `budget.per` or `test.epsilon: auto`."""
    data, reference = monitor.data, monitor.reference
    if monitor.budget.per:
        per = f"The budget of {monitor.dataset} is for each {PERIOD_NAMES[monitor.budget.per]} (budget.per)"
        if not (data.window and data.window.timed):
            raise InputError(f"{per}, so it needs windows of time. Set data.window.every, such as 1d.")
        if reference.path and not reference.public:
            raise InputError(f"{per}, and the rows of a private reference.path lie in none. Name windows.")
        if data.unit and data.unit.max_windows:
            raise InputError(f"{per}, which takes the place of data.unit.max_windows. Remove that.")
    if not monitor.test.is_auto:
        return
    if data.window is None:
        raise InputError("test.epsilon: auto shares the budget among windows. Set data.window, or a number.")
    if data.unit and not monitor.budget.per:
        raise InputError(
            f"test.epsilon: auto with data.unit needs budget.per, such as 1y, from when the dataset "
            f"{monitor.dataset} is opened. Without a period, a person's windows have no end."
        )
    if rereads_reference(monitor):
        raise InputError(
            "test.epsilon: auto cannot pace a private reference that every audit charges again. Pay for it "
            "once with reference.release (or `dpw accept --release`), or use reference.history."
        )


def with_accounting(db: Connection, monitor: Monitor) -> Monitor:
    """The monitor, with the accounting and the period that its dataset was opened with."""
    opened = datasets.terms(db, monitor.dataset)
    if opened is None:
        return monitor
    stored = {"accounting": opened.measure.value, "per": opened.per, "delta": as_decimal(opened.delta_cap)}
    return monitor.model_copy(update={"budget": monitor.budget.model_copy(update=stored)})


def settled(
    store: Store, monitor: Monitor, windows: Sequence[Window] = (), peers: Sequence[Monitor] = ()
) -> Monitor:
    """The monitor as it runs on this store: with its dataset's accounting, and a number for `auto`."""
    with store.reading() as db:
        monitor = with_accounting(db, monitor)
        require_support(monitor)
        if monitor.test.epsilon != "auto":
            return monitor
        return pacing.paced(db, monitor, _copy(store, db, monitor, monitor.dataset), windows, peers)


def as_drawn(monitor: Monitor) -> Monitor:
    """The monitor for the test's design. Each epsilon becomes that of one pure draw of the same cost."""
    require_support(monitor)
    monitor = pacing.alone(monitor) if monitor.test.epsilon == "auto" else monitor
    terms, reference = Terms.of(monitor), monitor.reference
    if terms.measure is Measure.PURE:
        return monitor
    test = monitor.test.model_copy(update={"epsilon": as_decimal(terms.one_draw(monitor.test.epsilon))})
    release = reference.release and reference.release.model_copy(
        update={"epsilon": as_decimal(terms.one_draw(reference.release.epsilon))}
    )
    return monitor.model_copy(
        update={"test": test, "reference": reference.model_copy(update={"release": release})}
    )


def _copy(store: Store, db: Connection, monitor: Monitor, dataset: str) -> Account:
    return store.ledger.copy_of(db, dataset) or Account(Terms.of(monitor), Spending())


def copy_accounts(
    store: Store, monitor: Monitor, earlier: dict[str, Account] | None = None, extents: Extents | None = None
) -> dict[str, Account]:
    """Accounts to rehearse charges on, allowing for lost rows. Those in `earlier` replace the store's."""
    if store.is_behind():
        raise InputError(journal.BEHIND)
    with store.reading() as db:
        require_promise(db, monitor)
        accounts = {
            name: (earlier or {}).get(name) or _copy(store, db, monitor, name)
            for name in datasets_of(monitor)
        }
        own = accounts[monitor.dataset]
        own.loss = moves.find(db, monitor.dataset, extents.facts, own.spending) if extents else None
    if own.loss:
        own.spending.lose_rows(own.loss.extent)
    return accounts


def require_promise(db: Connection, monitor: Monitor) -> None:
    """Raise InputError if the monitor would protect less than one of its datasets promises."""
    data, charged = monitor.data, datasets_of(monitor)
    for name in dict.fromkeys([*charged, monitor.reference.dataset or monitor.dataset]):
        if not (opened := datasets.terms(db, name)):
            continue
        hidden, of_people = opened.neighbours.hides_membership, opened.neighbours.protects == "person"
        if hidden and not data.hide_membership:
            raise InputError(
                f"The dataset {name} hides who is in the table, and a monitor without data.hide_membership "
                "would show its exact row counts and windows. Set data.hide_membership: true."
            )
        if name not in charged:
            continue
        if of_people and not data.unit:
            raise InputError(
                f"The budget of {name} protects people, and a run without data.unit could charge a person "
                "once for each of their rows. Set data.unit."
            )
        if hidden and not of_people and data.unit and data.unit.max_windows:
            raise InputError(
                f"The dataset {name} hides whether a row is in the table. With data.unit.max_windows, "
                "removing one row would bring another into a later window, and cost twice. Remove that key."
            )
        if name != monitor.dataset and (
            opened.per or opened.measure != with_accounting(db, monitor).budget.accounting
        ):
            raise InputError(
                f"reference.dataset: one audit cannot be charged to both {monitor.dataset} and {name}. They "
                "need the same budget.accounting, and no budget.per."
            )
        if opened.per:
            _require_one_clock(db, monitor)


def _require_one_clock(db: Connection, monitor: Monitor) -> None:
    """A row with two dates would lie in two periods, and pay the cap in each."""

    def table_and_clock(settings: dict[str, Any]) -> tuple[list[object], list[object]]:
        data, by = settings["data"], settings["data"].get("window", {})
        table = [data.get(key) for key in ("path", "query", "table", "sheet")]
        return table, [fold(by.get("column", "")), by.get("timezone", "UTC"), by.get("format")]

    table, clock = table_and_clock(Settings(monitor).body)
    for its_table, its_clock in map(table_and_clock, datasets.charged_settings(db, monitor.dataset)):
        if its_table == table and its_clock != clock:
            raise InputError(
                f"The periods of {monitor.dataset} (budget.per) date this table's rows by {its_clock[0]}, in "
                f"{its_clock[1]}. Keep that data.window.column, with its timezone and format."
            )


def open_budgets(db: Connection, monitor: Monitor) -> list[str]:
    """Open those of the monitor's budgets that are new. Returns what to announce."""
    journal.require_current(db)
    asked, news = Terms.of(monitor), []
    for name in datasets_of(monitor):
        if not datasets.open_dataset(db, name, asked, monitor.name):
            continue
        hides = " It hides who is in the table." * asked.neighbours.hides_membership
        news.append(f"Opened a new budget for the dataset {name}: {asked.words}.{hides}")
        if any(seen.dataset == name for seen in journal.missing(db)):
            news.append(
                f"This machine has seen {name} charged in an earlier store at this address. If these are the "
                'same rows, `dpw budget reconcile --reason "..."` counts those charges too.'
            )
    require_promise(db, monitor)  # another monitor may have opened one since this one planned
    return news


def budget_notes(monitor: Monitor, accounts: dict[str, Account]) -> list[str]:
    """Notes on where a dataset's terms differ from the config, and on rows that may have moved."""
    notes, asked = [], Terms.of(monitor)
    for name, account in accounts.items():
        opened = account.terms.neighbours
        if opened.protects == "row" and monitor.data.unit:
            notes.append(
                f"The budget of {name} was opened without data.unit: its cap is for a row, not a person."
            )
        if monitor.data.hide_membership and not opened.hides_membership:
            notes.append(
                f"The dataset {name} was opened without data.hide_membership, so earlier or other monitors "
                "show its row counts and windows. This one adds none, but the dataset keeps the weaker "
                "promise."
            )
    own = accounts[monitor.dataset]
    raising, for_good = "Only `dpw budget raise` changes it.", "It is set when a dataset is opened."
    for what, stored, written, advice in (
        ("cap", as_text(own.cap), as_text(asked.cap), raising),
        ("cap on the delta", as_delta(own.terms.delta_cap), as_delta(asked.delta_cap), raising),
        ("accounting", own.terms.measure, asked.measure, for_good),
        ("period", own.terms.per or "none", asked.per or "none", for_good),
    ):
        if stored != written:
            notes.append(
                f"The stored {what} of {monitor.dataset} is {stored}, and that holds, though the "
                f"config says {written}. {advice}"
            )
    return notes + ([f"{own.loss.reason} {moves.ADVICE}"] if own.loss else [])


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
    for other, settings in datasets.last_axes(db, dataset, monitor.name):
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


def warnings(store: Store, db: Connection, pricing: Pricing, losing_rows: bool, alarming: bool) -> list[str]:
    """For each budget near its end. Only one that every run draws on is `alarming`."""
    found, monitor, amount = [], pricing.monitor, pricing.audit_amount
    for name in datasets_of(monitor):
        terms, left = store.ledger.left(db, name)
        if (left > NEAR_END * terms.limit and left >= 2 * amount) or (
            monitor.test.is_auto and not losing_rows
        ):
            continue  # a paced budget is meant to be all but spent
        state = f"{as_text(terms.cap - terms.epsilon(terms.limit - left) if left else left)} of "
        state += f"{as_text(terms.cap)} is left" + (
            f" in its latest {PERIOD_NAMES[terms.per]}" if terms.per else ""
        )
        if losing_rows or pricing.drains(name):
            runs = {0: "no more runs", 1: "one more run"}.get(left // amount, f"{left // amount} more runs")
            found.append(
                f"The budget of {name} is near its end: {state}, enough for {runs}"
                + (". " if pricing.drains(name) else f" if windows keep losing rows. {moves.ADVICE} ")
                + "`dpw budget raise` sets a new cap."
            )
        elif left <= NEAR_END * terms.limit and not alarming:
            found.append(
                f"The budget of {name} is near its end for rows already tested: {state}. "
                "Rows of new windows start with the whole of it."
            )
    return found


def epsilon_left(db: Connection, dataset: str) -> float | None:
    balance = datasets.balance(db, dataset)
    return None if balance is None else max(float(balance[0] - balance[1]), 0.0)
