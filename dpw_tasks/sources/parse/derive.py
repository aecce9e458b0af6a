"""The values of a derived column.

Every operation is element-wise and total: a row's value depends on that row's inputs alone, and no input
raises. So a derived column is a column like any other, and one row still changes one cell of it.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config.derive import Derive
from dpw_tasks.config.model import SMALL_ERROR
from dpw_tasks.sources.parse.categories import identity
from dpw_tasks.sources.parse.distinct import map_distinct
from dpw_tasks.sources.parse.stored import Flags, Stored
from dpw_tasks.sources.rows import Numbers

_MICROSECONDS_A_DAY = 86_400e6
_LABELS = dict.fromkeys(("1", "yes", "y", "t"), 1.0) | dict.fromkeys(("0", "-1", "no", "n", "f"), 0.0)

Values = NDArray[np.float64]  # NaN where there is none


def _floats(values: pl.Series) -> Values:
    return values.cast(pl.Float64).to_numpy()


def truths(label: Stored) -> Values:
    def read(distinct: pl.Series) -> Values:
        return _floats(identity(distinct).str.to_lowercase().replace_strict(_LABELS, default=None))

    return map_distinct(label.raw if label.raw.dtype.is_integer() else label.text, read)


def _agrees(first: Stored, second: Stored, threshold: float | None) -> Values:
    if threshold is not None:
        scores, labels = first.numbers.values, truths(second)
        # A Float32 score of 0.7 is a little under 0.7.
        cut = np.float32(threshold) if first.raw.dtype == pl.Float32 else threshold
        return np.where(np.isnan(scores + labels), np.nan, (scores >= cut) == labels)
    if first.raw.dtype.is_integer() and second.raw.dtype.is_integer():
        return _floats(first.raw.cast(pl.Int128, strict=False) == second.raw.cast(pl.Int128, strict=False))
    return np.where(
        first.broken | second.broken, np.nan, _floats(identity(first.raw) == identity(second.raw))
    )


def _same_side(first: Values, second: Values, centres: tuple[float, float]) -> Values:
    return np.where(np.isnan(first) | np.isnan(second), np.nan, (first > centres[0]) == (second > centres[1]))


def _values(derive: Derive, first: Stored, second: Stored) -> Values:
    match derive.operation:
        case "agrees":
            return _agrees(first, second, derive.threshold)
        case "same_side" if derive.of:
            return _same_side(first.numbers.values, second.numbers.values, derive.of)
        case "difference":
            return first.numbers.values - second.numbers.values
        case "absolute_difference":
            return np.abs(first.numbers.values - second.numbers.values)
        case "squared_difference":
            return np.square(first.numbers.values - second.numbers.values)
        case "log_error":
            errors = first.numbers.values - second.numbers.values
            return np.sign(errors) * np.log1p(np.abs(errors) / SMALL_ERROR)
        case "days_between":
            return _floats(second.times.to_physical() - first.times.to_physical()) / _MICROSECONDS_A_DAY
        case "length":
            return np.where(first.broken, np.nan, _floats(first.text.str.normalize("NFC").str.len_chars()))
        case "hour":
            return _floats(first.times.dt.hour())
        case "weekday":
            return _floats(first.times.dt.weekday())
    raise NotImplementedError(derive.operation)


def derived(derive: Derive, inputs: Sequence[Stored]) -> Numbers:
    """Missing where an input is missing, and otherwise invalid where one cannot be read. True is 1."""
    missing: Flags = np.zeros(len(inputs[0].raw), bool)
    for cells, (_, use) in zip(inputs, derive.inputs, strict=True):
        missing |= cells.numbers.missing if use == "numbers" else cells.missing
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.where(missing, np.nan, _values(derive, inputs[0], inputs[-1]))
    return Numbers(values, np.isnan(values) & ~missing)
