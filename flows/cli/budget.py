"""`dpw budget`: what is left, every charge, and the decisions that change a budget."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dpw_tasks.errors import InputError
from flows.cli.history import LimitOption, newest_only, rows_to_show
from flows.cli.options import ConfigArgument, JsonOption, StoreOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.store import Budget, Entry, Store

app = typer.Typer()


def _open(ctx: typer.Context, url: str | None) -> "Store":
    """--store counts on either side of the subcommand."""
    from dpw_tasks.store import Store

    return Store.open(url or (ctx.parent or ctx).params.get("store"), announce)


def _wants_json(ctx: typer.Context, as_json: bool) -> bool:
    return as_json or bool((ctx.parent or ctx).params.get("as_json"))


@app.callback(invoke_without_command=True)
def budget(ctx: typer.Context, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Show each dataset's cap, and what its most-charged row has spent. This spends nothing.

    Example: dpw budget
    """
    if ctx.invoked_subcommand is None:
        with _open(ctx, store) as opened:
            _print_budgets(opened.budgets(), as_json)


@app.command()
def log(
    ctx: typer.Context,
    dataset: Annotated[str | None, typer.Argument(help="By default, all of them.")] = None,
    limit: LimitOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List every charge, change of cap and other decision. With --json, each has its full settings.

    Example: dpw budget log survey
    """
    from dpw_tasks.store import datasets

    as_json = _wants_json(ctx, as_json)
    newest = rows_to_show(limit, export=as_json)
    with _open(ctx, store) as opened:
        if dataset is not None and not any(opened.log(dataset, newest=1)):
            datasets.unknown(dataset)
        if as_json:
            for entry in opened.log(dataset, newest):
                print_json(entry)
            return
        entries = list(opened.log(dataset, newest))
    if not entries:
        say("The ledger is empty.")
    _print_entries(entries)
    newest_only(len(entries), newest)


@app.command()
def link(
    ctx: typer.Context,
    config: ConfigArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the ledger.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Declare, on the record, that a monitor's table has only moved or been converted. This spends nothing.

    Its new windows then no longer add to the charges of its old ones. Every row must still be in the window
    that it was in: dpw cannot check that.

    Example: dpw budget link visits.yaml --reason "Converted from CSV to Parquet"
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.engine import link_source

    monitor = load_monitor(config)
    with _open(ctx, store) as opened:
        earlier = link_source(monitor, opened, reason)
    if _wants_json(ctx, as_json):
        print_json({"monitor": monitor.name, "dataset": monitor.dataset, "linked_to": earlier})
    else:
        say(f"The budget of {monitor.dataset} now takes this table for the one that it charged as {earlier}.")
        say("Old windows keep their charges, and new ones do not add to them.")


@app.command()
def reconcile(
    ctx: typer.Context,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the ledger.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """After a store is restored or lost, enter again the charges that this machine has seen and it lacks.

    Example: dpw budget reconcile --reason "Restored from the backup of 3 May"
    """
    from dpw_tasks.wording import counted

    with _open(ctx, store) as opened:
        with opened.writing() as db:
            entered = opened.ledger.reconcile(db, reason)
        budgets = [budget for budget in opened.budgets() if budget.dataset in entered]
    if not entered:
        announce("The store holds every charge that this machine has seen in it. Nothing was changed.")
        return
    for dataset, charges in entered.items():
        announce(f"Entered {counted(charges, 'lost charge')} to {dataset} again.")
    announce("Their results are gone, so those windows will be audited, and charged, once more.")
    _print_budgets(budgets, _wants_json(ctx, as_json))


@app.command("raise")
def raise_cap(
    ctx: typer.Context,
    dataset: Annotated[str, typer.Argument(help="As `dpw budget` lists it.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the ledger.")],
    epsilon: Annotated[
        str | None, typer.Option("--epsilon", "--to", metavar="CAP", help="The new cap, in all.")
    ] = None,
    delta: Annotated[str | None, typer.Option(metavar="CAP", help="The new cap on delta.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set a higher cap, on the record. This weakens the guarantee for every row of the dataset.

    Example: dpw budget raise survey --epsilon 15 --reason "Approved by the privacy office on 3 May"
    """
    from dpw_tasks.config.base import Epsilon
    from dpw_tasks.config.testing import Delta
    from dpw_tasks.store import datasets

    if epsilon is None and delta is None:
        raise InputError("Give the new cap: --epsilon, --delta, or both.")
    cap = None if epsilon is None else Fraction(amount_of("--epsilon", epsilon, Epsilon))
    delta_cap = None if delta is None else Fraction(amount_of("--delta", delta, Delta))
    with _open(ctx, store) as opened:
        with opened.writing() as db:
            datasets.raise_cap(db, dataset, cap, reason, delta_cap)
        raised = [budget for budget in opened.budgets() if budget.dataset == dataset]
    _print_budgets(raised, _wants_json(ctx, as_json))


def amount_of(flag: str, written: str, kind: Any) -> Decimal:
    """A privacy amount from the command line, exactly, and within what a config allows for its `kind`."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(written)
    except ValidationError as error:
        raise InputError(f"{flag}: {error.errors()[0]['msg']}") from None


def _print_budgets(budgets: Sequence["Budget"], as_json: bool) -> None:
    from dpw_tasks.store import journal

    if any(budget.behind for budget in budgets):
        announce(journal.BEHIND, "yellow")
    if as_json:
        for budget in budgets:
            print_json(budget)
        return
    if not budgets:
        say("The store has no budgets yet. `dpw run` or `dpw backfill` opens a monitor's.")
        return
    table = new_table(
        "dataset", "cap", "spent", "left", "for each", "monitors", right=["cap", "spent", "left"]
    )
    for budget in budgets:
        amounts = (f"{amount:f}" for amount in (budget.cap, budget.spent, budget.left))
        each = " and ".join(filter(None, (budget.protects, budget.period)))
        table.add_row(*map(plain, (budget.dataset, *amounts, each, ", ".join(budget.monitors))))
    out.print(table)
    for budget in budgets:
        say(budget.statement)
        if recent := [f"{spent:f} in {period}" for period, spent in budget.periods.items()][-12:]:
            say(f"It has spent {', '.join(recent)}. What is left is for the last of these.")
    say("spent is the total of the most-charged row or person. Others may have more left.", "dim")


def _print_entries(entries: Sequence["Entry"]) -> None:
    for position, dataset in enumerate(dict.fromkeys(entry.dataset for entry in entries)):
        say(("\n" if position else "") + f"Dataset {dataset}", "bold")
        table = new_table("when (UTC), who", "what", "epsilon", "spent/cap", right=["epsilon", "spent/cap"])
        for entry in entries:
            if entry.dataset == dataset:
                when = f"{entry.at:%Y-%m-%d %H:%M:%S}\n{entry.who}"
                amounts = (f"{entry.epsilon:f}" if entry.epsilon else "", f"{entry.spent:f}/{entry.cap:f}")
                table.add_row(*map(plain, (when, _what(entry), *amounts)))
        out.print(table)


def _what(entry: "Entry") -> str:
    from dpw_tasks.store.amounts import as_delta

    kind = {"count": "noised count", "moved": "rows may have moved"}.get(entry.kind, entry.kind)
    lines = (
        " ".join(filter(None, (kind, entry.monitor, entry.window))),
        entry.reason,
        entry.rho and f"rho {entry.rho:.4g}",
        entry.periods and f"in {' and '.join(entry.periods)}",
        entry.delta and f"delta {as_delta(entry.delta)}",
        entry.kind in ("open", "raise") and entry.delta_cap and f"delta cap {as_delta(entry.delta_cap)}",
        entry.unfinished and "no result was stored",
    )
    return "\n".join(str(line) for line in lines if line)
