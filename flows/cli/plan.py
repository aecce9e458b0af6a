"""`dpw plan`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dpw_tasks.errors import InputError
from dpw_tasks.wording import counted
from flows.cli.options import ConfigsArgument, JsonOption, StoreOption, config_files, names_many
from flows.terminal.attention import failure, print_attention
from flows.terminal.console import announce, announce_error, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor
    from dpw_tasks.plan.forecast import Forecast, Need
    from dpw_tasks.plan.model import ModelForecast
    from dpw_tasks.plan.replay import Replay
    from dpw_tasks.store import Store


def plan(
    configs: ConfigsArgument,
    drift: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=SIZE", help="A drift to catch: what rows or epsilon does it need?"),
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=1, max=10**10, help="Plan for windows of this size, and open no data.")
    ] = None,
    segment_share: Annotated[
        float | None, typer.Option(min=0.0001, max=1, help="Plan for a segment with this share of the rows.")
    ] = None,
    sql: Annotated[
        bool,
        typer.Option("--sql", help="Print the queries that a database would run, for its owner to review."),
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what drift can be seen, the false alarms a year, and how long the budget lasts. It spends nothing.

    It simulates the test on made-up data, shaped like a public or released reference, or else as declared. It
    reads no protected value. With stored summaries, it also says which past windows the settings would flag.

    Example: dpw plan monitor.yaml --drift age=4
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.plan.forecast import forecast, parse_drifts
    from dpw_tasks.store import Store

    many, code, concerns = names_many(configs), 0, []
    for config in config_files(configs):
        try:
            monitor = load_monitor(config)
            drifts = parse_drifts(monitor, drift or [])
            with Store.open(store, announce) as opened:
                if sql:
                    _print_sql(monitor, opened, rows)
                    continue
                planned = forecast(monitor, opened, rows, drifts, segment_share)
        except InputError as error:
            announce_error(error, config if many else None)
            concerns.append((str(config), [failure(error)]))
            code = 2
            continue
        (print_json if as_json else _print)(planned)
        concerns.append((planned.monitor, _shortfalls(planned)))
        if many and not as_json:
            say()
    if many and not (as_json or sql):
        print_attention(concerns)
    raise typer.Exit(code)


def _print_sql(monitor: "Monitor", store: "Store", rows: int | None) -> None:
    from dpw_tasks.plan.database import counting_sql

    queries, assumed = counting_sql(monitor, store, rows)
    if assumed:
        announce(f"{assumed} So these queries assume each column's type, from the config.", "yellow")
    print(f"-- {monitor.name}\n\n{queries}\n")  # as they run, with no character changed


def _shortfalls(planned: "Forecast") -> list[str]:
    blind = [column.column for column in planned.columns if column.detectable is None]
    blind += ["the model"] if planned.model and planned.model.detectable is None else []
    short = planned.runs_left is not None and planned.runs_left < (planned.runs_a_year or 1)
    reasons = [f"No drift would be caught in {', '.join(blind)}."] if blind else []
    return [*reasons, f"Budget: {planned.budget}"] if short else reasons


def _print(planned: "Forecast") -> None:
    against = f" against {planned.reference_rows:,}" if planned.reference_rows else ""
    say(planned.monitor, "bold")
    settings = f"epsilon {planned.epsilon:g} and alpha {planned.alpha:g}"
    say(f"{planned.rows:,} rows a window{against}, at {settings}.\n")
    if planned.columns:
        _print_columns(planned)
    if planned.model:
        _print_model(planned.model, planned.power)
    for need in planned.needs:
        say(_need(need))
    if planned.false_alarms_a_year is None:
        say(f"False alarms: at most 1 in {1 / planned.alpha:,.0f} runs.")
    else:
        runs = f"{planned.runs_a_year:,.0f} runs"
        say(f"False alarms: at most {planned.false_alarms_a_year:.2g} a year, in {runs}.")
    say(f"Budget: {planned.budget}")
    if planned.past:
        _print_past(planned.past)
    for line in planned.database:
        say(line)
    for note in planned.notes:
        say(note, "yellow")


def _print_columns(planned: "Forecast") -> None:
    in_segment = ["in a segment"] if planned.segment_share else []
    figures = ["tolerance", "caught", "named", *in_segment, "reading width"]
    table = new_table("column", *figures, "assuming", right=figures)
    for column in planned.columns:
        sizes = [
            column.tolerance,
            column.detectable,
            column.nameable,
            *[column.in_segment] * len(in_segment),
            column.reading_width,
        ]
        unit = "% of rows" if column.measure == "share" else column.measured_in
        cells = (plain(_size(size, column.measure == "share")) for size in sizes)
        table.add_row(
            plain(column.column) + plain(f" ({unit})" if unit else "", "dim"),
            *cells,
            plain(column.assumed, "dim"),
        )
    out.print(table)
    say(
        f"\nEach drift is caught, or caught and named, {planned.power:.0%} of the time. It is a shift",
        "dim",
    )
    say("of every value, or a share of rows moving to the first category.", "dim")
    if planned.segment_share:
        say(f"The segment holds {100 * planned.segment_share:.2g}% of the rows.", "dim")
    say("The reading's width is that of its interval, for a column at its tolerance.\n", "dim")


def _print_model(model: "ModelForecast", power: float) -> None:
    if model.detectable is None:
        say("The model: these rows and this epsilon are too few to catch even a gross fault.", "yellow")
    else:
        worse = (
            f"a fall in AUC of {model.detectable:.2g}"
            if model.metric == "auc"
            else f"a rise in the mean absolute error of {100 * model.detectable:.2g}%"
        )
        say(f"The model: {worse} beyond its tolerance is caught {power:.0%} of the time.")
        say(f"That assumes {model.assumed}.", "dim")
    if model.audits > 1:
        say(f"A window is measured again when its labels are due: epsilon {model.epsilon:g} in all.")
    say()


def _print_past(past: "Replay") -> None:
    say(f"\nThese settings would have flagged {len(past.flagged):,} of {counted(past.windows, 'window')}.")
    if past.flagged:
        table = new_table("window", "status then", "flagged now")
        for each in past.flagged:
            table.add_row(plain(each.window or ""), plain(each.was), plain(", ".join(each.columns)))
        out.print(table)
    if past.no_longer_flagged:
        say(f"No longer flagged: {', '.join(str(each.window) for each in past.no_longer_flagged)}.")
    say("This is read from stored summaries, whose noise hides a change that is near its limit.", "dim")


def _size(size: float | None, share: bool) -> str:
    if size is None:
        return "none"
    return f"{100 * size:.3g}" if share else f"{float(f'{size:.3g}'):,.15g}"


def _need(need: "Need") -> str:
    start = f"To catch a drift of {need.drift:g} in {need.column}"
    if need.rows is None:
        why = "It must pass the column's tolerance, and under a history its usual variation."
        return f"{start}: no number of rows will do. {why}"
    instead = f"or epsilon {need.epsilon:g}" if need.epsilon else "and no epsilon will do"
    return f"{start}: about {need.rows:,} rows a side at this epsilon, {instead} at these rows."
