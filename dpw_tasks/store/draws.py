"""Claims to draw noise, and what was stored for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, case, func, insert, select, update

from dpw_tasks.results import Direction, Result, Status
from dpw_tasks.store.tables import counts, draws, results


@dataclass(frozen=True)
class WindowKey:
    """What a result is about. `key` is absent for data with no window, which is never recognised again."""

    key: str | None
    label: str | None
    start: float | None = None


@dataclass(frozen=True)
class Drawn:
    result: Result
    rows: int
    settings: str


@dataclass(frozen=True)
class Claim:
    """The draw that stands for a window or a release."""

    draw: int
    rows: int | None  # None: it was paid for, and no result was stored
    files: str | None  # a digest of the versions of the files that it read
    superseded: str | None  # why it no longer describes the window's rows


def claim(
    db: Connection, monitor: str, key: str | None, attempt: int, rows: int, settings: str, **read: object
) -> int:
    """Only one claim can exist for each attempt at a key: the table's unique key sees to that.

    `read` says what the draw reads: its `source`, its `files`, and whether it is `of_frame`.
    """
    values = {"monitor": monitor, "key": key, "attempt": attempt, "settings": settings, **read}
    return db.execute(insert(draws).returning(draws.c.id), {**values, "row_count": rows}).scalar_one()


def attempts(db: Connection, monitor: str, key: str | None) -> int:
    if key is None:
        return 0
    return db.scalar(select(func.max(draws.c.attempt)).filter_by(monitor=monitor, key=key)) or 0


def last_attempts(db: Connection, monitor: str) -> dict[str | None, int]:
    query = select(draws.c.key, func.max(draws.c.attempt)).filter_by(monitor=monitor)
    return {key: last for key, last in db.execute(query.group_by(draws.c.key)) if key}


def claims(db: Connection, monitor: str, source: str, of_frame: bool) -> dict[str, Claim]:
    """Each key that was ever charged for. A table and the frames that stand for it have their own."""
    query = (
        select(*draws.c["id", "key", "row_count", "files", "superseded"], results.c.id.label("result"))
        .outerjoin(results, results.c.draw == draws.c.id)
        .where(draws.c.monitor == monitor, draws.c.source == source, draws.c.of_frame == of_frame)
    )
    found: dict[str, Claim] = {}
    for row in db.execute(query.where(draws.c.key.is_not(None)).order_by(draws.c.attempt)):
        # A rerun that crashed leaves the verdict before it, unless that was superseded.
        if row.result or row.key not in found or found[row.key].superseded:
            rows = row.row_count if row.result else None
            found[row.key] = Claim(row.id, rows, row.files, row.superseded)
    return found


def supersede(db: Connection, draw: int, reason: str) -> None:
    """The window's rows are no longer those of this draw, or of any before it."""
    own = db.execute(select(*draws.c["monitor", "source", "key", "of_frame"]).filter_by(id=draw)).one()
    db.execute(update(draws).filter_by(**own._mapping, superseded=None).values(superseded=reason))


def drawn(db: Connection, draw: int) -> Drawn:
    query = select(results.c.body, draws.c.row_count, draws.c.settings).join_from(draws, results)
    body, rows, settings = db.execute(query.where(draws.c.id == draw)).one()
    return Drawn(Result.model_validate(body), rows, settings)


def last_notes(db: Connection, monitor: str, source: str) -> dict[str | None, tuple[str, str | None] | None]:
    """For each key, the status of its newest result and the note on why it was not tested.

    The value is None for a result that was tested. Keys are in the order of their newest results.
    """
    query = select(results.c.key, case((results.c.draw.is_(None), results.c.body)))
    said: dict[str | None, tuple[str, str | None] | None] = {}
    for key, body in db.execute(query.filter_by(monitor=monitor, source=source).order_by(results.c.id)):
        said.pop(key, None)
        said[key] = body and (body["status"], next(iter(body["notes"]), None))
    return said


def save_result(
    db: Connection, result: Result, window: WindowKey, draw: int | None, source: str = ""
) -> None:
    values = {
        "source": source,
        "monitor": result.monitor,
        "key": window.key,
        "window_label": result.window,
        "window_start": window.start,
        "status": result.status.value,
        "audited_at": result.audited_at,
        "draw": draw,
        "body": result.model_dump(mode="json"),
    }
    db.execute(insert(results), values)


def add_remark(db: Connection, result: int, remark: str) -> bool:
    """Put what became known later beside a result. False if it was there already."""
    remarks = db.scalar(select(results.c.remarks).filter_by(id=result)) or []
    if remark not in remarks:
        db.execute(update(results).filter_by(id=result).values(remarks=[*remarks, remark]))
    return remark not in remarks


def drifted(db: Connection, monitor: str, source: str, since: datetime | None) -> list[int]:
    """The ids of the results that are drifts."""
    query = select(results.c.id).filter_by(monitor=monitor, source=source, status=Status.DRIFT.value)
    return list(db.scalars(query.where(results.c.audited_at > since) if since else query))


def volume_alarms(db: Connection, monitor: str, source: str) -> dict[str | None, Direction]:
    """By label, the windows whose newest result says that they had too many rows, or too few."""
    own = results.c.monitor == monitor, results.c.source == source
    newest = select(func.max(results.c.id)).where(*own).group_by(results.c.key)
    query = select(results.c.window_label, results.c.body["explanation"])
    return {
        label: change["direction"]
        for label, explanation in db.execute(
            query.filter_by(status=Status.DRIFT.value).where(results.c.id.in_(newest))
        )
        for change in explanation["changes"]
        if change["kind"] == "volume"
    }


def save_counts(db: Connection, draw: int, noised: Mapping[str, tuple[int, float]]) -> None:
    found = [{"key": key, "row_count": rows, "noise": noise} for key, (rows, noise) in noised.items()]
    db.execute(insert(counts).values(draw=draw), found)


def noised_counts(db: Connection, monitor: str) -> dict[str, tuple[int, float]]:
    """For each key, its newest count and the scale of that count's noise."""
    query = select(counts).join(draws).where(draws.c.monitor == monitor).order_by(counts.c.draw)
    return {found.key: (found.row_count, found.noise) for found in db.execute(query)}
