"""Entries filled in from the cells of a file that its user has declared public. Never call it on another."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from dpw_tasks.config import Column, Data
from dpw_tasks.counting.discovery.cells import LIKE_A_CODE, LIKE_A_DATE
from dpw_tasks.errors import sealed
from dpw_tasks.sources.parse.cells import BROKEN, Kind, is_missing, trimmed
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.sources.table import open_table
from dpw_tasks.starter import entries, lengths, names
from dpw_tasks.starter.entries import Entry
from dpw_tasks.starter.lengths import Length

MOST_CATEGORIES = 200
_ROWS_TO_JUDGE = 50
_SAMPLE_CELLS = 5_000_000
_AMOUNT_OR_DATE = rf"{LIKE_A_DATE}|\p{{Sc}}|^[+-]?[0-9.,]+([eE][+-]?[0-9]+| \w+)$"


@sealed
def from_public_cells(
    data: Data, kinds: Mapping[str, Kind], by: str | None, chosen: bool
) -> tuple[dict[str, Entry], Length | None]:
    """An entry for each column but `by`, and the length of its windows. None `chosen` is an identifier."""
    sample, rows, decimal = _sample(data, list(kinds))
    present = {name: _present(sample[name]) for name in kinds}
    filled = {
        name: Entry(name, left_out=entries.IDENTIFIER)
        if not chosen and _identifies(name, present[name])
        else _entry(name, kind, present[name], decimal)
        for name, kind in kinds.items()
        if name != by
    }
    return filled, lengths.from_public_cells(present[by], kinds[by], rows, decimal) if by else None


def _sample(data: Data, wanted: list[str]) -> tuple[pl.DataFrame, int, DecimalMark]:
    """Evenly spaced rows as text, in bounded memory: the spacing doubles whenever the sample is full."""
    table = open_table(data, dict.fromkeys(wanted, Column(missing_tolerance=0)))
    sample, spacing, seen = pl.DataFrame(schema=dict.fromkeys(wanted, pl.String)), 1, 0
    for source in table.sources:
        for batch in source.read(wanted):
            taken = batch.cells.gather_every(spacing, -seen % spacing)
            sample = sample.vstack(pl.DataFrame({name: trimmed(taken[name]) for name in wanted}))
            seen += batch.cells.height
            while sample.height * len(wanted) > _SAMPLE_CELLS:
                sample, spacing = sample.gather_every(2), spacing * 2
    return sample, seen, table.sources[0].decimal


def _present(cells: pl.Series) -> pl.Series:
    return cells.filter(~is_missing(cells) & ~cells.str.contains(BROKEN, literal=True))


def _identifies(name: str, present: pl.Series) -> bool:
    """By its name, unless few values recur; or by cells that never recur and are no amounts or dates."""
    distinct = present.n_unique()
    if names.is_identifier(name):
        return names.is_personal(name) or distinct > min(MOST_CATEGORIES, len(present) / 10)
    if len(present) < _ROWS_TO_JUDGE or distinct < 0.95 * len(present):
        return False
    whole = present.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    if whole.null_count():
        return bool(present.str.contains(r"\p{L}").all() and not present.str.contains(_AMOUNT_OR_DATE).any())
    # Serial numbers are close together, or long and all of one length.
    span, digits = np.ptp(whole.cast(pl.Float64).to_numpy()), whole.cast(pl.String).str.len_chars()
    serial = span < distinct * (100 if whole.is_sorted() else 2) or (digits.n_unique() == 1 and digits[0] > 6)
    return bool(serial) and not names.unit_of(name)


def _entry(name: str, kind: Kind, present: pl.Series, decimal: DecimalMark) -> Entry:
    if present.is_empty():
        return Entry(name, left_out="empty in this file")
    if present.str.contains(LIKE_A_DATE).all():
        return entries.from_type(name, "time")
    values = parse_numbers(present, decimal).values
    values = values[np.abs(values) < 1e100]
    coded = present.str.contains(LIKE_A_CODE).any()
    amounts = kind == "number" or (kind == "untyped" and not coded and len(values) >= 0.9 * len(present))
    if amounts and not names.is_code(name) and not names.is_site(name):
        return _numbers(name, values)
    listed = present.unique().sort()
    if len(listed) > MOST_CATEGORIES:
        return entries.categories(name, "any")
    written = f"[{', '.join(map(entries.scalar, listed))}]"
    return entries.categories(name, written, may_segment=1 < len(listed) <= entries.MOST_SEGMENTS)


def _numbers(name: str, values: np.ndarray) -> Entry:
    """Round bounds that hold all but the outermost thousandths, and a tenth of the standard deviation."""
    if not len(values):
        return Entry(name, left_out="no finite number in this file")
    low, high = np.quantile(values, [0.001, 0.999], method="nearest").tolist()
    if low == high:
        low, high = values.min().item(), values.max().item()
    if low == high:
        return Entry(name, left_out="one value throughout this file")
    return entries.measured(name, low, high, values.clip(low, high).std(), entries.COARSE)
