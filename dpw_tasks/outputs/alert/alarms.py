"""Decide what each target is told. Every function runs inside the transaction that stores the news.

An alarm stands from the first notice of its status until a later notice ends it. While it stands, the same
news is told again only as `repeat` says.
"""

import re
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, insert, select, update

from dpw_tasks.config import Monitor
from dpw_tasks.config.operations import Alert
from dpw_tasks.outputs.alert.notice import ACCEPTED, BUDGET, FAILED, NEW_COLUMN, RESUMED, TREND, Notice
from dpw_tasks.store.tables import alarms, monitors, outbox

# The alarms that any tested window ends. A drift takes more: see `recovery`.
NOT_TESTED = (FAILED, "stale", "insufficient", "refused")
_NO_ALARM = ("ok", "learning", ACCEPTED, TREND, NEW_COLUMN)
# A target that wants the status on the right also hears the news on the left.
_FOLLOWS = {ACCEPTED: "drift", TREND: "drift", NEW_COLUMN: "drift", BUDGET: "refused"}


def post(
    db: Connection,
    monitor: Monitor,
    notice: Notice,
    *,
    newest: bool = True,
    urgent: bool = False,
    ends: Collection[str] = (),
) -> None:
    """Queue a notice. One about an older window than the `newest` neither raises an alarm nor `ends` one.

    An `urgent` one is told even if its alarm stands.
    """
    for target, alert in enumerate(monitor.alerts):
        ended = _end(db, monitor, target, ends) if newest else ()
        new, news = False, _wants(alert, notice.status) and _is_severe_enough(alert, notice)
        if news and notice.status not in _NO_ALARM:
            new, news = _raise(db, monitor, target, notice, newest, urgent)
        own = notice.model_copy(update={"ended": ended, "new": new})
        _queue(db, monitor, target, own, quiet=not (news or ended))


def end(db: Connection, monitor: Monitor, statuses: Collection[str], *, tell: bool = True) -> None:
    """End alarms that a run has shown to be over, though it may have had no window to audit."""
    for target in range(len(monitor.alerts)):
        if (ended := _end(db, monitor, target, statuses)) and tell:
            _queue(db, monitor, target, Notice(status=RESUMED, ended=ended))


def repeat_due(db: Connection, monitor: Monitor) -> None:
    now = datetime.now(UTC)
    for alarm in db.execute(select(alarms).filter_by(monitor=monitor.name)).all():
        alert = monitor.alerts[alarm.target] if alarm.target < len(monitor.alerts) else None
        if alert is None or alert.repeat is None or not _wants(alert, alarm.status):
            continue
        # Runs never start on the dot: without some slack, a daily repeat would skip every other daily run.
        if alarm.notified_at and now - alarm.notified_at >= 0.95 * alert.repeat:
            notice = Notice.model_validate({**alarm.notice, "standing_since": alarm.raised_at})
            _queue(db, monitor, alarm.target, notice)
            key = {"monitor": monitor.name, "target": alarm.target, "status": alarm.status}
            db.execute(update(alarms).filter_by(**key).values(notified_at=now))


def note_targets(db: Connection, monitor: Monitor) -> None:
    """Targets are known by position. So when the list changes, standing alarms are sent again."""
    # A variable's name and a scheme are no secrets.
    named = (re.match(r"\$\{\w+\}|\w+(?=://)|", alert.url.get_secret_value()) for alert in monitor.alerts)
    targets = [name[0] for name in named if name]
    before = db.scalar(select(monitors.c.targets).filter_by(name=monitor.name))
    if before != targets:
        db.execute(update(monitors).filter_by(name=monitor.name).values(targets=targets))
        if before is not None:
            db.execute(update(alarms).filter_by(monitor=monitor.name).values(notified_at=None))


def acknowledge_drift(db: Connection, monitor: Monitor) -> None:
    """Stop repeating a drift that was accepted. The next drift is news, and the next `ok` a recovery."""
    db.execute(update(alarms).filter_by(monitor=monitor.name, status="drift").values(notified_at=None))


def _wants(alert: Alert, status: str) -> bool:
    return _FOLLOWS.get(status, status) in alert.statuses


def _is_severe_enough(alert: Alert, notice: Notice) -> bool:
    """A slow drift counts as the least severe."""
    about_drift = _FOLLOWS.get(notice.status, notice.status) == "drift"
    return not about_drift or (notice.severity or 1) >= alert.min_severity


def _raise(
    db: Connection, monitor: Monitor, target: int, notice: Notice, newest: bool, urgent: bool
) -> tuple[bool, bool]:
    """Whether the alarm is new, and whether the notice is news: it may name a column that was not named."""
    key = {"monitor": monitor.name, "target": target, "status": notice.status}
    alarm = db.execute(select(alarms).filter_by(**key)).first()
    standing = alarm if alarm and alarm.notified_at else None
    named = standing.notice["columns"] if standing else []
    # For a drift that stands, `recovery` has judged whether a new name is to be believed.
    judged = newest and notice.status == "drift"
    news = standing is None or urgent or bool(not judged and named and set(notice.columns) - set(named))
    if newest:
        kept = notice.model_copy(update={"columns": tuple(dict.fromkeys([*named, *notice.columns]))})
        db.execute(delete(alarms).filter_by(**key))
        times = {
            "raised_at": standing.raised_at if standing else notice.at,
            "notified_at": standing.notified_at if standing and not news else notice.at,
        }
        db.execute(insert(alarms), {**key, **times, "notice": kept.model_dump(mode="json")})
    return standing is None, news


def _end(db: Connection, monitor: Monitor, target: int, statuses: Collection[str]) -> tuple[str, ...]:
    standing = delete(alarms).filter_by(monitor=monitor.name, target=target)
    return tuple(db.scalars(standing.where(alarms.c.status.in_(statuses)).returning(alarms.c.status)))


def _queue(db: Connection, monitor: Monitor, target: int, notice: Notice, quiet: bool = False) -> None:
    address = {"monitor": monitor.name, "target": target, "queued_at": datetime.now(UTC)}
    db.execute(
        insert(outbox), {**address, "notice": notice.model_dump(mode="json"), "quiet": quiet, "attempts": 0}
    )
