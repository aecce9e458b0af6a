"""Rows from a table that is already in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from dpw_tasks.config import Column
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.exact.parse.batch import parse_rows
from dpw_tasks.exact.parse.cells import kind_of, series_of
from dpw_tasks.exact.rows import Rows
from dpw_tasks.exact.sources.names import find_columns
from dpw_tasks.exact.sources.schema import check_kinds


def _series(name: str, cells: Any, numeric: bool) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if hasattr(cells, "isna") and not (isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufM"):
        cells = cells.to_numpy(dtype=object, na_value=None)  # pandas has several marks for a missing value
    if isinstance(cells, np.ma.MaskedArray):
        cells = cells.tolist()
    if hasattr(cells, "__array__"):
        cells = np.asarray(cells)
        if cells.ndim != 1:
            raise InputError(f"The column {name} must have one dimension.")
        if cells.dtype.kind in "biuf" and cells.dtype.itemsize <= 8:
            return pl.Series(cells.astype(cells.dtype.newbyteorder("="), copy=False))
        if cells.dtype.kind in "Mm":
            return pl.Series(cells.astype(f"{cells.dtype.kind}8[us]"))
    elif isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
        raise InputError(f"The column {name} must be an array or a list.")
    return series_of(list(cells), numeric=numeric)


@sealed
def rows_from_table(table: Any, columns: Mapping[str, Column]) -> Rows:
    """Read a polars or pandas frame, or a mapping of arrays, as a file's cells would be read."""
    if not isinstance(table, Mapping | pl.LazyFrame) and not hasattr(table, "columns"):
        raise InputError("A table is a polars or pandas frame, or a mapping from column names to arrays.")
    lazy = isinstance(table, pl.LazyFrame)
    keys = list(table if isinstance(table, Mapping) else table.collect_schema() if lazy else table.columns)
    places = find_columns([str(key) for key in keys], columns, "the table")
    if lazy:
        table = table.select(keys[place] for place in set(places.values())).collect()
    series = {
        name: _series(name, table[keys[place]], not columns[name].categories)
        for name, place in places.items()
    }
    if len({len(cells) for cells in series.values()}) > 1:
        raise InputError("The table's columns must all have the same length.")
    check_kinds({name: kind_of(cells.dtype) for name, cells in series.items()}, columns, "the table")
    return parse_rows(pl.DataFrame(series), columns)
