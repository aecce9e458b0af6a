"""A whole suite, run by Great Expectations on the real rows. Not private: only `dpw inspect` may show it."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dpw_tasks.config import Column
from dpw_tasks.config.base import fold
from dpw_tasks.config.columns import expectations_of, stored_columns
from dpw_tasks.config.rules import number_or_time
from dpw_tasks.config.suites import Expectation
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import sealed
from dpw_tasks.sources.great_expectations import Outcome, validate
from dpw_tasks.sources.parse.batch import BatchReader
from dpw_tasks.sources.parse.cells import kind_of
from dpw_tasks.sources.parse.stored import Stored
from dpw_tasks.sources.schema import can_judge, run_on_schema, schemas_of
from dpw_tasks.sources.table import Table, open_table

_AS_IT_STANDS = Column(missing_tolerance=0)
_COLUMN_KEYS = ("column", "column_A", "column_B")


@dataclass(frozen=True, repr=False)
class SuiteResult:
    expectation: str
    severity: str
    success: bool | None  # None: Great Expectations could not run it
    unexpected_rows: int | None


def _named_by(expectation: Expectation) -> list[str]:
    kwargs = expectation.kwargs
    return [str(name) for name in (*map(kwargs.get, _COLUMN_KEYS), *kwargs.get("column_list", ())) if name]


def _columns_to_read(table: Table, expectations: Sequence[Expectation]) -> dict[str, Column]:
    """Under the suite's own spelling. One that the table lacks is left out, so that only its rules fail."""
    schemas = schemas_of(table)
    known = [*stored_columns(table.columns), *(name for schema in schemas for name in schema or ())]
    conditions = " ".join(str(one.kwargs.get("row_condition", "")) for one in expectations)
    names = [name for one in expectations for name in _named_by(one)]
    names += [name for name in (*known, *table.columns) if name in conditions]
    monitored = {fold(name): column for name, column in table.columns.items()}
    there = {*map(fold, known), *monitored}
    return {
        name: monitored.get(fold(name), _AS_IT_STANDS).model_copy(update={"expect": ()})
        for name in names
        if None in schemas or fold(name) in there
    }


def _with_a_type(cells: Stored, as_text: bool) -> pl.Series:
    """Text from a source with no types, as numbers, flags or times if all of it reads so."""
    present = pl.Series(~cells.missing)
    text = pl.select(pl.when(present).then(cells.text)).to_series()
    if as_text:
        return text
    numbers = pl.Series(cells.numbers.values).fill_nan(None)
    flags = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    readings = [flags, text.cast(pl.Int64, strict=False), numbers, cells.times]
    if numbers.null_count() == text.null_count() and not text.str.contains(f"[{cells.decimal[0]}eE]").any():
        readings.insert(2, numbers.cast(pl.Int64, strict=False))  # whole, with thousands separated
    return next((one for one in readings if one.null_count() == text.null_count()), text)


def _with_real_limits(expectation: Expectation) -> Expectation:
    """JSON holds a date as text, which Great Expectations fails to compare with a column of times."""
    limits = {key: expectation.kwargs.get(key) for key in ("min_value", "max_value")}
    read = {key: number_or_time(limit) for key, limit in limits.items() if isinstance(limit, str)}
    return replace(expectation, kwargs=expectation.kwargs | read)


def _rows(windowed: WindowedTable, wanted: Set[int], expectations: Sequence[Expectation]) -> pl.DataFrame:
    data, columns = windowed.table.data, _columns_to_read(windowed.table, expectations)
    table = open_table(data, columns or windowed.table.columns)
    names = list(
        dict.fromkeys([*stored_columns(table.columns), *([data.window.column] if data.window else [])])
    )
    batches = [
        batch.cells.select(pl.nth(batch.cells.get_column_index(name)) for name in names).filter(
            pl.Series(np.isin(windowed.placement.indexes(batch.cells, source.decimal), list(wanted)))
        )
        for source in table.sources
        for batch in source.read(names)
        if batch.cells.height
    ]
    frame = pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame(schema=names)
    first = table.sources[0]
    reader = BatchReader(frame, table.columns, first.decimal, data.missing, data.window, first.typed)
    untyped = {name for name, kind in table.kinds if kind == "untyped"}
    textual = {
        name
        for one in expectations
        if re.search("regex|length|strftime|pars", one.type)
        for name in _named_by(one)
    }
    typed = {}
    for name, column in table.columns.items():
        cells = reader.read(name).stored
        guess = name in untyped and not column.derive and kind_of(cells.raw.dtype) == "text"
        typed[name] = _with_a_type(cells, name in textual) if guess else cells.raw
    return pl.DataFrame(typed)


@sealed
def run_suite(windowed: WindowedTable, wanted: Set[int]) -> list[SuiteResult]:
    """The columns that the suite names are held in memory, for the wanted windows together."""
    expectations, schemas = expectations_of(windowed.table.columns), schemas_of(windowed.table)
    on_schema = {
        place: one
        for place, one in enumerate(expectations)
        if one.checked == "on the schema" and all(can_judge(schema, one) for schema in schemas)
    }
    outcomes: dict[int, Outcome] = {}
    if on_schema:
        answers = [run_on_schema(schema or {}, list(on_schema.values())) for schema in schemas]
        outcomes |= {place: Outcome(all(each)) for place, *each in zip(on_schema, *answers, strict=True)}
    # The names of a table with no header are not known, so nothing can be said of them as a whole.
    outcomes |= {
        place: Outcome(None)
        for place, one in enumerate(expectations)
        if place not in outcomes and one.checked == "on the schema" and not _named_by(one)
    }
    if on_rows := {place: one for place, one in enumerate(expectations) if place not in outcomes}:
        frame = _rows(windowed, wanted, list(on_rows.values())).to_pandas()
        outcomes |= zip(on_rows, validate(frame, [*map(_with_real_limits, on_rows.values())]), strict=True)
    return [
        SuiteResult(str(one), one.severity, outcomes[place].success, outcomes[place].unexpected_rows)
        for place, one in enumerate(expectations)
    ]
