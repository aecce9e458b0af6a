"""Runs many `dpw` commands in one process, each with parts made to fail, and writes their exit codes."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from flows.cli import app


class Panic(BaseException):
    """As polars raises from Rust."""


def failing(cell, kind):
    def fail(*_, **__):
        try:
            raise ValueError(f"could not parse {cell}")
        except ValueError as cause:
            raise kind(f"bad row: {cell}") from cause

    return fail


def exit_code(arguments, fault=None, cell=None, panic=False, unsealed=()):
    with ExitStack() as patches:
        if fault:
            patches.enter_context(mock.patch(fault, failing(cell, Panic if panic else RuntimeError)))
        for seal in unsealed:
            patches.enter_context(mock.patch(seal, lambda error: error))
        try:
            app(arguments)
        except SystemExit as end:
            return end.code


if __name__ == "__main__":
    cases, codes = map(Path, sys.argv[1:])
    codes.write_text(
        json.dumps({name: exit_code(**case) for name, case in json.loads(cases.read_text()).items()})
    )
