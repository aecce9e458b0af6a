"""Stored summaries: one for each tested window, and those that make up a released reference."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select, update

from dpw_tasks.drift_state import Marks
from dpw_tasks.store.tables import draws, results, summaries
from dpw_tasks.summary import ColumnSummary, Part, Summary

_PAGE = 500


@dataclass(frozen=True)
class Summarised:
    """A window whose summary stands."""

    draw: int
    label: str | None
    rows: int
    settings: str
    marks: Marks


@dataclass(frozen=True)
class Release:
    """The parts of a reference that have been released under today's definitions of its columns."""

    summary: Summary
    windows: dict[str, int | None]  # the rows of each window that it was made from, where they were recorded


def save_window(db: Connection, draw: int, summary: Summary, marks: Marks) -> None:
    body = summary.model_dump(mode="json", exclude_none=True)
    db.execute(
        insert(summaries), {"draw": draw, "body": body, "marks": marks.model_dump(exclude_defaults=True)}
    )


def set_marks(db: Connection, draw: int, marks: Marks) -> None:
    db.execute(update(summaries).filter_by(draw=draw).values(marks=marks.model_dump(exclude_defaults=True)))


def marks_of(db: Connection, draw: int) -> Marks:
    return Marks.model_validate(db.scalar(select(summaries.c.marks).filter_by(draw=draw)))


def windows_of(db: Connection, monitor: str, source: str) -> list[Summarised]:
    """Each window's newest summary, unless its rows have changed since. Oldest draw first."""
    query = (
        select(draws.c.id, results.c.window_label, draws.c.row_count, draws.c.settings, summaries.c.marks)
        .select_from(summaries.join(draws).join(results, results.c.draw == draws.c.id))
        .where(draws.c.monitor == monitor, draws.c.source == source, draws.c.superseded.is_(None))
    )
    newest = {row.window_label or row.id: row for row in db.execute(query.order_by(draws.c.id))}
    return [Summarised(*row[:4], Marks.model_validate(row.marks)) for row in newest.values()]


def bodies(db: Connection, wanted: Collection[int]) -> dict[int, Summary]:
    """By draw."""
    ids, query = sorted(wanted), select(summaries.c.draw, summaries.c.body)
    pages = (
        query.where(summaries.c.draw.in_(ids[start : start + _PAGE])) for start in range(0, len(ids), _PAGE)
    )
    return {draw: Summary.model_validate(body) for page in pages for draw, body in db.execute(page)}


def save_release(db: Connection, draw: int, key: str, summary: Summary, windows: Mapping[str, int]) -> None:
    body = summary.model_dump(mode="json", exclude_none=True)
    db.execute(
        insert(summaries), {"draw": draw, "body": body, "release": key, "windows": list(windows.items())}
    )


def release_of(
    db: Connection, monitor: str, key: str, source: str | None, definitions: Mapping[Part, str]
) -> Release:
    """With no `source`, from whichever source the monitor was reading when it made the release."""
    query = select(summaries).join(draws).where(draws.c.monitor == monitor, summaries.c.release == key)
    parts, windows = dict[Part, ColumnSummary](), {}
    for row in db.execute(
        (query if source is None else query.where(draws.c.source == source)).order_by("draw")
    ):
        windows = dict(row.windows)
        stored = Summary.model_validate(row.body).parts()
        parts |= {part: counted for part, counted in stored if definitions.get(part) == counted.definition}
    return Release(Summary.of(parts), windows)
