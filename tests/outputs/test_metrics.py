"""The metrics say what the store says, in a form that Prometheus takes."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from dpw_tasks import InputError, backfill
from dpw_tasks.outputs.metrics import serving_metrics
from testkit.commands import dpw
from testkit.monitors import three_weeks, write_monitor

NAME, COLUMN = 'a "b" \\n {é}', 'x",y="1'


@pytest.fixture
def results(tmp_path, store):
    three_weeks(tmp_path, COLUMN)
    found = backfill(write_monitor(tmp_path, NAME, "m.yaml", COLUMN))
    shutil.rmtree(tmp_path / "data")
    return found


def samples(text):
    families = text_string_to_metric_families(text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def promtool(*arguments, text=None):
    command = [shutil.which("promtool") or pytest.skip("promtool is not on PATH"), "check", *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_metrics_are_the_newest_result_and_the_budget(results):
    shown, (reading,) = samples(dpw("metrics").stdout), results[-1].readings
    assert [key[2] for key, value in shown.items() if key[0] == "dpw_status" and value] == ["drift"]
    ends = [
        shown[f"dpw_reading_{name}", COLUMN, NAME] for name in ("distance_low", "distance", "distance_high")
    ]
    assert ends == [reading.distance.low, reading.distance.value, reading.distance.high]
    assert (shown["dpw_reading_tolerance", COLUMN, NAME], shown["dpw_budget_left_epsilon", NAME]) == (0.2, 4)
    assert (shown["dpw_drift_standing", NAME], shown["dpw_last_run_failed", NAME]) == (1, 0)
    assert 0 < shown["dpw_last_run_age_seconds", NAME] < 3600
    assert all(key[0].startswith("dpw_") for key in shown)


def test_promtool_takes_the_metrics_and_the_dashboards_queries(results, tmp_path):
    text = dpw("metrics").stdout
    promtool("metrics", text=text)
    dashboard = (Path(__file__).parents[2] / "examples" / "grafana-dashboard.json").read_text()
    assert set(re.findall(r"dpw_\w+", dashboard)) <= {key[0] for key in samples(text)}
    assert "dpw_drift_standing" in dashboard
    queries = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dpw", "rules": rules}]}))
    promtool("rules", tmp_path / "rules.yaml")


def test_a_scrape_says_when_the_store_cannot_be_read(store, tmp_path):
    with serving_metrics(store, "127.0.0.1", 0) as address:
        assert samples(httpx.get(address, trust_env=False).text) == {("dpw_store_up",): 1}
        store.close()
        (tmp_path / "store.db").write_bytes(b"not a database" * 100)
        assert samples(httpx.get(address, trust_env=False).text) == {("dpw_store_up",): 0}


def test_a_port_in_use_is_bad_input(store):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        serving_metrics(store, "127.0.0.1", taken.getsockname()[1]).__enter__()
