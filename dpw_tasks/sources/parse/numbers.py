"""Numbers from cells. Each cell is read alone, by rules that the config and the header fix."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from dpw_tasks.sources.parse.cells import as_text, is_missing, trimmed
from dpw_tasks.sources.rows import Numbers

# The decimal mark. With "?" it is only the likely one: the other is read as a decimal mark too, except
# where it could also separate thousands, as in 1.234, which is then invalid.
DecimalMark = Literal[".", ",", ".?", ",?"]

_SPACES = "[ '\u2019\u00a0\u202f\u2009]"
# The minus sign, dashes, the triangles of Japanese accounts, and the forms that East Asian keyboards type.
_LOOKALIKES = dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014\u25b2\u25b3", "-")
_LOOKALIKES |= {chr(0xFEE0 + ord(plain)): plain for plain in "0123456789+-.,%()"}
_CURRENCY = r"(?:(?:us|ca?|au?|nz|hk|s|r|mx|nt)?\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|kr\.?|zł|kč|円|元)"


def _grouped(separator: str) -> str:
    """Thousands, or the lakhs and crores of India."""
    three = f"{separator}[0-9]{{3}}"
    return f"[1-9][0-9]{{0,2}}(?:{three})+|[1-9][0-9]?(?:{separator}[0-9]{{2}})+{three}"


def _read_with(text: pl.Expr, decimal: str) -> pl.Expr:
    thousands = "[,]" if decimal == "." else "[.]"
    whole = f"{_grouped(thousands)}|{_grouped(_SPACES)}|[0-9]*"
    fits = text.str.contains(rf"^[+-]?(?:{whole})(?:[{decimal}][0-9]*)?(?:e[+-]?[0-9]+)?$")
    plain = text.str.replace_all(f"{thousands}|{_SPACES}", "").str.replace(",", ".", literal=True)
    return pl.when(fits).then(plain.cast(pl.Float64, strict=False))


def _bare(text: pl.Expr) -> pl.Expr:
    """Without its currency or percent sign, so that 30% is 30; and with (5), 5- and - 5 as -5."""
    return (
        text.str.replace(rf"^{_CURRENCY}\s*-+$|^-+\s*{_CURRENCY}$", "0")  # a spreadsheet's accounting format
        .str.replace(rf"^([(+-]?)\s*{_CURRENCY}\s*", "${1}")
        .str.replace(rf"\s*(?:{_CURRENCY}|%)\s*([)+-]?)$", "${1}")
        .str.replace(r"^\(\s*([0-9.,].*?)\s*\)$|^([0-9.,].*?)\s*-$", "-${1}${2}")
        .str.replace(r"^([+-])\s+", "${1}")
    )


def _read_carefully(cells: pl.Series, decimal: DecimalMark) -> pl.Series:
    text = pl.col("text")
    number = _read_with(text, decimal[0])
    if decimal.endswith("?"):
        two_ways = text.str.contains(r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$")
        other = "," if decimal == ".?" else "."
        likely = pl.when(~(two_ways & text.str.contains(other, literal=True)))
        number = likely.then(number.fill_null(_read_with(text, other)))
    words = {"true": 1.0, "false": 0.0}
    words |= {sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")}
    number = number.fill_null(text.replace_strict(words, default=None, return_dtype=pl.Float64))
    tidy = cells.str.to_lowercase().str.replace_many(_LOOKALIKES)
    if tidy.str.contains(r"[^0-9.,]").any():  # only for speed: it changes no other cell
        tidy = tidy.to_frame("text").select(_bare(text)).to_series()
    return tidy.to_frame("text").select(number).to_series()


def _read_quickly(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    """Plain numbers, which most cells are. The rest are left null."""
    if decimal[0] == ",":
        text = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def parse_numbers(cells: pl.Series, decimal: DecimalMark = ".", marks: Sequence[str] = ()) -> Numbers:
    """The cells' values, before any transform. A clean Float64 column is not copied."""
    invalid = None
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64).to_numpy()
    else:
        text = as_text(cells)
        quick = _read_quickly(text, decimal)
        values = quick.to_numpy()
        if quick.null_count() > text.null_count():
            left = (quick.is_null() & text.is_not_null()).arg_true()
            rest = trimmed(text.gather(left))
            careful, missing = _read_carefully(rest, decimal), is_missing(rest, marks)
            values, invalid = np.require(values, requirements="W"), np.zeros(len(cells), bool)
            values[left.to_numpy()] = np.where(missing.to_numpy(), np.nan, careful.to_numpy())
            invalid[left.to_numpy()] = (careful.is_null() & ~missing).to_numpy()
    if marks:
        values = np.where(np.isin(values, written_numbers(marks, cells.dtype)), np.nan, values)
    return Numbers(values, invalid)


def written_numbers(texts: Sequence[str], dtype: pl.DataType) -> np.ndarray:
    """The numbers among a config's texts, rounded as a column of this type would hold them."""
    numbers = pl.Series(texts, dtype=pl.String).str.replace(",", ".", literal=True)
    held = numbers.cast(pl.Float32 if dtype == pl.Float32 else pl.Float64, strict=False)
    return held.drop_nulls().cast(pl.Float64).to_numpy()
