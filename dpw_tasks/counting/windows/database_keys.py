"""How a database groups a window column: into groups that each lie in one window.

The local `Windowing` then places one cell of each group, so both ways of counting agree on the windows.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from dpw_tasks.config.dates import COUNTED_FORMATS
from dpw_tasks.counting.windows.periods import ByTime
from dpw_tasks.counting.windows.placement import NOWHERE, Placement
from dpw_tasks.counting.windows.windowing import ByLabel, Windowing
from dpw_tasks.sources.parse.cells import series_of
from dpw_tasks.sources.selection import few_ranges
from dpw_tasks.sources.sql.cells import UNREADABLE_BUCKET, StoredColumn
from dpw_tasks.sources.sql.dialects import Value, is_plain, sql
from dpw_tasks.sources.sql.steps import NeedsRows, Steps, by_member, by_range, case

Spellings = Mapping[int, Sequence[Any]]  # by window: the texts that its rows were found under

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOUR, _DAY = 3600, 86_400
_WIDEST_OFFSET = 26 * _HOUR
_ISO_TIME = "^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"


class Keys(ABC):
    """`key` is the group of each row."""

    key: exp.Column
    are_texts = False

    def __init__(self, steps: Steps, stored: StoredColumn) -> None:
        self._steps, self._stored = steps, stored

    @abstractmethod
    def cells(self, keys: Sequence[Any]) -> pl.Series:
        """A cell of each of these groups."""

    @abstractmethod
    def look_up(self, values: Mapping[int, int], placement: Placement, spellings: Spellings) -> exp.Expr:
        """The value of each row's window, or NULL. The scan is narrowed to those windows where it can be."""


class _Texts(Keys):
    """Labels, and whatever else has to be told apart by its text."""

    are_texts = True

    def __init__(self, steps: Steps, stored: StoredColumn, windowing: Windowing) -> None:
        super().__init__(steps, stored)
        text, settings = stored.text, windowing.settings
        grain = windowing.grain(False) if isinstance(windowing, ByTime) and not settings.format else 1
        self._is_cut = not grain % _HOUR
        if self._is_cut:  # an ISO time is cut down to its day or its hour
            in_utc = "(Z|[+]00:00)?" * (settings.timezone == "UTC")
            cut = sql("SUBSTRING(:x, 1, :length)", x=stored.text, length=13 if grain % _DAY else 10)
            text = case([(stored.matches(f"{_ISO_TIME}{in_utc}$"), cut)], text)
        self.key = steps.name("label", text)

    def cells(self, keys: Sequence[Any]) -> pl.Series:
        return self._stored.cells_of(series_of(keys))

    def look_up(self, values: Mapping[int, int], placement: Placement, spellings: Spellings) -> exp.Expr:
        stored, literal = self._stored, self._steps.dialect.literal
        found = {window: spellings[window] for window in values if spellings.get(window)}
        texts = series_of([text for own in found.values() for text in own])
        # The column's own equality takes in at least these texts, and can use an index or a partition.
        if len(texts) and not self._is_cut and all(map(is_plain, texts)):
            if stored.kind == "text":
                self._steps.keep(stored.indexed.isin(*texts))
            elif stored.is_whole and texts.str.contains("^-?[0-9]+$").all():
                self._steps.keep(stored.indexed.isin(*map(int, texts)))
            elif stored.dtype == pl.Date and texts.str.to_date("%Y-%m-%d", strict=False).is_not_null().all():
                self._steps.keep(stored.indexed.isin(*(exp.cast(exp.convert(day), "DATE") for day in texts)))
        return by_member(self.key, [(list(map(literal, own)), values[w]) for w, own in found.items()])


class _Buckets(Keys):
    """Equal stretches of time, or of numbers."""

    @abstractmethod
    def _near(self, windowing: Windowing, key: int) -> tuple[int, int]:
        """A range of buckets that holds all those of a window."""

    @abstractmethod
    def _bounds(self, first: int, end: int) -> tuple[Value, Value]:
        """A range of the column's own values that holds all those of these buckets."""

    def look_up(self, values: Mapping[int, int], placement: Placement, spellings: Spellings) -> exp.Expr:
        assert placement.windowing
        near = _joined([self._near(placement.windowing, placement.keys[window]) for window in sorted(values)])
        buckets = np.concatenate([np.arange(first, end + 1) for first, end in near])
        frame = self.cells(buckets.tolist()).to_frame(placement.windowing.settings.column)
        found = np.array([values.get(window, NOWHERE) for window in placement.indexes(frame, ".").tolist()])
        changes = np.flatnonzero(np.diff(found, prepend=NOWHERE))
        starts = list(zip(buckets[changes].tolist(), found[changes].tolist(), strict=True))
        runs = pairwise(starts)
        ranges = _joined([(first, end) for (first, value), (end, _) in runs if value != NOWHERE])
        within = [
            sql(":x >= :low AND :x < :high", x=self._stored.indexed.copy(), low=low, high=high)
            for first, end in few_ranges(ranges)
            for low, high in [self._bounds(first, end)]
        ]
        self._steps.keep(exp.or_(*within) if within else exp.false())
        outcomes = [(first, exp.null() if value == NOWHERE else value) for first, value in starts]
        return by_range(self.key, [(0, exp.null()), *outcomes])


