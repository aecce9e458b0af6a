"""dpw's rules fail the very rows that Great Expectations' own do, and pass or fail as they do."""

import os
import random
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError

from dpw_tasks.config import Rule
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.sources.rows import excess_failures
from testkit.reading import LETTER, NUMBER, declared

DAYS = [datetime(2024, 1, 1), datetime(2024, 1, 31), datetime(2024, 1, 31, 12), datetime(2024, 3, 1), None]
CELLS = {
    "x": ([0, 1, 2.5, 7, -3, 100, None], pl.Float64),
    "y": ([0, 1, 2.5, 7, None], pl.Float64),
    "small": ([0.1, 0.3, 0.7, None], pl.Float32),
    "flag": ([0, 1], pl.Int64),
    "kind": (["a", "b", "abc", "Z9", "a b", None], pl.String),
    "price": (["12.50", "12.5", "7", None], pl.String),
    "start": (DAYS, pl.Datetime("us")),
    "end": (DAYS, pl.Datetime("us")),
}
COLUMNS = dict.fromkeys(("x", "small", "flag", "price"), NUMBER) | {"kind": LETTER, "end": {}}
RULES = [
    ("x", "values_to_not_be_null", {}),
    ("kind", "values_to_be_null", {}),
    ("x", "values_to_be_between", {"min_value": 0, "max_value": 7}),
    ("x", "values_to_be_between", {"min_value": 0, "max_value": 7, "strict_min": True, "strict_max": True}),
    ("small", "values_to_be_between", {"max_value": 0.5}),
    ("end", "values_to_be_between", {"min_value": DAYS[0], "max_value": DAYS[1], "strict_min": True}),
    ("x", "values_to_be_in_set", {"value_set": [1, 2.5]}),
    ("flag", "values_to_be_in_set", {"value_set": [True]}),
    ("kind", "values_to_be_in_set", {"value_set": ["a", "Z9"]}),
    ("kind", "values_to_not_be_in_set", {"value_set": ["a", "Z9"]}),
    ("end", "values_to_not_be_in_set", {"value_set": ["2024-01-31"]}),
    ("kind", "values_to_match_regex", {"regex": "b"}),
    ("price", "values_to_match_regex", {"regex": r"\.\d\d$"}),
    ("x", "values_to_match_regex", {"regex": r"\.0$"}),
    ("kind", "values_to_not_match_regex", {"regex": r"^a|\d"}),
    ("kind", "values_to_match_regex_list", {"regex_list": ["a", "b"], "match_on": "all"}),
    ("kind", "values_to_not_match_regex_list", {"regex_list": ["a", "b"]}),
    ("kind", "value_lengths_to_be_between", {"min_value": 2, "max_value": 2}),
    ("price", "value_lengths_to_equal", {"value": 5}),
    ("x", "pair_values_to_be_equal", {"column_B": "y"}),
    ("end", "pair_values_to_be_equal", {"column_B": "start", "ignore_row_if": "neither"}),
    ("x", "pair_values_a_to_be_greater_than_b", {"column_B": "y", "or_equal": True}),
    (
        "end",
        "pair_values_a_to_be_greater_than_b",
        {"column_B": "start", "ignore_row_if": "either_value_is_missing"},
    ),
]


def compared(name, operator, value):
    return {"type": "comparison", "column": {"name": name}, "operator": operator, "parameter": value}


NO_Y = {"type": "nullity", "column": {"name": "y"}, "is_null": True}
CONDITIONS = [
    {},
    {"row_condition": compared("kind", "NOT_IN", ["a", "b"])},
    {"row_condition": {"type": "or", "conditions": [NO_Y, compared("y", ">=", 2.5)]}},
    {
        "row_condition": {
            "type": "column_comparison",
            "column": {"name": "x"},
            "operator": "!=",
            "other_column": {"name": "y"},
        }
    },
    {"row_condition": 'col("y") != 1', "condition_parser": "great_expectations"},
    {"row_condition": 'col("kind").notNull()', "condition_parser": "great_expectations"},
    {
        "row_condition": "kind in ['a', 'a b'] | ~(0 < `y` <= 2.5) & flag == True",
        "condition_parser": "pandas",
    },
    {"row_condition": "start >= '2024-01-31' and x != y", "condition_parser": "pandas"},
    {"row_condition": "kind > 'a' or y.isna()", "condition_parser": "pandas"},
]


def random_table(rng, rows):
    return pl.DataFrame(
        {name: pl.Series(rng.choices(cells, k=rows), dtype=kind) for name, (cells, kind) in CELLS.items()}
    )


def judged(table, name, rule):
    """The rows that fail, and by how many the rule is past its limit."""
    columns = declared({name: COLUMNS[name] | {"expect": [rule]}})
    failures = rows_from_table(table, columns).failures
    counts = {key: int(rows.sum()) for key, rows in failures.items()}
    excess = excess_failures(counts, len(failures[name, 0]), name, 0, columns[name].expect[0].max_failures)
    return np.flatnonzero(failures[name, 0]).tolist(), round(excess, 9)


