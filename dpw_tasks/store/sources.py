"""Which table a result or a released reference belongs to.

A source is a dataset's path or query on one server. It keeps its key when it is linked to a new place.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from dpw_tasks.store import tables
from dpw_tasks.store.settings import digest
from dpw_tasks.store.tables import drifts, sources


@dataclass(frozen=True)
class Location:
    """Digests of where a table is kept. They are part of the store's format."""

    place: str
    server: str

    @classmethod
    def of(cls, dataset: str, settings: dict[str, Any], server: str) -> "Location":
        named = {key: settings["data"][key] for key in _PLACE_KEYS if key in settings["data"]}
        return cls(digest([dataset, named]), digest(server))

    @property
    def own_key(self) -> str:
        return digest([self.place, self.server])


_PLACE_KEYS = ("path", "query", "table", "sheet")


def key_of(db: Connection, location: Location) -> str:
    """A place whose server was never recorded belongs to the first server that it is read on."""
    here = select(sources.c.source).where(
        sources.c.place == location.place, sources.c.server.in_([location.server, ""])
    )
    return db.scalar(here) or location.own_key


def register(db: Connection, location: Location) -> str:
    """As `key_of`, and remember the answer."""
    key, row = key_of(db, location), vars(location)
    db.execute(update(sources).filter_by(place=location.place, server="").values(server=location.server))
    if not db.scalar(select(sources.c.source).filter_by(**row)):
        db.execute(insert(sources).values(source=key, linked=False, **row))
    return key


def last_read(db: Connection, monitor: str) -> str:
    return db.scalar(select(tables.monitors.c.source).filter_by(name=monitor)) or ""


def set_last_read(db: Connection, monitor: str, source: str) -> None:
    db.execute(update(tables.monitors).filter_by(name=monitor).values(source=source))


def charged(db: Connection, dataset: str, monitor: str) -> list[tuple[str, dict[str, Any]]]:
    """The dataset's sources, each with settings that it was audited under. The monitor's newest are first."""
    draws, entries = tables.draws.c, tables.entries.c
    query = (
        select(draws.source, draws.settings)
        .join(tables.entries, entries.draw == draws.id)
        .where(entries.dataset == dataset, draws.source != "")
        .order_by(draws.monitor != monitor, draws.id.desc())
    )
    bodies = {row.digest: row.body for row in db.execute(select(tables.settings))}
    return [(source, bodies[used]) for source, used in dict.fromkeys(db.execute(query))]


def is_linked(db: Connection, location: Location) -> bool:
    return bool(db.scalar(select(sources.c.linked).filter_by(**vars(location))))


def link(db: Connection, location: Location, former: str) -> None:
    """From now on this location is the source `former`, which takes over all that was found here."""
    own = register(db, location)
    for table in (sources, tables.draws, tables.results, tables.monitors):
        db.execute(update(table).filter_by(source=own).values(source=former))
    db.execute(update(sources).filter_by(**vars(location)).values(linked=True))
    # A drift that stands here is the newer one.
    for row in db.execute(select(drifts).filter_by(source=own)).all():
        db.execute(delete(drifts).filter_by(monitor=row.monitor, source=own))
        if row.body:
            db.execute(delete(drifts).filter_by(monitor=row.monitor, source=former))
            db.execute(insert(drifts).values(monitor=row.monitor, source=former, body=row.body))
    # To move a file is not to rewrite it.
    db.execute(delete(tables.window_files).where(tables.window_files.c.source.in_([own, former])))
