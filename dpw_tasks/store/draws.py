"""Claims to draw noise, and what was stored for them."""

from dataclasses import dataclass

from sqlalchemy import Connection, case, func, insert, select

from dpw_tasks.results import Profile, Result
from dpw_tasks.store.tables import draws, profiles, results


@dataclass(frozen=True)
class Subject:
    """What a result is about. `key` is absent for data with no window, which is never recognised again."""

    key: str | None
    label: str | None
    start: float | None = None


@dataclass(frozen=True)
class Drawn:
    result: Result
    rows: int
    settings: str


def claim(db: Connection, monitor: str, subject: str | None, attempt: int, rows: int, settings: str) -> int:
    """Only one claim can exist for each attempt at a subject: the table's unique key sees to that."""
    values = {"monitor": monitor, "subject": subject, "attempt": attempt, "settings": settings}
    return db.execute(insert(draws).returning(draws.c.id), {**values, "row_count": rows}).scalar_one()


def attempts(db: Connection, monitor: str, subject: str | None) -> int:
    if subject is None:
        return 0
    return db.scalar(select(func.max(draws.c.attempt)).filter_by(monitor=monitor, subject=subject)) or 0


def claimed(db: Connection, monitor: str) -> dict[str, bool]:
    """Each subject that was ever charged for, and whether it has a result."""
    query = (
        select(draws.c.subject, func.count(results.c.id))
        .outerjoin(results, results.c.draw == draws.c.id)
        .where(draws.c.monitor == monitor, draws.c.subject.is_not(None))
        .group_by(draws.c.subject)
    )
    return {subject: count > 0 for subject, count in db.execute(query)}


def newest_drawn(db: Connection, monitor: str, subject: str | None) -> Drawn | None:
    if subject is None:
        return None
    query = (
        select(results.c.body, draws.c.row_count, draws.c.settings)
        .join(draws, results.c.draw == draws.c.id)
        .where(draws.c.monitor == monitor, draws.c.subject == subject)
    )
    found = db.execute(query.order_by(draws.c.attempt.desc()).limit(1)).first()
    return None if found is None else Drawn(Result.model_validate(found.body), found[1], found[2])


def last_words(db: Connection, monitor: str) -> dict[str | None, list[str] | None]:
    """For each subject, the notes of its newest result, which say why it was not tested; None if it was.

    The subject of the newest result of all comes last.
    """
    query = select(results.c.subject, case((results.c.draw.is_(None), results.c.body)))
    words: dict[str | None, list[str] | None] = {}
    for subject, body in db.execute(query.where(results.c.monitor == monitor).order_by(results.c.id)):
        words.pop(subject, None)
        words[subject] = body and body["notes"]
    return words


def save_result(db: Connection, result: Result, subject: Subject, draw: int | None) -> None:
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


def save_profile(db: Connection, draw: int, profile: Profile, windows: list[str]) -> None:
    db.execute(insert(profiles).values(draw=draw, windows=windows, body=profile.model_dump(mode="json")))


def released(db: Connection, monitor: str, subject: str) -> tuple[Profile, list[str]] | None:
    """A stored profile, and the labels of the windows that it was made from."""
    query = (
        select(profiles.c.body, profiles.c.windows).join(draws).filter_by(monitor=monitor, subject=subject)
    )
    found = db.execute(query).first()
    return None if found is None else (Profile.model_validate(found.body), found.windows)
