"""What naming releases: which column raised an alarm, in which segment, and how."""

from dataclasses import dataclass
from enum import IntEnum


class Alternative(IntEnum):
    """The ways in which a column can pass its tolerance."""

    UP = 0
    DOWN = 1
    SHAPE = 2  # of numbers, or the shares of categories
    FAR = 3  # by values far from the rest
    ABSENT = 4  # the share missing or invalid
    OUTSIDE = 5  # more rows lie outside the bounds
    SPIKE = 6  # more rows hold one value
    WIDER = 7  # these two are told apart only in a column with no tolerance
    NARROWER = 8


@dataclass(frozen=True)
class Suspect:
    column: str
    by: str | None = None  # the column whose category `segment` it drifted in
    segment: int = 0
    alternative: Alternative | None = None  # None when the verdict alone has named it
    margin: float = 0.0  # about how many rows past its critical value it is
