import json
import pickle
import re

import pytest

from dpw_tasks import InputError
from dpw_tasks.config import load_monitor
from dpw_tasks.sources.table import reference_data
from testkit.reading import monitor_file, saved


def problems(tmp_path, **sections) -> str:
    with pytest.raises(InputError) as refusal:
        load_monitor(monitor_file(tmp_path, **sections))
    return str(refusal.value)


def test_unquoted_values_mean_what_was_typed(tmp_path):
    columns = "{a: {categories: [yes, no, 007, 1.10, null, 12:30], tolerance: null}}"
    data = "{path: t.csv, window: {column: w}, sheet: ~}"
    monitor = load_monitor(
        monitor_file(tmp_path, columns=columns, data=data, reference="{window: 2013-01-01}")
    )
    assert monitor.columns["a"].categories == ("yes", "no", "007", "1.10", "null", "12:30")
    assert (monitor.reference.window, monitor.data.sheet) == ("2013-01-01", None)
    assert monitor.data.path == str(tmp_path / "t.csv")
    assert pickle.loads(pickle.dumps(monitor)) == monitor


def test_anchors_and_merges(tmp_path):
    columns = "{a: &usual {bounds: [0, 1], tolerance: 0.1}, b: {<<: *usual, tolerance: 0.2}}"
    column = load_monitor(monitor_file(tmp_path, columns=columns)).columns["b"]
    assert (column.bounds, column.tolerance) == ((0, 1), 0.2)


def test_every_problem_is_listed_at_once(tmp_path):
    message = problems(
        tmp_path,
        data="{path: t.csv, encoding: base64, window: {column: w, every: 1 fortnight}}",
        columns="{a: {bounds: [TODO, TODO]}, b: {bounds: [2, 1], tolerence: 1}, c: {}}",
        test="{alpha: 2}",
        schedule="{cron: '61 * * * *'}",
    )
    lines = ["data.encoding: name a", "data.window.every: write", "columns.a.bounds.1: left to fill in"]
    lines += ["columns.b.bounds: the lower", "Did you mean tolerance?", "columns.c: declare exactly one"]
    lines += ["test.epsilon: is required", "test.alpha: should be less", "schedule.cron: write five"]
    assert [line for line in lines if line not in message] == []
    assert message.count("columns.a.") == 2


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"name": "a\nname: b"}, "name is given twice"),
        ({"alerts": "[{url: 'https://u:SECRET@host'}"}, "not valid YAML at line"),
        ({"alerts": "[{url: [SECRET]}]"}, "alerts.0.url"),
        ({"data": "{path: t.csv, max_age: 1d}"}, "max_age needs"),
        ({"data": "{path: t.csv, window: {column: w, format: '%Y'}}"}, "need `every`"),
        ({"data": "{path: t.csv, window: {column: w, every: 1mo, start: 2024-01-31}}"}, "1 to 28"),
        ({"data": "{path: t.csv, separator: '\"'}"}, "data.separator"),
        ({"columns": "{a: {categories: [a, ' a']}}"}, "each once"),
        ({"columns": "{a: {categories: {file: absent.csv}}}"}, "cannot open"),
        ({"dask": "{scheduler: 'inproc://x'}"}, "HOST:PORT"),
    ],
)
def test_refusals_name_the_cause_and_no_secret(tmp_path, sections, cause):
    message = problems(tmp_path, **sections)
    assert cause in message
    assert "SECRET" not in message


def test_categories_from_a_file(tmp_path):
    saved(tmp_path, "\ufeff5620\r\n\r\n007\r\n5620\r\n", "plain.txt")
    saved(tmp_path, 'name;Code\n"a;b";01\nc;02\n', "headed.csv")
    columns = "{a: {categories: {file: plain.txt}}, b: {categories: {file: headed.csv, column: code}}}"
    listed = [c.categories for c in load_monitor(monitor_file(tmp_path, columns=columns)).columns.values()]
    assert listed == [("5620", "007"), ("01", "02")]


def suite(tmp_path, *rules):
    expectations = [
        {"type": name, "kwargs": kwargs, "meta": {}, "severity": "critical"} for name, kwargs in rules
    ]
    saved(tmp_path, json.dumps({"name": "s", "expectations": expectations}), "suite.json")
    return "{x: {bounds: [0, 1], expect: {file: suite.json}}, y: {bounds: [0, 1]}}"


def test_every_rule_of_a_suite_reaches_its_column(tmp_path):
    columns = suite(
        tmp_path,
        ("expect_column_values_to_be_between", {"column": "X", "min_value": 0, "mostly": 0.99}),
        ("expect_column_values_to_not_be_null", {"column": "y"}),
    )
    x, y = load_monitor(monitor_file(tmp_path, columns=columns)).columns.values()
    assert [(rule.min_value, rule.max_failures) for rule in x.expect] == [(0, 0.01)]
    assert [rule.name for rule in y.expect] == ["expect_column_values_to_not_be_null"]


@pytest.mark.parametrize(
    ("name", "kwargs", "cause"),
    [
        ("expect_column_values_to_be_unique", {"column": "x"}, "reads across rows"),
        ("expect_column_mean_to_be_between", {"column": "y", "min_value": 0}, "reads across rows"),
        ("expect_table_row_count_to_equal", {"value": 1}, "the whole table"),
        ("expect_column_values_to_be_nice", {"column": "x"}, "not a rule"),
        ("expect_column_values_to_not_be_null", {"column": "z"}, "z, which is not in columns"),
        ("expect_column_values_to_match_regex", {"column": "x"}, "takes regex"),
        ("expect_column_values_to_be_between", {"column": "x", "min_value": "2024-01-01"}, "are dates"),
    ],
)
def test_a_rule_that_cannot_be_checked_is_refused_by_name(tmp_path, name, kwargs, cause):
    assert re.search(f"{name}.*{cause}", problems(tmp_path, columns=suite(tmp_path, (name, kwargs))))


def test_a_condition_on_a_rule_is_never_dropped(tmp_path):
    rule = ("expect_column_values_to_not_be_null", {"column": "x", "row_condition": "y > y.mean()"})
    assert "row_condition: compare columns" in problems(tmp_path, columns=suite(tmp_path, rule))


@pytest.mark.parametrize(("privacy", "has_unit"), [("public: true", False), ("dataset: old", True)])
def test_a_reference_file_is_read_whole_with_the_same_dialect(tmp_path, privacy, has_unit):
    data = "{path: t.csv, decimal: ',', window: {column: w}, unit: {column: p}}"
    found = reference_data(
        load_monitor(monitor_file(tmp_path, data=data, reference=f"{{path: r.csv, {privacy}}}"))
    )
    assert (found.path, found.decimal, found.window, bool(found.unit)) == (
        str(tmp_path / "r.csv"),
        ",",
        None,
        has_unit,
    )
