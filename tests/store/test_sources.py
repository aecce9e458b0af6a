"""An older store's results go to the sources that they were drawn on."""

import sqlite3
from contextlib import closing

from dpw_tasks.store import Store
from testkit.sites import Site
from tests.store.format_0002 import FIXTURE, config, write_tables


def test_a_store_of_the_second_format_keeps_its_links_and_parts_two_tables_of_one_name(tmp_path):
    write_tables(tmp_path)
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.executescript(FIXTURE.read_text())
    with Store.open(f"sqlite:///{tmp_path}/store.db") as store:
        site = Site(tmp_path, store)
        assert store.standing_drift("moved").first_window == "w1"
        moved = config(site, "moved", "renamed")
        assert site.run(moved).replayed and site.run(moved, rerun=True).status == "drift"
        assert [entry.kind for entry in store.entries()].count("release") == 1
        north, south = (site.run(config(site, "shared", reads)) for reads in ("north", "south"))
        assert (north.status, north.replayed, south.status, south.replayed) == ("ok", True, "drift", False)
