"""No cell gets out: not from a dirty file or frame, a failing source or a fault in any step."""

import base64
import json
import pickle
import sys
import time
from pathlib import Path

import pytest

from testkit.monitors import run_process, three_weeks, write_monitor
from testkit.webhook import TOKEN, Receiver
from tests.flows.canary_cases import CANARIES, STEP_PARTS, TEXT, VALID, write_cases
from tests.flows.canary_search import files_holding

pytestmark = pytest.mark.xdist_group("prefect")


def drive(folder, cases, env):
    """Run the commands with every folder that they could write to inside `folder`."""
    folder.mkdir()
    plan, codes = folder.with_name("cases.json"), folder / "codes.json"
    plan.write_text(json.dumps(cases))
    own = {name: str(folder) for name in ("HOME", "TMPDIR", "XDG_DATA_HOME")}
    env = env | own | {"DPW_STORE": f"sqlite:///{folder / 'store.db'}", "PREFECT_LOGGING_LEVEL": "DEBUG"}
    env["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "DEBUG"
    driver = Path(__file__).with_name("canary_driver.py")
    process = run_process(sys.executable, "-P", driver, plan, codes, cwd=folder, env=env)
    (folder / "terminal.txt").write_text(process.stdout + process.stderr)
    assert process.returncode == 0, process.stderr
    return json.loads(codes.read_text())


def files_in(folder):
    # The UI's own files are a copy of Prefect's package.
    return [
        file for file in folder.rglob("*") if file.is_file() and "ui" not in file.relative_to(folder).parts
    ]


def prefect_files(server, api):
    """Once the server has written what it was sent."""
    before = None
    while before != (before := api("/task_runs/count")):
        time.sleep(1.5)
    return files_in(server.password_file.parent)


@pytest.mark.parametrize("through_prefect", [False, True], ids=["direct", "prefect"])
def test_no_canary_gets_out(tmp_path, request, through_prefect):
    server = request.getfixturevalue("prefect_server") if through_prefect else None
    outside = tmp_path / "outside"
    with Receiver() as receiver:
        cases, expected = write_cases(tmp_path, receiver.url, request, through_prefect)
        codes = drive(outside, cases, server.client_settings if server else {})
    assert {name: code for name, code in codes.items() if code not in expected[name]} == {}
    assert {"drift", "invalid", "failed"} <= {word.strip(":,") for word in " ".join(receiver.titles).split()}
    (outside / "alerts.json").write_text(json.dumps(receiver.messages))

    files = files_in(outside)
    assert {"terminal.txt", "store.db"} <= {file.name for file in files}
    assert any(file.suffix == ".html" for file in files)
    shown = (outside / "terminal.txt").read_text()
    assert all(words in shown for words in ("dpw_reading_distance{", "<table>", "Traceback"))
    if server:
        api = request.getfixturevalue("prefect_api")
        files += prefect_files(server, api)
        failed = api("/task_runs/filter", task_runs={"state": {"type": {"any_": ["FAILED"]}}})
        assert set(STEP_PARTS) <= {task["name"].split()[0] for task in failed}
    assert files_holding([*CANARIES, TOKEN], files) == []


def test_a_leak_planted_in_the_flows_is_caught(tmp_path, prefect_server, prefect_api):
    """With the safe copy of errors taken away, a cell reaches Prefect's database, and its pickles."""
    three_weeks(tmp_path)
    leak = {
        "arguments": ["run", str(write_monitor(tmp_path))],
        "fault": STEP_PARTS["read"],
        "cell": "PLANTEDLEAK",
        "unsealed": [
            "dpw_tasks.prefect.steps.safe_error",
            "flows.orchestrate.audits.safe_error",
            "flows.jobs.safe_error",
        ],
    }
    drive(tmp_path / "outside", {"leak": leak}, prefect_server.client_settings)
    files = files_in(tmp_path / "outside") + prefect_files(prefect_server, prefect_api)
    caught = files_holding(["PLANTEDLEAK"], files)
    assert {"terminal.txt", "prefect.db"} <= {file.name for file in caught}
    assert any(file.parent.name == "storage" for file in caught)


@pytest.mark.parametrize("canary", [f"a {TEXT}", VALID])
@pytest.mark.parametrize("padding", range(4))
def test_the_search_sees_through_pickle_and_base64(tmp_path, canary, padding):
    wrapped = base64.encodebytes(pickle.dumps(ValueError("x" * (30 + padding), canary))).decode()
    file = tmp_path / "result"
    file.write_text(json.dumps({"result": "x" * padding + wrapped}))
    assert files_holding(CANARIES, [file]) == [file]
