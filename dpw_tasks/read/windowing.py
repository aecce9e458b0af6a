"""Which window each row lies in: by label, by number or by time. That is public, as are the labels."""

import re
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from dpw_tasks import limits
from dpw_tasks.config.base import fold
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.read.cells import is_missing, trimmed
from dpw_tasks.read.numbers import DecimalMark, parse_numbers
from dpw_tasks.read.times import parse_times
from dpw_tasks.windows import Window

Key = Any  # a label, or the number of windows since the origin

_MICROSECOND = timedelta(microseconds=1)


class Windowing(ABC):
    unreadable: str  # what to do when many cells give no key

    def __init__(self, settings: WindowSettings) -> None:
        self.settings = settings

    @abstractmethod
    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        """Each cell's key, or null if it cannot be read."""

    @abstractmethod
    def key_of(self, label: str) -> Key | None:
        """The key of the window that a user means by this name."""

    @abstractmethod
    def window(self, key: Key, rows: int, now: datetime) -> Window: ...

    def order(self, key: Key) -> Any:
        return key

    def before_start(self, key: Key) -> bool:
        return self.settings.start is not None and key < 0

    def blank(self, cells: pl.Series) -> pl.Series:
        """Cells that are missing, or repeat the header as files joined end to end do."""
        return is_missing(trimmed(cells), [fold(self.settings.column)])


class ByLabel(Windowing):
    unreadable = f"A label is text of up to {limits.LABEL_CHARACTERS} characters. Check data.encoding."

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        # A year stored as a float, or a day stored as its midnight, is the same label in any source.
        text = trimmed(cells).str.replace(r"^(-?[0-9]+)\.0$", "$1")
        text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00:00$", "$1")
        fit = (text.str.len_chars() <= limits.LABEL_CHARACTERS) & ~text.str.contains(r"[\p{Cc}\ufffd]")
        return pl.select(pl.when(fit & ~self.blank(cells)).then(text)).to_series()

    def key_of(self, label: str) -> Key | None:
        return self.keys(pl.Series([label.encode(errors="replace").decode()]), ".").item()

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        return Window(key, rows)

    def order(self, key: Key) -> Any:
        """Natural order: w2 comes before w10."""
        parts = re.split(r"([0-9]+)", key.casefold())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], key

    def before_start(self, key: Key) -> bool:
        return self.settings.start is not None and self.order(key) < self.order(self.settings.start)


class ByNumber(Windowing):
    unreadable = "They should be numbers: check data.decimal, or for dates give `every` a unit, as in 1d."

    def __init__(self, settings: WindowSettings) -> None:
        super().__init__(settings)
        self._origin, self._step = Decimal(settings.start or 0), Decimal(settings.every or 1)

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        values = parse_numbers(cells, decimal).values
        with np.errstate(over="ignore", invalid="ignore"):
            keys = np.floor((values - float(self._origin)) / float(self._step))
            # In floats 0.3 / 0.1 falls short of 3, so the edges, rounded as they are named, decide.
            digits = -int(min(self._step.as_tuple().exponent, self._origin.as_tuple().exponent))
            keys += values >= np.round(float(self._origin) + (keys + 1) * float(self._step), digits)
            keys -= values < np.round(float(self._origin) + keys * float(self._step), digits)
        return pl.Series(np.where(np.abs(keys) < 2**53, keys, np.nan)).cast(pl.Int64, strict=False)

    def key_of(self, label: str) -> Key | None:
        try:
            steps, rest = divmod(Decimal(label) - self._origin, self._step)
        except (InvalidOperation, ArithmeticError):
            return None
        return int(steps) if rest == 0 else None

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        start = self._origin + key * self._step
        return Window(f"{start.normalize():f}", rows, float(start), float(start + self._step))


