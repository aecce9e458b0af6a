"""Whether a column's stored type can be read as the config asks. No cell is looked at."""

from collections.abc import Iterable, Mapping

import polars as pl

from dpw_tasks.config import Column
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.times import parse_times

_UNFIT = {
    "numbers": ("time", "other"),
    "categories": ("other",),
    "times": ("number", "boolean", "other"),
    "text": ("number", "boolean", "time", "other"),
    "anything": (),
}
_HOLDS = {
    "number": "numbers",
    "boolean": "true and false",
    "time": "dates or times",
    "other": "lists, records, durations, intervals or the like",
}


def check_kinds(kinds: Iterable[tuple[str, str]], columns: Mapping[str, Column], where: str) -> None:
    """Raise InputError unless every column is stored in a type that can be read as it is declared."""
    uses = stored_columns(columns)
    formatted = {name for key, c in columns.items() if c.format for name in stored_columns({key: c})}
    lines = [
        f"  {name} holds {_HOLDS[kind]}, which cannot be read as {use}"
        + " with no `format`" * ((use, kind) == ("times", "number"))
        for name, kind in sorted(kinds)
        for use in sorted(uses.get(name, ["categories"]))
        if kind in _UNFIT[use] and not ((use, kind) == ("times", "number") and name in formatted)
    ]
    if lines:
        raise InputError("\n".join([f"The types in {where} do not fit the columns declared:", *lines]))
    for format in {column.format for column in columns.values() if column.format}:
        parse_times(pl.Series([""]), format)  # an unusable format is refused now, and not after the charge
