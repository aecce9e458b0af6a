"""Rows from a driver that hands over Arrow batches."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl


def frames_in(batches: Iterable[Any], names: Sequence[str]) -> Iterator[pl.DataFrame]:
    for batch in batches:
        if batch.num_rows:
            yield pl.DataFrame(
                {name: pl.Series(cells) for name, cells in zip(names, batch.columns, strict=True)}
            )
