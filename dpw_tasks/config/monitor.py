"""A whole monitor."""

from contextlib import suppress
from datetime import datetime
from typing import Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, SecretStr, field_validator, model_validator

from dpw_tasks.config.base import Duration, Epsilon, Location, Name, Section, Zone
from dpw_tasks.config.columns import Columns
from dpw_tasks.config.data import Data
from dpw_tasks.config.testing import Reference, TestSettings

AlertStatus = Literal["ok", "drift", "refused", "invalid", "insufficient", "stale", "failed"]


class Budget(Section):
    dataset: Name | None = None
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
    """The address of a running scheduler."""
    workers: int | None = Field(default=None, ge=1, le=1024)
    """Or, how many local worker processes to start."""
    tls: Tls | None = None

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if (self.scheduler is None) == (self.workers is None):
            raise ValueError("give either scheduler or workers")
        return self


class Monitor(Section):
    name: Name
    data: Data
    columns: Columns
    reference: Reference
    test: TestSettings
    budget: Budget
    schedule: Schedule | None = None
    alerts: tuple[Alert, ...] = ()
    dask: Dask | None = None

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
        if problems:
            raise ValueError("\n".join(problems))
        return self
