"""The first pass over a table: which windows there are, and how many rows of each lie where."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from dpw_tasks import limits
from dpw_tasks.errors import InputError
from dpw_tasks.read.cells import column_of
from dpw_tasks.read.placement import constant, few_valued
from dpw_tasks.read.source import DOUBTFUL, Batch, Source, Span
from dpw_tasks.read.windowing import ByLabel, Key, Windowing

# Past this share of window cells that cannot be read, the settings are taken to be wrong.
_MOST_UNREADABLE = 0.25


@dataclass(frozen=True, repr=False)
class Sighting:
    """One batch's rows, by key. Rows with no key are under None."""

    span: Span | None
    rows: int
    counts: dict[Key, int]


@dataclass(repr=False)
class Survey:
    windowing: Windowing | None
    sightings: list[tuple[Source, list[Sighting]]] = field(default_factory=list)
    _keys: set[Key] = field(default_factory=set)
    _unreadable: int = 0

    def add(self, source: Source) -> None:
        names = [self.windowing.settings.column] if self.windowing else []
        batches = (batch for batch in source.read(names) if batch.cells.height)
        found = [Sighting(batch.span, batch.cells.height, self._count(batch, source)) for batch in batches]
        self.sightings.append((source, found))

    def _count(self, batch: Batch, source: Source) -> dict[Key, int]:
        if self.windowing is None:
            return {0: batch.cells.height}
        cells = column_of(batch.cells, self.windowing.settings.column)
        values = few_valued(cells, self.windowing)
        if values is None:
            distinct, rows = _tally(self.windowing.keys(cells, source.decimal))
            keys = distinct
            self._unreadable += int(rows.filter(keys.is_null()).sum()) - cells.null_count()
            self._unreadable -= int(cells.is_nan().sum()) if cells.dtype.is_float() else 0
        else:
            distinct, rows = _tally(values)
            keys = self.windowing.keys(distinct, source.decimal)
            unread = keys.is_null()
            self._unreadable += int(
                rows.filter(unread).filter(~self.windowing.blank(distinct.filter(unread))).sum()
            )
        counts = dict(pl.DataFrame({"key": keys, "rows": rows}).group_by("key").sum().iter_rows())
        named = set(counts)
        if isinstance(self.windowing, ByLabel) and DOUBTFUL in batch.cells and batch.cells[DOUBTFUL].any():
            # Where cells may have slipped, a private one may stand in the window's column. Labels are
            # public, so such a row may join a window but not name one.
            named = set(self.windowing.keys(cells.filter(~batch.cells[DOUBTFUL]).unique(), source.decimal))
        self._keys.update(
            key for key in named - self._keys if key is not None and not self.windowing.before_start(key)
        )
        if len(self._keys) > limits.WINDOWS:
            raise InputError(
                f"The column {self.windowing.settings.column} gives more than the limit of "
                f"{limits.WINDOWS:,} windows. Set a longer data.window.every, or a later data.window.start."
            )
        return counts

    def keys(self) -> tuple[Key, ...]:
        """The windows' keys, in order."""
        return tuple(sorted(self._keys, key=self.windowing.order)) if self.windowing else (0,)

    def notes(self) -> list[str]:
        """What was left out. Raises InputError if so much is unreadable that the settings must be wrong."""
        if self.windowing is None:
            return []
        totals: Counter[Key] = Counter()
        for _, sightings in self.sightings:
            for sighting in sightings:
                totals.update(sighting.counts)
        column, keyless = self.windowing.settings.column, totals.pop(None, 0)
        slipped = sum(
            n for key, n in totals.items() if key not in self._keys and not self.windowing.before_start(key)
        )
        most = _MOST_UNREADABLE * (totals.total() + self._unreadable)
        if self._unreadable > most:
            raise InputError(
                f"Many cells of the window column {column} cannot be read. {self.windowing.unreadable}"
            )
        if slipped > most:
            raise InputError(
                f"Many rows have more fields than the header has names, or are broken, so their {column} "
                "cannot be trusted as a label. Name every column, and quote cells that hold the separator."
            )
        left_out = keyless + slipped
        return [f"Rows in no window, since their {column} is missing or unreadable: {left_out:,}."] * bool(
            left_out
        )


def _tally(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    if constant(values):
        return values.head(1), pl.Series([len(values)])
    counted = values.alias("value").value_counts()
    return counted["value"], counted["count"].cast(pl.Int64)
