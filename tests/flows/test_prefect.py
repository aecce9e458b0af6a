"""The flows, on a real Prefect server."""

import socket
import sys
import time
from pathlib import Path

import httpx
import pytest
from markdown_it import MarkdownIt

from dpw_tasks.errors import InputError
from dpw_tasks.store import Store
from flows.orchestrate.connection import local_server
from testkit.commands import dpw
from testkit.monitors import DPW, json_lines, run_process, statuses, three_weeks, write_monitor, write_window
from testkit.serving import deployment_named, write_users_flows

pytestmark = pytest.mark.xdist_group("prefect")

NAME = "<script>{{x}} [red]`a` 100% [link](http://a.example)"


def eventually(look):
    """The server writes task runs and events a moment after it gets them."""
    for _ in range(240):
        if found := look():
            return found
        time.sleep(0.5)
    raise AssertionError("it never reached the server")


def test_a_batch_leaves_tasks_artifacts_and_events_and_outlives_a_broken_monitor(
    tmp_path, prefect_server, prefect_api
):
    three_weeks(tmp_path, "*x*")
    write_window(tmp_path, "{w4}", column="*x*")
    good = write_monitor(tmp_path, NAME, "good.yaml", "*x*")
    broken = write_monitor(tmp_path, "broken")
    process = run_process(DPW, "backfill", broken, good, "--json", env=prefect_server.client_settings)
    assert process.returncode == 2, process.stderr
    assert dict(statuses(process.stdout)) == {"w2": "ok", "w3": "drift", "{w4}": "ok"}

    runs = {run["name"]: run for run in prefect_api("/flow_runs/filter")}
    assert (runs["good"]["state_type"], runs["broken"]["state_type"]) == ("COMPLETED", "FAILED")
    assert runs["good"]["parameters"] == {"config": str(good)}
    assert runs["good"]["parent_task_run_id"]

    of_good = {"flow_runs": {"id": {"any_": [runs["good"]["id"]]}}}
    steps = {"read", "validate", "count w3", "charge w3", "draw w3", "record w3", "record {w4}"}
    eventually(lambda: steps <= {task["name"] for task in prefect_api("/task_runs/filter", **of_good)})

    retries = {
        task["name"].split()[0]: task["empirical_policy"]["retries"]
        for task in prefect_api("/task_runs/filter", **of_good)
    }
    assert retries["read"] > 0 and retries["charge"] == retries["draw"] == 0

    pages = [
        MarkdownIt().enable("table").render(artifact["data"])
        for artifact in prefect_api("/artifacts/filter", **of_good)
    ]
    (drift,) = [page for page in pages if "*x* moved up" in page]
    assert len(pages) == 3
    assert NAME.replace("<", "&lt;").replace(">", "&gt;") in drift
    assert "<a " not in drift
    assert "<td><code>*x*</code></td>" in drift

    drifts = {
        "event": {"name": ["dpw.result.drift"]},
        "resource": {"labels": {"prefect.resource.name": NAME}},
    }
    (event,) = eventually(lambda: prefect_api("/events/filter", filter=drifts)["events"])
    assert (event["payload"]["window"], event["payload"]["drifted_columns"]) == ("w3", ["*x*"])


def test_a_work_pool_runs_a_monitor_that_serve_left_paused_beside_the_users_flows(
    tmp_path, prefect_server, prefect_api
):
    three_weeks(tmp_path)
    config = write_monitor(tmp_path, "pooled", schedule={"cron": "0 6 1 1 *", "timezone": "Asia/Tokyo"})
    env = prefect_server.client_settings
    write_users_flows(tmp_path)
    prefect_api("/work_pools/", name="secure", type="process")
    as_serve_leaves_it = {"name": "pooled", "paused": True}
    prefect_api(
        "/deployments/", flow_id=prefect_api("/flows/", name="dpw-monitor")["id"], **as_serve_leaves_it
    )
    assert run_process(DPW, "serve", config, "--work-pool", "secure", env=env).returncode == 0

    deployment = deployment_named(prefect_api, "pooled")
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    assert (deployment["paused"], deployment["global_concurrency_limit"]["limit"]) == (False, 1)
    prefect_api(
        f"/deployments/{deployment['id']}/create_flow_run", job_variables={"working_dir": str(tmp_path)}
    )
    prefect = Path(sys.executable).with_name("prefect")
    worker = run_process(prefect, "worker", "start", "--pool", "secure", "--run-once", cwd=tmp_path, env=env)
    with Store.open() as store:
        assert [result.status for result in store.history()] == ["ok", "drift"], worker.stdout + worker.stderr


def test_the_demo_finds_the_blizzard_and_labels_its_planted_fault(tmp_path, prefect_server, monkeypatch):
    """These changes are twice their limits or more, which noise hides with a chance under 1e-4."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "dpw-demo").mkdir()
    (folder / "store.db").write_text("What an earlier demo left.")
    demo = run_process(DPW, "demo", "--json", env=prefect_server.client_settings)
    assert demo.returncode == 0, demo.stderr
    days = {result["window"]: result for result in json_lines(demo.stdout)}
    alarms = [day for day, result in days.items() if result["status"] == "drift"]
    assert len(days) == 365
    assert {"2013-02-08", "2013-02-09", "2013-12-29", "2013-12-31"} <= set(alarms)
    assert len(alarms) < 40
    assert "distance" in days["2013-12-31"]["drifted_columns"]
    assert "Planted by the demo" in (folder / "report.html").read_text(encoding="utf-8")
    dpw("validate", folder)
    assert not (tmp_path / "store.db").exists()


def test_the_local_server_needs_its_password_and_sends_no_analytics(prefect_server):
    settings = f"{prefect_server.address}/api/admin/settings"
    assert httpx.get(settings, trust_env=False).status_code == 401
    assert prefect_server.password_file.stat().st_mode & 0o077 == 0
    auth = tuple(prefect_server.password_file.read_text().strip().split(":"))
    assert httpx.get(settings, auth=auth, trust_env=False).json()["server"]["analytics_enabled"] is False


def test_a_wrong_password_is_bad_input(tmp_path, prefect_server):
    env = prefect_server.client_settings | {"PREFECT_API_AUTH_STRING": "dpw:wrong"}
    process = run_process(DPW, "run", write_monitor(tmp_path), env=env)
    assert (process.returncode, "PREFECT_API_AUTH_STRING" in process.stderr) == (2, True)


def test_a_port_in_use_is_bad_input(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        local_server(tmp_path, taken.getsockname()[1]).__enter__()
