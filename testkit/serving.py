"""A `dpw serve` in a process of its own, with a way to reach its server and to see all that it starts."""

import os
import re
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

from testkit.monitors import DPW


@contextmanager
def prefect_client(api_url, password):
    """Yields a function that posts to Prefect's API, and returns its answer."""
    auth = tuple(password.strip().split(":"))
    with httpx.Client(base_url=api_url, auth=auth, trust_env=False, timeout=120) as client:

        def post(path, **body):
            for _ in range(20):  # 503 says that its SQLite was busy
                if (answer := client.post(path, json=body)).status_code != 503:
                    break
                time.sleep(0.5)
            return answer.raise_for_status().json()

        yield post


def deployment_named(api, name):
    (deployment,) = api("/deployments/filter", deployments={"name": {"any_": [name]}})
    return deployment


def start_run(api, monitor):
    """As a press of the UI's button, so that a test need not wait for the clock. Returns the run's id."""
    return api(f"/deployments/{deployment_named(api, monitor)['id']}/create_flow_run")["id"]


def state_of(api, run):
    return api("/flow_runs/filter", flow_runs={"id": {"any_": [run]}})[0]["state_name"]


def write_users_flows(folder):
    """A package of the same name as dpw's, as Prefect's users have."""
    (folder / "flows").mkdir()
    (folder / "flows" / "__init__.py").write_text("OWNER = 'the user'\n")


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Serving:
    def __init__(self, folder, *arguments, env=None, command=DPW):
        self._log, self._seen = folder / "serve.log", set()
        with self._log.open("w") as output:
            self.process = psutil.Popen(
                [str(part) for part in (command, "serve", *arguments)],
                cwd=folder,
                env=os.environ | {"PREFECT_HOME": str(folder / "prefect")} | (env or {}),
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def __enter__(self):
        try:
            self.wait_for(lambda: "Serving" in self.log)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(_lives, [*self.descendants(), self.process, *self._seen]):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def address(self, words):
        return re.search(rf"{words} (http://\S+)", self.log)[1]

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            self._seen.update(found := self.process.children(recursive=True))
            return found
        return []

    def server(self):
        (server,) = [
            child
            for child in self.process.children()
            if _lives(child) and "flows.orchestrate.server" in " ".join(child.cmdline())
        ]
        return server

    def runs(self):
        """They are forked from a child, so they are grandchildren."""
        own = self.process.children()
        return [process for process in self.descendants() if process not in own and _lives(process)]

    def wait_for(self, condition, seconds=200):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            self.descendants()
            time.sleep(0.25)
        return found

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.descendants()
        self.process.terminate()
        return self.process.wait(200)

    def left(self, seconds=0):
        """The processes that it started, and that are still there after so long."""
        deadline = time.monotonic() + seconds
        while (living := list(filter(_lives, self._seen))) and time.monotonic() < deadline:
            time.sleep(0.25)
        return living
