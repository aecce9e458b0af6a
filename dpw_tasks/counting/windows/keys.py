"""Batch after batch has the same label or two, and to read text has a high fixed cost. So it is kept."""

from functools import lru_cache

import polars as pl

from dpw_tasks.counting.windows.windowing import Windowing
from dpw_tasks.sources.parse.numbers import DecimalMark


@lru_cache(maxsize=256)
def _keys_of_few(windowing: Windowing, texts: tuple[str | None, ...], decimal: DecimalMark) -> pl.Series:
    return windowing.keys(pl.Series(texts, dtype=pl.String), decimal)


def keys_of(windowing: Windowing, distinct: pl.Series, decimal: DecimalMark) -> pl.Series:
    if distinct.dtype == pl.String and len(distinct) <= 2:
        return _keys_of_few(windowing, tuple(distinct), decimal)
    return windowing.keys(distinct, decimal)
