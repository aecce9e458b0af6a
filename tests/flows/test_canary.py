"""No cell gets out: not from a dirty file or frame, a failing source or a fault in any step."""

import base64
import json
import pickle
import sys
import time
from bisect import bisect
from pathlib import Path

import pytest

from testkit.monitors import run_process, three_weeks, write_monitor
from testkit.webhook import TOKEN
from tests.flows.canary_cases import CANARIES, STEP_PARTS, TEXT, VALID, write_cases
from tests.flows.canary_search import files_holding

LEAK = "PLANTEDLEAK"
SEALS = ["dpw_tasks.prefect.steps.safe_error", "flows.orchestrate.audits.safe_error", "flows.jobs.safe_error"]


def drive(plan, rounds):
    """Run each folder's cases, with its environment. They share a process, since imports take the longest."""
    plan.write_text(json.dumps({str(folder): cases_and_env for folder, cases_and_env in rounds.items()}))
    env = dict.fromkeys(("PREFECT_LOGGING_LEVEL", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"), "DEBUG")
    process = run_process(sys.executable, "-P", Path(__file__).with_name("canary_driver.py"), plan, env=env)
    terminals = [file.read_text() for folder in rounds for file in folder.glob("terminal.txt")]
    assert (process.returncode, process.stdout + process.stderr) == (0, ""), terminals[-1:]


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


def assert_went_everywhere(folder, expected, titles):
    """Else finding no canary would mean little."""
    codes = json.loads((folder / "codes.json").read_text())
    assert {name: code for name, code in codes.items() if code not in expected[name]} == {}
    assert {"drift", "invalid", "failed"} <= {word.strip(":,") for word in " ".join(titles).split()}
    assert (folder / "store.db").exists() and any(file.suffix == ".html" for file in files_in(folder))
    assert "shares" in (folder / "dirty.json").read_text()
    shown = (folder / "terminal.txt").read_text()
    assert all(words in shown for words in ("dpw_reading_distance{", "<table>", "Traceback"))


@pytest.mark.xdist_group("prefect")
def test_no_canary_gets_out_directly_or_through_prefect_and_a_planted_leak_does(
    tmp_path, request, receiver, prefect_server, prefect_api
):
    cases, expected = write_cases(tmp_path, receiver.url, request)
    three_weeks(tmp_path)
    # With the safe copy of errors taken away, a cell reaches Prefect's database, and its pickles.
    arguments = ["run", str(write_monitor(tmp_path))]
    leak = {"arguments": arguments, "fault": STEP_PARTS["read"], "cell": LEAK, "unsealed": SEALS}
    (outside := tmp_path / "outside").mkdir()
    direct, in_flows, server = outside / "direct", outside / "in_flows", prefect_server.client_settings
    rounds = {direct: (cases, {}), in_flows: (cases, server), outside / "leaking": ({"leak": leak}, server)}
    drive(tmp_path / "plan.json", rounds)

    sent_directly = bisect(receiver.times, (direct / "codes.json").stat().st_mtime)
    assert_went_everywhere(direct, expected, receiver.titles[:sent_directly])
    assert_went_everywhere(in_flows, expected, receiver.titles[sent_directly:])
    (outside / "alerts.json").write_text(json.dumps(receiver.messages))
    files = files_in(outside) + prefect_files(prefect_server, prefect_api)
    failed = prefect_api("/task_runs/filter", task_runs={"state": {"type": {"any_": ["FAILED"]}}})
    assert set(STEP_PARTS) <= {task["name"].split()[0] for task in failed}

    assert files_holding([*CANARIES, TOKEN], files) == []
    caught = files_holding([LEAK], files)
    assert {"terminal.txt", "prefect.db"} <= {file.name for file in caught}
    assert any(file.parent.name == "storage" for file in caught)


@pytest.mark.parametrize("canary", [f"a {TEXT}", VALID])
@pytest.mark.parametrize("padding", range(4))
def test_the_search_sees_through_pickle_and_base64(tmp_path, canary, padding):
    wrapped = base64.encodebytes(pickle.dumps(ValueError("x" * (30 + padding), canary))).decode()
    file = tmp_path / "result"
    file.write_text(json.dumps({"result": "x" * padding + wrapped}))
    assert files_holding(CANARIES, [file]) == [file]
