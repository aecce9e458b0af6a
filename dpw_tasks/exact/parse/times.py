"""Times from cells: typed ones, ISO text, or text in the configured format. Never a guess."""

import re

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.exact.parse.cells import as_text, in_calendar, kind_of, trimmed

_ISO = (
    r"^(?<year>[0-9]{4})[-/.](?<month>[0-9]{1,2})(?:[-/.](?<day>[0-9]{1,2})"
    r"(?:[Tt ]+(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,][0-9]+)?)?)?"
    r" ?(?:(?<utc>[Zz]|UTC|GMT)|(?<sign>[+-])(?<hours>[0-9]{2})(?::?(?<minutes>[0-9]{2}))?)?)?)?$"
)
_NAIVE = pl.Datetime("us")


def _usable(times: pl.Series) -> pl.Series:
    if not (fits := in_calendar(times)).all():
        times = pl.select(pl.when(fits).then(times)).to_series()
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return times.cast(_NAIVE)


def _iso(text: pl.Series) -> pl.DataFrame:
    def number(part: str, default: int = 0) -> pl.Expr:
        return pl.col(part).cast(pl.Int64).fill_null(default)

    day = pl.concat_str("year", "month", pl.col("day").fill_null("1"), separator="-")
    ahead = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (number("hour") * 60 + number("minute") - ahead) * 60 + number("second").clip(0, 59)
    on_clock = (number("hour") < 24) & (number("minute") < 60) & (number("second") <= 60)
    midnight = day.str.to_date("%Y-%m-%d", strict=False).cast(_NAIVE)
    return (
        text.str.extract_groups(_ISO)
        .struct.unnest()
        .select(
            time=pl.when(on_clock).then(midnight + pl.duration(seconds=seconds)),
            zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
        )
    )


def _formatted(text: pl.Series, format: str) -> pl.Series:
    # Python writes fractions of a second as .%f, and polars wants minutes wherever there are hours.
    format = format.replace(".%f", "%.f")
    if re.search("%[HI]", format) and "%M" not in format:
        text, format = text + " 00", format + " %M"
    try:
        return text.str.to_datetime(format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise InputError("data.window.format is not a usable format. An example: '%d/%m/%Y %H:%M'.") from None


def parse_times(cells: pl.Series, format: str | None) -> pl.DataFrame:
    """`time`, null if unreadable; and `zoned`: whether it is in UTC, and not on the windows' own clock."""
    if kind_of(cells.dtype) == "time":
        zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone is not None
        return _usable(cells).to_frame("time").with_columns(zoned=zoned)
    if format is None:
        # The commonest forms have a parser that is many times faster than the pattern.
        text = as_text(cells)
        spaced = text.str.replace("T", " ", literal=True)
        quick = spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    else:
        text = trimmed(cells)
        quick = _formatted(text.str.strip_suffix(".0") if cells.dtype.is_float() else text, format)
    zoned = bool(format and re.search("%[:#]*z|%[s+]", format))
    times = _usable(quick).to_frame("time").with_columns(zoned=zoned)
    left = (times["time"].is_null() & text.is_not_null()).arg_true()
    if left.is_empty():
        return times
    rest = _iso(trimmed(text.gather(left)))
    return pl.DataFrame(
        [times["time"].scatter(left, _usable(rest["time"])), times["zoned"].scatter(left, rest["zoned"])]
    )
