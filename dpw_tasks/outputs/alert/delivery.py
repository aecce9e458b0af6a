"""Send what waits in the outbox. Nothing here can draw noise, so it may be retried freely."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection, Row, delete, select, update

from dpw_tasks.config import Monitor
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.alert.notice import TEST, Notice
from dpw_tasks.outputs.alert.services import THREAD_NAME, Service, services_of
from dpw_tasks.results import Released
from dpw_tasks.store import Store, datasets
from dpw_tasks.store.amounts import as_text
from dpw_tasks.store.tables import outbox

SEND_SECONDS = 30.0
# A key beside a stored notice's own: which of its target's several URLs have had it, by their places.
_REACHED = "reached"


class Queued(Released):
    monitor: str
    target: int
    window: str | None
    status: str
    queued_at: datetime
    attempts: int
    delivered_at: datetime | None


def queued(store: Store) -> list[Queued]:
    """Every alert, delivered or waiting, oldest first."""
    with store.reading() as db:
        rows = db.execute(select(outbox).filter_by(quiet=False).order_by(outbox.c.id)).mappings()
        return [Queued.model_validate({**row["notice"], **row}) for row in rows]


@dataclass(frozen=True)
class _Waiting:
    notice: Notice
    quiet: bool = False  # no reason for a message, but a part of the next one
    reached: Sequence[int] = ()


@dataclass
class _Attempt:
    """How it went with one target."""

    problem: str | None = None
    reached: set[int] = field(default_factory=set)


def deliver_pending(store: Store, monitor: Monitor) -> dict[int, str | None]:
    """Send each target one message with all that waits for it. Returns, by target, why it failed, or None.

    A message is marked after it is sent, so a crash between the two sends it twice and never loses it.
    """
    with store.reading() as db:
        if not _waiting(db, monitor):
            return {}
    with store.locked(f"alerts {monitor.name}"):
        with store.reading() as db:
            waiting, budget = _waiting(db, monitor), _budget_line(db, monitor)
        news = {
            target: [
                _Waiting(Notice.model_validate(row.notice), row.quiet, row.notice.get(_REACHED, ()))
                for row in rows
            ]
            for target, rows in waiting.items()
            if not all(row.quiet for row in rows)
        }
        attempts = _send_all(monitor, news, budget)
        with store.writing() as db:
            for target, rows in waiting.items():
                _mark(db, monitor, target, rows, attempts.get(target, _Attempt()))
    return {target: attempt.problem for target, attempt in attempts.items()}


def send_now(monitor: Monitor, notice: Notice) -> dict[int, str | None]:
    """Send past the outbox: a test, or word that the store itself is down."""
    news = {
        target: [_Waiting(notice)]
        for target, alert in enumerate(monitor.alerts)
        if notice.status in (TEST, *alert.statuses)
    }
    return {target: attempt.problem for target, attempt in _send_all(monitor, news, None).items()}


def target_problems(monitor: Monitor) -> dict[int, str]:
    """Why each target that cannot be used cannot. Nothing is sent."""
    problems = {}
    for target, alert in enumerate(monitor.alerts):
        try:
            services_of(monitor.name, alert, SEND_SECONDS)
        except InputError as error:
            problems[target] = str(error)
    return problems


def _waiting(db: Connection, monitor: Monitor) -> dict[int, list[Row]]:
    query = select(outbox).filter_by(monitor=monitor.name, delivered_at=None)
    waiting: dict[int, list[Row]] = {}
    for row in db.execute(query.where(outbox.c.target < len(monitor.alerts)).order_by(outbox.c.id)):
        waiting.setdefault(row.target, []).append(row)
    return waiting


def _budget_line(db: Connection, monitor: Monitor) -> str | None:
    lines = []
    for dataset in filter(None, (monitor.dataset, monitor.reference.dataset)):
        if balance := datasets.balance(db, dataset):
            cap, spent = balance
            lines.append(f"{as_text(cap - spent)} of {as_text(cap)} in {dataset}")
    return f"Budget left: {'; '.join(lines)}." if lines else None


def _mark(db: Connection, monitor: Monitor, target: int, rows: Sequence[Row], attempt: _Attempt) -> None:
    tried = (
        (outbox.c.monitor == monitor.name)
        & (outbox.c.target == target)
        & (outbox.c.id <= rows[-1].id)
        & outbox.c.delivered_at.is_(None)
    )
    if attempt.problem is None:
        db.execute(delete(outbox).where(tried, outbox.c.quiet))
    else:
        for row in rows:
            if not attempt.reached <= (before := set(row.notice.get(_REACHED, ()))):
                notice = {**row.notice, _REACHED: sorted(before | attempt.reached)}
                db.execute(update(outbox).filter_by(id=row.id).values(notice=notice))
    delivered_at = None if attempt.problem else datetime.now(UTC)
    db.execute(update(outbox).where(tried).values(attempts=outbox.c.attempts + 1, delivered_at=delivered_at))


def _send_all(
    monitor: Monitor, news: Mapping[int, Sequence[_Waiting]], budget: str | None
) -> dict[int, _Attempt]:
    """Every URL is tried side by side, on threads that are left behind if they hang."""
    attempts = {target: _Attempt() for target in news}
    answers: dict[tuple[int, int], bool] = {}

    def send(target: int, place: int, service: Service, notices: list[Notice]) -> None:
        answers[target, place] = service.tell(notices, budget)

    sending = []
    for target, waiting in news.items():
        try:
            services = services_of(monitor.name, monitor.alerts[target], SEND_SECONDS)
        except InputError as error:
            attempts[target].problem = str(error)
            continue
        for place, service in enumerate(services):
            untold = [item for item in waiting if place not in item.reached]
            if not all(item.quiet for item in untold):
                work = (target, place, service, [item.notice for item in untold])
                thread = threading.Thread(target=send, args=work, name=THREAD_NAME, daemon=True)
                thread.start()
                which = f"URL {place + 1} of {len(services)}: " if len(services) > 1 else ""
                sending.append((target, place, which, service.patience, thread))
    started = time.monotonic()
    for target, place, which, patience, thread in sending:
        thread.join(max(0.0, started + patience - time.monotonic()))
        if answer := answers.get((target, place)):
            attempts[target].reached.add(place)
        elif answer is None:
            attempts[target].problem = f"{which}No answer within {patience:g} seconds."
        else:
            attempts[
                target
            ].problem = f"{which}The target could not be reached, or refused or redirected the message."
    return attempts
