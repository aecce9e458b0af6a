"""Work on a column's distinct values instead of on its rows. Every path gives the same result."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

_WIDEST_TABLE = 1 << 16


def _constant(values: pl.Series) -> bool:
    first = values.head(1)
    return bool(values.tail(1).eq_missing(first).all() and values.eq_missing(first).all())


def shared_cell(frame: pl.DataFrame, name: str) -> pl.Series | None:
    """The one cell that a column repeats, if it does. polars sees so at once in a partition's column."""
    cells = pl.nth(frame.get_column_index(name))
    first = frame.head(1).get_column(name).alias("")
    # Floats may be equal and yet be written differently, as 0.0 and -0.0 are.
    if first.is_empty() or first.dtype.is_float() or not first.equals(frame.tail(1).get_column(name)):
        return None
    return first if frame.select(cells.eq_missing(cells.first()).all()).item() else None


def _in_slots(values: pl.Series) -> tuple[pl.Series, NDArray[np.intp], NDArray[np.intp]] | None:
    """For integers in a short range: the distinct values, each row's slot, and the rows in each slot."""
    if not values.dtype.is_integer() or values.null_count() == len(values):
        return None
    low, high = int(values.min()), int(values.max())  # type: ignore[arg-type]
    if high - low >= _WIDEST_TABLE or max(-low, high) >= 2**62:
        return None
    slots = values.cast(pl.Int64).fill_null(high + 1).to_numpy() - low
    counts = np.bincount(slots)
    distinct = pl.Series(np.flatnonzero(counts) + low)
    return distinct.set(distinct > high, None).cast(values.dtype), slots, counts


def value_counts(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values, null among them, and how many rows hold each."""
    if _constant(values):
        return values.head(1), pl.Series([len(values)])
    if slotted := _in_slots(values):
        distinct, _, counts = slotted
        return distinct, pl.Series(counts[counts > 0])
    counted = values.alias("value").value_counts()
    return counted["value"], counted["count"].cast(pl.Int64)


def map_distinct(values: pl.Series, function: Callable[[pl.Series], NDArray]) -> NDArray:
    """`function(values)`, for a function that treats each value alone."""
    if _constant(values):
        return np.repeat(function(values.head(1)), len(values))
    if slotted := _in_slots(values):
        distinct, slots, counts = slotted
        results = function(distinct)
        table = np.zeros(len(counts), results.dtype)
        table[counts > 0] = results
        return table.take(slots)
    distinct = values.unique()
    return (
        values.to_physical().replace_strict(distinct.to_physical(), pl.Series(function(distinct))).to_numpy()
    )
