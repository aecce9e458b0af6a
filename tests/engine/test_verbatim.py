"""A reference that was released when letter case told categories apart goes on, quietly and at no cost."""

import hashlib

import polars as pl
import pytest
from sqlalchemy import select

from dpw_tasks.config import Column
from dpw_tasks.engine import accept_window
from dpw_tasks.store.tables import summaries

ROWS = 3000
COLUMNS = {
    "hashed": {"categories": "any", "tolerance": 0.1},
    "listed": {"categories": ["home", "died", "moved"], "tolerance": 0.1},
}
USUAL = {"hashed": ["Yes"] * 3 + ["No"] * 2, "listed": ["home"] * 2 + ["Died", "None", "None"]}


def write(site, *windows):
    frames = (pl.DataFrame(cells | {"label": f"w{number}"}) for number, cells in enumerate(windows))
    pl.concat(list(frames) * (ROWS // 5)).write_parquet(site.folder / "table.parquet")


@pytest.fixture(params=["file", "database"])
def config(sqlite_site, monkeypatch, request):
    """A monitor whose reference was released under the first rules, as the migration leaves it."""
    query = f"SELECT * FROM '{sqlite_site.folder / 'table.parquet'}'"
    data = {} if request.param == "file" else {"path": None, "url": "duckdb:///:memory:", "query": query}
    config = sqlite_site.monitor(
        data=data, columns=COLUMNS, reference={"window": "w0", "release": {"epsilon": 1}}
    )
    write(sqlite_site, USUAL, USUAL)
    with monkeypatch.context() as first_rules:
        first_rules.setattr(Column, "verbatim", True)
        assert sqlite_site.statuses(config) == ["ok"]
    return config


def test_it_raises_no_false_alarm_and_still_finds_drift(sqlite_site, config):
    with sqlite_site.store.reading() as db:
        released = db.scalar(select(summaries.c.body).where(summaries.c.release.is_not(None)))
    assert released["columns"]["hashed"]["counts"][0][hashlib.sha256(b"Yes").digest()[0] % 32] > ROWS / 2
    write(sqlite_site, USUAL, USUAL, USUAL, USUAL | {"hashed": ["Yes"] * 5})
    assert (sqlite_site.statuses(config), sqlite_site.spent()) == (["ok", "ok", "drift"], 1)


def test_its_next_release_ignores_case(sqlite_site, config):
    listed = {"listed": ["home"] * 3 + ["Died"] * 2}
    lower = {"hashed": ["yes"] * 3 + ["no"] * 2, "listed": ["HOME"] * 3 + ["died"] * 2}
    write(sqlite_site, USUAL, USUAL, USUAL | listed, lower)
    accept_window(config, sqlite_site.store, "w2", reason="To match in any case")
    assert sqlite_site.run(config, "w3").status == "ok"


@pytest.mark.parametrize("config", ["file"], indirect=True)
def test_a_history_reference_does_not_learn_from_the_first_rules(sqlite_site, config):
    write(sqlite_site, *[USUAL] * 6)
    sqlite_site.backfill(config)
    write(sqlite_site, *[USUAL] * 7)
    history = sqlite_site.monitor(columns={"hashed": COLUMNS["hashed"]}, reference={"history": "auto"})
    assert sqlite_site.run(history).status == "learning"
