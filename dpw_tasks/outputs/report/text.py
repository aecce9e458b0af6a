"""Values as the page words them. All of it is plain text, which the templates escape."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from dpw_tasks.results import Estimate
from dpw_tasks.wording import figure, rough

_LARGEST_LOG = 700  # of a float
# Control characters, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def amount(number: Decimal | float | str, scale: float = 1) -> str:
    """A public number in full, with no trailing zeros."""
    exact = (Decimal(str(number)) * Decimal(str(scale))).normalize()
    return f"{exact:,f}" if abs(exact.adjusted()) < 16 else f"{exact:e}"


def percent(share: float | str) -> str:
    return f"{amount(share, 100)}%"


def figures(estimate: Estimate, scale: float = 1) -> tuple[str, str, str]:
    """A noised value and the ends of its interval, rounded as in dpw's sentences."""
    return (
        figure(estimate.value, estimate, scale),
        figure(estimate.low, estimate, scale, math.floor),
        figure(estimate.high, estimate, scale, math.ceil),
    )


def noised(estimate: Estimate, scale: float = 1, suffix: str = "") -> str:
    """A noised figure, never without its interval."""
    value, low, high = figures(estimate, scale)
    return f"{value}{suffix} ({low} to {high})"


def without_log(number: float) -> str:
    """A value on the log1p scale, in the column's own units."""
    return rough(math.expm1(min(number, _LARGEST_LOG)))


def factor(distance: float) -> str:
    """What a distance between logarithms means for the values."""
    return f"a factor of about {rough(math.exp(min(distance, _LARGEST_LOG)))}"


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def some_of(names: Sequence[str], most: int = 6, between: str = ", ") -> str:
    """The first few names, and how many are left."""
    if len(names) <= most:
        return between.join(names)
    return f"{between.join(names[: most - 1])}{between}and {len(names) - most + 1} more"


def span(names: Sequence[str]) -> str:
    """The first and the last."""
    return " to ".join(dict.fromkeys([*names[:1], *names[-1:]]))
