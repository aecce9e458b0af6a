"""The JSON Schema accepts what dpw accepts, as an editor reads it, and points out what dpw refuses."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from dpw_tasks.config import load_monitor
from dpw_tasks.config.json_schema import monitor_schema
from testkit.commands import dpw

CONFIGS = Path(__file__).parents[2] / "configs"
MONITOR = """
name: 2024
data:
  path: t.csv
  missing: [-200, unknown]
  window: {column: year, every: 1, start: 2010}
  unit: {column: person, max_windows: 3}
columns:
  age: {bounds: [0, 120], tolerance: 2, missing: 999}
  code: {categories: {file: codes.csv}}
  flag: {categories: [true, false, 3]}
reference: {from: 2010, to: 2012, release: {epsilon: 0.5}}
test: {epsilon: 1}
budget: {epsilon: 10}
alerts:
  - {url: "${ALERT_URL}", statuses: [drift], repeat: 1d}
"""


def problems(text):
    validator = Draft202012Validator(monitor_schema())
    # An editor has no type for dates.
    settings = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.json_path for error in validator.iter_errors(settings)]


def test_the_committed_copy_is_current():
    Draft202012Validator.check_schema(monitor_schema())
    committed = (CONFIGS / "monitor.schema.json").read_text()
    assert committed == dpw("schema").stdout, "Run: dpw schema > configs/monitor.schema.json"


@pytest.mark.parametrize("config", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.name)
def test_the_shipped_monitors_fit(config):
    assert problems(config.read_text()) == []


def test_unquoted_numbers_and_short_forms_fit(tmp_path):
    (tmp_path / "codes.csv").write_text("code\nA1\nB2\n")
    (tmp_path / "monitor.yaml").write_text(MONITOR)
    assert load_monitor(tmp_path / "monitor.yaml").name == "2024"
    assert problems(MONITOR) == []


@pytest.mark.parametrize(
    ("right", "wrong", "where"),
    [
        ("tolerance: 2", "tolerence: 2", "$.columns.age"),
        ("[0, 120]", "[TODO, 120]", "$.columns.age.bounds"),
        ("{epsilon: 10}", "{epsilon: -1}", "$.budget.epsilon"),
        ("[drift]", "[drifted]", "$.alerts[0].statuses[0]"),
    ],
)
def test_a_mistake_is_pointed_out(right, wrong, where):
    assert problems(MONITOR.replace(right, wrong)) == [where]
