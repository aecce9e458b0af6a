"""Deliver a monitor's alerts, and raise one for a run that failed."""

from collections.abc import Mapping
from contextlib import suppress

from dpw_tasks.config import Monitor
from dpw_tasks.engine.hooks import SILENT, Hooks, StoreOrUrl, file_of, opened
from dpw_tasks.errors import Fault, safe_error
from dpw_tasks.outputs.alert import Notice, alarms, deliver_pending, send_now
from dpw_tasks.outputs.alert.notice import FAILED
from dpw_tasks.store import Store, StoreError, monitors
from dpw_tasks.store.settings import Settings


class _Running(Exception):
    """An audit of the monitor is under way."""


class AlertsWait(Fault):
    """Fails the alert step, so that whoever runs it may try again."""


def run_lock(monitor: Monitor) -> str:
    return f"run {monitor.name}"


def deliver(monitor: Monitor, store: Store, hooks: Hooks) -> bool:
    """Whether anything still waits. Whatever goes wrong here, the results stand."""
    try:
        problems = deliver_pending(store, monitor)
    except StoreError as error:
        hooks.announce(f"The alerts of {monitor.name} wait. {error}")
        return True
    _announce(monitor, problems, "waits, and is tried again with the next run", hooks)
    return any(problems.values())


def retry_alerts(monitor: Monitor, store: StoreOrUrl, *, hooks: Hooks = SILENT) -> None:
    """Between runs: send what waits, and the repeats that are due. A run under way sends its own summary."""

    def give_up() -> None:
        raise _Running

    if monitor.alerts:
        with opened(store, hooks) as ready, suppress(_Running):
            with ready.locked(run_lock(monitor), give_up), ready.writing() as db:
                alarms.repeat_due(db, monitor)
            deliver(monitor, ready, hooks)


def report_failure(
    monitor: Monitor, store: StoreOrUrl, error: BaseException, *, hooks: Hooks = SILENT
) -> None:
    """Record a failed run and alert. If the store is what failed, the alert goes out without it."""
    cause = str(safe_error(error))
    notice = Notice(status=FAILED, details=tuple(cause.splitlines()))
    try:
        with opened(store, hooks) as ready:
            with ready.writing() as db:
                settings = Settings(monitors.in_force(db, monitor))
                monitors.note_run(db, monitor, settings, cause, file_of(monitor, hooks))
                alarms.note_targets(db, monitor)
                alarms.post(db, monitor, notice)
            deliver(monitor, ready, hooks)
    except StoreError:
        _announce(monitor, send_now(monitor, notice), "could be neither sent nor kept", hooks)


def _announce(monitor: Monitor, problems: Mapping[int, str | None], fate: str, hooks: Hooks) -> None:
    for target, problem in problems.items():
        if problem:
            hooks.announce(f"The alert of {monitor.name} to alerts.{target} {fate}. {problem}")
