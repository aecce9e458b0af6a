"""A column's entry in a starter monitor, from its name and declared type."""

import re
import sys
from dataclasses import dataclass

import yaml

from dpw_tasks.exact.parse.cells import Kind
from dpw_tasks.starter import names

_PLAIN = re.compile(r"(?!(?i:null|true|false)$)([^\W\d]|\.\.?/|/)[\w./-]*")
IDENTIFIER = "an identifier or free text"
_SHARE_TOLERATED = 0.05


@dataclass(frozen=True)
class Entry:
    name: str
    declaration: str = "TODO"  # as YAML
    left_out: str | None = None  # why it is not watched
    may_segment: bool = False  # whether it lists few enough categories, as far as is known


def scalar(text: str) -> str:
    """Any text as YAML on one line, so that it can end neither its key nor its comment."""
    if _PLAIN.fullmatch(text):
        return text
    return yaml.dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")


def numbers(name: str, low: str = "TODO", high: str = "TODO", tolerance: str = "TODO") -> Entry:
    unit = f", measured_in: {unit}" if (unit := names.unit_of(name)) else ""
    return Entry(name, f"{{bounds: [{low}, {high}], tolerance: {tolerance}{unit}}}")


def categories(name: str, listed: str = "[TODO]", may_segment: bool = False) -> Entry:
    return Entry(name, f"{{categories: {listed}, tolerance: {_SHARE_TOLERATED}}}", may_segment=may_segment)


def from_type(name: str, kind: Kind) -> Entry:
    if kind == "time":
        return Entry(name, left_out="a date or time, which can serve as data.window")
    if kind == "other":
        return Entry(name, left_out="neither numbers nor categories")
    if kind == "boolean":
        return categories(name, "[true, false]")
    if kind == "text" or names.is_code(name) or names.is_site(name):
        return categories(name, may_segment=True)
    return numbers(name) if kind == "number" or names.unit_of(name) else Entry(name)
