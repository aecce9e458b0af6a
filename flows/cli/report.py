"""`dpw report`."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.history import MinSeverityOption, SortOption
from flows.cli.options import StoreOption
from flows.terminal.console import announce, say


def report(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ] = Path("dpw-report.html"),
    monitor: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Show this monitor alone. May be repeated.")
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show only the monitors that use this dataset. May be repeated."),
    ] = None,
    min_severity: MinSeverityOption = None,
    sort: SortOption = "severity",
    store: StoreOption = None,
) -> None:
    """Write one HTML page that works offline and is safe to share. It spends nothing.

    Example: dpw report --output drift.html
    """
    from dpw_tasks.outputs.report import write_report
    from dpw_tasks.store import Store

    with Store.open(store, announce=announce) as opened:
        write_report(
            opened,
            output,
            monitors=monitor or (),
            datasets=dataset or (),
            min_severity=min_severity,
            worst_first=sort == "severity",
        )
    say(f"Wrote {output.absolute()}")
