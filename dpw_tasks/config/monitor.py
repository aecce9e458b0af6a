"""A whole monitor."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, SecretStr, field_validator, model_validator

from dpw_tasks.config.base import Duration, Epsilon, Location, Section, StoredName, Zone
from dpw_tasks.config.columns import Columns
from dpw_tasks.config.data import Data
from dpw_tasks.config.testing import Reference, TestSettings

AlertStatus = Literal["ok", "drift", "refused", "invalid", "insufficient", "stale", "failed"]


class Budget(Section):
    dataset: StoredName | None = None
    """Monitors that name one dataset share one budget. By default, the monitor's name."""
    epsilon: Epsilon
    """The cap on what any one row is charged in all. It is stored when the dataset is first used."""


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


class Monitor(Section):
    name: StoredName
    """Identifies the monitor in the store and in alerts."""
    data: Data
    """Where the rows are, and how they fall into windows."""
    columns: Columns
    """The columns to watch, each with its public range or categories."""
    reference: Reference
    """What each window is compared with."""
    test: TestSettings
    """What a run spends, and its false-alarm rate."""
    budget: Budget
    """The cap on all spending."""
    schedule: Schedule | None = None
    """When `dpw serve` runs this monitor."""
    alerts: tuple[Alert, ...] = ()
    """Who is told, and of what."""
    dask: Dask | None = None
    """Count on a Dask cluster."""

    @property
    def dataset(self) -> str:
        return self.budget.dataset or self.name

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        reference, problems = self.reference, []
        if self.data.window is None and (reference.window or reference.first or reference.lag):
            problems.append("reference: a window, a range or a lag needs data.window")
        if reference.distribution is not None and set(reference.distribution) != set(self.columns):
            problems.append("reference.distribution: give one entry for each of the columns, and no others")
        if self.data.unit and self.data.unit.max_windows and self.data.window is None:
            problems.append("data.unit.max_windows: needs data.window")
        if problems:
            raise ValueError("\n".join(problems))
        return self
