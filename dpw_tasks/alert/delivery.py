"""Send what waits in the outbox. Nothing here can draw noise, so it may be retried freely."""

import logging
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Row, delete, select, update

from dpw_tasks.alert.message import Message, compose
from dpw_tasks.alert.notice import TEST, Notice
from dpw_tasks.config import Monitor
from dpw_tasks.config.base import reveal
from dpw_tasks.config.operations import Alert
from dpw_tasks.errors import InputError
from dpw_tasks.results import Released
from dpw_tasks.store import Store, ledger
from dpw_tasks.store.amounts import as_text
from dpw_tasks.store.tables import outbox

if TYPE_CHECKING:
    from apprise import Apprise

SEND_SECONDS = 20.0
_THREAD_NAME = "dpw-alert"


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
        messages = {
            target: compose(
                monitor.name,
                [Notice.model_validate(row.notice) for row in rows],
                budget,
                monitor.alerts[target].runbook,
            )
            for target, rows in waiting.items()
            if not all(row.quiet for row in rows)
        }
        problems = _send_all(monitor, messages)
        with store.writing() as db:
            for target, rows in waiting.items():
                _mark(db, monitor, target, rows[-1].id, sent=problems.get(target) is None)
    return problems


def send_now(monitor: Monitor, notice: Notice) -> dict[int, str | None]:
    """Send past the outbox: a test, or word that the store itself is down."""
    messages = {
        target: compose(monitor.name, [notice], None, alert.runbook)
        for target, alert in enumerate(monitor.alerts)
        if notice.status in (TEST, *alert.statuses)
    }
    return _send_all(monitor, messages)


def target_problems(monitor: Monitor) -> dict[int, str]:
    """Why each target that cannot be used cannot. Nothing is sent."""
    problems = {}
    for target, alert in enumerate(monitor.alerts):
        try:
            _connect(alert)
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
        if balance := ledger.balance(db, dataset):
            cap, spent = balance
            lines.append(f"{as_text(cap - spent)} of {as_text(cap)} in {dataset}")
    return f"Budget left: {'; '.join(lines)}." if lines else None


def _mark(db: Connection, monitor: Monitor, target: int, last: int, sent: bool) -> None:
    rows = (
        (outbox.c.monitor == monitor.name)
        & (outbox.c.target == target)
        & (outbox.c.id <= last)
        & outbox.c.delivered_at.is_(None)
    )
    if sent:
        db.execute(delete(outbox).where(rows, outbox.c.quiet))
    delivered_at = datetime.now(UTC) if sent else None
    db.execute(update(outbox).where(rows).values(attempts=outbox.c.attempts + 1, delivered_at=delivered_at))


def _send_all(monitor: Monitor, messages: Mapping[int, Message]) -> dict[int, str | None]:
    """Targets are tried side by side, on threads that are left behind if they hang."""
    problems: dict[int, str | None] = dict.fromkeys(messages, f"No answer within {SEND_SECONDS:g} seconds.")

    def send(target: int, service: "Apprise", message: Message) -> None:
        try:
            sent = bool(service.notify(message.body, message.title, message.kind, body_format="text"))
        except Exception:  # its text could hold the URL
            sent = False
        problems[target] = None if sent else "The target could not be reached, or refused the message."

    threads = []
    for target, message in messages.items():
        try:
            work = (target, _connect(monitor.alerts[target]), message)
        except InputError as error:
            problems[target] = str(error)
        else:
            threads.append(threading.Thread(target=send, args=work, name=_THREAD_NAME, daemon=True))
            threads[-1].start()
    deadline = time.monotonic() + SEND_SECONDS
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return dict(problems)


def _connect(alert: Alert) -> "Apprise":
    from apprise import Apprise, AppriseAsset

    _keep_urls_out_of_logs()
    # Apprise's own time limit would move the call to a pool that the interpreter waits for at exit.
    # Its logos are left out, since a reader's client would fetch them from a host that nobody configured.
    asset = AppriseAsset(
        app_id="dpw",
        app_desc="dpw",
        async_mode=False,
        service_timeout=0,
        image_url_mask="",
        image_url_logo="",
    )
    service = Apprise(asset=asset)
    if not service.add(reveal(alert.url)):
        raise InputError("Its url is not one that Apprise knows. For a webhook, write jsons://host/path.")
    return service


def _keep_urls_out_of_logs() -> None:
    logging.getLogger("apprise").disabled = True
    for name in ("urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager", "urllib3.util.retry"):
        logging.getLogger(name).addFilter(_from_another_thread)


def _from_another_thread(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD_NAME
