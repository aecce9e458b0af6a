"""Category codes from cells. The list comes from the config, and an unlisted value is never kept."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from dpw_tasks.config.columns import BUCKETS
from dpw_tasks.sources.parse.cells import BROKEN, as_text, is_missing, trimmed
from dpw_tasks.sources.parse.distinct import map_distinct
from dpw_tasks.sources.rows import INVALID, MISSING, UNLISTED, Codes

_UNMATCHED = np.iinfo(np.uint16).max
# Plain words and whole numbers have one spelling already.
_SPELT_ONE_WAY = r"^(?:[A-Za-z][A-Za-z0-9_-]*|[1-9][0-9]*|0)$"
_TRUTHS = ("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0")
_FLAGS = {word: digit for words in _TRUTHS for word, digit in zip(words, "10", strict=True)}


def spelling(text: pl.Series) -> pl.Series:
    """One spelling for what storage changes: 5620.0 and 05620, TRUE and true, a date and its midnight."""
    return (
        text.str.normalize("NFC")
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(-?)0*([0-9]+)(?:[.,]0*)?$", "$1$2")
        .str.replace(r"^(-?)0*([0-9]+)[.,]([0-9]*[1-9])0*$", "$1$2.$3")
        .str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00:00$", "$1")
        .str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})T([0-9]{2}:)", "$1 $2")
        .str.replace(r"^(?i:true)$", "true")
        .str.replace(r"^(?i:false)$", "false")
    )


def _unique_places(names: pl.Series) -> dict[str, int]:
    alone = names.is_unique()
    return dict(zip(names.filter(alone), alone.arg_true(), strict=True))


class Categories:
    """Matches a cell as written; or else by its spelling, and then in any case, if one listed value fits."""

    def __init__(
        self, listed: Sequence[str], marks: Sequence[str] = (), typed: bool = False, verbatim: bool = False
    ) -> None:
        self._size = len(listed)
        self._listed = pl.Enum(listed)
        self._marks, self._typed = spelt_marks(tuple(marks)), typed
        spelt = spelling(pl.Series(listed, dtype=pl.String))
        by_spelling = _unique_places(spelt)
        by_lower_case = {} if verbatim else _unique_places(spelt.str.to_lowercase())
        # One source stores a flag as a boolean, another as 1 and 0, and a third as t and f.
        lowered = {text.lower(): code for text, code in by_spelling.items()}
        for truths in _TRUTHS:
            for word, stored in zip(truths, (("true", "1"), ("false", "0")), strict=True):
                for text in stored if word == stored[0] else stored[:1]:
                    if word in lowered:
                        by_spelling.setdefault(text, lowered[word])
        if pair := next((words for words in _TRUTHS if set(words) <= set(by_lower_case)), None):
            flags = {word: by_lower_case[pair[digit == "0"]] for word, digit in _FLAGS.items()}
            by_lower_case = flags | by_lower_case
        self._by_spelling, self._by_lower_case = (
            (pl.Series(list(codes), dtype=pl.String), pl.Series(list(codes.values()), dtype=pl.UInt16))
            for codes in (by_spelling, by_lower_case)
        )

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
        return map_distinct(_comparable(cells), self._carefully)

    def _carefully(self, cells: pl.Series) -> Codes:
        text = text_of(cells)
        spelt = spelling(text)
        in_any_case = spelt.str.to_lowercase().replace_strict(*self._by_lower_case, default=None)
        code = pl.coalesce(
            self._exact(text),
            spelt.replace_strict(*self._by_spelling, default=None),
            pl.when(~is_missing(spelt, self._marks, typed=True)).then(in_any_case),  # the config's marks win
            _absent(spelt, self._marks, self._typed, self._size),
            self._size + UNLISTED,
        )
        return pl.select(code.cast(pl.UInt16)).to_series().to_numpy()


def _comparable(cells: pl.Series) -> pl.Series:
    """The cells in a type whose equal values are written alike."""
    if cells.dtype.is_float():
        cells = cells.cast(pl.Float32) if cells.dtype == pl.Float16 else cells
        return cells.set(cells == 0, 0.0)  # or whichever of 0.0 and -0.0 came first would spell both
    return cells if cells.dtype.is_integer() or cells.dtype in (pl.Categorical, pl.Enum) else as_text(cells)


def _absent(spelt: pl.Series, marks: Sequence[str], typed: bool, size: int) -> pl.Expr:
    """The code of each missing or unreadable cell, and null for the others."""
    missing = pl.when(is_missing(spelt, marks, typed)).then(size + MISSING)
    return missing.when(spelt.str.contains(BROKEN, literal=True)).then(size + INVALID)


def text_of(cells: pl.Series) -> pl.Series:
    return trimmed(cells.fill_nan(None) if cells.dtype.is_float() else cells)


@lru_cache(maxsize=1024)
def spelt_marks(marks: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(spelling(pl.Series(marks, dtype=pl.String)))


def identity(cells: pl.Series) -> pl.Series:
    """Text that is equal for equal values, however each is stored: a flag may be true or 1."""
    text = text_of(_comparable(cells))
    distinct = text.unique().drop_nulls()
    if (distinct.str.contains(_SPELT_ONE_WAY) & ~distinct.str.contains("^(?i:true|false)$")).all():
        return text
    return text.replace(distinct, spelling(distinct).replace({"true": "1", "false": "0"}))


def bucket_codes(cells: pl.Series, marks: tuple[str, ...], typed: bool, verbatim: bool) -> Codes:
    """`categories: any`. A value's bucket is the first byte of the SHA-256 of its text, modulo their number.

    The text is in lower case, and a flag is 1 or 0 however it is written.
    The hash is public and fixed: a released reference must mean the same on any machine, in any version.
    """

    def codes(distinct: pl.Series) -> Codes:
        names = identity(distinct).fill_null("")
        if not verbatim:
            names = names.str.to_lowercase().replace(_FLAGS)
        buckets = [hashlib.sha256(name.encode()).digest()[0] % len(BUCKETS) for name in names]
        absent = _absent(spelling(text_of(distinct)), spelt_marks(marks), typed, len(BUCKETS))
        code = pl.coalesce(absent, pl.Series(buckets, dtype=pl.UInt16))
        return pl.select(code.cast(pl.UInt16)).to_series().to_numpy()

    return map_distinct(_comparable(cells), codes)
