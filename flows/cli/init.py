"""`dpw init`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from flows.terminal.console import say


def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, glob or folder, here or under s3://.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The monitor to write. By default, DATA's name."),
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that says which period a row lies in.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", "-c", metavar="COLUMN", help="Watch only this column. May be repeated."),
    ] = None,
    public: Annotated[
        bool,
        typer.Option(
            "--public",
            help="Declare that DATA needs no protection, and fill in bounds and categories from its values.",
        ),
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="A text file's encoding, if not UTF-8.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="An Excel file's sheet.")] = None,
    title_lines: Annotated[
        int, typer.Option(min=0, metavar="N", help="Lines above the header, not counting blank ones.")
    ] = 0,
) -> None:
    """Write a starter monitor from column names and types alone. TODO marks what you must declare.

    Example: dpw init visits.parquet --window month -c age -c region
    """
    from dpw_tasks.starter import write_starter

    output = output or Path(f"{_table_name(data)}.yaml")
    dialect = {key: value for key, value in (("encoding", encoding), ("sheet", sheet)) if value is not None}
    width = write_starter(
        data,
        output,
        window=window,
        columns=columns or (),
        public=public,
        dialect=dialect,
        title_lines=title_lines,
    )
    source = "the values of a file that you declared public" if public else "column names and types alone"
    say(f"Wrote {output}, from {source}.")
    if width == 1:
        say("It found one column. If that name is really a title, start again with --title-lines.", "yellow")
    say(f"Replace each TODO in it, then run: dpw validate {shlex.quote(str(output))}")


def _table_name(data: str) -> str:
    """The last part of the path that is no pattern, without its endings."""
    names = (re.split(r"[.*?\[]", part)[0].strip("-_ ") for part in reversed(Path(data).parts))
    return next((name for name in names if name.strip("/")), "monitor")
