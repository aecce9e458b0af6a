"""Rows from a table that is already in memory.

A column's declared type decides how it is converted, never its values. A type with no polars counterpart
becomes one of kind "other", which the schema check refuses by name.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from decimal import Context, Decimal, localcontext
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from dpw_tasks.config import Column
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources.names import find_columns
from dpw_tasks.sources.parse.batch import parse_rows
from dpw_tasks.sources.parse.cells import kind_of, series_of
from dpw_tasks.sources.parse.kinds import check_kinds
from dpw_tasks.sources.rows import Rows

_SCALARS = str | bytes | int | float | Decimal | np.integer | np.floating | np.bool_


def _of_other_kind(absent: np.ndarray) -> pl.Series:
    return pl.Series(np.zeros(len(absent), np.int64)).set(pl.Series(absent), None).cast(pl.Duration("us"))


def _from_objects(cells: list[Any], numeric: bool) -> pl.Series:
    """Objects declare no type, so the class of most of them stands for one. A stray is only invalid."""
    classes = Counter(map(type, cells))
    del classes[NoneType]

    def mostly(count: int) -> bool:
        return count > max(1, classes.total() / 2)

    def held(wanted: Any) -> int:
        return sum(count for kind, count in classes.items() if issubclass(kind, wanted))

    if numeric and mostly(held(date)):
        return pl.Series([None] * len(cells), dtype=pl.Date)
    if mostly(classes.total() - held(_SCALARS if numeric else _SCALARS | date | UUID)):
        return _of_other_kind(np.array([cell is None for cell in cells]))
    return series_of(cells, numeric=numeric)


def _from_numpy(cells: np.ndarray, numeric: bool) -> pl.Series:
    match cells.dtype.kind:
        case "b" | "i" | "u" | "f":
            native = cells.dtype.newbyteorder("=") if cells.dtype.itemsize <= 8 else np.float64
            with np.errstate(over="ignore"):
                return pl.Series(cells.astype(native, copy=False))
        case "M":
            return pl.Series(cells.astype("M8[us]"))
        case "m" | "c":
            return _of_other_kind(np.isnan(cells))
        case "V":
            return _of_other_kind(np.zeros(len(cells), bool))
    return _from_objects(cells.tolist(), numeric)


def _from_pandas(cells: Any, numeric: bool) -> pl.Series:
    import pandas as pd

    cells = pd.Series(cells, copy=False)
    with localcontext(Context(traps=[])):  # or a decimal's signalling NaN would raise
        dtype, absent = cells.dtype, np.asarray(cells.isna())
    if isinstance(dtype, pd.CategoricalDtype):
        values = _from_pandas(dtype.categories, numeric)
        if values.is_empty():  # it keeps its type, which must not turn on whether there is a row
            return values.clear(len(cells))
        places = pl.Series(cells.cat.codes.to_numpy()).cast(pl.Int64).set(pl.Series(absent), None)
        return values.gather(places)
    if isinstance(dtype, pd.SparseDtype):
        return _from_pandas(cells.sparse.to_dense(), numeric)
    if isinstance(dtype, pd.DatetimeTZDtype):
        instants = _from_pandas(cells.dt.tz_convert(None), numeric).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(getattr(dtype.tz, "key", None) or "UTC")
    if isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):  # as they print: (0, 18] and 2024Q1
        if numeric:
            return _of_other_kind(absent)
        return series_of([None if gone else str(cell) for cell, gone in zip(cells, absent, strict=True)])
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(cells, absent, numeric)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(cells.to_numpy(), numeric)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return pl.Series(cells.to_numpy(dtype.numpy_dtype, na_value=0)).set(pl.Series(absent), None)
    return _from_objects(
        [None if gone else cell for cell, gone in zip(cells.tolist(), absent, strict=True)], numeric
    )


def _from_arrow(cells: Any, absent: np.ndarray, numeric: bool) -> pl.Series:
    import pyarrow as pa

    array = pa.array(cells)
    if isinstance(array.type, pa.BaseExtensionType):
        return _from_objects(array.to_pylist(), numeric)
    if pa.types.is_timestamp(array.type) and (array.type.tz or "").startswith(("+", "-")):
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    elif pa.types.is_decimal(array.type):
        array = array.cast(pa.string())
    elif pa.types.is_interval(array.type) or pa.types.is_nested(array.type):
        return _of_other_kind(absent)
    return pl.Series(array)


def _series(name: str, cells: Any, numeric: bool) -> pl.Series:
    if isinstance(cells, pl.Series):
        return _from_objects(cells.to_list(), numeric) if cells.dtype == pl.Object else cells
    if getattr(cells, "ndim", 1) != 1:
        raise InputError(f"The column {name} must have one dimension.")
    if hasattr(cells, "isna"):
        return _from_pandas(cells, numeric)
    if isinstance(cells, np.ma.MaskedArray):
        cells = cells.tolist()
    if hasattr(cells, "__array__"):
        return _from_numpy(np.asarray(cells), numeric)
    if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
        raise InputError(f"The column {name} must be an array or a list.")
    return _from_objects(list(cells), numeric)


def _keys(table: Any) -> list[Any]:
    if isinstance(table, pl.LazyFrame):
        return list(table.collect_schema())
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        raise InputError("A table is a polars or pandas frame, or a mapping from column names to arrays.")
    return list(table if isinstance(table, Mapping) else table.columns)


@sealed
def frame_schema(table: Any) -> dict[str, pl.DataType | None]:
    """Every column's declared type, or None where it holds Python objects."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return dict(table.collect_schema())
    schema: dict[str, pl.DataType | None] = {}
    for key in _keys(table):
        typed = str(getattr(table[key], "dtype", "object")) != "object"
        schema[str(key)] = _series(str(key), table[key][:0], False).dtype if typed else None
    return schema


@sealed
def frame_of(table: Any, names: Sequence[str], numeric: Collection[str] = ()) -> pl.DataFrame:
    """The named columns of a polars or pandas frame, or of a mapping of arrays, under those names."""
    keys = _keys(table)
    places = find_columns([str(key) for key in keys], names, "the table")
    if isinstance(table, pl.LazyFrame):
        table = table.select(pl.nth(place) for place in set(places.values())).collect()
    series = {name: _series(name, table[keys[place]], name in numeric) for name, place in places.items()}
    if len({len(cells) for cells in series.values()}) > 1:
        raise InputError("The table's columns must all have the same length.")
    return pl.DataFrame(series)


@sealed
def rows_from_table(table: Any, columns: Mapping[str, Column]) -> Rows:
    """Read a table in memory as a file's cells would be read."""
    stored = stored_columns(columns)
    frame = frame_of(table, list(stored), {name for name, uses in stored.items() if uses == {"numbers"}})
    check_kinds([(name, kind_of(dtype)) for name, dtype in frame.schema.items()], columns, "the table")
    return parse_rows(frame, columns, typed=True)
