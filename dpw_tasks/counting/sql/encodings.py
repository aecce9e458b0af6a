"""Ways to reduce a stored column to few groups, such that the parser reads all cells of a group alike."""

import math
import re
from collections.abc import Mapping

import polars as pl
from sqlglot import exp

from dpw_tasks.counting.sql.keys import Encoding, Key
from dpw_tasks.sources.sql.cells import ODD_TEXT, UNREADABLE_BUCKET, StoredColumn
from dpw_tasks.sources.sql.dialects import sql
from dpw_tasks.sources.sql.steps import NeedsRows, Steps, by_range, case

_HOURS_A_WEEK = 168
_QUARTER_HOUR = 900  # every zone's clock is a whole number of these from UTC


def verbatim(steps: Steps, stored: StoredColumn, only_where: exp.Expr | None = None) -> Encoding:
    """Each distinct value, for the parser to read."""
    if stored.kind == "time" and stored.dtype != pl.Date:
        raise NeedsRows(f"{stored.name} holds times, and is read as categories")
    value = stored.raw if stored.is_whole else stored.text
    named = steps.name("value", value if only_where is None else case([(only_where.copy(), value)]))
    return Encoding(stored.name, (Key(named.name, not stored.is_whole),), stored.cells_of, only_where is None)


def _with_examples(
    steps: Steps, stored: StoredColumn, code: exp.Expr, examples: Mapping[int, str], is_missing: exp.Expr
) -> Encoding:
    """A row with a code is read as that code's example, and any other as its own text."""
    code = steps.name("code", code)
    own = case([(sql(":x IS NOT NULL", x=code), exp.null()), (is_missing, exp.null())], stored.text)

    def decode(codes: pl.Series, texts: pl.Series) -> pl.Series:
        known = codes.cast(pl.Int64).replace_strict(examples, default=None, return_dtype=pl.String)
        return known.fill_null(texts)

    return Encoding(stored.name, (Key(code.name), Key(steps.name("text", own).name, True)), decode)


def among(steps: Steps, stored: StoredColumn, thresholds: Mapping[float, float]) -> Encoding:
    """A number, by which thresholds it lies between or on. Each maps to the config's own number for it."""
    ordered = sorted(thresholds) or [0.0]
    written = [thresholds.get(threshold, threshold) for threshold in ordered]
    examples = {0: repr(math.nextafter(written[0], -math.inf))}
    starts: list[tuple[float, exp.Expr]] = [(0.0, sql("0"))]
    for place, (threshold, number) in enumerate(zip(ordered, written, strict=True)):
        on, above = 2 * place + 1, 2 * place + 2
        examples |= {on: repr(number), above: repr(math.nextafter(number, math.inf))}
        starts.append((threshold, case([(sql(":x = :at", x=stored.number, at=threshold), on)], above)))
    code = case([(sql(":x IS NOT NULL", x=stored.number), by_range(stored.number, starts))])
    return _with_examples(steps, stored, code, examples, stored.lacks_number)


def is_plain_text(stored: StoredColumn, typed: bool) -> exp.Expr:
    """True only of text that is surely present, and that the parser leaves as it is."""
    if stored.marks or not typed:
        raise NeedsRows(f"{stored.name} is free text with marks for missing values")
    return sql("NOT :odd", odd=stored.matches(ODD_TEXT))


def presence(steps: Steps, stored: StoredColumn, typed: bool, as_dates: bool) -> Encoding:
    """Only whether a cell is there, and can be read."""
    if stored.kind == "number" and not as_dates:
        return among(steps, stored, {})
    if as_dates or stored.kind == "time":
        _refuse_marked_dates(stored)
        is_plain = sql(":x IS NOT NULL", x=stored.seconds)
    else:
        is_plain = is_plain_text(stored, typed)
    return _with_examples(steps, stored, case([(is_plain, 0)]), {0: "2001-01-01"}, sql("1 = 0"))


def _refuse_marked_dates(stored: StoredColumn) -> None:
    if any(re.match(r"[0-9]{4}-", mark) for mark in stored.marks):
        raise NeedsRows(f"a date in {stored.name} marks a missing value")


def seconds(stored: StoredColumn, zone: str) -> exp.Expr:
    """On the zone's clock."""
    _refuse_marked_dates(stored)
    if stored.is_instant and zone != "UTC":
        raise NeedsRows(f"{stored.name} has to be read on the clock of {zone}")
    return stored.seconds


def hour_of_week(steps: Steps, stored: StoredColumn, zone: str) -> Encoding:
    """An instant on another zone's clock keeps its date, which decides how far that clock is from UTC."""
    _refuse_marked_dates(stored)
    if stored.is_instant and zone != "UTC":
        key = Key(stored.time_bucket(_QUARTER_HOUR).name)
        return Encoding(stored.name, (key,), lambda buckets: stored.times_of(buckets, _QUARTER_HOUR))
    hours = stored.time_bucket(3600)
    of_week = "CASE WHEN :x = :unreadable THEN :x ELSE :x % :week END"
    hour = steps.name("hour", sql(of_week, x=hours, unreadable=UNREADABLE_BUCKET, week=_HOURS_A_WEEK))
    return Encoding(stored.name, (Key(hour.name),), lambda buckets: stored.times_of(buckets, 3600))
