"""Give each row of a batch the index of its window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.read.cells import as_text, column_of
from dpw_tasks.read.numbers import DecimalMark
from dpw_tasks.read.windowing import ByLabel, Key, Windowing

NOWHERE = -1
Indexes = NDArray[np.int32]


def few_valued(cells: pl.Series, windowing: Windowing) -> pl.Series | None:
    """The cells, if it is quicker to find the key of each distinct one than that of each row."""
    if cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Date):
        return cells if isinstance(windowing, ByLabel) or not cells.dtype.is_integer() else None
    typed = cells.dtype.is_numeric() or cells.dtype == pl.Datetime
    return None if typed and not isinstance(windowing, ByLabel) else as_text(cells)


def constant(cells: pl.Series) -> bool:
    first = cells.head(1)
    return bool(cells.tail(1).eq_missing(first).all() and cells.eq_missing(first).all())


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
        cells = column_of(frame, self.windowing.settings.column)
        values = few_valued(cells, self.windowing)
        keyed = values is None
        if values is None:
            values = self.windowing.keys(cells, decimal)
        distinct = values.head(1) if constant(values) else values.unique()
        keys = distinct if keyed else self.windowing.keys(distinct, decimal)
        indexes = pl.Series([self.index_of(key) for key in keys.to_list()], dtype=pl.Int32)
        if len(distinct) == 1:
            return np.full(frame.height, indexes.item(), np.int32)
        return values.replace_strict(distinct, indexes).to_numpy()
