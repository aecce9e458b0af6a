import pytest
import typer.main

from flows.cli import app
from testkit.commands import dpw


def command_paths(command, path=()):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from command_paths(child, (*path, name))


@pytest.mark.parametrize("path", list(command_paths(typer.main.get_command(app))), ids=" ".join)
def test_every_command_has_an_example_of_itself(path):
    assert " ".join(["Example: dpw", *path]) in dpw(*path, "--help").stdout
