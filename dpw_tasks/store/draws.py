"""Claims to draw noise, and what was stored for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from sqlalchemy import Connection, case, func, insert, select, update

from dpw_tasks.results import Profile, Result, Status
from dpw_tasks.store.tables import counts, draws, entries, profiles, results


@dataclass(frozen=True)
class WindowKey:
    """What a result is about. `key` is absent for data with no window, which is never recognised again."""

    key: str | None
    label: str | None
    start: float | None = None


@dataclass(frozen=True)
class Drawn:
    id: int  # of the result
    result: Result
    rows: int
    settings: str


@dataclass(frozen=True)
class StoredProfile:
    profile: Profile
    windows: dict[str, int | None]  # the rows of each window that it was made from; unknown in format 0001
    datasets: frozenset[str]  # that paid for it


def claim(db: Connection, monitor: str, subject: str | None, attempt: int, rows: int, settings: str) -> int:
    """Only one claim can exist for each attempt at a subject: the table's unique key sees to that."""
    values = {"monitor": monitor, "subject": subject, "attempt": attempt, "settings": settings}
    return db.execute(insert(draws).returning(draws.c.id), {**values, "row_count": rows}).scalar_one()


def attempts(db: Connection, monitor: str, subject: str | None) -> int:
    if subject is None:
        return 0
    return db.scalar(select(func.max(draws.c.attempt)).filter_by(monitor=monitor, subject=subject)) or 0


def claimed(db: Connection, monitor: str) -> dict[str, int | None]:
    """Each subject that was ever charged for, and the rows of its newest result. None if it has no result."""
    query = (
        select(draws.c.subject, draws.c.row_count, results.c.id)
        .outerjoin(results, results.c.draw == draws.c.id)
        .where(draws.c.monitor == monitor, draws.c.subject.is_not(None))
    )
    found: dict[str, int | None] = {}
    for subject, rows, result in db.execute(query.order_by(draws.c.attempt)):
        found[subject] = found.get(subject) if result is None else rows
    return found


def newest_drawn(db: Connection, monitor: str, subject: str | None) -> Drawn | None:
    if subject is None:
        return None
    query = (
        select(results.c.id, results.c.body, draws.c.row_count, draws.c.settings)
        .join(draws, results.c.draw == draws.c.id)
        .where(draws.c.monitor == monitor, draws.c.subject == subject)
    )
    found = db.execute(query.order_by(draws.c.attempt.desc()).limit(1)).first()
    return None if found is None else Drawn(found.id, Result.model_validate(found.body), *found[2:])


def last_notes(db: Connection, monitor: str) -> dict[str | None, tuple[str, str | None] | None]:
    """For each subject, its newest result's status and first note, which says why it was not tested.

    None if it was. The subject of the newest result of all comes last.
    """
    query = select(results.c.subject, case((results.c.draw.is_(None), results.c.body)))
    said: dict[str | None, tuple[str, str | None] | None] = {}
    for subject, body in db.execute(query.where(results.c.monitor == monitor).order_by(results.c.id)):
        said.pop(subject, None)
        said[subject] = body and (body["status"], next(iter(body["notes"]), None))
    return said


def save_result(db: Connection, result: Result, subject: WindowKey, draw: int | None) -> None:
    values = {
        "monitor": result.monitor,
        "subject": subject.key,
        "window_label": result.window,
        "window_start": subject.start,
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


def drifted(db: Connection, monitor: str, since: datetime | None) -> list[int]:
    """The ids of the results that are drifts."""
    query = select(results.c.id).filter_by(monitor=monitor, status=Status.DRIFT.value)
    return list(db.scalars(query.where(results.c.audited_at > since) if since else query))


def save_profile(db: Connection, draw: int, profile: Profile, windows: dict[str, int]) -> None:
    facts = {"windows": list(windows), "row_counts": list(windows.values())}
    db.execute(insert(profiles).values(draw=draw, body=profile.model_dump(mode="json"), **facts))


def released(db: Connection, monitor: str, subject: str) -> StoredProfile | None:
    found = db.execute(select(profiles).join(draws).filter_by(monitor=monitor, subject=subject)).first()
    if found is None:
        return None
    windows = dict(zip_longest(found.windows, found.row_counts or []))
    datasets = frozenset(db.scalars(select(entries.c.dataset).filter_by(draw=found.draw)))
    return StoredProfile(Profile.model_validate(found.body), windows, datasets)


def save_counts(db: Connection, draw: int, noised: Mapping[str, tuple[int, float]]) -> None:
    found = [{"subject": key, "row_count": rows, "noise": noise} for key, (rows, noise) in noised.items()]
    db.execute(insert(counts).values(draw=draw), found)


def noised_counts(db: Connection, monitor: str) -> dict[str, tuple[int, float]]:
    """For each subject, its newest count and the scale of that count's noise."""
    query = select(counts).join(draws).where(draws.c.monitor == monitor).order_by(counts.c.draw)
    return {found.subject: (found.row_count, found.noise) for found in db.execute(query)}
