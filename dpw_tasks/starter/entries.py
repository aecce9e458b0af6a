"""A column's entry in a starter monitor, from its name and declared type."""

import re
import sys
from dataclasses import dataclass

import yaml

from dpw_tasks.exact.parse.cells import Kind

_LIKE_AN_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|ssn|mrn))$|[a-z]I[dD]$")
_PLAIN = re.compile(r"(?!(?i:null|true|false)$)([^\W\d]|\.\.?/|/)[\w./-]*")


@dataclass(frozen=True)
class Entry:
    name: str
    declaration: str = "TODO"  # as YAML
    left_out: str | None = None  # why it is not watched


def scalar(text: str) -> str:
    """Any text as YAML on one line, so that it can end neither its key nor its comment."""
    if _PLAIN.fullmatch(text):
        return text
    return yaml.dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")


def numbers(low: str = "TODO", high: str = "TODO", tolerance: str = "TODO") -> str:
    return f"{{bounds: [{low}, {high}], tolerance: {tolerance}}}"


def categories(listed: str = "TODO", tolerance: str = "TODO") -> str:
    return f"{{categories: [{listed}], tolerance: {tolerance}}}"


def is_identifier(name: str) -> bool:
    return bool(_LIKE_AN_IDENTIFIER.search(name))


def from_type(name: str, kind: Kind) -> Entry:
    if kind == "time":
        return Entry(name, left_out="a date or time, which can serve as data.window")
    if kind == "other":
        return Entry(name, left_out="neither numbers nor categories")
    by_kind = {"number": numbers(), "text": categories(), "boolean": categories("true, false")}
    return Entry(name, by_kind.get(kind, "TODO"))
