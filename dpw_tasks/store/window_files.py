"""The files of each window, as a monitor's last run saw them."""

from pydantic import BaseModel
from sqlalchemy import Connection, delete, insert, select

from dpw_tasks.store.tables import window_files


class SeenFiles(BaseModel):
    """By the windows' keys. A file is known by when it was written, or by its name in a lakehouse's log."""

    versions: dict[str, list[str]] = {}
    batched: list[str] = []  # the windows whose last rewrite was one of several


def last_seen(db: Connection, monitor: str, source: str) -> SeenFiles:
    body = db.scalar(select(window_files.c.body).filter_by(monitor=monitor, source=source))
    return SeenFiles.model_validate(body or {})


def save(db: Connection, monitor: str, source: str, seen: SeenFiles) -> None:
    db.execute(delete(window_files).filter_by(monitor=monitor, source=source))
    db.execute(insert(window_files).values(monitor=monitor, source=source, body=seen.model_dump()))
