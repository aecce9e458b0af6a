"""From a batch of cells to `Rows`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from dpw_tasks.config import Column
from dpw_tasks.exact.parse.categories import Categories
from dpw_tasks.exact.parse.cells import column_of
from dpw_tasks.exact.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.exact.parse.rules import Cells, failing_rows
from dpw_tasks.exact.rows import LONG, LONG_ROWS, SHAPE, Codes, Numbers, Rows

_categories = lru_cache(maxsize=1024)(Categories)


def _log1p(numbers: Numbers) -> Numbers:
    # At -1 and below the result is -inf, which is clipped like any other low value.
    with np.errstate(divide="ignore", invalid="ignore"):
        return Numbers(np.log1p(np.maximum(numbers.values, -1)), numbers.invalid)


def parse_rows(
    frame: pl.DataFrame, columns: Mapping[str, Column], decimal: DecimalMark = ".", marks: Sequence[str] = ()
) -> Rows:
    read: dict[str, Cells] = {}
    for name, column in columns.items():
        cells, missing = column_of(frame, name), (*marks, *column.missing)
        parsed: Numbers | Codes
        if column.categories:
            parsed = _categories(column.categories, missing).codes(cells)
        else:
            parsed = parse_numbers(cells, decimal, missing)
        read[name] = Cells(column, cells, parsed, decimal)
    failures = {
        (name, place): failing_rows(rule, read[name], read[rule.column_B or name])
        for name, column in columns.items()
        for place, rule in enumerate(column.expect)
    }
    if SHAPE in frame:
        failures[LONG_ROWS] = (frame[SHAPE] == LONG).to_numpy()
    values = {
        name: _log1p(c.parsed) if isinstance(c.parsed, Numbers) and c.column.transform else c.parsed
        for name, c in read.items()
    }
    return Rows(frame.height, values, failures)
