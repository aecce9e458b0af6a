"""The consoles, and printing that keeps users' text as text."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dpw_tasks.errors import InputError, describe_fault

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


def announce_error(error: BaseException, config: Path | None = None) -> None:
    """Word an error without quoting a library. `config` says which of several monitors it stopped."""
    text = str(error) if isinstance(error, InputError) else describe_fault(error)
    where = f"{config}: " if config and str(config) not in text else ""
    announce(f"{'Error' if isinstance(error, InputError) else 'Fault in dpw'}: {where}{text}", "red")


def print_json(record: BaseModel | Mapping[str, Any]) -> None:
    """Print one object on one line."""
    fields = record.model_dump(mode="json") if isinstance(record, BaseModel) else record
    # One write, so that the lines of monitors running side by side stay whole.
    print(json.dumps(fields) + "\n", end="", flush=True)


def new_table(*headers: str, right: Iterable[str] = ()) -> Table:
    """A table in dpw's look. The headers in `right` are aligned as numbers. Fill it with `plain` cells."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(plain(header), justify="right" if header in right else "left", overflow="fold")
    return table
