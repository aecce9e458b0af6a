"""dpw's rules fail the very rows that Great Expectations' own do."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dpw_tasks import InputError
from dpw_tasks.config import load_monitor
from dpw_tasks.exact.sources import schema
from dpw_tasks.exact.sources.frames import rows_from_table
from dpw_tasks.exact.sources.schema import check_schema
from dpw_tasks.exact.sources.table import open_table
from testkit.reading import LETTER, NUMBER, declared, monitor_file

TABLE = {
    "x": [0, 1, 2.5, None, 100, -3, 7, None],
    "y": [0, 2, 2.5, 1, None, -4, 7, None],
    "kind": ["a", "b", None, "abc", "Z9", "c", "a b", "b"],
}
RULES = [
    ("x", "values_to_not_be_null", {}),
    ("kind", "values_to_be_null", {}),
    ("x", "values_to_be_between", {"min_value": 0, "max_value": 7}),
    ("x", "values_to_be_between", {"min_value": 0, "max_value": 7, "strict_min": True, "strict_max": True}),
    ("x", "values_to_be_in_set", {"value_set": [1, 2.5]}),
    ("kind", "values_to_be_in_set", {"value_set": ["a", "Z9"]}),
    ("kind", "values_to_not_be_in_set", {"value_set": ["a", "Z9"]}),
    ("kind", "values_to_match_regex", {"regex": "b"}),
    ("kind", "values_to_not_match_regex", {"regex": r"^a|\d"}),
    ("kind", "values_to_match_regex_list", {"regex_list": ["a", "b"], "match_on": "all"}),
    ("kind", "values_to_not_match_regex_list", {"regex_list": ["a", "b"]}),
    ("kind", "value_lengths_to_be_between", {"min_value": 2, "max_value": 2}),
    ("kind", "value_lengths_to_equal", {"value": 1}),
    ("x", "pair_values_to_be_equal", {"column_B": "y"}),
    ("x", "pair_values_a_to_be_greater_than_b", {"column_B": "y", "or_equal": True}),
]


@pytest.mark.xdist_group("great_expectations")
def test_rules_agree_with_great_expectations():
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    source = gx.get_context(mode="ephemeral").data_sources.pandas_default
    batch = source.read_dataframe(pd.DataFrame(TABLE), asset_name="rules")
    for name, rule, kwargs in RULES:
        written = {"type": f"expect_column_{rule}", "kwargs": kwargs}
        columns = {"x": NUMBER, "y": NUMBER, "kind": LETTER}
        columns[name] = columns[name] | {"expect": [written]}
        ours = rows_from_table(TABLE, declared(columns)).failures[name, 0]
        about = {"column_A" if "pair" in rule else "column": name}
        expectation = ExpectationConfiguration(written["type"], kwargs | about).to_domain_obj()
        theirs = batch.validate(expectation, result_format="COMPLETE").result["unexpected_index_list"]
        assert np.flatnonzero(ours).tolist() == theirs != [], rule


def test_rules_see_values_before_transform_and_fail_unparsable_ones():
    rule = {"type": "ExpectColumnValuesToBeBetween", "min_value": 10}
    columns = declared({"x": NUMBER | {"transform": "log1p", "expect": rule}})
    assert rows_from_table({"x": [20, 5, "many", None]}, columns).failures["x", 0].tolist() == [0, 1, 1, 0]


@pytest.mark.xdist_group("great_expectations")
def test_the_schema_check_names_each_misfit_and_remembers_only_a_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monitor = load_monitor(monitor_file(tmp_path, data="{path: t.parquet}"))

    def check(**types):
        pl.DataFrame(schema=types).write_parquet(tmp_path / "t.parquet")
        check_schema(open_table(monitor.data, monitor.columns), monitor)

    check(x=pl.String, kind=pl.Date)
    for _ in range(2):
        with pytest.raises(InputError, match=r"kind holds lists.*\n.*x holds dates"):
            check(x=pl.Date, kind=pl.List(pl.Int8))
    monkeypatch.delattr(schema, "_failed")
    check(x=pl.String, kind=pl.Date)
