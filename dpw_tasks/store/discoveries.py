"""What `dpw init --discover` released, kept so that a repeat costs nothing."""

from typing import Any

from sqlalchemy import Connection, insert, select

from dpw_tasks.discovered import Discovery
from dpw_tasks.store.tables import discoveries, draws, entries, settings


def save(db: Connection, draw: int, discovery: Discovery) -> None:
    db.execute(insert(discoveries).values(draw=draw, body=discovery.model_dump(mode="json")))


def stored(db: Connection, key: str) -> Discovery | None:
    body = db.scalar(select(discoveries.c.body).join(draws).where(draws.c.key == key))
    return body and Discovery.model_validate(body)


def tables_of(db: Connection, name: str) -> list[dict[str, Any]]:
    """The `data` settings of all that was charged to a monitor or a dataset of this name."""
    used = select(entries.c.settings).where((entries.c.monitor == name) | (entries.c.dataset == name))
    return [body["data"] for body in db.scalars(select(settings.c.body).where(settings.c.digest.in_(used)))]
