"""What is remembered from one window to the next about a drift. All of it is released."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from dpw_tasks.results import Direction, Estimate, Released, Segment


class Cause(Released):
    """One thing that an alarm was about, in terms that a later summary can measure again."""

    column: str | None = None  # None for the number of rows, and when no single column was named
    segment: Segment | None = None
    # values, missing, invalid, outside or spike; or with no column: volume, gap (no rows), or unnamed;
    # or a model's metric
    aspect: str = "unnamed"
    estimated: bool = False  # that metric was, from the scores alone
    names: tuple[str, ...] = ()  # the columns that the alarm named
    direction: Direction | None = None  # absent when the measure is a distance
    cell: int | None = None  # of a category
    ends: tuple[float, float] | None = None  # the range that numbers were measured on
    size: float = 0.0  # the least that the measure had changed by
    measurable: bool = False  # a summary can show its end, even if this one was too noisy to show it
    limit: float = 0.0  # the change that is allowed
    severity: float = 1.0
    least_severity: float = 1.0  # that is beyond doubt

    @property
    def is_volume(self) -> bool:
        return self.aspect in ("volume", "gap")

    @property
    def key(self) -> object:
        """Alarms with one key are about the same thing."""
        return self.column, self.segment, self.aspect, self.estimated, self.is_volume and self.direction


class Followed(Released):
    cause: Cause
    first_window: str | None
    notified: float = 1.0  # the severity that targets last heard of
    windows: int = 1  # since it began
    alarms: int = 1
    quiet_windows: int = 0  # since its last alarm
    sizes: tuple[Estimate, ...] = ()  # in those


class StandingDrift(Released):
    first_window: str | None
    raised_at: datetime
    causes: tuple[Followed, ...] = ()
    pooled: bool = False  # it took several windows together to see
    scores: tuple[float, ...] = ()  # of the last alarm, and of each window since

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.causes for name in each.cause.names))

    @property
    def values(self) -> bool:
        """Whether it is about more than the number of rows."""
        return not all(each.cause.is_volume for each in self.causes)


class Marks(Released):
    """What later baselines must know of a window, beside its summary."""

    alarmed: bool = False  # its values did
    standing: tuple[str, ...] = ()  # the columns whose drift had not ended
    # By column: a change that began in the window with this label is usual from now on.
    accepted: dict[str, str] = Field(default_factory=dict)
    estimated: bool = False  # its model's labels were awaited
    waits_for: Literal["clock", "table"] | None = None  # to reach their date, and be measured again
    cut_short: bool = False  # it was the last window of an extract, so too few rows were no fault
    trends: dict[str, float] = Field(default_factory=dict)  # by column: the slow drift last told, in limits
