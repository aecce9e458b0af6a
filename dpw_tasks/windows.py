"""The public facts about a window."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation


@dataclass(frozen=True)
class Window:
    label: str | None  # None: the data has no windows, and this is all of it
    rows: int  # with `unit`, the rows kept
    # The window is [start, end): aware times in UTC, or numbers. Labels have neither.
    start: datetime | float | None = None
    end: datetime | float | None = None
    complete: bool = True
    # With `unit.max_windows`: how many (person, window) pairs lie in earlier windows, kept or not. Who is
    # kept here depends on those pairs alone, so a change in this number shows that the choice may have moved.
    earlier: int = 0
    left_out: int = 0  # people who have had their `unit.max_windows` already
    # With `unit`: all of the window's rows, before one was kept for each person. None without `unit`, and
    # with `hide_membership`.
    loaded_rows: int | None = None
    # With `hide_membership`, `rows` carries Laplace noise of this scale, and may be negative. Until the
    # window has been counted the scale is infinite, and `rows` is 0.
    noise: float = 0.0
    # On the night that clocks go back, two windows show the same clock times. This is how many windows later
    # the other one comes, or if negative, earlier.
    twin: int = 0
    holds_twin: bool = False  # times with no offset all fall in the first of the two

    @property
    def seconds(self) -> float:
        """How long rows had to arrive in it: 1 if it is no period of time, and 0 if that cannot be told."""
        if not (isinstance(self.start, datetime) and isinstance(self.end, datetime)):
            return 1
        if (self.twin and self.noise) or (self.twin < 0 and not self.rows + self.left_out):
            return 0
        return (self.end - self.start).total_seconds() * (1 + self.holds_twin)

    @property
    def counted(self) -> bool:
        return self.noise < math.inf


def label_pattern(label: str) -> str:
    """What the labels of one series share: w9 and w10 are both w#."""
    return re.sub(r"[0-9]+", "#", label)


def label_meaning(label: str) -> object:
    """What the spellings of one label share: 01 and 1, W_2 and w2, or one instant in two zones."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(label)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    with suppress(InvalidOperation):
        if (number := Decimal(label)).is_finite():
            return number
    return tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", label.casefold()))
