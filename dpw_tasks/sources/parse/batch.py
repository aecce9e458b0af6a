"""From a batch of cells to `Rows`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import polars as pl

from dpw_tasks.config import Column
from dpw_tasks.config.columns import declared_as
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.config.derive import WEEKDAYS, weekday_named
from dpw_tasks.config.model import ScoreByLabel
from dpw_tasks.sources.parse.categories import Categories, bucket_codes
from dpw_tasks.sources.parse.cells import column_of
from dpw_tasks.sources.parse.derive import derived
from dpw_tasks.sources.parse.model import score_by_label
from dpw_tasks.sources.parse.numbers import DecimalMark
from dpw_tasks.sources.parse.rules import Cells, judge_rows
from dpw_tasks.sources.parse.stored import Stored
from dpw_tasks.sources.rows import INVALID, LONG, LONG_ROWS, MISSING, SHAPE, Codes, Numbers, Rows, exempt

_categories = lru_cache(maxsize=1024)(Categories)


def _log1p(numbers: Numbers) -> Numbers:
    # At -1 and below the result is -inf, which is clipped like any other low value.
    with np.errstate(divide="ignore", invalid="ignore"):
        return Numbers(np.log1p(np.maximum(numbers.values, -1)), numbers.invalid)


@dataclass(frozen=True, repr=False)
class BatchReader:
    frame: pl.DataFrame
    columns: Mapping[str, Column]
    decimal: DecimalMark
    marks: Sequence[str]
    window: WindowSettings | None
    typed: bool

    def stored(self, name: str, reader: Column) -> Stored:
        """A stored column as `reader` sees it: by its own settings, then the column's, then the table's."""
        own = declared_as(name, self.columns) or reader
        format, zone = (self.window.format, self.window.timezone) if self.window else (None, "UTC")
        as_dates = reader.format or own.format or (reader.derive and reader.derive.reads_times)
        return Stored(
            column_of(self.frame, name),
            self.decimal,
            tuple(dict.fromkeys((*self.marks, *own.missing, *reader.missing))),
            reader.format or own.format or format,
            (reader.derive and reader.derive.timezone) or zone,
            typed=self.typed and not as_dates and not reader.verbatim,
        )

    def read(self, name: str) -> Cells:
        column = self.columns[name]
        if column.derive is None:
            stored = self.stored(name, column)
            return Cells(stored, column, _parsed(stored, column))
        inputs = [self.stored(source, column) for source, _ in column.derive.inputs]
        if isinstance(column.derive, ScoreByLabel):
            return Cells(inputs[0], column, score_by_label(column.derive, *inputs))
        numbers = derived(column.derive, inputs)
        cells = pl.Series(numbers.values).fill_nan(None)
        if column.derive.operation in ("length", "hour", "weekday"):
            cells = cells.cast(pl.Int64)
        if not column.categories:
            return Cells(Stored(cells), column, numbers)
        if column.derive.gives_flags:
            cells = cells.cast(pl.Boolean)
        elif column.derive.weekday:
            names = dict(enumerate(WEEKDAYS, 1)) | {weekday_named(day): day for day in column.categories}
            cells = cells.replace_strict(names, default=None)
        codes = _categories(column.categories, ()).codes(cells).copy()
        codes[numbers.invalid] = len(column.categories) + INVALID
        return Cells(Stored(cells), column, codes)


def _parsed(cells: Stored, column: Column) -> Numbers | Codes:
    if not column.categories:
        return cells.numbers
    if column.in_buckets:
        return bucket_codes(cells.raw, cells.marks, cells.typed, column.verbatim)
    if column.presence_only:
        invalid = cells.times.is_null().to_numpy() if column.format else cells.broken
        return np.select([cells.missing, invalid], [1 + MISSING, 1 + INVALID], 0).astype(np.uint16)
    return _categories(column.categories, cells.marks, cells.typed, column.verbatim).codes(cells.raw)


def _looked_up(read: Mapping[str, Cells], batch: BatchReader, reader: Column, name: str) -> Cells:
    return read.get(name) or Cells(batch.stored(name, reader))


def parse_rows(
    frame: pl.DataFrame,
    columns: Mapping[str, Column],
    decimal: DecimalMark = ".",
    marks: Sequence[str] = (),
    window: WindowSettings | None = None,
    typed: bool = False,
) -> Rows:
    """`frame` holds the `stored_columns`. By default, times are read in the window's format and zone."""
    batch = BatchReader(frame, columns, decimal, marks, window, typed)
    read = {name: batch.read(name) for name in columns}
    failures = {}
    for name, column in columns.items():
        lookup = partial(_looked_up, read, batch, column)
        for place, rule in enumerate(column.expect):
            failures[name, place], failures[exempt(name, place)] = judge_rows(rule, name, lookup)
    if SHAPE in frame:
        failures[LONG_ROWS] = (frame[SHAPE] == LONG).to_numpy()
    values = {
        name: _log1p(c.parsed) if isinstance(c.parsed, Numbers) and columns[name].transform else c.parsed
        for name, c in read.items()
        if c.parsed is not None
    }
    return Rows(frame.height, values, failures)
