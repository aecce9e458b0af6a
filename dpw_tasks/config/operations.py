"""When a monitor runs, where it counts, and who is told."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, SecretStr, field_validator, model_validator

from dpw_tasks.config.base import Duration, Location, Section, Zone

AlertStatus = Literal["ok", "drift", "refused", "invalid", "insufficient", "stale", "failed"]


class Schedule(Section):
    cron: str
    """Minute, hour, day of the month, month and day of the week, such as "0 6 * * *"."""
    timezone: Zone = "UTC"

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        with suppress(CronSimError):
            if len(cron.split()) == 5:
                CronSim(cron, datetime(2000, 1, 1))
                return cron
        raise ValueError('write five cron fields, such as "0 6 * * *" for each day at 06:00')


class Alert(Section):
    url: SecretStr
    """Any Apprise URL. ${NAME} is read from the environment."""
    statuses: tuple[AlertStatus, ...] = ("drift", "refused", "invalid", "insufficient", "stale", "failed")
    repeat: Duration | None = None
    """How often a standing alarm is sent again. By default it is sent once."""
    runbook: str | None = None


class Tls(Section):
    ca_file: Location
    cert: Location
    key: Location


class Dask(Section):
    scheduler: str | None = None
    """The address of a running scheduler: HOST:PORT, after tcp:// or tls:// if you like."""
    workers: int | None = Field(default=None, ge=1, le=1024)
    """Or, how many local worker processes to start."""
    tls: Tls | None = None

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
