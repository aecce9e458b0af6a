"""`dpw serve` as a user runs it, while runs hang or are killed, and while it is itself."""

import os
import socket
import sys
from types import SimpleNamespace

import httpx
import psutil
import pytest

from dpw_tasks.store import Store
from flows.serving import server_watch
from flows.serving.server_watch import ServerLost, ServerWatch
from testkit.monitors import DPW, run_process, three_weeks, write_monitor
from testkit.serving import Serving, deployment_named, start_run, state_of

SELDOM = {"cron": "0 6 1 1 *"}


@pytest.fixture
def locked_table(postgres):
    """A monitor's `data` whose query waits for ever, and a way to count the queries that wait."""
    connection, url = postgres
    connection.execute("CREATE TABLE locked (week text, x float)")
    with connection.transaction():
        connection.execute("LOCK TABLE locked")
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'locked'::regclass"
        data = {"url": url, "query": "SELECT * FROM locked", "window": {"column": "week"}}
        yield data, lambda: connection.execute(waiting).fetchone()[0]


@pytest.mark.xdist_group("prefect")
def test_a_hung_run_holds_up_no_other_and_ends_however_it_is_stopped(
    tmp_path, prefect_server, prefect_api, receiver, locked_table
):
    (data, waiting), api, alerts = locked_table, prefect_api, [{"url": receiver.url}]
    three_weeks(tmp_path)
    write_monitor(tmp_path, "healthy", schedule=SELDOM)
    (tmp_path / "broken.yaml").write_text("name: [")
    for name, limit in (("hung", "1h"), ("timed", "15s")):
        write_monitor(tmp_path, name, data=data, schedule=SELDOM | {"time_limit": limit}, alerts=alerts)

    with Serving(tmp_path, tmp_path, env=prefect_server.client_settings) as serving, Store.open() as store:

        def reaches(run, state):
            serving.wait_for(lambda: state_of(api, run) == state)

        first = start_run(api, "hung")
        serving.wait_for(waiting)
        *skipped, second = [start_run(api, "hung") for _ in range(6)]
        timed = start_run(api, "timed")
        reaches(start_run(api, "healthy"), "Completed")
        assert [result.status for result in store.history()] == ["ok", "drift"]
        reaches(timed, "TimedOut")
        serving.wait_for(lambda: receiver.messages and waiting() == 1)
        assert receiver.titles == ["dpw timed: run failed"]
        assert "no progress for 15 seconds" in receiver.messages[0]["message"]
        assert {state_of(api, run) for run in skipped} == {"Skipped"}

        api(f"/flow_runs/{first}/set_state", state={"type": "CANCELLING"})
        reaches(first, "Cancelled")
        reaches(second, "Running")
        serving.wait_for(waiting)
        assert len(receiver.messages) == 1
        (run,) = serving.runs()
        run.kill()
        reaches(second, "Crashed")
        serving.wait_for(lambda: len(receiver.messages) == 2)
        assert "process was killed" in receiver.messages[1]["message"]

        # The same alarm is not told twice, so a monitor that has none shows that a stop raises none.
        write_monitor(tmp_path, "healthy", data=data, schedule=SELDOM, alerts=alerts)
        serving.wait_for(lambda: not waiting())
        stopped = start_run(api, "healthy")
        serving.wait_for(waiting)
        assert (serving.stop(), serving.left()) == (0, []), serving.log
        assert (state_of(api, stopped), len(receiver.messages)) == ("Cancelled", 2)
        assert {state.name for state in store.monitors() if state.failure} == {"hung", "timed"}
    assert deployment_named(api, "healthy")["paused"]


