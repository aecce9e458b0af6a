"""The public facts about a window."""

from dataclasses import dataclass
from datetime import datetime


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
