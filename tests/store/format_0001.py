"""The monitors of the store in format_0001.sql, which stands for every store that users already have.

That file is never regenerated. `python -m tests.store.format_0001` made it; a new format gets its own.
"""

import sqlite3
import tempfile
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import polars as pl

from dpw_tasks.engine import accept_window
from dpw_tasks.store import Store, datasets
from testkit.sites import DAILY, DRIFT, NORMAL, Site, table

FIXTURE = Path(__file__).with_suffix(".sql")


def configs(site, alert_url, *shifts):
    """The rows come from a query, since the path of a file would be among the stored settings."""
    frame = table(shifts).with_columns(pl.col("day").cast(str))
    frame = frame.with_columns(pl.col("person") + pl.col("label").str.slice(1).cast(int) * 750)
    with sqlite3.connect(site.folder / "rows.db") as db:
        db.execute("CREATE TABLE visits (x REAL, person INTEGER, label TEXT, day TEXT)")
        db.executemany("INSERT INTO visits VALUES (?, ?, ?, ?)", frame.rows())
    source = {"path": None, "url": "sqlite:///rows.db", "query": "SELECT * FROM visits"}
    unit = {"unit": {"column": "person", "max_windows": 2}}
    released = {"window": "w0", "release": {"epsilon": 2}}
    return {
        "released": site.monitor("released", source, reference=released, alerts=[{"url": alert_url}]),
        "accepted": site.monitor("accepted", source | DAILY, epsilon=2, reference=NORMAL),
        "people": site.monitor("people", source | unit, dataset="people"),
    }


def dump(folder):
    with (
        Store.open(f"sqlite:///{folder}/store.db") as store,
        patch.object(datasets, "_who", lambda: "ada@host"),
    ):
        site = Site(folder, store)
        monitors = configs(site, "${DPW_TEST_UNSET}", 0, 0, DRIFT)
        for config in monitors.values():
            site.backfill(config)
        accept_window(monitors["accepted"], store, "2024-01-03", "a new sensor")
        with store.writing() as db:
            datasets.raise_cap(db, "d", Fraction(12), "approved")
    return "\n".join(sqlite3.connect(folder / "store.db").iterdump())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(dump(Path(temporary)))