@pytest.mark.xdist_group("prefect")
def test_no_run_outlives_a_serve_that_is_killed(tmp_path, prefect_server, prefect_api, locked_table):
    data, waiting = locked_table
    config = write_monitor(tmp_path, "orphan", data=data, schedule=SELDOM)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    as_in_docker = {"PREFECT_RUNNER_SERVER_ENABLE": "true", "PREFECT_RUNNER_SERVER_PORT": str(port)}
    with Serving(tmp_path, config, env=prefect_server.client_settings | as_in_docker) as serving:
        start_run(prefect_api, "orphan")
        serving.wait_for(waiting)
        (run,) = serving.runs()
        assert not any("opendp" in part.path for part in psutil.Process(run.ppid()).memory_maps())
        serving.wait_for(lambda: httpx.get(f"http://localhost:{port}/health", trust_env=False).is_success)
        serving.process.kill()
        assert serving.left(seconds=60) == []
    assert os.environ["DPW_STORE"] not in str(deployment_named(prefect_api, "orphan"))


@pytest.mark.xdist_group("prefect")
def test_the_flow_that_workers_run_keeps_to_the_time_limit(tmp_path, prefect_server, receiver, locked_table):
    schedule, alerts = SELDOM | {"time_limit": "5s"}, [{"url": receiver.url}]
    config = write_monitor(tmp_path, data=locked_table[0], schedule=schedule, alerts=alerts)
    program = "import sys; from flows.orchestrate.audits import dpw_monitor; dpw_monitor(sys.argv[1])"
    assert run_process(sys.executable, "-c", program, config, env=prefect_server.client_settings).returncode
    (message,) = receiver.messages
    with Store.open() as store:
        assert "no progress" in message["message"] and "no progress" in store.monitors()[0].failure


@pytest.mark.xdist_group("prefect")
def test_a_deployment_keeps_its_image_and_runs_only_the_config_that_it_was_last_given(
    tmp_path, prefect_server, prefect_api
):
    api, env = prefect_api, prefect_server.client_settings
    three_weeks(tmp_path)
    old, new = (
        write_monitor(
            tmp_path, "moved", f"{age}.yaml", schedule=SELDOM, budget={"dataset": age, "epsilon": 5}
        )
        for age in ("old", "new")
    )
    job = {"image": "dpw:1", "env": {"TZ": "UTC"}}
    api("/work_pools/", name="nightly", type="process")
    api("/work_pools/nightly/queues", name="night")
    flow = api("/flows/", name="dpw-monitor")["id"]
    earlier = {"work_pool_name": "nightly", "job_variables": job, "parameters": {"config": str(old)}}
    deployment = api("/deployments/", name="moved", flow_id=flow, work_queue_name="night", **earlier)["id"]
    waiting = start_run(api, "moved")

    assert run_process(DPW, "serve", new, "--work-pool", "nightly", env=env).returncode == 0
    assert deployment_named(api, "moved")["job_variables"] == job
    assert deployment_named(api, "moved")["work_queue_name"] == "night"
    assert state_of(api, waiting) == "Cancelled"

    with Serving(tmp_path, new, env=env) as serving, Store.open() as store:
        late = api(f"/deployments/{deployment}/create_flow_run", parameters={"config": str(old)})["id"]
        serving.wait_for(lambda: state_of(api, late) == "Cancelled")
        start_run(api, "moved")
        serving.wait_for(lambda: len(store.history()) == 2)
        assert [budget.dataset for budget in store.budgets()] == ["new"]


class FakeLocal(SimpleNamespace):
    log_file, restarts = "server.log", 0

    def restart(self):
        self.restarts += 1


@pytest.mark.parametrize(("local", "restarts"), [(None, None), (True, 1), (False, 3)])
def test_a_server_that_stays_down_is_given_up_within_three_minutes(monkeypatch, local, restarts):
    """Someone else's, a hung one, and one that dies each time that it starts."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(server_watch, "time", SimpleNamespace(monotonic=lambda: clock.now))
    server = None if local is None else FakeLocal(alive=local)
    watch = ServerWatch(server)
    with pytest.raises(ServerLost):
        for clock.now in range(0, 180, 10):
            watch.check()
            watch.missed()
    assert (server and server.restarts) == restarts
