"""A column's cells, each sorted by its own form into numbers, dates and text."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.discovered import Sought
from dpw_tasks.errors import sealed
from dpw_tasks.sources.parse.cells import BROKEN, column_of, is_missing, kind_of, trimmed
from dpw_tasks.sources.parse.distinct import value_counts
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers

LIKE_A_DATE = (
    r"^(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:$|[T ])"
    r"|[0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3})[-/. ][0-9]{4}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}\b)"
)
# Codes with leading zeros and flags parse as numbers, but are not amounts.
LIKE_A_CODE = r"^0[0-9]+$|^(?i:true|false)$"

Piece = tuple[pl.Series, DecimalMark]


@dataclass(frozen=True, repr=False)
class Cells:
    """A row is in at most one of these. Missing and broken cells are in none."""

    numbers: NDArray[np.float64]  # in order
    dates: int
    texts: dict[str, int]  # the rows that hold each

    @classmethod
    def of(cls, pieces: Iterable[Piece], coded: bool = False) -> "Cells":
        """With `coded`, numbers are text too."""
        numbers, dates, texts = [np.empty(0)], 0, Counter[str]()
        for cells, decimal in pieces:
            if cells.is_empty():  # as sampling can leave a batch
                continue
            if kind_of(cells.dtype) == "number" and not coded:
                numbers.append(parse_numbers(cells).values)
                continue
            text, tallied = value_counts(trimmed(cells))
            present = ~is_missing(text) & ~text.str.contains(BROKEN, literal=True)
            text, rows = text.filter(present), tallied.filter(present).to_numpy()
            values = np.full(len(text), np.nan) if coded else parse_numbers(text, decimal).values
            is_number = ~np.isnan(values) & ~text.str.contains(LIKE_A_CODE).to_numpy()
            is_date = ~is_number & text.str.contains(LIKE_A_DATE).to_numpy()
            is_text = ~is_number & ~is_date
            numbers.append(np.repeat(values[is_number], rows[is_number]))
            dates += int(rows[is_date].sum())
            texts.update(dict(zip(text.filter(is_text), rows[is_text].tolist(), strict=True)))
        found = np.concatenate(numbers)
        return cls(np.sort(found[~np.isnan(found)]), dates, dict(texts))


@sealed
def read_cells(
    windowed: WindowedTable, index: int, sought: Mapping[str, Sought], most: int
) -> dict[str, Cells]:
    """Those of one window's rows, or of a uniform sample of `most` of them.

    Each row draws a lot, and the lowest are kept. Give a neighbour's rows the same lots: then a row that is
    changed, added or removed changes, adds or removes at most one row of the sample.
    """
    rng, bar = np.random.default_rng(), 1.0
    held: list[tuple[NDArray[np.float64], pl.DataFrame, DecimalMark]] = []
    for shard in windowed.shards:
        for frame, _ in shard.cells({index}):
            lots = rng.random(frame.height)
            held.append((lots[lots < bar], frame.filter(lots < bar), shard.source.decimal))
            if sum(len(lots) for lots, *_ in held) > most:
                bar = np.partition(np.concatenate([lots for lots, *_ in held]), most)[most]
                held = [(lots[lots < bar], frame.filter(lots < bar), mark) for lots, frame, mark in held]
    windowed.verify_unchanged()
    return {
        name: Cells.of(((column_of(frame, name), mark) for _, frame, mark in held), asked.coded)
        for name, asked in sought.items()
    }
