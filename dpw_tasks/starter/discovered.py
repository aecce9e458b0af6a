"""A finished monitor, from what a charged release shows of a table's first windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import Name
from dpw_tasks.config.defaults import with_defaults
from dpw_tasks.config.loading import describe_problems
from dpw_tasks.discovered import Discovery, Sought
from dpw_tasks.engine import budgets
from dpw_tasks.engine.discovery import Question, discover
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.inputs import OpenTable, open_monitored
from dpw_tasks.engine.pooling import AMPLE_ROWS
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.starter import entries, learnt, lengths, names, windows
from dpw_tasks.starter.entries import Entry
from dpw_tasks.starter.naming import with_free_names
from dpw_tasks.starter.request import Request
from dpw_tasks.store import Store, datasets
from dpw_tasks.store.amounts import as_delta, as_text
from dpw_tasks.store.terms import PERIOD_NAMES, Terms
from dpw_tasks.windows import Window

_PACED_EPSILON = 0.25  # about what a paced audit gets, for choosing the length of windows


@dataclass(frozen=True)
class Spend:
    window: str  # the first to read, or "auto"
    epsilon: Decimal | None  # None: the cap is paced over each period
    cap: Decimal | None  # for a new dataset
    delta: Decimal
    per: str | None = None  # for a new dataset


@dataclass(frozen=True)
class Written:
    asked: Request
    first: str
    history: bool
    paced: bool
    per: str | None
    found: Discovery
    entries: list[Entry]


def write_discovered(
    asked: Request, spend: Spend, store: Store, hooks: Hooks, dry_run: bool = False
) -> Written | None:
    """`asked` has been `described`. A dry run says the cost, and returns None."""
    decided = {name: entry for name in asked.candidates if (entry := _without_a_look(name, asked))}
    sought = {name: _sought(name, asked) for name in asked.candidates if name not in decided}
    if not sought:
        raise InputError("No column has bounds or categories to discover. Name some with --column.")
    with store.reading() as db:
        asked = with_free_names(asked, db)
        budget = _budget(asked, spend, datasets.terms(db, str(asked.dataset)))
    opened: dict[tuple[str | None, ...], tuple[Monitor, OpenTable]] = {}

    def open_table(asked: Request) -> tuple[Monitor, OpenTable]:
        if (key := (asked.every, asked.start)) not in opened:
            monitor = _unfinished_monitor(asked, spend, list(sought), budget)
            with store.reading() as db:
                budgets.require_promise(db, monitor)
            if monitor.budget.per and not lengths.given(asked.every).of_time:
                raise InputError("A cap for each period needs windows of time. Give --every, such as 1d.")
            opened[key] = monitor, open_monitored(monitor, hooks)
        return opened[key]

    def windows_of(asked: Request) -> Sequence[Window]:
        return open_table(asked)[1].windowed.windows

    if budget["per"] and not asked.every:  # periods are of time, so dates are no labels
        asked = replace(asked, every=lengths.period_named(spend.window))
    asked = windows.with_length(asked, spend.window, float(spend.epsilon or _PACED_EPSILON), windows_of)
    (monitor, table), every_window = open_table(asked), windows_of(asked)
    first = windows.first_full(every_window) if spend.window == windows.AUTO else spend.window
    terms = Terms.of(monitor)
    audits = terms.limit / terms.amount(spend.epsilon) if asked.unit and spend.epsilon else math.inf
    history = windows.wants_history(asked, first, len(every_window), float(audits))
    found = discover(
        Question(monitor, first, sought, spend.epsilon, spend.delta, history), table, store, hooks, dry_run
    )
    if found is None:
        return None
    compared = found.rows * (
        found.costs.for_noise if history or not spend.epsilon else float(found.costs.release)
    )
    columns = [
        decided.get(name) or learnt.entry_for(name, sought[name], found, compared)
        for name in asked.candidates
    ]
    written = Written(
        asked,
        first,
        history,
        not spend.epsilon,
        monitor.budget.per,
        found,
        columns + learnt.pair_entries(found, asked.kinds),
    )
    volume = windows.volume_tolerance(every_window, every_window[table.windowed.index(first)])
    try:
        _write(written, volume, store)
    except InputError as error:  # whose exit code would promise that nothing was spent
        raise Fault(f"{error} Discovery stays charged, and a repeat replays it.") from None
    return written


def _budget(asked: Request, spend: Spend, opened: Terms | None) -> dict[str, Any]:
    """A dataset that exists keeps its accounting and its period."""
    if not (cap := spend.cap or (opened and as_text(opened.cap)) or asked.default("budget", "epsilon")):
        raise InputError(f"The dataset {asked.dataset} is new, so give its cap with --budget, such as 10.")
    budget = {"dataset": asked.dataset, "epsilon": cap}
    if opened is None:
        delta, per = (
            spend.delta or asked.default("budget", "delta") or 0,
            spend.per or asked.default("budget", "per"),
        )
        accounting = asked.default("budget", "accounting") or ("zcdp" if per and delta else "pure")
        budget |= {"delta": delta, "accounting": accounting, "per": per}
    elif spend.per and spend.per != opened.per:
        was = f"--per {opened.per}" if opened.per else "no --per"
        raise InputError(f"The dataset {asked.dataset} was opened with {was}, and that holds for good.")
    else:
        budget |= {"delta": as_text(opened.delta_cap), "accounting": opened.measure.value, "per": opened.per}
    if not (spend.epsilon or budget["per"]):
        raise InputError("--discover needs --epsilon for what it may spend, such as 1; or --per, such as 1y.")
    return budget


def _write(written: Written, volume: float, store: Store) -> None:
    asked, found, costs = written.asked, written.found, written.found.costs
    if all(entry.left_out for entry in written.entries):
        causes = "; ".join(f"{e.name}: {e.left_out}" for e in written.entries if e.name in found.columns)
        raise InputError(
            f"Discovery found no column to watch ({causes}). Run init without "
            "--discover, and declare the columns yourself."
        )
    with store.reading() as db:
        terms = datasets.terms(db, str(asked.dataset)) or datasets.unknown(str(asked.dataset))
    length = lengths.given(asked.every)
    amounts = {"discovery": costs.epsilon, "release": costs.release, "audit": costs.audit}
    asked.write(
        written.entries,
        length=length,
        history=written.history,
        cumulative=length.of_time
        and not (written.history or written.paced or asked.unit or asked.hide_membership)
        and found.rows * costs.audit < AMPLE_ROWS,
        volume=volume,
        found={key: as_text(amount) for key, amount in amounts.items()}
        | {"window": written.first, "last": found.last, "cap": as_text(terms.cap), "named": bool(costs.delta)}
        | {
            "accounting": terms.measure.value,
            "per": terms.per,
            "period": terms.per and PERIOD_NAMES[terms.per],
        }
        | ({"audit": "auto"} if written.paced else {})
        | {"delta_cap": terms.delta_cap and entries.figure(Decimal(as_delta(terms.delta_cap)))},
    )


def _without_a_look(name: str, asked: Request) -> Entry | None:
    """The entry that a column's name or type decides, at no cost."""
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError:
        return Entry(name, left_out="a config cannot hold its name")
    if asked.kinds[name] in ("time", "other", "boolean"):
        return entries.from_type(name, asked.kinds[name])
    if asked.columns:
        return None
    if names.is_personal(name) or names.is_serial(name):
        return Entry(name, left_out=entries.NAMED_IDENTIFIER)
    if names.is_moment(name) or name in names.parts_of_a_date(asked.kinds):
        return Entry(name, left_out="a date or a part of one, by its name, which changes as time passes")
    return None