@pytest.mark.xdist_group("great_expectations")
def test_random_rules_on_a_random_table_agree_with_great_expectations():
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    rng, context, answers = random.Random(15), gx.get_context(mode="ephemeral"), set()
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    table = random_table(rng, 150)
    batch = context.data_sources.pandas_default.read_dataframe(table.to_pandas(), asset_name="rules")
    for turn, (name, rule, kwargs) in enumerate(RULES * 2):
        kwargs = kwargs | CONDITIONS[turn % len(CONDITIONS)] | {"mostly": rng.randrange(10, 90) / 100}
        about = {"column_A" if "pair" in rule else "column": name}
        expectation = ExpectationConfiguration(f"expect_column_{rule}", kwargs | about).to_domain_obj()
        theirs = batch.validate(expectation, result_format="COMPLETE")
        failing, excess = judged(table, name, {"type": f"expect_column_{rule}", "kwargs": kwargs})
        assert (failing, excess <= 0) == (theirs.result["unexpected_index_list"], theirs.success), (
            rule,
            kwargs,
        )
        # The same share of the same rows, so they agree at any `mostly`.
        if failing:
            rows = 100 * len(failing) / theirs.result["unexpected_percent"]
            assert excess == pytest.approx(len(failing) - (1 - kwargs["mostly"]) * rows), (rule, kwargs)
        answers.add(theirs.success)
    assert answers == {True, False}


def test_one_row_moves_a_rules_excess_by_at_most_one():
    rule = {
        "type": "expect_column_values_to_be_between",
        "min_value": 1,
        "row_condition": "y > 0",
        "mostly": 0.7,
    }
    rows = [(x, y) for x in (0, 1, None, "odd") for y in (0, 1, None)]
    excesses = [judged({"x": [0, 1, x], "y": [1, 1, y]}, "x", rule)[1] for x, y in rows]
    assert max(excesses) - min(excesses) == pytest.approx(1)


def test_mostly_leaves_out_missing_rows_and_max_failures_does_not():
    table, rule = (
        {"x": [None] * 90 + [0] * 8 + [1] * 2},
        {"type": "ExpectColumnValuesToBeBetween", "min_value": 1},
    )
    assert judged(table, "x", rule | {"mostly": 0.9})[1] == 7
    assert judged(table, "x", rule | {"max_failures": 0.1})[1] == -2


def test_a_float32_is_within_the_limit_that_it_was_written_as():
    table = pl.DataFrame({"x": [0.3, 0.7, 0.31]}, schema={"x": pl.Float32})
    assert judged(table, "x", {"type": "ExpectColumnValuesToBeBetween", "max_value": 0.3})[0] == [1, 2]
    assert judged(table, "x", {"type": "ExpectColumnValuesToBeBetween", "min_value": 0.7})[0] == [0, 2]


def test_a_set_may_name_a_mark_for_a_missing_value():
    rule = {"type": "expect_column_values_to_not_be_in_set", "value_set": ["N/A"]}
    for name in ("kind", "x"):
        assert judged(pd.DataFrame({name: ["N/A", "1", None, "NA"]}), name, rule)[0] == [0]


def test_dates_in_text_are_compared_as_dates():
    table = {"end": ["02/01/2024", "01/02/2024", "soon"], "start": ["01/02/2024", "2024-01-02", "01/01/2024"]}
    rules = [
        {"type": "expect_column_pair_values_a_to_be_greater_than_b", "column_B": "start"},
        {"type": "expect_column_values_to_be_between", "min_value": "2024-01-15", "max_value": "9999-12-31"},
    ]
    failures = rows_from_table(table, declared({"end": {"format": "%d/%m/%Y", "expect": rules}})).failures
    assert failures["end", 0].tolist() == failures["end", 1].tolist() == [True, False, True]


def test_rules_see_values_before_transform_and_fail_unparsable_ones():
    rule = {"type": "ExpectColumnValuesToBeBetween", "min_value": 10}
    columns = declared({"x": NUMBER | {"transform": "log1p", "expect": rule}})
    assert rows_from_table({"x": [20, 5, "many", None]}, columns).failures["x", 0].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "text", ["x > x.mean()", "x + 1 > 2", "open('f')", "x ==", "not " * 5000 + "x", "x < [1, 2]"]
)
def test_a_condition_is_one_rows_comparisons_or_is_refused(text):
    with pytest.raises(ValidationError, match="row_condition"):
        Rule(type="expect_column_values_to_be_null", row_condition=text)


def test_the_stored_settings_of_a_released_rule_are_unchanged():
    rule = Rule(type="expect_column_values_to_be_between", min_value="0", mostly=0.99, severity="INFO")
    stored = '{"type":"expect_column_values_to_be_between","max_failures":0.01,"min_value":0.0}'
    assert (rule.model_dump_json(exclude_defaults=True), rule.severity) == (stored, "info")
