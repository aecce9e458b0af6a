"""When a monitor runs, where it counts, and who is told."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from dpw_tasks.config.base import Duration, Location, Section
from dpw_tasks.config.cron import check_cron, check_zone, times_after

AlertStatus = Literal["ok", "learning", "drift", "refused", "invalid", "insufficient", "stale", "failed"]


SHORTEST_TIME_LIMIT, LONGEST_TIME_LIMIT = timedelta(minutes=2), timedelta(hours=6)  # of the default


class Schedule(Section):
    cron: Annotated[str, AfterValidator(check_cron)]
    """Minute, hour, day of the month, month and day of the week, such as "0 6 * * *"."""
    timezone: Annotated[str, AfterValidator(check_zone)] = "UTC"
    """The clock that cron is read on."""
    time_limit: Duration | None = None
    """A run that makes no progress for this long is stopped, and has failed. By default two of the schedule's
    intervals, between 2m and 6h."""

    @field_validator("time_limit")
    @classmethod
    def _some_time(cls, limit: timedelta | None) -> timedelta | None:
        if limit is not None and limit <= timedelta(0):
            raise ValueError("must be more than 0, such as 30m")
        return limit

    def next_runs(self) -> Iterator[datetime]:
        return times_after(self.cron, datetime.now(ZoneInfo(self.timezone)))

    @property
    def limit(self) -> timedelta:
        """`time_limit`, or its default. Uneven intervals count as the longest of the next few."""
        if self.time_limit:
            return self.time_limit
        interval = max(later - earlier for earlier, later in pairwise(islice(self.next_runs(), 5)))
        return min(max(2 * interval, SHORTEST_TIME_LIMIT), LONGEST_TIME_LIMIT)


class Alert(Section):
    url: SecretStr
    """An Apprise URL, or several with commas between. ${NAME} is read from the environment."""
    statuses: tuple[AlertStatus, ...] = ("drift", "refused", "invalid", "insufficient", "stale", "failed")
    """The statuses that this target is told of."""
    min_severity: float = Field(default=1, ge=1)
    """This target is told of a drift only once the change is so many times its limit."""
    repeat: Duration | None = None
    """How often a standing alarm is sent again. By default it is sent once."""
    runbook: str | None = None
    """A link to put in each message."""


class Tls(Section):
    ca_file: Location
    """The certificate of the authority that signed the cluster's."""
    cert: Location
    """This machine's certificate."""
    key: Location
    """This machine's private key."""


class Dask(Section):
    scheduler: str | None = None
    """The address of a running scheduler: HOST:PORT, after tcp:// or tls:// if you like."""
    workers: int | None = Field(default=None, ge=1, le=1024)
    """How many local worker processes to start, in place of a scheduler."""
    tls: Tls | None = None
    """The files for an encrypted connection to the scheduler."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if (self.scheduler is None) == (self.workers is None):
            raise ValueError("give either scheduler or workers")
        schemes = "tls" if self.tls else "tcp|tls"
        if self.scheduler and not re.fullmatch(rf"(({schemes})://)?([\w.-]+|\[[\w:]+\]):\d+", self.scheduler):
            raise ValueError(
                "write scheduler as HOST:PORT or tls://HOST:PORT, or without tls, tcp://HOST:PORT"
            )
        return self
