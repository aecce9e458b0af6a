"""Check a table's names and declared types, which are public. No check here sees a cell."""

import contextlib
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

import polars as pl
from platformdirs import user_cache_path

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import fold
from dpw_tasks.config.columns import expectations_of, stored_columns
from dpw_tasks.config.suites import ON_TYPES, Expectation
from dpw_tasks.errors import InputError
from dpw_tasks.sources import great_expectations
from dpw_tasks.sources.parse.cells import kind_of
from dpw_tasks.sources.parse.kinds import check_kinds
from dpw_tasks.sources.source import Schema

if TYPE_CHECKING:
    import pandas as pd

    from dpw_tasks.sources.table import Table

# A suite that was written for a database or for Spark names types as they do.
_IN_PANDAS = {
    r"(TINY|SMALL|BIG)?INT(EGER)?|(Byte|Short|Integer|Long)Type": ["int8", "int16", "int32", "int64"],
    r"REAL|FLOAT|DOUBLE([ _]PRECISION)?|(Float|Double)Type": ["float32", "float64"],
    r"NUMERIC|DECIMAL|DecimalType": ["float64"],
    r"N?(VAR)?CHAR|TEXT|STRING|StringType": ["str"],
    r"BOOL(EAN)?|BooleanType": ["bool"],
    r"DATE(TIME)?|TIMESTAMP\w*|(Date|Timestamp)Type": ["datetime64", "Timestamp"],
}


def _in_pandas(dtype: pl.DataType | None) -> "list[pd.Series]":
    """Each way that pandas may hold this type, with one made-up value: on none, a check of objects passes."""
    import pandas as pd

    if dtype is None or kind_of(dtype) in ("other", "untyped") or dtype == pl.Binary:
        return [pd.Series([b"" if dtype == pl.Binary else object()])]
    if kind_of(dtype) == "text":
        return [
            pd.Series([""], dtype=form) for form in ("string", object, *["category"] * (dtype != pl.String))
        ]
    if dtype.is_decimal():
        return [pd.Series([0.0]), pd.Series([Decimal(0)])]
    if dtype == pl.Date:
        return [pd.Series([0], dtype="M8[s]"), pd.Series([date.min])]
    if isinstance(dtype, pl.Datetime):
        return [pd.Series([pd.Timestamp(0, tz="UTC" if dtype.time_zone else None)])]
    plain = pd.Series(pl.Series([0]).cast(pl.Int64 if dtype in (pl.Int128, pl.UInt128) else dtype).to_numpy())
    return [plain, pd.Series(pd.array(plain.to_numpy()))]  # NumPy's type, and the one that can hold nulls


def _ways_to_meet(expectation: Expectation, column: str) -> list[Expectation]:
    """A type expectation as it is written, and with each of its types as pandas names it."""
    written = expectation.kwargs.get("type_list") or [expectation.kwargs.get("type_")]
    of_type = replace(expectation, type="expect_column_values_to_be_of_type")
    names = dict.fromkeys(name for form in written for name in _pandas_names(str(form)))
    return [
        replace(
            expectation,
            kwargs={"column": column, "type_list": written},
            type="expect_column_values_to_be_in_type_list",
        ),
        *(replace(of_type, kwargs={"column": column, "type_": name}) for name in names),
    ]


def _pandas_names(written: str) -> list[str]:
    return next((names for form, names in _IN_PANDAS.items() if re.fullmatch(form, written)), [written])


def _name_in(schema: Schema, expectation: Expectation) -> str | None:
    wanted = str(expectation.kwargs.get("column"))
    return wanted if wanted in schema else next((name for name in schema if fold(name) == fold(wanted)), None)


def can_judge(schema: Schema | None, expectation: Expectation) -> bool:
    if schema is None or expectation.type not in ON_TYPES:
        return schema is not None
    return (name := _name_in(schema, expectation)) is None or schema[name] is not None


