"""Entries filled in from the cells of a file that its user has declared public. Never call it on another."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np
import polars as pl

from dpw_tasks.config import Column, Data
from dpw_tasks.errors import sealed
from dpw_tasks.exact.parse.cells import BROKEN, Kind, is_missing, trimmed
from dpw_tasks.exact.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.exact.sources.table import open_table
from dpw_tasks.starter import entries
from dpw_tasks.starter.entries import Entry

MOST_CATEGORIES = 200
_SAMPLE_CELLS = 5_000_000


@sealed
def from_public_cells(data: Data, kinds: Mapping[str, Kind]) -> list[Entry]:
    sample, decimal = _sample(data, list(kinds))
    return [_entry(name, kind, sample[name], decimal) for name, kind in kinds.items()]


def _sample(data: Data, names: list[str]) -> tuple[pl.DataFrame, DecimalMark]:
    """Evenly spaced rows as text, in bounded memory: the spacing doubles whenever the sample is full."""
    table = open_table(data, dict.fromkeys(names, Column(categories=("any",))))
    sample, spacing, seen = pl.DataFrame(schema=dict.fromkeys(names, pl.String)), 1, 0
    for source in table.sources:
        for batch in source.read(names):
            taken = batch.cells.gather_every(spacing, -seen % spacing)
            sample = sample.vstack(pl.DataFrame({name: trimmed(taken[name]) for name in names}))
            seen += batch.cells.height
            while sample.height * len(names) > _SAMPLE_CELLS:
                sample, spacing = sample.gather_every(2), spacing * 2
    return sample, table.sources[0].decimal


def _entry(name: str, kind: Kind, cells: pl.Series, decimal: DecimalMark) -> Entry:
    present = cells.filter(~is_missing(cells) & ~cells.str.contains(BROKEN, literal=True))
    if present.is_empty():
        return Entry(name, left_out="empty in this file")
    if present.str.contains(r"^([0-9]{4}[-/][0-9]{2}[-/][0-9]{2}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{4})").all():
        return entries.from_type(name, "time")
    values = parse_numbers(present, decimal).values
    values = values[np.abs(values) < 1e100]
    # Codes with leading zeros and flags parse as numbers, but are not amounts.
    coded = present.str.contains(r"^0[0-9]+$|^(?i:true|false)$").any()
    if kind == "number" or (kind == "untyped" and not coded and len(values) >= 0.9 * len(present)):
        return _numbers(name, values)
    listed = present.unique().sort()
    if len(listed) > MOST_CATEGORIES:
        return Entry(name, left_out=f"more than {MOST_CATEGORIES} distinct values")
    return Entry(name, entries.categories(", ".join(map(entries.scalar, listed)), "0.05"))


def _numbers(name: str, values: np.ndarray) -> Entry:
    """Round bounds that hold all but the outermost thousandths, and a tenth of the standard deviation."""
    if not len(values):
        return Entry(name, left_out="no finite number in this file")
    low, high = np.quantile(values, [0.001, 0.999], method="nearest").tolist()
    if low == high:
        low, high = values.min().item(), values.max().item()
    if low == high:
        return Entry(name, left_out="one value throughout this file")
    step = Decimal(1).scaleb(math.floor(math.log10((high - low) / 3)))
    bounds = (
        (Decimal(repr(bound)) / step).to_integral_value(rounding) * step
        for bound, rounding in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    )
    tolerance = Decimal(f"{values.clip(low, high).std() / 10:.1g}")
    return Entry(name, entries.numbers(*(f"{number.normalize():f}" for number in (*bounds, tolerance))))
