"""`dpw history`."""

import csv
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from dpw_tasks.errors import InputError
from dpw_tasks.results import Result, Status
from dpw_tasks.wording import caveats, findings, window_name
from flows.cli.options import JsonOption, StoreOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say
from flows.terminal.results import STATUS_STYLES

_DAY = {"formats": ["%Y-%m-%d"], "metavar": "DATE"}
_CSV_COLUMNS = [
    *("monitor", "window", "status", "drifted_columns", "invalid_columns", "findings", "notes"),
    *("epsilon_spent", "budget_left", "dataset", "reference", "method", "alpha", "audited_at"),
]
_FORMULA_MARKS = ("=", "+", "-", "@")


def history(
    monitor: Annotated[str | None, typer.Option(metavar="NAME", help="Only this monitor.")] = None,
    statuses: Annotated[
        list[Status] | None, typer.Option("--status", help="Only this status. May be repeated.")
    ] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="WINDOW", help="Only this window and later ones.")
    ] = None,
    last: Annotated[
        str | None,
        typer.Option("--to", metavar="WINDOW", help="Only up to this window. 2013-07 takes in all of July."),
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(**_DAY, help="Only audits run on this day or later, in UTC.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(**_DAY, help="Only audits run on this day or earlier, in UTC.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print only CSV, a result a row.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List stored results, oldest first. It spends nothing.

    Example: dpw history --monitor flights --status drift --from 2013-06 --csv > drift.csv
    """
    from dpw_tasks.store import Store

    if as_csv and as_json:
        raise InputError("Give either --csv or --json.")
    start = since and since.replace(tzinfo=UTC)
    end = until and (until + timedelta(days=1, microseconds=-1)).replace(tzinfo=UTC)
    with Store.open(store, announce=announce) as opened:
        known = [state.name for state in opened.monitors()]
        if known and monitor is not None and monitor not in known:
            raise InputError(f"The store has no monitor named {monitor}. It has: {', '.join(known)}.")
        stored = opened.history(monitor, statuses or (), start, end)
    results = [
        result.model_copy(update={"replayed": True}) for result in stored if _between(result, first, last)
    ]

    if as_json:
        for result in results:
            print_json(result)
    elif as_csv:
        _print_csv(results)
    elif results:
        _print_table(results)
    else:
        say("No result matches." if known else "The store holds no results yet. `dpw backfill` makes some.")


def _between(result: Result, first: str | None, last: str | None) -> bool:
    from dpw_tasks.store.store import natural_order

    if result.window is None:
        return first is None and last is None
    place = natural_order(result.window)
    if first is not None and place < natural_order(first):
        return False
    return last is None or place <= natural_order(last) or result.window.startswith((f"{last}-", f"{last}T"))


def _print_table(results: Sequence[Result]) -> None:
    for monitor in dict.fromkeys(result.monitor for result in results):
        table = new_table("window", "status", "audited", "epsilon", "what happened", right=["epsilon"])
        for result in (result for result in results if result.monitor == monitor):
            table.add_row(
                plain(window_name(result)),
                plain(result.status, STATUS_STYLES[result.status]),
                plain(f"{result.audited_at.astimezone(UTC):%Y-%m-%d}", "dim"),
                plain(f"{result.epsilon_spent:g}"),
                plain("\n".join(findings(result) or result.notes)),
            )
        say(monitor, "bold")
        out.print(table)
        say()
    for line in caveats(results):
        say(line, "dim")


def _print_csv(results: Sequence[Result]) -> None:
    # Quoting all text keeps a spreadsheet that splits on semicolons from finding a formula inside a cell.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for result in results:
        fields = result.model_dump(mode="json") | {"findings": findings(result)}
        writer.writerow(_cell(fields[name]) for name in _CSV_COLUMNS)


def _cell(value: object) -> object:
    """A value that a spreadsheet shows as it is, and never runs."""
    if isinstance(value, list):
        value = " | ".join(value)
    if not isinstance(value, str):
        return value
    text = plain(value).plain
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