class ByTime(Windowing):
    """Windows longer than an hour follow the zone's clock, so a day may last 23 or 25 hours."""

    unreadable = (
        "Set data.window.format to how the dates are written, such as '%d/%m/%Y' or '%m-%d-%Y %H:%M': "
        "dpw never guesses the order of day and month."
    )

    def __init__(self, settings: WindowSettings) -> None:
        super().__init__(settings)
        self._zone, self._period = ZoneInfo(settings.timezone), settings.period
        self._elapsed = isinstance(self._period, timedelta) and self._period <= timedelta(hours=1)
        usual = datetime(2000, 1, 1) if isinstance(self._period, int) else datetime(2001, 1, 1)  # a Monday
        self._origin = (settings.wall_time(settings.start) if settings.start else usual).replace(
            microsecond=0
        )

    def _instant(self, wall: datetime) -> datetime:
        return wall.replace(tzinfo=self._zone).astimezone(UTC)

    def _start(self, key: int) -> datetime:
        if isinstance(self._period, int):
            year, month = divmod(self._origin.year * 12 + self._origin.month - 1 + key * self._period, 12)
            return self._instant(self._origin.replace(year=year, month=month + 1))
        if self._elapsed:
            return self._instant(self._origin) + key * self._period
        return self._instant(self._origin + key * self._period)

    def _instants(self, times: pl.DataFrame) -> pl.Series:
        """In UTC. A time that the clock shows twice is the first; a skipped one is on the old clock."""
        if self.settings.timezone == "UTC" or times["zoned"].all():
            return times["time"]

        def in_utc(wall: pl.Expr) -> pl.Expr:
            local = wall.dt.replace_time_zone(
                self.settings.timezone, ambiguous="earliest", non_existent="null"
            )
            return local.dt.convert_time_zone("UTC").dt.replace_time_zone(None)

        time, day = pl.col("time"), timedelta(days=1)
        instants = times.select(pl.when("zoned").then(time).otherwise(in_utc(time))).to_series()
        if instants.null_count() > times["time"].null_count():
            instants = instants.fill_null(times.select(in_utc(time - day) + day).to_series())
        return instants

    def _rough_keys(self, instants: pl.Series) -> pl.Series:
        """Right to within one window: the zone's offset is taken as it was at the origin."""
        origin = self._start(0).replace(tzinfo=None)
        length = self._period * timedelta(days=30.436875) if isinstance(self._period, int) else self._period
        return (instants - origin).to_physical() // (length // _MICROSECOND)

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        instants = self._instants(parse_times(cells, self.settings.format))
        rough = self._rough_keys(instants)
        if self._elapsed or instants.null_count() == len(instants):
            return rough
        # The windows' edges, as instants, decide: so each row lies within its own window's start and end.
        reach = 1 if isinstance(self._period, int) else 1 + timedelta(hours=26) // self._period
        low, high = int(rough.min()), int(rough.max())  # type: ignore[arg-type]
        seen = np.arange(low, high + 1) if high - low < 100 else rough.drop_nulls().unique().to_numpy()
        near = np.unique(seen[:, None] + np.arange(-reach, reach + 1))
        edges = pl.Series(
            [self._start(key).replace(tzinfo=None) for key in near.tolist()], dtype=instants.dtype
        )
        starts = np.minimum.accumulate(edges.to_physical().to_numpy()[::-1])[::-1]
        places = np.searchsorted(starts, instants.to_physical().fill_null(0).to_numpy(), side="right") - 1
        return pl.Series(near[places]).zip_with(rough.is_not_null(), rough)

    def key_of(self, label: str) -> Key | None:
        try:
            wall = self.settings.wall_time(label)
        except (ValueError, OverflowError):
            return None
        moment = self._instant(wall)  # `fold` survives, so an offset picks one of two repeated hours
        key = self.keys(pl.Series([moment]), ".").item()
        named = key is not None and (self._start(key) == moment or self.window(key, 0, moment).label == label)
        return key if named else None

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        start, end = self._start(key), self._start(key + 1)
        local = start.astimezone(self._zone)
        whole_days = isinstance(self._period, int) or not self._period % timedelta(days=1)
        label = local.date() if whole_days and self._origin.time() == datetime.min.time() else local
        return Window(label.isoformat(), rows, start, end, now - end >= self.settings.delay)


def windowing_for(settings: WindowSettings) -> Windowing:
    return (ByLabel if settings.every is None else ByTime if settings.timed else ByNumber)(settings)