def _sought(name: str, asked: Request) -> Sought:
    return Sought.model_validate(
        {
            "stored_as": asked.kinds[name],
            "coded": names.is_code(name) or names.is_site(name),
            "named_as_key": names.is_identifier(name),
            "chosen": bool(asked.columns),
        }
    )


def _unfinished_monitor(asked: Request, spend: Spend, columns: list[str], budget: dict[str, Any]) -> Monitor:
    """It reads the table just as the written one will, with nothing declared of its columns."""
    by = {"column": asked.window, "every": asked.every, "start": asked.start, "format": asked.window_format}
    by["timezone"] = asked.zone if lengths.given(asked.every).of_time else None
    data = {
        "window": {key: value for key, value in by.items() if value} | {"labels": asked.labels},
        "unit": asked.unit and {"column": asked.unit},
        "hide_membership": asked.hide_membership,
    }
    settings = {
        **with_defaults({"data": data}, {"data": asked.data}),
        "name": asked.name,
        "columns": {name: {"missing_tolerance": 0} for name in [*columns, asked.unit] if name},
        "model": asked.model or None,
        "reference": {"history": "auto"},
        "test": {"epsilon": spend.epsilon or "auto"},
        "budget": budget,
    }
    try:
        return Monitor.model_validate(settings, context={"folder": asked.output.absolute().parent})
    except ValidationError as error:
        raise InputError(f"These settings have problems:\n{describe_problems(error)}") from None
