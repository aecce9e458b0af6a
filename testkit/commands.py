"""Runs `dpw` in this process."""

import shlex
from unittest.mock import patch

from typer.testing import CliRunner

from flows.cli import app
from flows.terminal import console as common

HOSTILE = ["<script>alert(1)</script>", "[red]x[/red]", "{{7*7}}", "=1+1", "\"'><img src=x> &amp;"]


def dpw(*arguments, code=0):
    with patch.object(common.out, "_width", 200):  # so that no cell of a table is folded
        outcome = CliRunner().invoke(app, [str(argument) for argument in arguments], env={"COLUMNS": "200"})
    assert outcome.exit_code == code, outcome.output
    return outcome


def paste(command, code=0):
    """Run a command that dpw has offered."""
    name, *arguments = shlex.split(command)
    assert name == "dpw"
    return dpw(*arguments, code=code)
