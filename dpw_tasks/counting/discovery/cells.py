"""A column's cells, each sorted by its own form into numbers, dates and text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.sources.parse.cells import BROKEN, is_missing, kind_of, trimmed
from dpw_tasks.sources.parse.distinct import value_counts
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers

LIKE_A_DATE = (
    r"^(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:$|[T ])"
    r"|[0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{4}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}\b"
    r"|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4})"
)
# Codes with leading zeros and flags parse as numbers, but are not amounts.
LIKE_A_CODE = r"^0[0-9]+$|^(?i:true|false)$"

Floats = NDArray[np.float64]


class Piece(NamedTuple):
    """A batch of one column, and how its source writes cells."""

    cells: pl.Series
    decimal: DecimalMark = "."
    typed: bool = False


def are_dates(numbers: Floats) -> NDArray[np.bool_]:
    """Whole numbers that read as yyyymmdd, with or without a time of day after it."""
    with np.errstate(invalid="ignore"):
        days = np.select([numbers > 1e13, numbers > 1e11], [numbers // 1e6, numbers // 1e4], numbers)
        month, day = days // 100 % 100, days % 100
        in_calendar = (days > 1900e4) & (days < 2100e4) & (month >= 1) & (month <= 12) & (day >= 1)
        return in_calendar & (day <= 31) & (numbers % 1 == 0)


@dataclass(frozen=True, repr=False)
class Cells:
    """A row is in at most one of these. Missing cells are in none."""

    numbers: Floats  # in order
    dates: int
    texts: dict[str, int]  # the rows that hold each
    broken: int  # such as nested JSON
    marks: dict[str, int]  # such as None in a typed source: missing among numbers, and a category among texts

    @classmethod
    def of(cls, pieces: Sequence[Piece], coded: bool = False) -> "Cells":
        """With `coded`, numbers are text too."""
        numbers, dates, broken, texts = [np.empty(0)], 0, 0, Counter[str]()
        marks = Counter[str]()
        for cells, decimal, typed in pieces:
            if cells.is_empty():  # as sampling can leave a batch
                continue
            if kind_of(cells.dtype) == "number" and not coded:
                numbers.append(parse_numbers(cells).values)
                continue
            text, occurrences = value_counts(trimmed(cells))
            unreadable = text.str.contains(BROKEN, literal=True)
            broken += int(occurrences.filter(unreadable).sum())
            missing = is_missing(text, typed=typed and coded)
            marked = missing & ~is_missing(text, typed=typed)
            marks.update(dict(zip(text.filter(marked), occurrences.filter(marked), strict=True)))
            present = ~missing & ~unreadable
            text, rows = text.filter(present), occurrences.filter(present).to_numpy()
            values = np.full(len(text), np.nan) if coded else parse_numbers(text, decimal).values
            is_number = ~np.isnan(values) & ~text.str.contains(LIKE_A_CODE).to_numpy()
            is_date = ~is_number & text.str.contains(LIKE_A_DATE).to_numpy()
            is_text = ~is_number & ~is_date
            numbers.append(np.repeat(values[is_number], rows[is_number]))
            dates += int(rows[is_date].sum())
            texts.update(dict(zip(text.filter(is_text), rows[is_text].tolist(), strict=True)))
        found = np.concatenate(numbers)
        dated = are_dates(found)
        return cls(
            np.sort(found[~np.isnan(found) & ~dated]),
            dates + int(dated.sum()),
            dict(texts),
            broken,
            dict(marks),
        )
