"""dpw as it is installed, in a folder that has a `flows` package of its own."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import httpx
import polars as pl
import pytest
from hatchling.builders.wheel import WheelBuilder

from dpw_tasks.store import Store
from testkit.monitors import run_process, three_weeks, write_monitor, write_window
from testkit.serving import Serving, prefect_client, start_run, write_users_flows
from testkit.webhook import TOKEN

ROOT = Path(__file__).parents[2]


@pytest.fixture
def installed(tmp_path, tmp_path_factory):
    """The wheel's `dpw` command, and an environment that has the user's folder ahead of the wheel."""
    site = tmp_path_factory.mktemp("site")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(site), versions=["standard"])
    assert "dpw_tasks/py.typed" in zipfile.ZipFile(wheel).namelist()
    pip = run_process(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel
    )
    assert pip.returncode == 0, pip.stderr
    write_users_flows(tmp_path)
    return site / "bin" / "dpw", {"PYTHONPATH": f"{tmp_path}{os.pathsep}{site}"}


def test_serve_outlives_its_server_and_the_example_flow_stops_a_load(tmp_path, installed, receiver):
    (command, env), folder = installed, tmp_path
    three_weeks(folder)
    config = write_monitor(folder, schedule={"cron": "* * * * *"}, alerts=[{"url": "${ALERT_URL}"}])
    env |= {
        "ALERT_URL": receiver.url,
        "DPW_HEARTBEAT_URL": f"http://127.0.0.1:{receiver.server_port}/{TOKEN}",
    }

    with (
        Serving(folder, config, "--metrics-port", 0, env=env, command=command) as serving,
        Store.open() as store,
    ):
        serving.wait_for(lambda: receiver.messages and receiver.visits)
        assert receiver.titles == ["dpw shop: 2 results: 1 ok, 1 drift"]
        metrics = httpx.get(serving.address("Metrics are at"), trust_env=False)
        assert metrics.url.host == "127.0.0.1"
        assert 'dpw_status{monitor="shop",status="drift"} 1.0' in metrics.text

        serving.server().kill()
        write_window(folder, "w4", shift=2)
        serving.wait_for(lambda: "answers again" in serving.log)
        api_url, password = (
            f"{serving.address('UI is at')}/api",
            (folder / "prefect" / "password").read_text(),
        )
        with prefect_client(api_url, password) as api:
            start_run(api, "shop")
        serving.wait_for(lambda: len(store.history()) == 3)

        users = env | {"PREFECT_API_URL": api_url, "PREFECT_API_AUTH_STRING": password.strip()}
        assert loads(folder, config, users | {"PREFECT_HOME": str(folder / "prefect")}) == ["steady.parquet"]
        assert (serving.stop(), serving.left()) == (0, []), serving.log
        verdicts = [(result.window, result.status) for result in store.history()]
        assert verdicts == [("w2", "ok"), ("w3", "drift"), ("w4", "drift"), ("w5", "ok"), ("w6", "drift")]
        assert [entry.window for entry in store.entries() if entry.window] == [w for w, _ in verdicts]
    assert not any("failed" in title for title in receiver.titles)
    for file in [*(folder / "prefect").glob("prefect.db*"), folder / "serve.log"]:
        assert TOKEN.encode() not in file.read_bytes()
    for file in (folder / "prefect").glob("prefect.db*"):
        assert os.environ["DPW_STORE"].encode() not in file.read_bytes()


_TWO_LOADS = """
import sys, flows, dpw_tasks, pytest
from dpw_tasks.prefect import LoadStopped
from flows.guarded_load import guarded_load

assert flows.OWNER == "the user" and dpw_tasks.__file__.startswith(sys.argv[2])
guarded_load(sys.argv[1], "steady.parquet", "warehouse")
with pytest.raises(LoadStopped, match="w6: drift. x moved up"):
    guarded_load(sys.argv[1], "drifted.parquet", "warehouse")
"""


def loads(folder, config, env):
    """Offer the example flow a batch like the reference, then one that has drifted. Returns those loaded."""
    shutil.copy(ROOT / "examples" / "guarded_load.py", folder / "flows")
    for name, like, label in (("steady", "w2", "w5"), ("drifted", "w3", "w6")):
        reference, rows = (pl.read_parquet(folder / "data" / f"{week}.parquet") for week in ("w1", like))
        pl.concat([reference, rows.with_columns(week=pl.lit(label))]).write_parquet(
            folder / f"{name}.parquet"
        )
    site = env["PYTHONPATH"].split(os.pathsep)[1]
    process = run_process(sys.executable, "-c", _TWO_LOADS, config, site, cwd=folder, env=env)
    assert process.returncode == 0, process.stderr
    return [file.name for file in (folder / "warehouse").iterdir()]
