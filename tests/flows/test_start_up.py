import sys

import pytest
import typer.main

from flows.cli import app
from testkit.commands import dpw
from testkit.monitors import DPW, run_process


def command_paths(command, path=()):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from command_paths(child, (*path, name))


@pytest.mark.parametrize("path", list(command_paths(typer.main.get_command(app))), ids=" ".join)
def test_every_command_has_an_example_of_itself(path):
    assert " ".join(["Example: dpw", *path]) in dpw(*path, "--help").stdout


@pytest.mark.parametrize("argument", ["--help", "budget"])
def test_light_commands_import_no_heavy_library(argument):
    process = run_process(sys.executable, "-X", "importtime", DPW, argument)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "typer" in imported
    assert not imported & {"prefect", "great_expectations", "altair", "numba", "dask", "scipy"}
