"""Every pandas and polars type is read right or refused by name."""

import warnings
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dpw_tasks import InputError, two_sample_test
from dpw_tasks.sources.frames import frame_schema, rows_from_table
from testkit.reading import MISSING, NUMBER, cells_of, declared, windowed_of

# Each case is two values and a missing one, and how the two are listed as categories.
NUMBERS, WORDS, FLAGS = ["71", "83"], ["SECRET", "other"], ["false", "true"]
DAYS, DATES = ["2024-01-01", "2024-02-01"], [date(2024, 1, 1), date(2024, 2, 1), None]
MOMENTS = [datetime(2024, 1, 1), datetime(2024, 2, 1), None]
ZONED = [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 2, 1, tzinfo=UTC), None]
INSTANTS = ["2024-01-01 00:00:00+00:00", "2024-02-01 00:00:00+00:00"]
SPANS, CLOCK = [timedelta(71), timedelta(83), None], [time(7), time(8), None]
DECIMALS, IDS = [Decimal("71.00"), Decimal("83.00"), None], [UUID(int=71), UUID(int=83), None]
SIZES = 8, 16, 32, 64


def arrow(cells, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells, kind)))


def polars_cases():
    whole = [getattr(pl, f"{sign}Int{bits}") for sign in ("", "U") for bits in (*SIZES, 128)]
    for kind in (*whole, pl.Float16, pl.Float32, pl.Float64, pl.Decimal(9, 2), pl.String):
        yield pl.Series([71, 83, None]).cast(kind), NUMBERS
    for kind in (pl.String, pl.Categorical, pl.Enum(WORDS), pl.Binary):
        yield pl.Series([*WORDS, None]).cast(kind), WORDS
    yield pl.Series([71, 83.0, None], dtype=pl.Object), NUMBERS
    yield pl.Series([False, True, None]), FLAGS
    for kind in (pl.Date, pl.Datetime("ms"), pl.Datetime("ns")):
        yield pl.Series(DATES).cast(kind), DAYS
    yield pl.Series(ZONED), INSTANTS
    for cells in (SPANS, CLOCK, [["SECRET"], [], None], [{"a": "SECRET"}, {"a": ""}, None]):
        yield pl.Series(cells), None
    yield pl.Series([[71], [83], None], dtype=pl.Array(pl.Int8, 1)), None


def pandas_cases():
    whole = [f"{sign}Int{bits}" for sign in ("", "U") for bits in SIZES]
    floats = ["float16", "float32", "float64", np.longdouble, "Float32", "Float64", "Sparse[float]"]
    for kind in (*whole, *floats, object, "category", "int8[pyarrow]", "double[pyarrow]"):
        yield pd.Series([71, 83, None], dtype=kind), NUMBERS
    for cells in (pd.Series(DECIMALS), arrow(DECIMALS), arrow(DECIMALS, pa.decimal256(50, 2))):
        yield cells, NUMBERS
    for kind in (
        object,
        "str",
        "string[python]",
        "string[pyarrow]",
        "category",
        pd.ArrowDtype(pa.large_string()),
    ):
        yield pd.Series([*WORDS, None], dtype=kind), WORDS
    yield arrow([*WORDS, None], pa.dictionary(pa.int8(), pa.string())), WORDS
    yield arrow([b"SECRET", b"other", None]), WORDS
    for kind in ("boolean", object, "bool[pyarrow]", "category"):
        yield pd.Series([False, True, None], dtype=kind), FLAGS
    for cells in (pd.Series(DATES), pd.Series(MOMENTS), pd.Series(MOMENTS, dtype="M8[s]"), arrow(DATES)):
        yield cells, DAYS
    yield pd.Series(DATES, dtype="category"), DAYS
    yield pd.Series(MOMENTS, dtype=object), DAYS
    for cells in (
        pd.Series(ZONED),
        pd.Series(ZONED, dtype=object),
        arrow(ZONED, pa.timestamp("s", "+05:30")),
    ):
        yield cells, INSTANTS
    yield pd.Series(pd.cut([5, 50, np.nan], [0, 18, 65])), ["(0, 18]", "(18, 65]"]
    yield pd.Series(pd.cut([5, 50, np.nan], [0, 18, 65], labels=WORDS)), WORDS
    yield pd.Series(pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2), None])), ["(0.0, 1.0]", "(1.0, 2.0]"]
    yield pd.Series(["2024Q1", "2024Q2", None], dtype="period[Q]"), ["2024Q1", "2024Q2"]
    yield pd.Series(IDS), list(map(str, IDS[:2]))
    yield arrow([one and one.bytes for one in IDS], pa.uuid()), list(map(str, IDS[:2]))
    for cells in (SPANS, CLOCK, [71j, 83j, None], [["SECRET"], [], None], [{"a": "SECRET"}, {}, None]):
        yield pd.Series(cells), None
    yield pd.Series(SPANS, dtype=object), None
    for cells in (SPANS, CLOCK, [["SECRET"], [], None], [pa.MonthDayNano([1, 1, 1])] * 3):
        yield arrow(cells), None


