"""A column's entry in a starter monitor, from its name and declared type."""

import math
import re
import sys
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import yaml

from dpw_tasks.sources.parse.cells import Kind
from dpw_tasks.starter import names

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)([^\W\d]|\.\.?/|/)[\w./-]*")
IDENTIFIER = "an identifier or free text"
NAMED_IDENTIFIER = "an identifier, by its name"
A_DATE = "a date or time, which can serve as data.window"
NESTED = "lists, records or bytes that are not text: give each field to watch a column of its own"
SHARE_TOLERATED = 0.05
MOST_SEGMENTS = 30
COARSE, FINE = 3, 12  # the fewest steps between rounded bounds


@dataclass(frozen=True)
class Entry:
    name: str
    declaration: str = "TODO"  # as YAML
    left_out: str | None = None  # why it is not watched
    may_segment: bool = False  # whether it lists few enough categories, as far as is known
    remark: str | None = None


def scalar(text: str) -> str:
    """Any text as YAML on one line, so that it can end neither its key nor its comment."""
    if _PLAIN.fullmatch(text):
        return text
    return yaml.dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")


def numbers(
    name: str, low: str = "TODO", high: str = "TODO", tolerance: str = "TODO", spike: float | None = None
) -> Entry:
    spikes = f", spike_tolerance: {spike}" if spike else ""
    unit = f", measured_in: {unit}" if (unit := names.unit_of(name)) else ""
    return Entry(name, f"{{bounds: [{low}, {high}], tolerance: {tolerance}{spikes}{unit}}}")


def rounded_outward(low: float, high: float, steps: int) -> tuple[Decimal, Decimal]:
    step = Decimal(1).scaleb(math.floor(math.log10((high - low) / steps)))
    return (
        (Decimal(repr(low)) / step).to_integral_value(ROUND_FLOOR) * step,
        (Decimal(repr(high)) / step).to_integral_value(ROUND_CEILING) * step,
    )


def figure(number: Decimal) -> str:
    """In a form that any YAML reader takes for a number."""
    number = number.normalize() or Decimal(0)
    digits = len(number.as_tuple().digits)
    return f"{number:f}" if -6 < number.adjusted() < 12 or digits > 8 else f"{number:.{max(digits - 1, 1)}e}"


def measured(
    name: str, low: float, high: float, spread: float, steps: int, spike: float | None = None
) -> Entry:
    """Round bounds around these, and a tolerance of a tenth of the spread."""
    tolerance = Decimal(f"{spread / 10:.1g}")
    tolerance *= Decimal("1.5") if spread / 10 > 1.25 * float(tolerance) else 1  # 1.4 is too far from 1
    first, last = map(figure, rounded_outward(low, high, steps))
    return numbers(name, first, last, figure(tolerance), spike)


def categories(
    name: str, listed: str = "[TODO]", may_segment: bool = False, max_invalid: float | None = None
) -> Entry:
    limit = f", max_invalid: {max_invalid}" if max_invalid else ""
    return Entry(
        name, f"{{categories: {listed}, tolerance: {SHARE_TOLERATED}{limit}}}", may_segment=may_segment
    )


def from_type(name: str, kind: Kind) -> Entry:
    if kind == "time":
        return Entry(name, left_out=A_DATE)
    if kind == "other":
        return Entry(
            name, left_out="lists, records or durations: give each field to watch a column of its own"
        )
    if kind == "boolean":
        return categories(name, "[true, false]")
    if kind == "text" or names.is_code(name) or names.is_site(name):
        return categories(name, may_segment=True)
    return numbers(name) if kind == "number" or names.unit_of(name) else Entry(name)
