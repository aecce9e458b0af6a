"""Values as the page words them. All of it is plain text, which the templates escape."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from dpw_tasks.results import Estimate

# What XML forbids, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def amount(number: Decimal | float) -> str:
    """A public number in full, with no exponent or trailing zeros."""
    return f"{Decimal(str(number)).normalize():,f}"


def percent(share: float) -> str:
    return f"{amount(Decimal(str(share)) * 100)}%"


def noised_share(estimate: Estimate) -> str:
    """A share of rows, never without its interval."""
    value, low, high = (100 * as_share(part) for part in (estimate.value, estimate.low, estimate.high))
    return f"about {value:.1f}% ({low:.1f} to {high:.1f})"


def as_share(noised: float) -> float:
    """Noise can carry a share below 0 or above 1."""
    return min(max(noised, 0.0), 1.0)


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def some_of(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many are left."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"


def declaration(column: Mapping[str, Any]) -> str:
    """What a monitor's settings declare about a column's values."""
    if column.get("categories"):
        return some_of(column["categories"])
    if column.get("bounds"):
        words = " to ".join(amount(bound) for bound in column["bounds"])
    else:
        words = f"around {amount(column['tail']['center'])}, scale {amount(column['tail']['scale'])}"
    return f"{words}, after {column['transform']}" if column.get("transform") else words


def tolerance(column: Mapping[str, Any]) -> str:
    """The drift that a monitor's settings let pass in a column."""
    allowed = column.get("tolerance")
    if not allowed:
        return "none"
    return f"{percent(allowed)} of rows" if column.get("categories") else amount(allowed)