CASES = [
    pytest.param(*case, id=f"{type(case[0]).__module__[:6]} {case[0].dtype}")
    for case in (*polars_cases(), *pandas_cases())
]


def read(cells, column):
    table = pl.DataFrame({"x": cells}) if isinstance(cells, pl.Series) else pd.DataFrame({"x": cells})
    columns = declared({"x": column})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert list(frame_schema(table)) == ["x"]
        try:
            return [row[0] for row in cells_of(rows_from_table(table, columns), columns)]
        except InputError as error:
            return str(error)


@pytest.mark.parametrize(("cells", "listed"), CASES)
def test_each_type_as_numbers_and_as_categories(cells, listed):
    as_numbers, as_categories = (
        read(cells, {"bounds": [0, 100]}),
        read(cells, {"categories": listed or ["a"]}),
    )
    if listed in (NUMBERS, FLAGS):
        assert as_numbers == ([71, 83, MISSING] if listed is NUMBERS else [0, 1, MISSING])
    elif listed is not WORDS:  # text may hold numbers, so its cells are judged one by one
        assert "x holds" in as_numbers
    if listed:
        assert as_categories == [*listed, MISSING]
    else:
        assert "x holds" in as_categories
    assert "SECRET" not in str(as_numbers) + str(as_categories) * (not listed)


@pytest.mark.parametrize("as_numbers", [True, False])
@pytest.mark.parametrize(("cells", "listed"), CASES)
def test_a_gross_drift_in_each_type_is_found_or_refused_by_name(cells, listed, as_numbers):
    """Every row changes. The margin is over 100 scales of its noise, so this does not fail by chance."""
    if isinstance(cells, pl.Series):
        before, after = (pl.DataFrame({"x": cells.gather([place] * 200)}) for place in (0, 1))
    else:
        before, after = (pd.DataFrame({"x": cells.iloc[[place] * 200]}) for place in (0, 1))
    column = (
        {"bounds": [0, 1] if listed is FLAGS else [70, 85]} if as_numbers else {"categories": listed or ["a"]}
    )
    columns = {"x": column | {"tolerance": 0.1}}
    if listed in (NUMBERS, FLAGS, WORDS) if as_numbers else listed:
        found = two_sample_test(before, after, columns=columns, epsilon=10)
        assert found.reject or (as_numbers and listed is WORDS)  # words are invalid on both sides
    else:
        with pytest.raises(InputError, match="x holds"):
            two_sample_test(before, after, columns=columns, epsilon=10)


@pytest.mark.parametrize(("cell", "kind"), [("w1", object), ("w1", "str"), (1, "Int64")])
def test_a_category_has_its_type_with_or_without_a_filled_row(cell, kind):
    def origins(cells):
        frame = pd.DataFrame({"w": pd.Series(cells, dtype=kind).astype("category"), "x": 1.0})
        data = {"frame": frame, "window": {"column": "w"}}
        return windowed_of("absent.csv", {"x": NUMBER}, **data).table.origins

    assert origins([None]) == origins([None, cell])
