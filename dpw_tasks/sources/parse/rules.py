"""Which rows fail a Great Expectations rule.

The rules are evaluated here, a batch at a time, because Great Expectations itself can raise on one odd cell
and puts cells in its results. Each outcome depends on its own row alone: see `rows.excess_failures`.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config import Column, Rule
from dpw_tasks.config.conditions import Condition
from dpw_tasks.config.regex import for_polars
from dpw_tasks.config.rules import number_or_time
from dpw_tasks.sources.parse.categories import identity
from dpw_tasks.sources.parse.cells import kind_of
from dpw_tasks.sources.parse.numbers import written_numbers
from dpw_tasks.sources.parse.stored import Flags, Stored, flags
from dpw_tasks.sources.rows import MISSING, Codes, Numbers

_COMPARE = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARE |= {">": operator.gt, ">=": operator.ge}


@dataclass(repr=False)
class Cells:
    """One column of a batch, before any transform or clipping. One that is not monitored is only `stored`."""

    stored: Stored
    column: Column | None = None
    parsed: Numbers | Codes | None = None

    @cached_property
    def missing(self) -> Flags:
        if self.column is None or self.parsed is None:
            return self.stored.missing
        if isinstance(self.parsed, Numbers):
            return self.parsed.missing
        return self.parsed == len(self.column.categories or ()) + MISSING

    @property
    def numbers(self) -> NDArray[np.float64]:
        return (self.parsed if isinstance(self.parsed, Numbers) else self.stored.numbers).values

    @cached_property
    def text(self) -> pl.Series:
        """As it is written. A listed category that is stored as a number or a flag is as it is listed."""
        raw, column = self.stored.raw, self.column
        if column is None or not column.names_categories or kind_of(raw.dtype) == "text":
            return self.stored.text
        listed = pl.Series([*(column.categories or ()), None, None, None], dtype=pl.String)
        return listed.gather(np.asarray(self.parsed)).fill_null(self.stored.text)


Lookup = Callable[[str], Cells]


def _against_value(cells: Cells, symbol: str, value: float | datetime | str) -> Flags:
    compare = _COMPARE[symbol]
    if isinstance(value, float):
        # A Float32 cell of 0.3 is a little over 0.3, and still within a limit of 0.3.
        return compare(cells.numbers, written_numbers([repr(value)], cells.stored.raw.dtype)[0])
    if isinstance(value, str):
        return flags(compare(cells.text, value))
    if value.tzinfo:
        value = value.astimezone(ZoneInfo(cells.stored.zone)).replace(tzinfo=None)
    return flags(compare(cells.stored.times, value))


def _against_column(cells: Cells, symbol: str, other: Cells) -> Flags:
    """As numbers where both cells are numbers, else as times where both are times, and else as text."""
    compare, present = _COMPARE[symbol], ~cells.missing & ~other.missing
    if "time" in (kind_of(cells.stored.raw.dtype), kind_of(other.stored.raw.dtype)):
        return present & flags(compare(cells.stored.times, other.stored.times))
    numbers = ~np.isnan(cells.numbers) & ~np.isnan(other.numbers)
    outcomes = numbers & compare(cells.numbers, other.numbers)
    if isinstance(cells.parsed, Numbers) or isinstance(other.parsed, Numbers):
        return present & outcomes
    times, other_times = cells.stored.times, other.stored.times
    # A date and a text that is no date have no order.
    texts = compare(cells.text, other.text) & times.is_null() & other_times.is_null()
    by_time = compare(times, other_times)
    if symbol in ("==", "!="):  # long ids differ past a float's digits
        outcomes = flags(compare(identity(cells.text), identity(other.text)))
    return present & np.where(
        numbers & by_time.is_null().to_numpy(), outcomes, flags(by_time.fill_null(texts))
    )


@lru_cache(maxsize=1024)
def _identities(members: tuple[str, ...]) -> list[str]:
    return identity(pl.Series(members, dtype=pl.String)).to_list()


def _among(cells: Cells, members: tuple[str, ...]) -> Flags:
    """A mark for a missing value, such as N/A, is among the members if they name it."""
    names = _identities(members)
    raw = cells.stored.raw
    if isinstance(cells.parsed, Numbers):
        found = np.isin(cells.numbers, written_numbers(names, raw.dtype))
        unread = np.flatnonzero(np.isnan(cells.numbers))
        found[unread] = flags(identity(raw.gather(unread)).is_in(names))
        return found
    found = flags(identity(raw).is_in(names))
    for time in (value for value in map(number_or_time, members) if isinstance(value, datetime)):
        found = found | _against_value(cells, "==", time)
    return found | flags(cells.text.is_in(list(members)))


def _within(rule: Rule, compare: Callable[[str, float | datetime], Flags]) -> Flags:
    limits = (
        (">" if rule.strict_min else ">=", rule.min_value),
        ("<" if rule.strict_max else "<=", rule.max_value),
    )
    return np.all([compare(symbol, limit) for symbol, limit in limits if limit is not None], axis=0)


def _matches(rule: Rule, cells: Cells) -> Flags:
    patterns = map(for_polars, rule.regex_list or [rule.regex or ""])
    found = [flags(cells.text.str.contains(pattern)) for pattern in patterns]
    return np.all(found, axis=0) if rule.match_on == "all" else np.any(found, axis=0)


def _pair_skipped(rule: Rule, cells: Cells, other: Cells) -> Flags:
    missing = cells.missing.astype(int) + other.missing
    return (
        missing
        >= {"either_value_is_missing": 1, "both_values_are_missing": 2, "neither": 3}[rule.ignore_row_if]
    )


def _judge(rule: Rule, cells: Cells, other: Cells) -> tuple[Flags, Flags]:
    """The rows that pass, and those that the rule skips."""
    missing = cells.missing
    match kind := rule.type.removeprefix("expect_column_"):
        case "values_to_not_be_null" | "values_to_be_null":
            return missing ^ ("_not_" in kind), np.zeros_like(missing)
        case "values_to_be_between":
            return _within(rule, lambda symbol, limit: _against_value(cells, symbol, limit)), missing
        case "values_to_be_in_set" | "values_to_not_be_in_set":
            among = _among(cells, rule.value_set or ())
            return among ^ ("_not_" in kind), missing & ~among
        case _ if "regex" in kind:
            return _matches(rule, cells) ^ ("_not_" in kind), missing
        case "value_lengths_to_be_between":
            lengths = cells.text.str.len_chars()
            return _within(rule, lambda symbol, limit: flags(_COMPARE[symbol](lengths, limit))), missing
        case "value_lengths_to_equal":
            return flags(cells.text.str.len_chars() == rule.value), missing
        case "pair_values_to_be_equal":
            return _against_column(cells, "==", other), _pair_skipped(rule, cells, other)
        case "pair_values_a_to_be_greater_than_b":
            ordered = _against_column(cells, ">=" if rule.or_equal else ">", other)
            return ordered, _pair_skipped(rule, cells, other)
    raise NotImplementedError(rule.type)


def _holds(condition: Condition, lookup: Lookup) -> Flags:
    if condition.column is None or condition.parts:
        parts = [_holds(part, lookup) for part in condition.parts]
        if condition.operator == "or":
            return np.any(parts, axis=0)
        return np.all(parts, axis=0) ^ (condition.operator == "not")
    cells = lookup(condition.column)
    if condition.operator == "null":
        return cells.missing
    if condition.operator == "in":
        return _among(cells, condition.values)
    if condition.other_column:
        return _against_column(cells, condition.operator, lookup(condition.other_column))
    return _against_value(cells, condition.operator, number_or_time(condition.values[0])) & ~cells.missing


def judge_rows(rule: Rule, name: str, lookup: Lookup) -> tuple[Flags, Flags]:
    """The rows that fail the rule, and those that its allowed share is not a share of. No row is both."""
    passes, skipped = _judge(rule, lookup(name), lookup(rule.column_B or name))
    outside = ~_holds(rule.row_condition, lookup) if rule.row_condition else np.zeros_like(passes)
    return ~(passes | skipped | outside), outside if rule.mostly is None else outside | skipped
