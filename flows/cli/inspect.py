"""`dpw inspect`: the one command that prints exact counts."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from dpw_tasks.errors import InputError
from flows.cli.options import ConfigArgument, JsonOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor
    from dpw_tasks.exact.inspection import Inspection

_COUNTS = ("read", "missing", "invalid", "unlisted", "clipped")


def _show(title: str, found: "Inspection", monitor: "Monitor") -> None:
    say(f"{title}: {found.rows:,} rows", "bold")
    table = new_table("column", *_COUNTS, right=_COUNTS)
    warnings = []
    for name, counts in found.columns.items():
        column = monitor.columns[name]
        table.add_row(plain(name), *(f"{getattr(counts, kind):,}" for kind in _COUNTS))
        if counts.invalid + counts.unlisted > column.max_invalid * found.rows:
            fix = "its categories and data.encoding" if column.categories else "data.decimal and data.missing"
            warnings.append(f"{name} is past its max_invalid of {column.max_invalid:g}: check {fix}.")
    out.print(table)
    for name, counts in found.columns.items():
        for rule, failed in zip(monitor.columns[name].expect, counts.failures, strict=True):
            style = "red" if failed > rule.max_failures * found.rows else ""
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
    """For the data's owner: exact counts of how cells were read. Printed, never stored.

    Example: dpw inspect monitor.yaml --not-private
    """
    if not not_private:
        raise InputError(
            "inspect prints exact counts, which no noise protects. If you may see this data, add "
            "--not-private, and keep the output out of logs and tickets."
        )
    from dpw_tasks.config import load_monitor
    from dpw_tasks.exact.inspection import inspect_rows
    from dpw_tasks.exact.sources.schema import check_schema
    from dpw_tasks.exact.sources.table import open_table, reference_data
    from dpw_tasks.exact.windows.windowed import split_into_windows

    monitor = load_monitor(config)
    parts = {"data": monitor.data}
    if monitor.reference.path and window is None:
        parts["reference"] = reference_data(monitor)
    announce("Not private: these counts are exact. Keep them inside the secure zone.", "yellow")
    for part, data in parts.items():
        table = open_table(data, monitor.columns)
        check_schema(table, monitor)
        windowed = split_into_windows(table)
        for note in windowed.notes:
            announce(note, "yellow")
        chosen = range(len(windowed.windows)) if window is None else [windowed.index(window)]
        found = inspect_rows(windowed, set(chosen), monitor.test)
        sizes = {
            windowed.windows[index].label: windowed.windows[index].rows for index in chosen if data.window
        }
        if as_json:
            print_json({"monitor": monitor.name, "part": part, "windows": sizes} | asdict(found))
            continue
        _show(table.where, found, monitor)
        if sizes:
            labels, rows = list(sizes), f"{min(sizes.values()):,} to {max(sizes.values()):,} rows"
            say(f"Windows: {len(labels):,}, from {labels[0]} to {labels[-1]}, of {rows}.")
