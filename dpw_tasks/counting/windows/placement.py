"""Give each row of a batch the index of its window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config.data import WindowSettings
from dpw_tasks.counting.windows.keys import keys_of
from dpw_tasks.counting.windows.periods import ByTime
from dpw_tasks.counting.windows.windowing import ByLabel, ByNumber, Key, Windowing
from dpw_tasks.sources.parse.cells import as_text, column_of, kind_of
from dpw_tasks.sources.parse.distinct import map_distinct, shared_cell
from dpw_tasks.sources.parse.numbers import DecimalMark

NOWHERE = -1
Indexes = NDArray[np.int32]


def windowing_for(settings: WindowSettings) -> Windowing:
    return (ByLabel if settings.every is None else ByTime if settings.timed else ByNumber)(settings)


def few_valued(cells: pl.Series, windowing: Windowing) -> pl.Series | None:
    """The cells, if it is quicker to find the key of each distinct one than that of each row."""
    if isinstance(windowing, ByLabel):
        return cells if cells.dtype.is_integer() or cells.dtype == pl.Date else as_text(cells)
    if kind_of(cells.dtype) in ("number", "time"):
        return None
    text = as_text(cells)
    return text if text.head(2000).n_unique() < 1000 else None


@dataclass(frozen=True, repr=False)
class Placement:
    windowing: Windowing | None  # None: the table is one window
    keys: tuple[Key, ...]  # in the windows' order

    @cached_property
    def _lookup(self) -> dict[Key, int]:
        return {key: index for index, key in enumerate(self.keys)}

    def index_of(self, key: Key) -> int:
        return self._lookup.get(key, NOWHERE)

    def indexes(self, frame: pl.DataFrame, decimal: DecimalMark) -> Indexes:
        if self.windowing is None:
            return np.zeros(frame.height, np.int32)
        windowing = self.windowing
        cells = column_of(frame, windowing.settings.column)
        values = few_valued(cells, windowing)
        if values is None:
            return map_distinct(windowing.keys(cells, decimal), self._indexes_of)
        return map_distinct(values, lambda distinct: self._indexes_of(windowing.keys(distinct, decimal)))

    def shared_index(self, frame: pl.DataFrame, decimal: DecimalMark) -> int | None:
        """The index of every row, if they all hold the same cell."""
        if self.windowing is None:
            return 0
        cell = shared_cell(frame, self.windowing.settings.column)
        return None if cell is None else self.index_of(keys_of(self.windowing, cell, decimal).item())

    def _indexes_of(self, keys: pl.Series) -> Indexes:
        return np.array([self.index_of(key) for key in keys.to_list()], np.int32)