def run_on_schema(schema: Schema, expectations: Sequence[Expectation]) -> list[bool]:
    """Great Expectations' answers, from frames with the table's names and types, and none of its rows."""
    import pandas as pd

    forms: dict[str, pd.Series] = {}
    on_names, on_types = [], []
    for place, expectation in enumerate(expectations):
        name = _name_in(schema, expectation)
        if expectation.type not in ON_TYPES:
            named = {"column": name} if name and "column" in expectation.kwargs else {}
            on_names.append((place, replace(expectation, kwargs=expectation.kwargs | named)))
            continue
        for form in _in_pandas(schema[name]) if name else []:
            forms[key := str(len(forms))] = form
            on_types += [(place, way) for way in _ways_to_meet(expectation, key)]
    passed = set()
    for frame, asked in (pd.DataFrame(columns=list(schema)), on_names), (pd.DataFrame(forms), on_types):
        outcomes = great_expectations.validate(frame, [expectation for _, expectation in asked])
        passed |= {place for (place, _), outcome in zip(asked, outcomes, strict=True) if outcome.success}
    return [place in passed for place in range(len(expectations))]


def _failing(schema: Schema, expectations: Sequence[Expectation]) -> list[Expectation]:
    # Importing Great Expectations takes seconds, so a pass is remembered.
    question = hashlib.sha256(ascii([schema, expectations]).encode()).hexdigest()
    passed = user_cache_path("dpw") / "schemas" / question
    if os.path.exists(passed):  # noqa: PTH110  (Path.exists raises in a folder that cannot be read)
        return []
    failing = [
        one
        for one, success in zip(expectations, run_on_schema(schema, expectations), strict=True)
        if not success
    ]
    if not failing:
        with contextlib.suppress(OSError):  # a read-only home only costs time
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
    return failing


def _failure(expectation: Expectation, schema: Schema) -> str:
    if "column" not in expectation.kwargs:
        return f"{expectation} fails: the {len(schema):,} columns are {', '.join(list(schema)[:100])}"
    if (name := _name_in(schema, expectation)) is None:
        return f"{expectation} fails: there is no such column"
    return f"{expectation} fails" + f": it is stored as {schema[name]}" * (expectation.type in ON_TYPES)


def schemas_of(table: "Table") -> list[Schema | None]:
    """The distinct ones, since files may differ. None stands for a source with no header."""
    schemas = (source.schema for source in table.sources)
    return list({str(schema): schema for schema in schemas}.values())


def _is_implied(expectation: Expectation, table: "Table") -> bool:
    """The table would not have opened without a column that is read."""
    exists = expectation.type == "expect_column_to_exist" and "column_index" not in expectation.kwargs
    return exists and fold(str(expectation.kwargs.get("column"))) in map(fold, stored_columns(table.columns))


def check_schema(table: "Table", monitor: Monitor) -> list[str]:
    """Raises InputError if a type misfits, or the schema fails a critical expectation. Returns notes."""
    check_kinds(table.kinds, monitor.counted, table.where)
    everything = expectations_of(monitor.columns)
    asked = [one for one in everything if one.checked == "on the schema" and not _is_implied(one, table)]
    unchecked = [str(one) for one in everything if one.checked == "nowhere"]
    failures: dict[str, str] = {}
    for schema in schemas_of(table) if asked else []:
        unchecked += [str(one) for one in asked if not can_judge(schema, one)]
        if schema is not None and (judged := [one for one in asked if can_judge(schema, one)]):
            failures |= {_failure(one, schema): one.severity for one in _failing(schema, judged)}
    if critical := [f"  {failure}" for failure, severity in failures.items() if severity == "critical"]:
        raise InputError(
            "\n".join([f"The schema of {table.where} does not meet its expectations:", *critical])
        )
    notes = [f"{severity.capitalize()}: {failure}." for failure, severity in failures.items()]
    if unchecked:
        notes.append(
            f"Left to `dpw inspect`, since they need the rows: {'; '.join(dict.fromkeys(unchecked))}."
        )
    return notes
