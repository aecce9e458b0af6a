"""How often a monitor runs, and how many runs its budget pays for."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from dpw_tasks.config import Monitor
from dpw_tasks.engine.budgets import copy_accounts, settled
from dpw_tasks.engine.charges import Pricing, rereads_reference
from dpw_tasks.engine.hooks import SILENT
from dpw_tasks.engine.inputs import OpenTable, design_of
from dpw_tasks.engine.pacing import audits_in, audits_of_a_window, reads_of_a_row
from dpw_tasks.engine.planning import AuditRequest, Plan, make_plan
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.store import Store, ledger, monitors, moves
from dpw_tasks.store.amounts import as_delta
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.ledger import Account, OverBudget
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.spending import Spending
from dpw_tasks.store.terms import PERIOD_NAMES, Terms
from dpw_tasks.windows import Window
from dpw_tasks.wording import counted

_YEAR = timedelta(days=365.25)
_MOST_REHEARSED = 2_000
_REREAD = "A private reference is charged on every use; reference.release pays for it once."
_MOST_RUNS = 5_000  # that are counted one by one


def runs_a_year(monitor: Monitor) -> float | None:
    """One for each window of time, or with no windows, for each slot of the schedule. Else unknown."""
    by = monitor.data.window
    if by and by.timed:
        period = by.period
        return 12 / period if isinstance(period, int) else _YEAR / period
    if by or not monitor.schedule:
        return None
    now = datetime.now(UTC)
    runs = list(islice(takewhile(lambda slot: slot < now + _YEAR, monitor.schedule.next_runs()), _MOST_RUNS))
    return len(runs) if len(runs) < _MOST_RUNS else len(runs) * _YEAR / (runs[-1] - now)


def _coming(monitor: Monitor, known: Sequence[Window], count: int) -> list[Window]:
    """Made-up windows that follow the known ones. A charge needs only their order."""
    by = monitor.data.window
    if by is None or by.every is None:
        return [Window(f"\0{place}", 0) for place in range(count)]
    step: Any = timedelta(seconds=1) if by.timed else float(by.every)
    edge: Any = known[-1].end if known else datetime.now(UTC) if by.timed else 0.0
    return [Window(f"\0{at}", 0, edge + at * step, edge + (at + 1) * step) for at in range(count)]


def _rehearse(
    pricing: Pricing, accounts: dict[str, Account], windows: range, compared: tuple[int, ...], release: bool
) -> int:
    """Charge the accounts as the ledger would, and return how many of the windows they pay for."""
    lag, audits = pricing.monitor.reference.lag, audits_of_a_window(Settings(pricing.monitor).body)
    for paid, index in enumerate(windows):
        try:
            if release and not paid:
                ledger.rehearse(pricing.release(compared), accounts)
            for _ in range(audits):
                ledger.rehearse(pricing.audit(index, (max(index - lag, 0),) if lag else compared), accounts)
        except OverBudget:
            return paid
    return len(windows)


def _runs_and_most(
    monitor: Monitor, store: Store, plan: Plan | None
) -> tuple[int | None, dict[str, Account]]:
    """The runs that the budgets pay for, None if they never run out, and the accounts after those runs.

    With a `plan`, those are its windows and then ones still to come. With none, the table is made up.
    """
    if monitor.data.hide_membership and monitor.data.unit:  # `max_windows` then holds only within one run
        uncapped = monitor.data.unit.model_copy(update={"max_windows": None})
        monitor = monitor.model_copy(update={"data": monitor.data.model_copy(update={"unit": uncapped})})
    reference, unit = monitor.reference, monitor.data.unit
    # After so many windows, a charge has met all the others that it ever will.
    enough = 2 + (reference.lag or 0) + ((unit and unit.max_windows) or 0)
    terms = Terms.of(monitor)
    amount = terms.amount(monitor.test.epsilon) * audits_of_a_window(Settings(monitor).body)
    count = enough + min(terms.limit // amount, _MOST_REHEARSED)
    if plan:
        inputs, accounts = plan.inputs, plan.accounts
        known, origins = inputs.windowed.windows, inputs.windowed.table.origins
        extents = Extents(monitor, [*known, *_coming(monitor, known, count)], origins)
        pricing, compared = replace(inputs.pricing, extents=extents), inputs.reference.windows_for(0)
        waiting, unreleased = (
            sum(bool(item.charges) for item in plan.items),
            not (plan.release or inputs.reference.summary),
        )
        if any(item.action == "refused" and not item.unfinished for item in plan.items):
            return waiting, accounts
    else:
        known, waiting = tuple(_coming(monitor, (), reference.lag or 1)), 0
        unreleased = True
        pricing = Pricing(monitor, Extents(monitor, _coming(monitor, (), len(known) + count), ["made up"]))
        compared = () if reference.distribution or reference.summary else (0,)
        accounts = copy_accounts(store, monitor)
        # Earlier charges cannot be placed without the table. They matter where every run adds to them.
        accounts |= {
            name: Account(each.terms, Spending())
            for name, each in accounts.items()
            if not pricing.drains(name)
        }
    paid = _rehearse(pricing, accounts, range(len(known), len(known) + count), compared, unreleased)
    more = [each.left // amount for name, each in accounts.items() if pricing.drains(name)]
    if paid < count:
        return waiting + paid, accounts
    return (waiting + paid + min(more) if more else None), accounts


def budget_forecast(
    monitor: Monitor, store: Store, open_data: bool = True, table: OpenTable | None = None
) -> tuple[int | None, str]:
    """The runs left, None if the budget never runs out, and that in words."""
    plan = (
        make_plan(monitor, store, AuditRequest(every_window=True), SILENT, table=table) if open_data else None
    )
    with store.reading() as db:
        monitor = plan.inputs.monitor if plan else monitors.in_force(db, monitor)
    monitor = settled(store, monitor)
    design_of(monitor)
    own = (plan.accounts if plan else copy_accounts(store, monitor))[monitor.dataset]
    if monitor.budget.per:
        runs, words = _by_period(monitor, monitor.budget.per, copy_accounts(store, monitor)[monitor.dataset])
    else:
        runs, words = _for_all_time(monitor, store, plan)
    if own.spending.has_lost_rows and not monitor.data.immutable:
        return runs, f"if no more rows leave charged windows, {words} {moves.ADVICE}"
    return runs, words


def _for_all_time(monitor: Monitor, store: Store, plan: Plan | None) -> tuple[int | None, str]:
    runs, accounts = _runs_and_most(monitor, store, plan)
    if runs is None:
        who, shared = "person" if monitor.data.unit else "row", len(accounts) > 1
        charges = " and ".join(
            f"at most {float(each.spent):g} of {float(each.cap):g}{f' in {name}' * shared}"
            for name, each in accounts.items()
        )
        if plan and any(plan.spent.values()):
            return None, f"it never runs out. With what is spent already, a {who} is charged {charges}."
        return None, f"it never runs out. This monitor charges a {who} {charges}."
    words = f"it pays for {counted(runs, 'more run')}"
    if runs and (a_year := runs_a_year(monitor)):
        words += f", or about {counted(round(365.25 * runs / a_year), 'day')}"
    return runs, f"{words}. {_advice(monitor)}"


def _by_period(monitor: Monitor, per: str, account: Account) -> tuple[int | None, str]:
    """What this monitor charges the rows of one period, in which nothing else is spent."""
    terms, period, who = account.terms, PERIOD_NAMES[per], account.terms.neighbours.protects
    amount, audits = terms.amount(monitor.test.epsilon), audits_in(per, Settings(monitor).body)
    if rereads_reference(monitor):
        runs = max((terms.limit - account.spending.spent) // amount, 0)
        return runs, f"it pays for about {counted(runs, 'more run')}. {_REREAD}"
    charges = audits if monitor.data.unit else reads_of_a_row(Settings(monitor).body)
    at_delta = f", at a delta of {as_delta(terms.delta_cap)}" * (terms.measure is Measure.ZCDP)
    if charges * amount > terms.limit and not monitor.test.is_auto:
        runs = terms.limit // amount if monitor.data.unit else 0
        twice = audits_of_a_window(Settings(monitor).body)
        return runs // twice, (
            f"it pays for {runs // twice:,} of the {counted(audits // twice, 'window')} in each {period}. "
            "With test.epsilon: auto, it pays for them all."
        )
    most = terms.epsilon(min(charges * amount, terms.limit))
    return None, (
        f"it never runs out. This monitor charges a {who} at most {float(most):g} of {float(terms.cap):g} in "
        f"each {period} of the data{at_delta}. Over all {period}s, a {who} has been charged "
        f"{float(terms.epsilon(account.spending.total)):g} so far, and that total has no cap."
    )


def _advice(monitor: Monitor) -> str:
    if monitor.data.window is None:
        return "With no data.window, every run is charged to every row."
    if monitor.data.unit and monitor.data.hide_membership:
        return (
            "A person's windows add up. With hide_membership, unit.max_windows limits only those of one run."
        )
    if monitor.data.unit and monitor.data.unit.max_windows is None:
        return "A person's windows add up. A dataset that is opened with budget.per starts again each period."
    if rereads_reference(monitor):
        return _REREAD
    return "The cap is below what this monitor can charge; lower an epsilon, or raise the cap."
