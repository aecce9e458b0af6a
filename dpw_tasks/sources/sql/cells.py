"""A stored column in SQL, in each form that it may be read in. No value can make these expressions fail.

The engine reads only cells that are plain, such as a finite number. For the rest each form is NULL, and the
cell's text is left to the parser, so the two cannot read a cell in different ways.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from sqlglot import exp

from dpw_tasks.sources.parse.cells import MISSING_MARKS, kind_of
from dpw_tasks.sources.parse.numbers import written_numbers
from dpw_tasks.sources.sql.dialects import sql
from dpw_tasks.sources.sql.steps import NeedsRows, Steps, case

_PLAIN_NUMBER = "^-?[0-9]{1,20}([.][0-9]{1,20})?$"
# Text that trimming or Unicode's rules could change.
ODD_TEXT = "[^ -~]|^[ =]| $|^$"
_COMMON_MARKS = [mark for mark in MISSING_MARKS if mark in ("", "na", "n/a", "nan", "-nan", "null")]
# PostgreSQL fails when a product overflows or underflows. Squares of these, scaled to a grid, do neither.
_SMALLEST, _LARGEST = 1e-60, 1e60
_FIRST_SECOND, _END_SECOND = -354_285 * 86_400, 2_567_655 * 86_400  # of the years 1000 to 8999
UNREADABLE_BUCKET = 10**15


class StoredColumn:
    def __init__(self, steps: Steps, name: str, marks: Sequence[str] = ()) -> None:
        operand = steps.source.operand(name)
        if operand is None:
            raise NeedsRows(f"the database cannot group {name} by its values, for its type")
        self.name, self._operand, self.dtype, self.marks = name, operand.cell, operand.dtype, marks
        self.kind = "untyped" if self.dtype is None else kind_of(self.dtype)
        self.is_whole = self.dtype is not None and self.dtype.is_integer()
        self.is_instant = getattr(self.dtype, "time_zone", None) is not None
        # As it is stored, which is what an index on a column of times holds.
        self.indexed = steps.source.cell(name) if self.kind == "time" else operand.cell
        self._steps, self._dialect = steps, steps.dialect

    @property
    def raw(self) -> exp.Column:
        return self._steps.name("stored", self._operand.copy())

    @property
    def text(self) -> exp.Expr:
        return self._dialect("text", x=self.raw)

    def matches(self, pattern: str) -> exp.Expr:
        return self._dialect("matches", x=self.text, pattern=pattern)

    @cached_property
    def _any_number(self) -> exp.Expr:
        if self.kind == "boolean":
            return sql("CAST(CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END AS DOUBLE)", x=self.raw)
        if self.is_whole:
            return sql("CAST(:x AS DOUBLE)", x=self.raw)
        if self.kind == "number":
            plain = "CASE WHEN ABS(:x) BETWEEN :low AND :high OR :x = 0 THEN CAST(:x AS DOUBLE) END"
            return sql(plain, x=self.raw, low=_SMALLEST, high=_LARGEST)
        if self.kind == "time":
            raise NeedsRows(f"{self.name} holds times, and is read as numbers")
        branches = [(self.matches(_PLAIN_NUMBER), self._dialect("to_double", x=self.text))]
        if self.kind == "untyped":
            is_number = sql("TYPEOF(:x) IN ('integer', 'real')", "sqlite", x=self.raw)
            branches.insert(0, (is_number, self._dialect("to_double", x=self.raw)))
        return case(branches)

    def as_held(self, numbers: Sequence[str]) -> list[float]:
        """The numbers among a config's texts, rounded as this column would hold them."""
        return [float(n) for n in written_numbers(numbers, self.dtype or pl.Float64()) if np.isfinite(n)]

    @cached_property
    def _is_marked(self) -> exp.Expr | None:
        marks = [sql(":mark", mark=mark) for mark in self.as_held(self.marks)]
        return self._steps.name("number", self._any_number).isin(*marks) if marks else None

    @property
    def number(self) -> exp.Column:
        """NULL for a missing cell, and for one that is not plain."""
        number = self._steps.name("number", self._any_number)
        if self._is_marked is None:
            return number
        return self._steps.name("unmarked", case([(sql("NOT :x", x=self._is_marked.copy()), number)]))

    @property
    def number_or_tiny(self) -> exp.Expr:
        """As `number`, but one too small to be plain still lies on its side of zero."""
        tiny = "COALESCE(:x, CASE WHEN ABS(:raw) < 1 THEN SIGN(:raw) * :smallest END)"
        return sql(tiny, x=self.number, raw=self.raw, smallest=_SMALLEST)

    @property
    def lacks_number(self) -> exp.Expr:
        """Where `number` is NULL: whether the cell is surely missing."""
        ways = [sql(":x IS NULL", x=self.raw), *([self._is_marked.copy()] if self._is_marked else [])]
        if not (self.is_whole or self.kind == "boolean"):
            marks = ["nan", "-nan"] if self.kind == "number" else _COMMON_MARKS
            ways.append(self._dialect("lower", x=self.text).isin(*marks))
        return exp.or_(*ways)

    @property
    def seconds(self) -> exp.Column:
        """Since 1970, in UTC for an instant, and otherwise on its own clock. NULL outside the calendar."""
        if self.kind != "time":
            raise NeedsRows(f"{self.name} is not stored as a date or a time")
        form = "instant_seconds" if self.is_instant else "seconds"
        since = self._steps.name("seconds", self._dialect(form, x=self.raw))
        within = "CASE WHEN :x >= :first AND :x < :end THEN :x END"
        return self._steps.name("time", sql(within, x=since, first=_FIRST_SECOND, end=_END_SECOND))

    def time_bucket(self, seconds: int) -> exp.Column:
        return self.bucket(
            sql(":x / :width", x=self.seconds, width=float(seconds)), sql(":x IS NULL", x=self.raw)
        )

    def bucket(self, position: exp.Expr, is_missing: exp.Expr) -> exp.Column:
        """The position, rounded down. NULL for a missing cell, and `UNREADABLE_BUCKET` if it has none."""
        position = self._steps.name("position", position)
        is_usable = sql("ABS(:x) < :most", x=position, most=UNREADABLE_BUCKET)
        branches = [(is_usable, self._dialect("floor", x=position)), (is_missing, exp.null())]
        return self._steps.name("bucket", case(branches, UNREADABLE_BUCKET))

    def times_of(self, buckets: pl.Series, seconds: int) -> pl.Series:
        """A time in each bucket."""
        since = buckets.cast(pl.Int64).clip(upper_bound=_END_SECOND // seconds + 1) * seconds * 10**6
        return since.cast(pl.Datetime("us", "UTC" if self.is_instant else None))

    def cells_of(self, texts: pl.Series) -> pl.Series:
        """The cells that the engine showed as these texts, as the parser would have been given them."""
        if self.kind == "boolean":
            return texts == "true"
        if self.dtype is not None and (self.dtype.is_float() or self.is_whole):
            return texts.cast(pl.Int128 if self.is_whole else self.dtype, strict=False)
        if self.kind == "number":
            return texts.replace("NaN", None).str.replace(r"^(-?)\.", "${1}0.")
        return texts
