"""What `stop_on_drift` decides by, with no need of Prefect."""

from collections.abc import Collection
from typing import Any

from dpw_tasks import engine
from dpw_tasks.config import Monitor
from dpw_tasks.engine import Hooks
from dpw_tasks.errors import InputError
from dpw_tasks.library.calls import Window, with_monitor
from dpw_tasks.library.monitors import Config, as_written
from dpw_tasks.results import Result, Status
from dpw_tasks.wording import window_name

UNTESTED = (Status.REFUSED, Status.INSUFFICIENT, Status.STALE)


def stopping_statuses(stop_on: Collection[str], allow: Collection[str]) -> frozenset[str]:
    stop_on, allow = ({given} if isinstance(given, str) else set(given) for given in (stop_on, allow))
    if not stop_on <= set(Status):
        raise InputError(f"stop_on may hold only {', '.join(Status)}.")
    if not allow <= set(UNTESTED):
        raise InputError(f"allow may hold only {', '.join(UNTESTED)}. For other statuses, use stop_on.")
    return frozenset(stop_on | set(UNTESTED) - allow)


def verdicts_on_load(
    hooks: Hooks,
    config: Config,
    window: Window | None,
    data: Any,
    store: str | None,
    stopping: frozenset[str],
) -> list[Result]:
    def run(monitor: Monitor, hooks: Hooks) -> list[Result]:
        return engine.audit_load(monitor, store, stopping, window=as_written(window), hooks=hooks)

    results = with_monitor(config, data, store, hooks, run)
    if stopping.isdisjoint(result.status for result in results):
        for result in results:
            if result.status in UNTESTED:
                hooks.announce(f"{window_name(result)} loads untested, since {result.status} is allowed.")
    return results
