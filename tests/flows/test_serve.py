"""`dpw serve` as a user runs it: its own Prefect server, a one-minute schedule, a killed run, a restart."""

import os
import subprocess
import time
from contextlib import contextmanager

import psutil

from dpw_tasks.store import Store
from testkit.monitors import DPW, write_monitor, write_window
from testkit.webhook import TOKEN, Receiver


@contextmanager
def serving(folder, alert_url):
    """Yields a way to wait for something while it runs. Then checks that SIGTERM leaves no process."""
    log = folder / "serve.log"
    env = os.environ | {"PREFECT_HOME": str(folder / "prefect"), "ALERT_URL": alert_url}
    with log.open("w") as output:
        process = psutil.Popen([DPW, "serve", str(folder)], env=env, stdout=output, stderr=subprocess.STDOUT)

    def wait_for(condition):
        deadline = time.monotonic() + 200
        while not condition():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)

    try:
        wait_for(lambda: "Serving" in log.read_text())
        yield wait_for, process
        started = process.children(recursive=True)
    finally:
        process.terminate()
        code = process.wait(120)
    assert code == 0, log.read_text()
    assert "http://127.0.0.1:" in log.read_text()
    assert started
    _, left = psutil.wait_procs(started, timeout=10)
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


def runs_of(process):
    return [child for child in process.children() if "spawn_main" in " ".join(child.cmdline())]


def test_serve_audits_what_arrives_once_and_catches_up_after_a_restart(tmp_path):
    write_window(tmp_path, "w1")
    write_monitor(tmp_path, schedule={"cron": "* * * * *"}, alerts=[{"url": "${ALERT_URL}"}])
    (tmp_path / "broken.yaml").write_text("name: [")

    with Receiver() as receiver, Store.open() as store:
        with serving(tmp_path, receiver.url) as (wait_for, process):
            wait_for(lambda: runs_of(process))
            runs_of(process)[0].kill()
            wait_for(lambda: receiver.messages)
            write_window(tmp_path, "w2", shift=2)
            wait_for(lambda: len(receiver.messages) > 1)
        killed, alert = receiver.messages
        assert "process was killed" in killed["message"]
        assert all(
            word in alert["title"] + alert["message"] for word in ("shop", "w2", "drift", "x moved up")
        )

        write_window(tmp_path, "w3", shift=2)
        write_window(tmp_path, "w4")
        with serving(tmp_path, receiver.url) as (wait_for, _):
            wait_for(lambda: any("Recovered from: drift" in sent["message"] for sent in receiver.messages))
        verdicts = [(result.window, result.status) for result in store.history()]
        assert verdicts == [("w2", "drift"), ("w3", "drift"), ("w4", "ok")]
        assert [entry.window for entry in store.entries() if entry.window] == ["w2", "w3", "w4"]

    for file in (tmp_path / "prefect").glob("prefect.db*"):
        assert TOKEN.encode() not in file.read_bytes()
        assert os.environ["DPW_STORE"].encode() not in file.read_bytes()
