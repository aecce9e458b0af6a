"""What a starter monitor says about the length of its windows."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.cells import Kind
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.sources.parse.times import parse_times

_ROWS_A_WINDOW = 1000
_MOST_LABELS = 100
DAYS = {"1h": 1 / 24, "1d": 1, "1w": 7, "1mo": 30.4, "1q": 91.3, "1y": 365.2}
_EPOCHS = {"epoch_s": 1e9, "epoch_ms": 1e12, "epoch_us": 1e15, "epoch_ns": 1e18}  # each is September 2001
_DAY = r"\d{4}-\d\d-\d\d"
_PERIODS = {r"[12]\d{3}": "1y", r"\d{4}-(0[1-9]|1[0-2])": "1mo", _DAY: "1d", rf"{_DAY}[T ]\d\d:00.*": "1h"}


@dataclass(frozen=True)
class Length:
    every: str | None  # None: each label is a window
    advice: str
    of_time: bool = False
    format: str | None = None


def given(every: str | None) -> Length:
    return Length(every, "", of_time=bool(every and every[-1].isalpha()))


def period_named(label: str) -> str | None:
    return next((every for form, every in _PERIODS.items() if re.fullmatch(form, label)), None)


def are_best_as_labels(label: str | None, labels_in_table: Callable[[], list[str]]) -> bool:
    """Whether a column holds labels like this one, or any labels, and not times or day after day."""
    try:
        labels = labels_in_table()
    except InputError:  # times make too many labels. Any other fault will show again
        return False
    if label is None:
        label = labels[len(labels) // 2] if labels else ""
        if period_named(label) != "1d":
            is_time = not parse_times(pl.Series([label]), None)["time"].null_count()
            return period_named(label) in ("1y", "1mo") or not is_time
    alike = [each for each in labels if period_named(each) == period_named(label)]
    if len(alike) <= len(labels) / 2 and not (label in labels and period_named(label) == "1y"):
        return False
    if period_named(label) != "1d":
        return True
    days = parse_times(pl.Series(alike), None)["time"].drop_nulls().sort()
    return days.diff().median() not in (None, timedelta(days=1))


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
    sizes = {every: rows * length / (days + length) for every, length in DAYS.items() if length > 0.9 * gap}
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
