"""Stored results as polars frames, whose types are the same however few results there are."""

from collections.abc import Collection, Iterable

import polars as pl

from dpw_tasks.results import Result
from dpw_tasks.store import tidy

_TEXTS = ("monitor", "window", "status", "dataset", "reference", "method", "since", "column")
_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(
        (*_TEXTS, "direction", "category", "measure", "measured_in", "leading", "transform"), pl.String()
    ),
    **dict.fromkeys(("drifted_columns", "invalid_columns", "findings", "notes"), pl.List(pl.String)),
    **dict.fromkeys(("within_tolerance", "coarse", "estimated"), pl.Boolean()),
    "audited_at": pl.Datetime("us", "UTC"),
}


def _frame(rows: Iterable[dict], fields: Iterable[str]) -> pl.DataFrame:
    schema = {field: _TYPES.get(field.rpartition(".")[2], pl.Float64()) for field in fields}
    return pl.DataFrame(list(rows), schema)


def results_frame(results: Iterable[Result], columns: Collection[str]) -> pl.DataFrame:
    return _frame(map(tidy.result_row, results), tidy.result_fields(columns))


def readings_frame(results: Iterable[Result]) -> pl.DataFrame:
    return _frame((row for result in results for row in tidy.reading_rows(result)), tidy.READING_FIELDS)
