"""The monitors of the store in format_0002.sql, which commit 8777a21 wrote by running this file.

That dump is never regenerated.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from dpw_tasks.engine import link_source
from dpw_tasks.store import Store, datasets
from testkit.sites import DRIFT, Site, table

FIXTURE = Path(__file__).with_suffix(".sql")


def write_tables(folder):
    with closing(sqlite3.connect(folder / "rows.db")) as db, db:
        for name, shift in (("north", 0), ("south", DRIFT), ("renamed", DRIFT)):
            db.execute(f"CREATE TABLE {name} (x REAL, label TEXT)")
            db.executemany(f"INSERT INTO {name} VALUES (?, ?)", table([0, shift]).select("x", "label").rows())


def config(site, name, reads):
    """The rows come from a query, since the path of a file would be among the stored settings."""
    data = {"path": None, "url": "sqlite:///rows.db", "query": f"SELECT * FROM {reads}"}
    reference = (
        {"window": "w0", "release": {"epsilon": 1}} if name == "moved" else {"window": "w0", "public": True}
    )
    return site.monitor(name, data, dataset=name, reference=reference)


def dump(folder):
    write_tables(folder)
    with (
        Store.open(f"sqlite:///{folder}/store.db") as store,
        patch.object(datasets, "_who", lambda: "ada@host"),
    ):
        site = Site(folder, store)
        site.run(config(site, "moved", "south"))
        link_source(config(site, "moved", "renamed"), store, "a new name")
        for reads in ("north", "south"):
            site.run(config(site, "shared", reads))
    with closing(sqlite3.connect(folder / "store.db")) as db:
        db.execute("UPDATE dpw_monitors SET config = NULL")
        return "\n".join(db.iterdump())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(dump(Path(temporary)))
