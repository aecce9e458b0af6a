"""The monitors of a folder share the settings in its _defaults.yaml."""

import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.errors import InputError

DEFAULTS = """
data: {url: "duckdb:///house.db", window: {every: 1d, timezone: Europe/Paris}}
reference: {window: "2024-01-01", public: true}
test: {epsilon: 1, alpha: 0.001}
budget: {epsilon: 8}
schedule: {cron: "0 6 * * *"}
alerts: [{url: "json://localhost/all"}]
"""
OWN = "name: visits\ncolumns: {age: {bounds: [0, 120]}}\n"
QUERY = "data: {query: SELECT * FROM visits, window: {column: seen_at}}\n"


def load(folder, own=QUERY, defaults=DEFAULTS, file="_defaults.yaml"):
    (folder / file).write_text(defaults)
    (folder / "visits.yaml").write_text(OWN + own)
    return load_monitor(folder / "visits.yaml")


@pytest.mark.parametrize("file", ["_defaults.yaml", "_defaults.yml"])
def test_a_monitor_named_alone_takes_what_it_does_not_say_from_the_defaults(tmp_path, file):
    monitor = load(tmp_path, QUERY + "test: {epsilon: 2}", file=file)
    assert monitor.data.url.get_secret_value() == "duckdb:///house.db"
    assert (monitor.data.window.column, monitor.data.window.timezone) == ("seen_at", "Europe/Paris")
    assert (monitor.test.epsilon, monitor.test.alpha) == (2, 0.001)
    assert (monitor.dataset, monitor.budget.epsilon, len(monitor.alerts)) == ("visits", 8, 1)


def test_a_monitors_own_reference_is_not_made_public_by_the_defaults(tmp_path):
    assert not load(tmp_path, QUERY + "reference: {window: 2024-02-01}").reference.public


def test_a_monitor_can_opt_out_and_name_another_source(tmp_path):
    monitor = load(tmp_path, "data: {path: v.csv, window: {column: at}}\nschedule: null\nalerts: []")
    assert (monitor.data.path, monitor.data.url) == (str(tmp_path / "v.csv"), None)
    assert (monitor.schedule, monitor.alerts) == (None, ())


@pytest.mark.parametrize(
    ("defaults", "cause"),
    [
        (DEFAULTS + "name: all", "_defaults.yaml gives a name"),
        ("budget: [", "Cannot read the config .*_defaults.yaml"),
        ("- budget", "_defaults.yaml should hold keys"),
        (DEFAULTS + "volum: {}", r"_defaults.yaml, has problems:\s+volum: unknown key"),
        (DEFAULTS.replace("8", "TODO"), "budget.epsilon: left to fill in$"),
    ],
)
def test_a_problem_in_the_defaults_names_their_file(tmp_path, defaults, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, defaults=defaults)


def test_the_defaults_are_no_monitor_and_there_is_one_file_of_them(tmp_path):
    load(tmp_path)
    with pytest.raises(InputError, match="is no monitor"):
        load_monitor(tmp_path / "_defaults.yaml")
    with pytest.raises(InputError, match="Keep one"):
        load(tmp_path, file="_defaults.yml")
