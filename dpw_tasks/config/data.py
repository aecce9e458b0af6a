"""Where the rows are, how they are written, and how they fall into windows."""

from datetime import timedelta
from typing import Self

from pydantic import Field, SecretStr, model_validator

from dpw_tasks.config.base import Duration, Location, Name, Section, Zone


class WindowSettings(Section):
    column: Name
    every: str | None = None
    """A length of time, such as 1h, 1d, 1w or 1mo, or a number. Absent: each label is a window."""
    timezone: Zone = "UTC"
    start: str | None = None
    """Where windows begin."""
    delay: Duration = timedelta(0)
    """How long after its end a window counts as complete."""
    format: str | None = None
    """How dates are written, such as %d/%m/%Y."""


class Unit(Section):
    column: Name
    """Rows that share this column's value are one person."""
    max_windows: int | None = Field(default=None, ge=1)
    """A person is counted in at most this many windows."""


class Data(Section):
    path: Location | None = None
    """A file, glob or folder, relative to the config."""
    url: SecretStr | None = None
    """A database URL, for `query`."""
    query: str | None = None
    window: WindowSettings | None = None
    unit: Unit | None = None
    max_age: Duration | None = None
    """With no complete window newer than this, the monitor is `stale`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.url is None) or (self.url is None) != (self.query is None):
            raise ValueError("give either path, or url and query")
        return self
