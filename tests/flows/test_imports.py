"""A command imports only the slow libraries that it uses."""

import json
import subprocess
import sys

import pytest

from testkit.sharded import settings, table, write

NEVER_BY_DEFAULT = {
    "prefect",
    "great_expectations",
    "altair",
    "apprise",
    "dask",
    "distributed",
    "pandas",
    "scipy.stats",
}
FOR_ROWS = {"numba", "polars", "opendp", "scipy"}

_LIST_IMPORTS_AT_EXIT = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from flows.cli import main
main()
"""


def imported_by(*arguments):
    command = [sys.executable, "-c", _LIST_IMPORTS_AT_EXIT, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode in (0, 3), done.stderr
    modules = set(done.stderr.splitlines()[-1].split())
    assert "typer" in modules
    return modules


@pytest.mark.parametrize("command", ["--help", "budget"])
def test_commands_that_read_no_rows(command):
    assert not imported_by(command) & (NEVER_BY_DEFAULT | FOR_ROWS)


def test_a_run_on_a_schema_that_was_checked_before(tmp_path):
    write(table([500, 500]), tmp_path)
    config = tmp_path / "monitor.yaml"
    config.write_text(json.dumps(settings(tmp_path) | {"schedule": {"cron": "0 6 * * *"}}))
    imported_by("validate", config)
    modules = imported_by("run", config, "--store", f"sqlite:///{tmp_path}/store.db")
    assert modules >= FOR_ROWS
    assert not modules & NEVER_BY_DEFAULT
