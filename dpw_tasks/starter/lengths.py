"""What a starter monitor says about the length of its windows."""

import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from dpw_tasks.exact.parse.cells import Kind
from dpw_tasks.exact.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.exact.parse.times import parse_times

_ROWS_A_WINDOW = 1000
_MOST_LABELS = 100
_DAYS = {"1h": 1 / 24, "1d": 1, "1w": 7, "1mo": 30.4, "1q": 91.3, "1y": 365.2}
_EPOCHS = {"epoch_s": 1e9, "epoch_ms": 1e12, "epoch_us": 1e15, "epoch_ns": 1e18}  # each is September 2001


@dataclass(frozen=True)
class Length:
    every: str | None  # None: each label is a window
    advice: str
    of_time: bool = False
    format: str | None = None


def from_type(kind: Kind | None) -> Length:
    if kind == "time":
        return Length("TODO", "1h, 1d, 1w or 1mo: aim for 1,000 rows or more", of_time=True)
    if kind == "number":
        return Length(None, "every: 100  # to group its numbers; without it, each value is a window")
    return Length(None, "every: 1mo  # for dates: 1h, 1d, 1w or 1mo; for numbers, a step such as 100")


def _of_times(times: pl.Series, rows: int, format: str | None = None) -> Length:
    distinct = times.drop_nulls().unique().sort()
    days = (distinct[-1] - distinct[0]) / timedelta(days=1)
    gap = np.median(np.diff(distinct.to_physical())) / 86_400e6 if len(distinct) > 1 else 0
    sizes = {every: rows * length / (days + length) for every, length in _DAYS.items() if length > 0.9 * gap}
    every = next((every for every, size in sizes.items() if size >= _ROWS_A_WINDOW), None)
    advice = (
        f"{every} would give about {sizes[every]:,.0f} rows a window" if every else from_type("time").advice
    )
    return Length("TODO", advice, True, format)


def from_public_cells(cells: pl.Series, kind: Kind, rows: int, decimal: DecimalMark) -> Length:
    """`cells` is a sample of the window column, as text with none missing, from a table of `rows` rows."""
    times = parse_times(cells, None)["time"]
    if (
        len(cells)
        and times.null_count() <= 0.1 * len(cells)
        and (kind == "time" or cells.n_unique() > _MOST_LABELS)
    ):
        return _of_times(times, rows)
    values = parse_numbers(cells, decimal).values
    values = values[np.abs(values) < 1e19]
    if len(values) < 0.9 * len(cells) or len(np.unique(values)) <= _MOST_LABELS:
        return from_type(kind)
    for format, start in _EPOCHS.items():
        if start <= values.min() and values.max() < 2 * start:
            return _of_times(parse_times(cells, format, decimal)["time"], rows, format)
    low, high = np.quantile(values, [0.01, 0.99])
    windows = np.clip(rows / _ROWS_A_WINDOW, 2, _MOST_LABELS)
    wanted = max((high - low) / windows, 1e-9)
    step = next(
        step for lead in (1, 2, 5, 10) if (step := lead * 10.0 ** math.floor(math.log10(wanted))) >= wanted
    )
    every = np.format_float_positional(step, precision=9, trim="-")
    return Length(every, f"about {rows * step / (high - low + step):,.0f} rows a window")
