"""Small monitors with a known truth, and ways to run `dpw` on them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import yaml

DPW = str(Path(sys.executable).with_name("dpw"))
ROWS = 4000
# At this alpha an unchanged window alarms once in a million runs. A shifted one lies two standard deviations
# away, which is hundreds of times the noise. So any test here fails by chance less than once in 10,000.
TEST = {"epsilon": 1, "alpha": 1e-6}


def write_window(folder, label, shift=0.0, rows=ROWS, column="x"):
    """The file appears whole, as a careful loader would leave it."""
    values = np.random.default_rng().normal(shift, 1, rows)
    (folder / "data").mkdir(exist_ok=True)
    pl.DataFrame({"week": label, column: values}).write_parquet(folder / "arriving")
    (folder / "arriving").rename(folder / "data" / f"{label}.parquet")


def write_monitor(folder, name="shop", file=None, column="x", **sections):
    settings = {
        "name": name,
        "data": {"path": "data", "window": {"column": "week"}},
        "columns": {column: {"bounds": [-4, 6], "tolerance": 0.2}},
        "reference": {"window": "w1", "public": True},
        "test": TEST,
        "budget": {"epsilon": 5},
    }
    path = folder / (file or f"{name}.yaml")
    path.write_text(yaml.safe_dump(settings | sections))
    return path


def three_weeks(folder, column="x"):
    """The reference, a week like it, and one that has drifted."""
    for label, shift in (("w1", 0), ("w2", 0), ("w3", 2)):
        write_window(folder, label, shift, column=column)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def statuses(text):
    return [(result["window"], result["status"]) for result in json_lines(text)]


def run_process(*command, cwd=None, env=None):
    return subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
