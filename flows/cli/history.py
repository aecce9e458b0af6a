"""`dpw history`."""

import csv
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import typer

from dpw_tasks.errors import InputError
from dpw_tasks.labels import is_between
from dpw_tasks.outputs.performance import in_a_sentence
from dpw_tasks.results import Result, Status
from dpw_tasks.wording import SEVERITY_CAVEAT, caveats, findings, severity, window_name
from flows.cli.options import FromOption, JsonOption, StoreOption, ToOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say
from flows.terminal.results import STATUS_STYLES

_DAY = {"formats": ["%Y-%m-%d"], "metavar": "DATE"}
_FORMULA_MARKS = ("=", "+", "-", "@")
_TABLE_ROWS = 400

LimitOption = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=10**9,
        metavar="N",
        help=f"Only the newest N; 0 for all. A table shows {_TABLE_ROWS}, an export all.",
    ),
]
MinSeverityOption = Annotated[
    float | None,
    typer.Option(min=0, metavar="X", help="Only drift that is at least X times its limit."),
]
SortOption = Annotated[
    Literal["time", "severity"], typer.Option(help="The order of the alarms. severity puts the worst first.")
]


def rows_to_show(limit: int | None, export: bool) -> int | None:
    return _TABLE_ROWS if limit is None and not export else limit or None


def newest_only(shown: int, limit: int | None, which: str = "newest") -> None:
    if shown == limit:
        say(f"These are the {which} {shown:,}. --limit 0 shows all, and so does --json.", "dim")


def history(
    monitor: Annotated[str | None, typer.Option(metavar="NAME", help="Only this monitor.")] = None,
    statuses: Annotated[
        list[Status] | None, typer.Option("--status", help="Only this status. May be repeated.")
    ] = None,
    first: FromOption = None,
    last: ToOption = None,
    since: Annotated[
        datetime | None, typer.Option(**_DAY, help="Only audits run on this day or later, in UTC.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(**_DAY, help="Only audits run on this day or earlier, in UTC.")
    ] = None,
    min_severity: MinSeverityOption = None,
    sort: SortOption = "time",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print only CSV, a result a row.")] = False,
    readings: Annotated[
        bool, typer.Option("--readings", help="Print only CSV, with a row for each result and column.")
    ] = False,
    limit: LimitOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List stored results, oldest first. It spends nothing.

    Example: dpw history --monitor flights --status drift --from 2013-06 --csv > drift.csv
    """
    from dpw_tasks.store import Store, tidy

    as_csv = as_csv or readings
    if as_csv and as_json:
        raise InputError("Give either --csv or --json.")
    start = since and since.replace(tzinfo=UTC)
    end = until and (until + timedelta(days=1, microseconds=-1)).replace(tzinfo=UTC)
    with Store.open(store, announce=announce) as opened:
        known = [state.name for state in opened.monitors()]
        if known and monitor is not None and monitor not in known:
            raise InputError(f"The store has no monitor named {monitor}. It has: {', '.join(known)}.")
        newest = rows_to_show(limit, export=as_csv or as_json)
        windows = (lambda label: is_between(label, first, last)) if first or last else None
        by_severity = min_severity is not None or sort == "severity"
        results: Iterable[Result]
        results = opened.results(
            monitor, statuses or (), start, end, windows, None if by_severity else newest
        )
        if by_severity:
            results = _by_severity(results, min_severity, sort == "severity", newest)
        if as_json:
            for result in results:
                print_json(result.model_copy(update={"replayed": True}))
        elif readings:
            _print_csv(tidy.READING_FIELDS, (row for result in results for row in tidy.reading_rows(result)))
        elif as_csv:
            _print_csv(tidy.result_fields(opened.columns(monitor)), map(tidy.result_row, results))
        elif shown := list(results):
            _print_table(shown)
            newest_only(len(shown), newest, "worst" if sort == "severity" else "newest")
        else:
            say(
                "No result matches."
                if known
                else "The store holds no results yet. `dpw backfill` makes some."
            )


def _by_severity(
    results: Iterable[Result], least: float | None, worst_first: bool, limit: int | None
) -> list[Result]:
    kept = [each for each in results if least is None or (each.severity and each.severity >= least)]
    if worst_first:
        return sorted(kept, key=lambda result: -(result.severity or 0))[:limit]
    return kept[-(limit or 0) :]


def _print_table(results: Sequence[Result]) -> None:
    for monitor in dict.fromkeys(result.monitor for result in results):
        table = new_table(
            "window",
            "status",
            "severity",
            "audited",
            "epsilon",
            "what happened",
            right=["severity", "epsilon"],
        )
        for result in (result for result in results if result.monitor == monitor):
            table.add_row(
                plain(window_name(result)),
                plain(result.status, STATUS_STYLES[result.status]),
                plain(severity(result.severity)),
                plain(f"{result.audited_at.astimezone(UTC):%Y-%m-%d}", "dim"),
                plain(f"{result.epsilon_spent:g}"),
                plain("\n".join([*findings(result), *in_a_sentence(result.model), *result.notes])),
            )
        say(monitor, "bold")
        out.print(table)
        say()
    for line in caveats(results):
        say(line, "dim")
    if any(result.severity for result in results):
        say(SEVERITY_CAVEAT, "dim")


def _print_csv(fields: Sequence[str], rows: Iterable[dict[str, object]]) -> None:
    # Quoting all text keeps a spreadsheet that splits on semicolons from finding a formula inside a cell.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, fields))
    writer.writerows([_cell(row.get(name)) for name in fields] for row in rows)


def _cell(value: object) -> object:
    """A value that a spreadsheet shows as it is, and never runs."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = " | ".join(value)
    if not isinstance(value, str):
        return value
    text = plain(value).plain
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
