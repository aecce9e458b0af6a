"""`audit`, `backfill`, `link` and `history`."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dpw_tasks import engine
from dpw_tasks.config import Monitor
from dpw_tasks.engine import Hooks
from dpw_tasks.errors import InputError, safe_error
from dpw_tasks.library.bad_config import note_bad_config
from dpw_tasks.library.monitors import Config, as_written, monitor_of
from dpw_tasks.outputs.notebook import Results, ShownResult
from dpw_tasks.results import Result
from dpw_tasks.store import Store

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
Window = str | int | date

_log = logging.getLogger("dpw")
# Warnings, so that they are seen with no logging set up: "Opened a new store" may mean a forgotten budget.
_LOGGING = Hooks(announce=lambda text: _log.warning("%s", text))


def audit(
    config: Config,
    *,
    window: Window | None = None,
    rerun: bool = False,
    data: Any = None,
    store: str | None = None,
) -> Result:
    """Audit one window, as `dpw run` does. A table's audited window is replayed, at no cost.

    Args:
        config: A monitor's YAML file, or a mapping with its keys.
        window: By default the latest complete one.
        rerun: Draw a new result for an audited window, and pay for it again.
        data: A polars or pandas frame, which stands for `data.path`. Each call on a frame is a new charge.
        store: The store's URL. By default DPW_STORE, or else SQLite in your data folder.

    Raises:
        InputError: The config, the data or the store cannot be used. Nothing was spent on this window.
    """

    def run(monitor: Monitor, hooks: Hooks) -> Result:
        return ShownResult.of(
            engine.audit_window(monitor, store, window=as_written(window), rerun=rerun, hooks=hooks)
        )

    return with_monitor(config, data, store, _LOGGING, run)


def backfill(config: Config, *, data: Any = None, store: str | None = None) -> list[Result]:
    """Audit every complete window not yet audited, and replay the others, as `dpw backfill` does.

    The arguments are `audit`'s. If it raises, the results drawn before that are in the store.
    """

    def run(monitor: Monitor, hooks: Hooks) -> Results:
        return Results(map(ShownResult.of, engine.backfill(monitor, store, hooks=hooks)))

    return with_monitor(config, data, store, _LOGGING, run)


def link(config: Config, *, reason: str, data: Any = None, store: str | None = None) -> None:
    """Declare that the table is one that its dataset was charged for, as `dpw budget link` does."""

    def run(monitor: Monitor, hooks: Hooks) -> str:
        return engine.link_source(monitor, store, reason, hooks=hooks)

    with_monitor(config, data, store, _LOGGING, run)


def history(
    monitor: str | None = None, *, readings: bool = False, store: str | None = None
) -> "pl.DataFrame":
    """The stored results, oldest first, with the columns of `dpw history --csv`. It spends nothing.

    With `readings` there is a row for each column of each window, as with `dpw history --readings`.
    """
    from dpw_tasks.library.frames import readings_frame, results_frame

    with Store.open(store, _LOGGING.announce) as opened:
        known = [state.name for state in opened.monitors()]
        if known and monitor is not None and monitor not in known:
            raise InputError(f"The store has no monitor named {monitor}. It has: {', '.join(known)}.")
        columns, results = opened.columns(monitor), opened.results(monitor)
        return readings_frame(results) if readings else results_frame(results, columns)


def with_monitor(
    config: Config, data: Any, store: str | None, hooks: Hooks, run: Callable[[Monitor, Hooks], T]
) -> T:
    """A new error is raised outside the `except`, so it has no context whose frames or text hold a cell."""
    file = Path(config).expanduser() if isinstance(config, str | os.PathLike) else None
    monitor = None
    try:
        monitor = monitor_of(config, data)
        return run(monitor, replace(hooks, config_file=file))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a polars panic is not an Exception
        safe = safe_error(error)
    if file and monitor is None and isinstance(safe, InputError):
        note_bad_config(file, store, safe)
    raise safe
