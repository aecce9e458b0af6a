"""A stored column of one batch, in each form that it may be read in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.sources.parse.categories import spelling, spelt_marks, text_of
from dpw_tasks.sources.parse.cells import BROKEN, is_missing, kind_of
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.sources.parse.times import on_clock, parse_times
from dpw_tasks.sources.rows import Numbers

Flags = NDArray[np.bool_]


def flags(outcomes: pl.Series) -> Flags:
    return outcomes.fill_null(False).to_numpy()


@dataclass(repr=False)
class Stored:
    raw: pl.Series
    decimal: DecimalMark = "."
    marks: tuple[str, ...] = ()  # for a missing value, from the config
    format: str | None = None
    zone: str = "UTC"
    typed: bool = False  # whether text such as None is a value

    @cached_property
    def text(self) -> pl.Series:
        return text_of(self.raw)

    @cached_property
    def missing(self) -> Flags:
        kind = kind_of(self.raw.dtype)
        if kind == "number":
            return np.isnan(self.numbers.values)
        if kind != "text" and not self.marks:
            return self.raw.is_null().to_numpy()
        return is_missing(
            spelling(self.text) if self.marks else self.text, spelt_marks(self.marks), self.typed
        ).to_numpy()

    @cached_property
    def broken(self) -> Flags:
        """Cells with bytes that are not text, and those of a line that could not be read."""
        if kind_of(self.raw.dtype) != "text":
            return np.zeros(len(self.raw), bool)
        return flags(self.text.str.contains(BROKEN, literal=True))

    @cached_property
    def numbers(self) -> Numbers:
        return parse_numbers(self.raw, self.decimal, self.marks)

    @cached_property
    def times(self) -> pl.Series:
        """On the zone's clock, and null where unreadable."""
        return on_clock(parse_times(self.raw, self.format, self.decimal), self.zone)
