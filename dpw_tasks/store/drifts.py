"""The drift that stands for a monitor and source, with the evidence so far that it has ended."""

from sqlalchemy import Connection, delete, insert, select

from dpw_tasks.drift_state import StandingDrift
from dpw_tasks.store.tables import drifts


def standing(db: Connection, monitor: str, source: str) -> StandingDrift | None:
    body = db.scalar(select(drifts.c.body).filter_by(monitor=monitor, source=source))
    return StandingDrift.model_validate(body) if body else None


def save(db: Connection, monitor: str, source: str, drift: StandingDrift | None) -> None:
    key = {"monitor": monitor, "source": source}
    db.execute(delete(drifts).filter_by(**key))
    if drift:
        db.execute(insert(drifts), {**key, "body": drift.model_dump(mode="json")})
