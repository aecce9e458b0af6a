"""Which rows fail a Great Expectations rule.

The rules are evaluated here, a batch at a time, because Great Expectations itself can raise on one odd cell
and puts cells in its results. Each outcome depends on its own row alone, so one row changes a rule's count
of failures by at most 1. The quality gate compares that count with its limit under noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config import Column, Rule
from dpw_tasks.exact.parse.categories import spelling
from dpw_tasks.exact.parse.cells import trimmed
from dpw_tasks.exact.parse.numbers import DecimalMark, parse_numbers, written_numbers
from dpw_tasks.exact.rows import MISSING, Codes, Numbers

Flags = NDArray[np.bool_]


@dataclass(repr=False)
class Cells:
    """One column of a batch, before any transform or clipping, in the forms that rules ask for."""

    column: Column
    raw: pl.Series
    parsed: Numbers | Codes
    decimal: DecimalMark

    @cached_property
    def missing(self) -> Flags:
        if not isinstance(self.parsed, Numbers):
            return self.parsed == len(self.column.categories or ()) + MISSING
        absent = np.isnan(self.parsed.values)
        return absent if self.parsed.invalid is None else absent & ~self.parsed.invalid

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        parsed = self.parsed if isinstance(self.parsed, Numbers) else parse_numbers(self.raw, self.decimal)
        return parsed.values

    @cached_property
    def text(self) -> pl.Series:
        """A listed category as it is listed, and a number in its shortest form, whatever the source."""
        if isinstance(self.parsed, Numbers):
            return pl.Series(self.numbers).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        listed = pl.Series([*(self.column.categories or ()), None, None, None], dtype=pl.String)
        return listed.gather(self.parsed).fill_null(trimmed(self.raw))


def _between(rule: Rule, values: NDArray) -> Flags:
    passes = np.ones(len(values), bool)
    if rule.min_value is not None:
        passes &= values > rule.min_value if rule.strict_min else values >= rule.min_value
    if rule.max_value is not None:
        passes &= values < rule.max_value if rule.strict_max else values <= rule.max_value
    return passes


def _flags(outcomes: pl.Series) -> Flags:
    return outcomes.fill_null(False).to_numpy()


def _in_set(rule: Rule, cells: Cells) -> Flags:
    members = rule.value_set or ()
    if isinstance(cells.parsed, Numbers):
        return np.isin(cells.numbers, written_numbers(members, cells.raw.dtype))
    return _flags(spelling(cells.text).is_in(spelling(pl.Series(members, dtype=pl.String)).to_list()))


def _matches(rule: Rule, cells: Cells) -> Flags:
    found = [_flags(cells.text.str.contains(pattern)) for pattern in rule.regex_list or [rule.regex or ""]]
    return np.all(found, axis=0) if rule.match_on == "all" else np.any(found, axis=0)


def _passes(rule: Rule, cells: Cells, other: Cells) -> Flags:
    match rule.type.removeprefix("expect_column_"):
        case "values_to_not_be_null":
            return ~cells.missing
        case "values_to_be_null":
            return cells.missing
        case "values_to_be_between":
            return _between(rule, cells.numbers)
        case "values_to_be_in_set":
            return _in_set(rule, cells)
        case "values_to_not_be_in_set":
            return ~_in_set(rule, cells)
        case "values_to_match_regex" | "values_to_match_regex_list":
            return _matches(rule, cells)
        case "values_to_not_match_regex" | "values_to_not_match_regex_list":
            return ~_matches(rule, cells)
        case "value_lengths_to_be_between":
            return _between(rule, cells.text.str.len_chars().to_numpy())
        case "value_lengths_to_equal":
            return _flags(cells.text.str.len_chars() == rule.value)
        case "pair_values_to_be_equal":
            return _flags(cells.text == other.text) & ~cells.missing & ~other.missing
        case "pair_values_a_to_be_greater_than_b":
            ordered = cells.numbers >= other.numbers if rule.or_equal else cells.numbers > other.numbers
            return ordered & ~cells.missing & ~other.missing
    raise NotImplementedError(rule.type)


def failing_rows(rule: Rule, cells: Cells, other: Cells) -> Flags:
    """`other` is the second column of a pair, or else the same. Rules skip rows where both are missing."""
    fails = ~_passes(rule, cells, other)
    return fails if rule.type.endswith("_null") else fails & ~(cells.missing & other.missing)
