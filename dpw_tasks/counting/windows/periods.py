"""Windows of time."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config.data import WindowSettings
from dpw_tasks.config.dates import COUNTED_FORMATS
from dpw_tasks.counting.windows.windowing import Key, Windowing
from dpw_tasks.sources.parse.distinct import map_distinct
from dpw_tasks.sources.parse.numbers import DecimalMark
from dpw_tasks.sources.parse.times import parse_times
from dpw_tasks.windows import Window

_DAY = 86_400_000_000  # in microseconds
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AVERAGE_MONTH = timedelta(days=30.436875)
_MICROSECOND = timedelta(microseconds=1)


class ByTime(Windowing):
    """Windows longer than an hour follow the zone's clock, so a day may last 23 or 25 hours."""

    unreadable = (
        "Set data.window.format to how the dates are written, such as '%d/%m/%Y' or '%m-%d-%Y %H:%M': "
        "dpw never guesses the order of day and month. For numbers, the formats are "
        f"{', '.join(COUNTED_FORMATS)}."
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

    def grain(self, zoned: bool) -> int:
        """Every edge is a multiple of so many seconds since 1970: in UTC if `zoned`, else on the clock."""
        second = timedelta(seconds=1)
        period = _DAY // 10**6 if isinstance(self._period, int) else self._period // second
        grain = math.gcd(period, (self._origin - _EPOCH.replace(tzinfo=None)) // second, _DAY // 10**6)
        if self.settings.timezone == "UTC" or (not zoned and grain * second == timedelta(days=1)):
            return grain
        days = (datetime(year, month, 1, tzinfo=self._zone) for year in range(1980, 2040) for month in (1, 7))
        return math.gcd(grain, 3600, *((day.utcoffset() or second * 0) // second for day in days))

    def _ahead_of_utc(self, walls: pl.Series) -> pl.Series:
        """A time that the clock shows twice is the first of the two; a skipped one is on the old clock."""

        def ahead(walls: pl.Series) -> pl.Series:
            times, zone = walls.cast(pl.Datetime("us")), self.settings.timezone
            return (
                walls
                - times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").to_physical()
            )

        return ahead(walls).fill_null(ahead(walls - _DAY))

    def _instants(self, times: pl.DataFrame) -> pl.Series:
        """In microseconds since 1970 began in UTC."""
        walls = times["time"].to_physical()
        if self.settings.timezone == "UTC" or times["zoned"].all():
            return walls

        def all_day(days: pl.Series) -> NDArray[np.float64]:
            first, last = (self._ahead_of_utc(days * _DAY + moment) for moment in (0, _DAY))
            return np.where((first == last).fill_null(False), first.cast(pl.Float64), np.nan)

        # Looking up a zone is slow, so it is done for each row only on days when the clock changes.
        ahead = pl.Series(map_distinct(walls // _DAY, all_day)).cast(pl.Int64, strict=False)
        if len(changing := ahead.is_null().arg_true()):
            ahead = ahead.scatter(changing, self._ahead_of_utc(walls.gather(changing)))
        return walls.zip_with(times["zoned"], walls - ahead)

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        instants = self._instants(parse_times(cells, self.settings.format, decimal))
        since = instants - (self._start(0) - _EPOCH) // _MICROSECOND
        if isinstance(self._period, timedelta) and (self._elapsed or self.settings.timezone == "UTC"):
            return since // (self._period // _MICROSECOND)
        if since.null_count() == len(since):
            return since
        keys = pl.Series(self._between_edges(since.fill_null(since.min()).to_numpy()))
        return keys.zip_with(since.is_not_null(), since)

    def _between_edges(self, since: NDArray[np.int64]) -> NDArray[np.int64]:
        """Keys for microseconds since the origin. The windows' edges, as instants, decide."""
        months = isinstance(self._period, int)
        usual = self._period * _AVERAGE_MONTH if isinstance(self._period, int) else self._period
        length, first = usual // _MICROSECOND, self._start(0)
        low, high = int(since.min()) // length, int(since.max()) // length
        rough = np.arange(low, high + 1) if high - low < 1000 else np.unique(since // length)
        reach = 1 if months else 1 + timedelta(hours=26) // usual  # no zone's offset has moved further
        near = np.unique(rough[:, None] + np.arange(-reach, reach + 1))
        edges = np.array([(self._start(key) - first) // _MICROSECOND for key in near.tolist()])
        edges = np.minimum.accumulate(edges[::-1])[::-1]  # a window that the clock skips has no length
        # Edges fall on whole hours or days, so a table of those is quicker than a search for each row.
        step = int(np.gcd.reduce(edges))
        if (edges[-1] - edges[0]) // step > len(since):
            return near[np.searchsorted(edges, since, side="right") - 1]
        table = np.repeat(near, np.diff(edges // step, append=edges[-1] // step + 1))
        return table.take((since - edges[0]) // step, mode="clip")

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
        twin, last_row = 0, end
        if self._elapsed:
            again = local.replace(fold=1 - local.fold).astimezone(UTC) - start
            twin, last_row = round(again / (end - start)), max(end, end + again)
        return Window(label.isoformat(), rows, start, end, now - last_row >= self.settings.delay, twin=twin)
