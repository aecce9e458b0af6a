"""Whether a monitor's drift still stands, and the evidence so far that it has ended."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, delete, insert, select

from dpw_tasks.results import Reading, Released, Result, Status
from dpw_tasks.store.tables import drifts, entries, results


class QuietWindow(Released):
    window: str | None
    score: float  # its margin, over the most that sampling and noise usually move one
    readings: list[Reading]  # of the drifted columns


class StandingDrift(Released):
    first_window: str | None
    raised_at: datetime
    columns: tuple[str, ...] = ()
    announced: tuple[str, ...] = ()  # those of them that targets were told of
    volume: bool = False  # some window had too few rows, or too many
    values: bool = True  # some window's values had drifted
    readable: bool = False  # every change is of a kind that a reading measures
    pooled: bool = False  # it took several windows together to see
    distances: dict[str, float] = Field(default_factory=dict)  # the least that each had last moved
    quiet: tuple[QuietWindow, ...] = ()  # since the last drift


def standing(db: Connection, monitor: str, source: str) -> StandingDrift | None:
    found = db.execute(select(drifts.c.body).filter_by(monitor=monitor, source=source)).first()
    if found:
        return found.body and StandingDrift.model_validate(found.body)
    # Before format 0002, results had no readings, and a drift stood until the next `ok`.
    verdicts = select(results.c.body).where(
        results.c.monitor == monitor, results.c.status.in_([Status.OK.value, Status.DRIFT.value])
    )
    body = db.scalar(verdicts.filter_by(source=source).order_by(results.c.id.desc()).limit(1))
    if not body or "readings" in body or body["status"] == Status.OK:
        return None
    last = Result.model_validate(body)
    accepted = select(entries.c.id).filter_by(monitor=monitor, kind="accept")
    if db.scalar(accepted.where(entries.c.made_at > last.audited_at).limit(1)):
        return None
    named = tuple(last.drifted_columns)
    return StandingDrift(
        first_window=last.window,
        raised_at=last.audited_at,
        columns=named,
        announced=named,
        readable=True,
    )


def save(db: Connection, monitor: str, source: str, drift: StandingDrift | None) -> None:
    key = {"monitor": monitor, "source": source}
    db.execute(delete(drifts).filter_by(**key))
    db.execute(insert(drifts), {**key, "body": drift and drift.model_dump(mode="json")})
