"""Runs a monitor on a planted series, with its files in a folder, and gives its verdicts by window."""

import json
import subprocess
from pathlib import Path

from typer.testing import CliRunner

from benchmarks.series.incidents import VOLUME, WARM_UP
from benchmarks.series.judging import Verdict
from flows.cli import app

_BAD_INPUT = 2


class MonitorFailed(Exception):
    """The monitor gave no verdicts. Holds what it printed."""


def _dpw(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def _verdict(result):
    changes = (result["explanation"] or {}).get("changes", [])
    volume = [VOLUME for change in changes if change["kind"] == "volume"]
    return Verdict(
        result["status"],
        (*result["drifted_columns"], *result["invalid_columns"], *volume),
        (*(change["summary"] for change in changes), *map(str, result["failed_checks"]), *result["notes"]),
    )


def run_dpw(planted, folder):
    """The README's commands, with nothing edited."""
    series = planted.series
    data, config = folder / f"{series.name}.parquet", folder / f"{series.name}.yaml"
    store = ["--store", f"sqlite:///{folder / series.name}.db"]
    planted.rows.write_parquet(data)
    init = [
        "init",
        data,
        "--output",
        config,
        *store,
        "--window",
        series.time,
        "--discover",
        series.first_whole,
    ]
    if series.every:
        init += ["--every", series.every]
    if series.unit:
        init += ["--unit", series.unit, "--budget", "8", "--delta", "1e-6", "--per", "1y"]
    else:
        init += ["--epsilon", "1", "--budget", "10"]
    outcome = _dpw(*init)
    if outcome.exit_code == _BAD_INPUT and "--unit none" in " ".join(outcome.output.split()):
        outcome = _dpw(*init, "--unit", "none")
    if outcome.exit_code:
        raise MonitorFailed(outcome.output)
    outcome = _dpw("backfill", config, *store, "--json")
    verdicts = {result["window"]: _verdict(result) for result in map(json.loads, outcome.stdout.splitlines())}
    if verdicts.keys().isdisjoint(planted.windows):
        raise MonitorFailed(outcome.output)
    return verdicts


def run_nannyml(planted, folder, python):
    """`python` is the interpreter of a venv that has NannyML."""
    series = planted.series
    data = folder / f"{series.name}-nannyml.parquet"
    planted.rows.select(*series.columns, window=series.window).write_parquet(data)
    script = Path(__file__).with_name("nannyml_alarms.py")
    printed = subprocess.run([python, "-I", script, data, str(WARM_UP)], stdout=subprocess.PIPE, check=True)
    return {
        window: Verdict("drift" if alerts else "ok", tuple(alerts))
        for window, alerts in json.loads(printed.stdout).items()
    }
