"""Times from cells: typed ones, ISO text, dates that name their month, or a given format. Never a guess."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from dpw_tasks.config.dates import COUNTED_FORMATS, Count
from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.cells import as_text, in_calendar, kind_of, trimmed
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers

_ISO = (
    r"^(?<year>[0-9]{4})[-/.](?<month>[0-9]{1,2})(?:[-/.](?<day>[0-9]{1,2})"
    r"(?:[Tt ]+(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]{1,6})[0-9]*)?)?)?"
    r" ?(?i:(?<half>[ap])\.?m\.?)?"
    r" ?(?:(?<utc>[Zz]|UTC|GMT)|(?<sign>[+-])(?<hours>[0-9]{2})(?::?(?<minutes>[0-9]{2}))?)?)?)?$"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": "9"} | {
    name: str(number) for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*"
_DAY, _MONTH, _YEAR = "(?<day>[0-9]{1,2})(?:st|nd|rd|th)?", "(?<month>[a-z]{3,9})", "(?<year>[0-9]{4})"
# With the month's name and a year of four digits, the order is never in doubt.
_WITH_MONTH_NAME = [
    rf"(?i)^(?:{_WEEKDAY} +)?{date}(?:(?:,? +(?:at +)?|[:T])(?<time>[0-9].*))?$"
    for date in (
        f"(?:{_DAY}[-/. ]*)?{_MONTH}[-/., ]*{_YEAR}",
        f"{_MONTH}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
        f"{_YEAR}[-/. ]{_MONTH}(?:[-/. ]{_DAY})?",
    )
]
_NAIVE = pl.Datetime("us")
# A format that reads an offset, that counts from 1970, or that spells out UTC.
_ZONED = re.compile(r"%[:#]*z|%[s+]|(?<!%)Z$|UTC|GMT")
_WRITTEN_OFFSET = re.compile(r"(?<=[A-Za-z ])[+-][0-9]{2}:?[0-9]{2}$")


def _usable(times: pl.Series) -> pl.Series:
    if not (fits := in_calendar(times)).all():
        times = pl.select(pl.when(fits).then(times)).to_series()
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return times.cast(_NAIVE)


def _month_names_as_iso(text: pl.Series) -> pl.Series:
    """31 Jan 2024 as 2024-1-31. Other cells stay as they are."""
    if not text.str.contains("[A-Za-z]{3}").any():  # only for speed
        return text
    month = pl.col("month").str.to_lowercase().replace_strict(_MONTH_NUMBERS, default=None)
    day = pl.concat_str("year", month, pl.col("day").fill_null("1"), separator="-")
    iso = day + (" " + pl.col("time")).fill_null("")
    for form in _WITH_MONTH_NAME:
        text = text.str.extract_groups(form).struct.unnest().select(iso).to_series().fill_null(text)
    return text


def _iso(text: pl.Series) -> pl.DataFrame:
    def number(part: str, default: int = 0) -> pl.Expr:
        return pl.col(part).cast(pl.Int64).fill_null(default)

    day = pl.concat_str("year", "month", pl.col("day").fill_null("1"), separator="-")
    ahead = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    half = pl.col("half").str.to_lowercase()
    as_written = pl.when(half.is_null() | (number("hour") > 12)).then(number("hour"))
    hour = as_written.otherwise(number("hour") % 12 + 12 * (half == "p"))
    seconds = (hour * 60 + number("minute") - ahead) * 60 + number("second").clip(0, 59)
    microseconds = pl.col("fraction").str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    possible = (number("hour") < 24) & (number("minute") < 60) & (number("second") <= 60)
    midnight = day.str.to_date("%Y-%m-%d", strict=False).cast(_NAIVE)
    return (
        text.str.extract_groups(_ISO)
        .struct.unnest()
        .select(
            time=pl.when(possible).then(midnight + pl.duration(seconds=seconds, microseconds=microseconds)),
            zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
        )
    )


def _formatted(text: pl.Series, format: str) -> pl.Series:
    # Python writes fractions of a second as .%f, and polars wants minutes wherever there are hours.
    written, format = format, format.replace(".%f", "%.f")
    if "%Z" in format:  # polars would skip the zone's name, so only those that mean UTC are read
        text, format = text.str.replace(r"UTC|GMT|Z\b", "UTC"), format.replace("%Z", "UTC")
    format = format.replace("%z", "%#z")  # which also reads Z and +05:30, as Python's %z does
    if re.search("%[HI]", format) and "%M" not in format:
        text, format = text + " 00", format + " %M"
    try:
        return text.str.to_datetime(format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise InputError(f"The format {written} is not usable. An example: '%d/%m/%Y %H:%M'.") from None


def _counted(cells: pl.Series, count: Count, decimal: DecimalMark) -> pl.Series:
    """To the nearest second for days, whose fractions are not exact; otherwise rounded down."""
    origin = (count.origin - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    with np.errstate(over="ignore", invalid="ignore"):
        since = parse_numbers(cells, decimal).values * count.step
        since = np.floor(since) if count.in_utc else np.round(since, -6)
    whole = pl.Series(np.where(np.abs(since) < 2**62, since, np.nan)).cast(pl.Int64, strict=False)
    if count.step < 1:  # nanoseconds are too long for a float
        whole = (trimmed(cells).cast(pl.Int64, strict=False) // round(1 / count.step)).fill_null(whole)
    return (whole + origin).cast(_NAIVE)


def parse_times(cells: pl.Series, format: str | None, decimal: DecimalMark = ".") -> pl.DataFrame:
    """`time`, null if unreadable; and `zoned`: whether it is in UTC, and not on the windows' own clock."""
    if kind_of(cells.dtype) == "time":
        zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone is not None
        return _usable(cells).to_frame("time").with_columns(zoned=zoned)
    text, zoned = as_text(cells), False
    if format is None:
        # The commonest forms have a parser that is many times faster than the pattern.
        spaced = text.str.replace("T", " ", literal=True)
        quick = spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    elif format in COUNTED_FORMATS:
        quick, zoned = _counted(cells, COUNTED_FORMATS[format], decimal), COUNTED_FORMATS[format].in_utc
    else:
        format = _WRITTEN_OFFSET.sub("%z", format)
        bare = trimmed(cells)
        quick = _formatted(bare.str.strip_suffix(".0") if cells.dtype.is_float() else bare, format)
        zoned = "%Z" in format or bool(_ZONED.search(format))
    times = _usable(quick).to_frame("time").with_columns(zoned=zoned)
    left = (times["time"].is_null() & text.is_not_null()).arg_true()
    if left.is_empty():
        return times
    rest = _iso(_month_names_as_iso(trimmed(text.gather(left))))
    return pl.DataFrame(
        [times["time"].scatter(left, _usable(rest["time"])), times["zoned"].scatter(left, rest["zoned"])]
    )


def on_clock(times: pl.DataFrame, zone: str) -> pl.Series:
    """What the zone's clock showed at each of `parse_times`' times."""
    if zone == "UTC" or not times["zoned"].any():
        return times["time"]
    local = times["time"].dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return local.zip_with(times["zoned"], times["time"])
