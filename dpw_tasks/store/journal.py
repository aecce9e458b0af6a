"""This machine's own copy of the charges that it has seen, which shows when a store has lost some.

It is kept outside the store, so a restore does not take it back. A charge is known by its dataset and time.
It is copied only once it is committed, so a crash can leave the journal behind the store, but never ahead.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from platformdirs import user_state_path
from sqlalchemy import URL, Connection, select

from dpw_tasks.errors import InputError
from dpw_tasks.store.settings import digest
from dpw_tasks.store.tables import datasets, entries, identity

BEHIND = (
    "The store lacks charges that this machine has seen in it, so it is an older copy, and its totals are "
    'too low. It spends nothing until `dpw budget reconcile --reason "..."` enters those charges again.'
)
_CHECKED = "dpw journal"
_COPIED = ("kind", "monitor", "window_label", "epsilon", "rho", "delta", "extent")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS charges (store, address, dataset, made_at, body, UNIQUE (store, dataset, made_at));
CREATE INDEX IF NOT EXISTS by_store ON charges (store);
CREATE INDEX IF NOT EXISTS by_address ON charges (address);
"""
_NEWEST = """
SELECT store, dataset, made_at FROM charges WHERE rowid IN (
    (SELECT max(rowid) FROM charges WHERE store = ?), (SELECT max(rowid) FROM charges WHERE address = ?)
) ORDER BY rowid
"""
_FIRST = "SELECT dataset, made_at FROM charges WHERE store = ? ORDER BY rowid LIMIT 1"


@dataclass(frozen=True)
class Seen:
    dataset: str
    made_at: datetime
    entry: dict[str, Any]
    terms: dict[str, Any]  # the dataset's row


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    folder = user_state_path("dpw", appauthor=False, ensure_exists=True)
    with closing(sqlite3.connect(folder / "journal.db", timeout=60)) as journal, journal:
        journal.executescript(_SCHEMA)
        yield journal


def _query(statement: str, *values: object) -> list[Any]:
    with suppress(OSError, sqlite3.Error), _opened() as journal:  # a container may have nowhere to keep one
        return journal.execute(statement, values).fetchall()
    return []


def _address(url: URL) -> str:
    return digest([url.host, url.port, url.database, url.query.get("host")])


def _entry_id(db: Connection, dataset: str, made_at: str) -> int | None:
    found = select(entries.c.id).filter_by(dataset=dataset, made_at=datetime.fromisoformat(made_at))
    return db.scalar(found.order_by(entries.c.id.desc()).limit(1))


def _newest(db: Connection) -> dict[str, int | None]:
    """For each identity of this store, the entry of the journal's newest charge. None if that is lost.

    A copy from before stores had identities gets a new one. It is known by its address and first charge.
    """
    own = db.execute(select(identity.c.id)).scalar_one()
    return {
        store: _entry_id(db, *charge)
        for store, *charge in _query(_NEWEST, own, _address(db.engine.url))
        if store == own or any(_entry_id(db, *first) for first in _query(_FIRST, store))
    }


def is_behind(db: Connection) -> bool:
    """Whether the store has lost charges. Call it while writing: a reader may not see the newest."""
    return None in _newest(db).values()


def require_current(db: Connection) -> None:
    """Call it in each transaction that may charge. It also marks the transaction for `unseen`."""
    newest = list(_newest(db).values())
    if None in newest:
        raise InputError(BEHIND)
    db.info[_CHECKED] = db.get_transaction(), newest


def unseen(db: Connection) -> list[tuple[str, ...]]:
    """The charges that the journal lacks. Pass them to `add` once this transaction is committed."""
    checked, newest = db.info.pop(_CHECKED, (None, []))
    # A mark outlives a transaction that was rolled back. And a container may have nowhere for a journal.
    if checked is not db.get_transaction() or not (newest or _query("SELECT 1")):
        return []
    newer = select(entries).where(entries.c.id > max(newest, default=0))
    rows = db.execute(newer.where(entries.c.extent.is_not(None)).order_by(entries.c.id)).all()
    if not rows:
        return []
    terms = {row["name"]: dict(row) for row in db.execute(select(datasets)).mappings()}
    store = db.execute(select(identity.c.id)).scalar_one(), _address(db.engine.url)
    bodies = ([{name: getattr(row, name) for name in _COPIED}, terms[row.dataset]] for row in rows)
    return [
        (*store, row.dataset, row.made_at.isoformat(), json.dumps(body, default=str))
        for row, body in zip(rows, bodies, strict=True)
    ]


def add(charges: list[tuple[str, ...]]) -> None:
    if charges:
        with suppress(OSError, sqlite3.Error), _opened() as journal:
            journal.executemany("INSERT OR IGNORE INTO charges VALUES (?, ?, ?, ?, ?)", charges)


def missing(db: Connection) -> list[Seen]:
    """The charges that the store has lost, oldest first. Or else those of a deleted store at its address."""
    stores = [store for store, entry in _newest(db).items() if entry is None] or [
        store
        for (store,) in _query(
            "SELECT store FROM charges WHERE address = ? AND store != ? ORDER BY rowid DESC LIMIT 1",
            _address(db.engine.url),
            db.execute(select(identity.c.id)).scalar_one(),
        )
    ]
    held = {tuple(row) for row in db.execute(select(entries.c.dataset, entries.c.made_at))} if stores else ()
    seen = {
        (dataset, datetime.fromisoformat(made_at)): body
        for store in stores
        for dataset, made_at, body in _query(
            "SELECT dataset, made_at, body FROM charges WHERE store = ? ORDER BY rowid", store
        )
    }
    return [Seen(*key, *json.loads(body)) for key, body in seen.items() if key not in held]


def forget(url: URL) -> None:
    """For a store of made-up or public data that is replaced on purpose."""
    _query("DELETE FROM charges WHERE address = ?", _address(url))
