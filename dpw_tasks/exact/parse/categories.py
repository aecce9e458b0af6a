"""Category codes from cells. The list comes from the config, and an unlisted value is never kept."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dpw_tasks.exact.parse.cells import BROKEN, as_text, is_missing, trimmed
from dpw_tasks.exact.parse.distinct import map_distinct
from dpw_tasks.exact.rows import INVALID, MISSING, UNLISTED, Codes

_UNMATCHED = np.iinfo(np.uint16).max
_TRUTHS = ("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0")


def spelling(text: pl.Series) -> pl.Series:
    """One spelling for what storage changes: 5620.0 and 05620, TRUE and true, a date and its midnight."""
    return (
        text.str.normalize("NFC")
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(-?)0*([0-9]+)(?:[.,]0*)?$", "$1$2")
        .str.replace(r"^(-?)0*([0-9]+)[.,]([0-9]*[1-9])0*$", "$1$2.$3")
        .str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00:00$", "$1")
        .str.replace(r"^(?i:true)$", "true")
        .str.replace(r"^(?i:false)$", "false")
    )


class Categories:
    """Matches a cell as written, or else by its spelling, if only one listed value has that spelling."""

    def __init__(self, listed: Sequence[str], marks: Sequence[str] = ()) -> None:
        self._size = len(listed)
        self._listed = pl.Enum(listed)
        self._marks = spelling(pl.Series(marks, dtype=pl.String)).to_list()
        spelt = spelling(pl.Series(listed, dtype=pl.String))
        alone = spelt.is_unique()
        codes = dict(zip(spelt.filter(alone), alone.arg_true(), strict=True))
        # One source stores a flag as a boolean, another as 1 and 0.
        lowered = {text.lower(): code for text, code in codes.items()}
        for truths in _TRUTHS:
            for word, stored in zip(truths, (("true", "1"), ("false", "0")), strict=True):
                for text in stored if word == stored[0] else stored[:1]:
                    if word in lowered:
                        codes.setdefault(text, lowered[word])
        self._spellings = pl.Series(list(codes), dtype=pl.String)
        self._spelt_codes = pl.Series(list(codes.values()), dtype=pl.UInt16)

    def codes(self, cells: pl.Series) -> Codes:
        if cells.dtype != pl.String or cells.is_empty():
            return self._by_distinct_value(cells)
        exact = self._exact(cells)
        if exact.null_count() == cells.null_count():
            return exact.fill_null(self._size + MISSING).to_numpy()
        codes = exact.fill_null(_UNMATCHED).to_numpy(writable=True)
        left = np.flatnonzero(codes == _UNMATCHED)
        codes[left] = self._by_distinct_value(cells.gather(left))
        return codes

    def _exact(self, text: pl.Series) -> pl.Series:
        return text.cast(self._listed, strict=False).to_physical().cast(pl.UInt16)

    def _by_distinct_value(self, cells: pl.Series) -> Codes:
        if cells.dtype.is_float():
            cells = cells.cast(pl.Float32) if cells.dtype == pl.Float16 else cells
            cells = cells.set(cells == 0, 0.0)  # or whichever of 0.0 and -0.0 came first would spell both
        elif not (cells.dtype.is_integer() or cells.dtype in (pl.Categorical, pl.Enum)):
            cells = as_text(cells)
        return map_distinct(cells, self._carefully)

    def _carefully(self, cells: pl.Series) -> Codes:
        text = trimmed(cells.fill_nan(None) if cells.dtype.is_float() else cells)
        spelt = spelling(text)
        unmatched = (
            pl.when(is_missing(spelt, self._marks))
            .then(self._size + MISSING)
            .when(text.str.contains(BROKEN, literal=True))
            .then(self._size + INVALID)
            .otherwise(self._size + UNLISTED)
        )
        by_spelling = spelt.replace_strict(self._spellings, self._spelt_codes, default=None)
        return (
            pl.select(pl.coalesce(self._exact(text), by_spelling, unmatched).cast(pl.UInt16))
            .to_series()
            .to_numpy()
        )
