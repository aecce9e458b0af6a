"""Cells as text: the one form that every type of cell can take."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal
from uuid import UUID

import numpy as np
import polars as pl

# Stands for a cell that cannot be read at all. It is also what decoding leaves of a bad byte.
BROKEN = "\ufffd"
MISSING_MARKS = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)"]
MISSING_MARKS += ["none", "nil", r"\n", ".", "..", "-", "--", "\u2013", "\u2014", "?", ":", "...", "\u2026"]
# A spreadsheet's errors, as they are saved to text. In a workbook they are read as missing too.
MISSING_MARKS += ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]
_MOST_DIGITS = 100  # of a decimal that is written out

Kind = Literal["number", "boolean", "text", "time", "untyped", "other"]


@lru_cache(maxsize=256)
def kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "time"
    return "untyped" if dtype == pl.Null else "other"


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """Without its name, which polars would take for a pattern if it were * or ^x$."""
    return frame.get_column(name).alias("")


def _cell_text(cell: Any, decimal: str) -> str | None:
    if cell is None:
        return None
    if isinstance(cell, str):
        return cell if cell.isascii() else cell.encode(errors="surrogatepass").decode(errors="replace")
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, int):
        return str(cell) if cell.bit_length() < 1024 else "inf" if cell > 0 else "-inf"
    if isinstance(cell, Decimal) and abs(cell.adjusted()) < _MOST_DIGITS:  # 0.0000000, and not 0E-7
        return f"{cell:f}".replace(".", decimal)
    if isinstance(cell, float | Decimal | np.number):
        return str(cell).replace(".", decimal)
    if isinstance(cell, bytes):
        text = cell.decode(errors="replace")
        is_uuid = len(cell) == 16 and (BROKEN in text or not text.isprintable())
        return str(UUID(bytes=cell)) if is_uuid else text
    if isinstance(cell, UUID):
        return str(cell)
    return cell.isoformat() if isinstance(cell, date) else BROKEN


def series_of(cells: Sequence[Any], *, numeric: bool = False, decimal: str = ".") -> pl.Series:
    """Python values of any mix of types. No type is inferred, so no cell changes how another is read."""
    if numeric and set(map(type, cells)) <= {float, type(None)}:
        return pl.Series(cells, dtype=pl.Float64)  # just what their text would parse back to
    return pl.Series([_cell_text(cell, decimal) for cell in cells], dtype=pl.String)


def in_calendar(cells: pl.Series) -> pl.Series:
    """Whether each date or time lies in the years 1000 to 8999. Far outside them, polars panics."""
    per_day = 1
    if isinstance(cells.dtype, pl.Datetime):
        per_day = 86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[cells.dtype.time_unit]
    first, end = max(-354_285 * per_day, -(2**63)), min(2_567_655 * per_day, 2**63 - 1)
    return cells.to_physical().is_between(first, end, closed="left")


def as_text(cells: pl.Series) -> pl.Series:
    kind = kind_of(cells.dtype)
    if cells.dtype == pl.Binary:
        return series_of(cells.to_list())
    if kind == "time":
        usable = in_calendar(cells)
        text = pl.select(pl.when(usable).then(cells)).to_series().cast(pl.String)
        text = text.str.replace(r"\.0+($|[+-])", "$1")
        return pl.select(pl.when(~usable).then(pl.lit(BROKEN)).otherwise(text)).to_series()
    if kind == "other":
        return pl.select(pl.when(cells.is_not_null()).then(pl.lit(BROKEN))).to_series()
    return cells.cast(pl.String)


def trimmed(cells: pl.Series) -> pl.Series:
    """Text without the spaces around it, or the ="..." that keeps a spreadsheet from dropping zeros."""
    return as_text(cells).str.strip_chars().str.replace(r'^="(.*)"$', "$1")


def is_missing(text: pl.Series, marks: Iterable[str] = (), typed: bool = False) -> pl.Series:
    """Which trimmed cells are empty or hold a mark for a missing value. With `typed`, only `marks` count."""
    known = [*([""] if typed else MISSING_MARKS), *(mark.lower() for mark in marks)]
    return text.str.to_lowercase().is_in(known).fill_null(True)
