"""`dpw inspect`: the one command that prints exact counts."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from dpw_tasks.errors import InputError
from flows.cli.options import ConfigArgument, JsonOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor
    from dpw_tasks.counting.inspection import Inspection
    from dpw_tasks.counting.suite_run import SuiteResult

_COUNTS = ("read", "missing", "invalid", "unlisted", "clipped")


def _style(severity: str) -> str:
    return "red" if severity == "critical" else "yellow"


def _show_suite(results: "list[SuiteResult]") -> None:
    say(
        f"Great Expectations: {sum(bool(r.success) for r in results)} of {len(results)} expectations met",
        "bold",
    )
    for result in results:
        word = {True: "passed", False: "failed", None: "could not be run"}[result.success]
        rows = f", {result.unexpected_rows:,} unexpected rows" if result.unexpected_rows else ""
        severity = f" ({result.severity})" if not result.success and result.severity != "critical" else ""
        say(
            f"  {word}: {result.expectation}{rows}{severity}",
            "" if result.success else _style(result.severity),
        )


def _show(title: str, found: "Inspection", monitor: "Monitor") -> None:
    say(f"{title}: {found.rows:,} rows", "bold")
    table = new_table("column", *_COUNTS, right=_COUNTS)
    warnings = []
    for name, counts in found.columns.items():
        column = monitor.counted[name]
        table.add_row(plain(name), *(f"{getattr(counts, kind):,}" for kind in _COUNTS))
        if counts.invalid + counts.unlisted > column.max_invalid * found.rows:
            fix = "its categories and data.encoding" if column.categories else "data.decimal and data.missing"
            warnings.append(f"{name} is past its max_invalid of {column.max_invalid:g}: check {fix}.")
    out.print(table)
    for name, counts in found.columns.items():
        for place, (rule, failed) in enumerate(
            zip(monitor.counted[name].expect, counts.failures, strict=True)
        ):
            style = _style(rule.severity) if (name, place) in found.broken_rules else ""
            say(f"{name}: {failed:,} rows fail {rule.name} (allowed share: {rule.max_failures:g})", style)
    if found.long_rows:
        say(f"Rows with more fields than the header has names: {found.long_rows:,}.", "yellow")
    for warning in warnings:
        say(warning, "red")


def inspect(
    config: ConfigArgument,
    not_private: Annotated[
        bool, typer.Option("--not-private", help="Confirm that you may see exact counts of this data.")
    ] = False,
    window: Annotated[str | None, typer.Option("--window", metavar="W", help="Only this window.")] = None,
    as_json: JsonOption = False,
) -> None:
    """For the data's owner: exact counts of how cells were read, and whole suites. Printed, never stored.

    Example: dpw inspect monitor.yaml --not-private
    """
    if not not_private:
        raise InputError(
            "inspect prints exact counts, which no noise protects. If you may see this data, add "
            "--not-private, and keep the output out of logs and tickets."
        )
    from dpw_tasks.config import load_monitor
    from dpw_tasks.config.suites import whole_suites
    from dpw_tasks.counting.inspection import inspect_rows
    from dpw_tasks.counting.suite_run import run_suite
    from dpw_tasks.counting.windows.windowed import split_into_windows
    from dpw_tasks.sources.parse.kinds import check_kinds
    from dpw_tasks.sources.table import open_table, reference_data

    with whole_suites():
        monitor = load_monitor(config)
    parts = {"data": monitor.data}
    if monitor.reference.path and window is None:
        parts["reference"] = reference_data(monitor)
    announce("Not private: these counts are exact. Keep them inside the secure zone.", "yellow")
    for part, data in parts.items():
        table = open_table(data.model_copy(update={"hide_membership": False}), monitor.counted)
        check_kinds(table.kinds, monitor.counted, table.where)
        windowed = split_into_windows(table)
        for note in windowed.notes:
            announce(note, "yellow")
        chosen = range(len(windowed.windows)) if window is None else [windowed.index(window)]
        found = inspect_rows(windowed, set(chosen), monitor.test)
        suite = run_suite(windowed, set(chosen))
        sizes = {
            windowed.windows[index].label: windowed.windows[index].rows for index in chosen if data.window
        }
        if as_json:
            heading = {"monitor": monitor.name, "part": part, "windows": sizes}
            print_json(heading | asdict(found) | {"suite": [*map(asdict, suite)]})
            continue
        _show(table.where, found, monitor)
        if suite:
            _show_suite(suite)
        if sizes:
            labels, rows = list(sizes), f"{min(sizes.values()):,} to {max(sizes.values()):,} rows"
            say(f"Windows: {len(labels):,}, from {labels[0]} to {labels[-1]}, of {rows}.")
