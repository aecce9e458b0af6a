"""What the commands share: options, consoles, and printing that keeps users' text as text."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

ConfigArgument = Annotated[Path, typer.Argument(metavar="CONFIG", help="A monitor's YAML file.")]
ConfigsArgument = Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="Monitors' YAML files.")]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        help="The store's database URL. By default DPW_STORE, or else SQLite in your data folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON, one object a line.")]

# Markup and emoji codes are off, so a name such as [red] or :smile: is printed as typed.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_TERMINAL_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object, style: str = "") -> Text:
    """Text that cannot drive the terminal. Use it for every name, label and reason."""
    return Text(_TERMINAL_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(value)), style)


def say(text: str = "", style: str = "") -> None:
    """Print a line on standard output. Paths and commands stay whole: the terminal wraps it."""
    out.print(plain(text, style), soft_wrap=True)


def announce(text: str, style: str = "") -> None:
    """Print a line on standard error, so that it never mixes with JSON."""
    err.print(plain(text, style), soft_wrap=True)


def print_json(record: BaseModel | Mapping[str, Any]) -> None:
    """Print one object on one line."""
    fields = record.model_dump(mode="json") if isinstance(record, BaseModel) else record
    print(json.dumps(fields), flush=True)


def new_table(*headers: str, right: Iterable[str] = ()) -> Table:
    """A table in dpw's look. The headers in `right` are aligned as numbers. Fill it with `plain` cells."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(plain(header), justify="right" if header in right else "left", overflow="fold")
    return table