def _joined(ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, end in ranges:
        if joined and first <= joined[-1][1]:
            first = joined.pop()[0]
        joined.append((first, end))
    return joined


def _around(windowing: Windowing, key: int, grain: int) -> tuple[int, int]:
    window = windowing.window(key, 0, _EPOCH)
    assert isinstance(window.start, datetime) and isinstance(window.end, datetime)
    first, end = window.start.timestamp() - _WIDEST_OFFSET, window.end.timestamp() + _WIDEST_OFFSET
    return int(first // grain), int(end // grain) + 1


class _Times(_Buckets):
    def __init__(self, steps: Steps, stored: StoredColumn, grain: int) -> None:
        super().__init__(steps, stored)
        self._grain, self.key = grain, stored.time_bucket(grain)

    def cells(self, keys: Sequence[Any]) -> pl.Series:
        return self._stored.times_of(pl.Series(keys, dtype=pl.Int64), self._grain)

    def _near(self, windowing: Windowing, key: int) -> tuple[int, int]:
        return _around(windowing, key, self._grain)

    def _bounds(self, first: int, end: int) -> tuple[Value, Value]:
        stored = self._stored
        low, high = (_EPOCH + timedelta(seconds=bucket * self._grain) for bucket in (first, end))
        if self._steps.dialect.exact_times and stored.dtype != pl.Date:
            form = "%Y-%m-%d %H:%M:%S" + "+00" * stored.is_instant
            return low.strftime(form), high.strftime(form)
        margin = timedelta(days=stored.is_instant)  # a date begins on the session's clock
        days = (low - margin).date(), (high + margin + timedelta(seconds=_DAY - 1)).date()
        return sql("CAST(:x AS DATE)", x=str(days[0])), sql("CAST(:x AS DATE)", x=str(days[1]))


class _Numbers(_Buckets):
    """Windows of whole numbers, or with `grain`, times that are counted from 1970."""

    def __init__(self, steps: Steps, stored: StoredColumn, origin: int, width: int, grain: int = 0) -> None:
        super().__init__(steps, stored)
        self._origin, self._width, self._grain = origin, width, grain
        if width >= 2**63:
            raise NeedsRows("data.window.every is too large for the database's whole numbers")
        position = self._whole_position() if stored.is_whole else self._position()
        self.key = stored.bucket(position, stored.lacks_number)

    def _position(self) -> exp.Expr:
        number = self._stored.number_or_tiny
        return sql("(:x - :origin) / :width", x=number, origin=float(self._origin), width=float(self._width))

    def _whole_position(self) -> exp.Expr:
        """The middle of its bucket. As a double, a long number could round up onto the next bucket's edge."""
        (widths, start), raw = divmod(self._origin, self._width), self._stored.raw
        rest = self._steps.name("remainder", sql(":x % :width", x=raw, width=self._width))
        before = by_range(rest, [(0, 2), (start - self._width, 1), (start, 0)])
        return sql(
            "CAST(:x - :rest AS DOUBLE) / :width - :before + :offset",
            x=raw, rest=rest, width=float(self._width), before=before, offset=0.5 - widths,
        )  # fmt: skip

    def cells(self, keys: Sequence[Any]) -> pl.Series:
        odd = {None: None, UNREADABLE_BUCKET: 10**37}  # past the reach of any windows
        firsts = [odd[key] if key in odd else self._origin + key * self._width for key in keys]
        return pl.Series(firsts, dtype=pl.Int128)

    def _near(self, windowing: Windowing, key: int) -> tuple[int, int]:
        return _around(windowing, key, self._grain) if self._grain else (key, key + 1)

    def _bounds(self, first: int, end: int) -> tuple[Value, Value]:
        low, high = (self._origin + bucket * self._width for bucket in (first, end))
        # An engine may compare a 32-bit float with a bound that it has rounded to one.
        rounding = 0 if self._stored.is_whole else (max(abs(low), abs(high)) >> 22) + 1
        return low - rounding, high + rounding


def keys_for(steps: Steps, windowing: Windowing) -> Keys:
    settings = windowing.settings
    stored = StoredColumn(steps, settings.column)
    if isinstance(windowing, ByTime):
        counted = COUNTED_FORMATS.get(settings.format or "")
        is_epoch = bool(counted and counted.in_utc and stored.kind == "number")
        grain = windowing.grain(stored.is_instant or is_epoch)
        if grain < 60:
            raise NeedsRows("data.window.start is not a whole minute")
        if stored.kind == "time":
            return _Times(steps, stored, grain)
        if counted and is_epoch:
            return _Numbers(steps, stored, 0, grain * round(1e6 / counted.step), grain)
    elif stored.kind == "time" and not (stored.dtype == pl.Date and isinstance(windowing, ByLabel)):
        raise NeedsRows(f"{stored.name} holds times, and data.window.every is no length of time")
    elif stored.kind == "number" and settings.every:
        origin, width = Decimal(settings.start or 0), Decimal(settings.every)
        if not (origin % 1 or width % 1):
            return _Numbers(steps, stored, int(origin), int(width))
    if stored.dtype == pl.Decimal and isinstance(windowing, ByLabel):
        raise NeedsRows(f"{stored.name} holds decimals, which an engine may spell in its own way as labels")
    return _Texts(steps, stored, windowing)
