"""Great Expectations runs a suite's schema expectations before a run, and all of it for `dpw inspect`."""

import json
from datetime import date

import polars as pl
import pytest

from dpw_tasks import InputError
from dpw_tasks.config import load_monitor
from dpw_tasks.sources import great_expectations
from dpw_tasks.sources.schema import check_schema
from dpw_tasks.sources.table import open_table
from testkit.commands import dpw
from testkit.reading import monitor_file, saved

pytestmark = pytest.mark.xdist_group("great_expectations")

TABLE = pl.DataFrame(
    {
        "w": ["w1", "w1", "w2"],
        "id": [1, 2, 2],
        "x": [1.5, None, 90.0],
        "note": ["SECRET", "b", "c"],
        "day": [date(2024, 1, 1)] * 3,
    }
)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def config(folder, *expectations, form="parquet", entry="{file: s.json}"):
    getattr(TABLE, f"write_{form}")(folder / f"t.{form}")
    suite = [
        {"type": f"expect_{kind}", "kwargs": kwargs, "severity": (*severity, "critical")[0]}
        for kind, kwargs, *severity in expectations
    ]
    saved(folder, json.dumps({"expectations": suite}), "s.json")
    data, columns = (
        f"{{path: t.{form}, window: {{column: w}}}}",
        f"{{x: {{bounds: [0, 100], expect: {entry}}}}}",
    )
    return monitor_file(folder, data=data, columns=columns, reference="{window: w1}")


def notes(path):
    monitor = load_monitor(path)
    return check_schema(open_table(monitor.data, monitor.columns), monitor)


def of_type(column, kind, *severity):
    return "column_values_to_be_of_type", {"column": column, "type_": kind}, *severity


def test_a_schema_that_is_met_passes_and_is_remembered(tmp_path, monkeypatch):
    path = config(
        tmp_path,
        ("table_columns_to_match_ordered_list", {"column_list": TABLE.columns}),
        ("column_to_exist", {"column": "Note"}),
        *(of_type("id", kind) for kind in ("int64", "BIGINT")),
        *(of_type("note", kind) for kind in ("str", "object")),
        of_type("day", "datetime64"),
    )
    assert notes(path) == []
    monkeypatch.delattr(great_expectations, "validate")
    assert notes(path) == []


def test_each_critical_failure_is_named_and_none_is_remembered(tmp_path):
    failing = [of_type("x", "int64"), of_type("note", "float"), of_type("gone", "str")]
    path = config(
        tmp_path, ("table_column_count_to_equal", {"value": 4}), *failing, of_type("id", "str", "info")
    )
    for _ in range(2):
        with pytest.raises(InputError) as raised:
            notes(path)
        assert [line.partition(" fails: ")[2] for line in str(raised.value).splitlines()[1:]] == [
            *("the 5 columns are w, id, x, note, day", "it is stored as Float64"),
            *("it is stored as String", "there is no such column"),
        ]


def test_what_does_not_stop_a_run_is_noted(tmp_path):
    expectations = [of_type("x", "int64"), ("column_values_to_be_unique", {"column": "id"})]
    expectations.append(("table_columns_to_match_set", {"column_set": ["x"]}, "warning"))
    path = config(tmp_path, *expectations, form="csv", entry="{file: s.json, leave_to_inspect: true}")
    warning, left = notes(path)
    assert warning.startswith("Warning: expect_table_columns_to_match_set fails")
    assert left.endswith("expect_column_values_to_be_unique on id; expect_column_values_to_be_of_type on x.")


def test_a_type_that_cannot_be_read_is_named(tmp_path):
    pl.DataFrame(schema={"x": pl.Date, "kind": pl.List(pl.Int8)}).write_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=r"kind holds lists.*\n.*x holds dates"):
        notes(monitor_file(tmp_path, data="{path: t.parquet}"))


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_inspect_runs_the_whole_suite_and_shows_no_cell(tmp_path, form):
    answers = [
        (("column_values_to_be_unique", {"column": "id"}), form == "csv"),
        (("column_mean_to_be_between", {"column": "x", "max_value": 2}), form == "csv"),
        (("table_row_count_to_equal", {"value": 3}), form == "parquet"),
        (
            (
                "column_values_to_not_be_null",
                {"column": "x", "row_condition": "id == 1", "condition_parser": "pandas"},
            ),
            True,
        ),
        (("column_values_to_match_regex", {"column": "note", "regex": "^(?!S)"}), False),
        (("table_column_count_to_equal", {"value": 5}), True),
        (of_type("id", "int64"), True),
        (("column_values_to_be_between", {"column": "day", "max_value": "2023-12-31"}), False),
        (("column_values_to_be_unique", {"column": "gone"}), None),
        (("column_values_to_be_nice", {"column": "note"}), None),
    ]
    path = config(tmp_path, *(expectation for expectation, _ in answers), form=form)
    printed = dpw("inspect", path, "--not-private", "--json", *["--window", "w1"] * (form == "csv"))
    assert [result["success"] for result in json.loads(printed.stdout)["suite"]] == [a for _, a in answers]
    assert "SECRET" not in printed.output
    with pytest.raises(InputError, match=r"(?s)to_be_unique.*leave_to_inspect"):
        load_monitor(path)
