"""`dpw plan`."""

from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.options import ConfigArgument, JsonOption, StoreOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.plan.forecast import Forecast, Need


def plan(
    config: ConfigArgument,
    drift: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=SIZE", help="A drift to catch: what rows or epsilon does it need?"),
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=1, max=10**10, help="Plan for so many rows a side, and open no data.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Before any spending: the drift that can be seen, false alarms a year, and how long the budget lasts.

    It simulates the test on made-up data of the declared shape. It reads row counts and no monitored value.

    Example: dpw plan monitor.yaml --drift age=4
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.plan.forecast import forecast, parse_drifts
    from dpw_tasks.store import Store

    monitor = load_monitor(config)
    drifts = parse_drifts(monitor, drift or [])
    with Store.open(store, announce) as opened:
        planned = forecast(monitor, opened, rows, drifts)
    (print_json if as_json else _print)(planned)


def _print(planned: "Forecast") -> None:
    against = f" against {planned.reference_rows:,}" if planned.reference_rows else ""
    say(planned.monitor, "bold")
    settings = f"epsilon {planned.epsilon:g} and alpha {planned.alpha:g}"
    say(f"{planned.rows:,} rows a window{against}, at {settings}.\n")
    caught = f"caught {planned.power:.0%} of the time"
    table = new_table("column", "tolerance", caught, "assuming", right=["tolerance", caught])
    for column in planned.columns:
        share = column.measure == "share"
        figures = (_size(size, share) for size in (column.tolerance, column.detectable))
        table.add_row(plain(column.column), *map(plain, figures), plain(column.assumed, "dim"))
    out.print(table)
    say("\nA drift here is a shift of every value, or a share of rows moving to the first category.", "dim")
    say("Data that is narrower than assumed shows smaller drifts.\n", "dim")
    for need in planned.needs:
        say(_need(need))
    if planned.false_alarms_a_year is None:
        say(f"False alarms: at most 1 in {1 / planned.alpha:,.0f} runs.")
    else:
        runs = f"{planned.runs_a_year:,.0f} runs"
        say(f"False alarms: at most {planned.false_alarms_a_year:.2g} a year, in {runs}.")
    say(f"Budget: {planned.budget}")
    for note in planned.notes:
        say(note, "yellow")


def _size(size: float | None, share: bool) -> str:
    if size is None:
        return "none"
    return f"{100 * size:.3g}% of rows" if share else f"{float(f'{size:.3g}'):,.15g}"


def _need(need: "Need") -> str:
    start = f"To catch a drift of {need.drift:g} in {need.column}"
    if need.rows is None:
        return f"{start}: no number of rows will do. It must be larger than the column's tolerance."
    instead = f"or epsilon {need.epsilon:g}" if need.epsilon else "and no epsilon will do"
    return f"{start}: about {need.rows:,} rows a side at this epsilon, {instead} at these rows."
