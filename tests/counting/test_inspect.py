import json

from typer.testing import CliRunner

from flows.cli import app
from testkit.reading import monitor_file, saved

RULE = "{type: expect_column_values_to_not_be_null}"


def inspect(tmp_path, *flags):
    saved(tmp_path, "w,x,kind\nw1,1,a\nw1,,SECRET\nw2,SECRET,\nw2,101,SECRET\nw2,-inf,b\n")
    config = monitor_file(
        tmp_path,
        data="{path: table.csv, window: {column: w}}",
        reference="{window: w1}",
        columns=f"{{x: {{bounds: [0, 100], expect: [{RULE}]}}, kind: {{categories: [a, b]}}}}",
    )
    outcome = CliRunner().invoke(app, ["inspect", str(config), *flags])
    assert "SECRET" not in outcome.output
    return outcome


def test_it_asks_for_the_flag(tmp_path):
    outcome = inspect(tmp_path)
    assert (outcome.exit_code, outcome.stdout) == (2, "")


def test_exact_counts(tmp_path):
    found = json.loads(inspect(tmp_path, "--not-private", "--json").stdout)
    assert (found["rows"], found["windows"]) == (5, {"w1": 2, "w2": 3})
    assert found["columns"] == {
        "x": {"read": 3, "missing": 1, "invalid": 1, "unlisted": 0, "clipped": 2, "failures": [1]},
        "kind": {"read": 2, "missing": 1, "invalid": 0, "unlisted": 2, "clipped": 0, "failures": []},
    }


def test_one_window_with_a_warning(tmp_path):
    printed = inspect(tmp_path, "--not-private", "--window", "w1").stdout
    assert "2 rows" in printed
    assert "kind is past its max_invalid" in printed
