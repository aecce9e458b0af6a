"""`dpw export` and `dpw compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dpw_tasks import limits
from dpw_tasks.errors import InputError
from dpw_tasks.labels import is_between
from dpw_tasks.wording import counted
from flows.cli.options import ConfigArgument, FromOption, JsonOption, StoreOption, ToOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.analysis.sites.outcome import Comparison


def export(
    config: ConfigArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The JSON file to write.")],
    first: FromOption = None,
    last: ToOption = None,
    reference: Annotated[
        bool, typer.Option("--reference", help="Export the released reference alone, such as a training set.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Write a monitor's noised summaries to a file for other sites. It reads no row and spends nothing.

    Example: dpw export monitor.yaml --from 2013-06 -o north.json
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.export import write_export
    from dpw_tasks.outputs.exporting import export_of, export_of_reference
    from dpw_tasks.store import Store

    if reference and (first or last):
        raise InputError("--reference exports the whole reference, so leave out --from and --to.")
    monitor = load_monitor(config)
    wanted = (lambda label: is_between(label, first, last)) if first or last else None
    with Store.open(store, announce=announce) as opened:
        made = export_of_reference(opened, monitor) if reference else export_of(opened, monitor, wanted)
    write_export(made, output)
    what = "its released reference" if reference else counted(len(made.windows), "window")
    say(f"Wrote {output.absolute()}: {counted(len(made.columns), 'column')} of {made.site}, in {what}.")
    if lacking := [name for name in monitor.columns if name not in made.columns]:
        say(f"There is no summary to export of {', '.join(lacking)}.", "yellow")
    say(f"It spent nothing. Its figures are noised, and cost {made.promise.words}.")
    say("Its window labels, column names, bounds and listed categories are as you declared them.", "dim")


def compare(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Two or more sites' exports.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write an HTML page of the distributions."),
    ] = None,
    alpha: Annotated[
        float, typer.Option(metavar="RATE", help="The false-alarm rate of the whole comparison.")
    ] = 0.01,
    as_json: JsonOption = False,
) -> None:
    """Say which site's data is unlike the rest, from exports alone. It needs no store and spends nothing.

    Example: dpw compare north.json south.json east.json --output sites.html
    """
    from dpw_tasks.analysis.sites.comparison import compare_sites
    from dpw_tasks.export import read_exports

    if not 2 <= len(files) <= limits.SITES:
        raise InputError(f"Give the exports of 2 to {limits.SITES} sites. `dpw export` writes one.")
    if not 1e-12 <= alpha <= 0.5:
        raise InputError("--alpha must lie between 1e-12 and 0.5.")
    if output and output.resolve() in {file.resolve() for file in files}:
        raise InputError(f"--output would overwrite the export {output}.")
    comparison = compare_sites(read_exports(files), alpha)
    if as_json:
        for reading in comparison.readings:
            print_json(reading)
    else:
        _print(comparison)
    for note in comparison.notes:
        (announce if as_json else say)(note, "yellow")
    if output:
        from dpw_tasks.outputs.report.sites import write_comparison

        write_comparison(comparison, output)
        (announce if as_json else say)(f"Wrote {output.absolute()}")


def _print(comparison: "Comparison") -> None:
    say(f"{comparison.headline}.", "bold")
    for reading in comparison.readings:
        for finding in reading.findings:
            say(f"  {finding}")
    table = new_table("column", "tolerance", "site", "distance from the typical site", "")
    for column in comparison.columns:
        heading = [column.name, column.tolerance_words if column.values else ""]
        for reading in column.readings:
            cells = *heading, reading.site, column.size(reading.distance), "differs" * reading.differs
            table.add_row(*map(plain, cells), style="red" if reading.differs else None)
            heading = ["", ""]
    say()
    out.print(table)
    say()
    say(comparison.caveat, "dim")
