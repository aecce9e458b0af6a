"""`audit`, `backfill` and `history`."""

import logging
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Any, TypeVar

from dpw_tasks import engine
from dpw_tasks.errors import safe_error
from dpw_tasks.library.monitors import Config, as_written, monitor_of
from dpw_tasks.notebook import Results
from dpw_tasks.results import Result
from dpw_tasks.store import Store

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
Window = str | int | date

_log = logging.getLogger("dpw")
# Warnings, so that they are seen with no logging set up: "Opened a new store" may mean a forgotten budget.
_LOGGING = engine.Hooks(announce=lambda text: _log.warning("%s", text))


def audit(
    config: Config,
    *,
    window: Window | None = None,
    rerun: bool = False,
    data: Any = None,
    store: str | None = None,
) -> Result:
    """Audit one window, as `dpw run` does. One that was audited before is replayed, at no cost.

    Args:
        config: A monitor's YAML file, or a mapping with its keys.
        window: By default the latest complete one.
        rerun: Draw a new result for an audited window, and pay for it again.
        data: A polars or pandas frame, which stands for `data.path`.
        store: The store's URL. By default DPW_STORE, or else SQLite in your data folder.

    Raises:
        InputError: The config, the data or the store cannot be used. Nothing was spent on this window.
    """
    return audit_with(_LOGGING, config, window, rerun, data, store)


def audit_with(
    hooks: engine.Hooks, config: Config, window: Window | None, rerun: bool, data: Any, store: str | None
) -> Result:
    return _safely(
        lambda: engine.audit_window(
            monitor_of(config, data), store, window=as_written(window), rerun=rerun, hooks=hooks
        )
    )


def backfill(config: Config, *, data: Any = None, store: str | None = None) -> list[Result]:
    """Audit every complete window not yet audited, and replay the others, as `dpw backfill` does.

    The arguments are `audit`'s. If it raises, the results drawn before that are in the store.
    """
    return _safely(lambda: Results(engine.backfill(monitor_of(config, data), store, hooks=_LOGGING)))


def history(monitor: str | None = None, *, store: str | None = None) -> "pl.DataFrame":
    """The stored results, oldest first. It spends nothing."""
    import polars as pl

    with Store.open(store, _LOGGING.announce) as opened:
        return pl.DataFrame(
            [result.model_dump() for result in opened.history(monitor)], infer_schema_length=None
        )


def _safely(work: Callable[[], T]) -> T:
    """A new error is raised outside the `except`, so it has no context whose frames or text hold a cell."""
    try:
        return work()
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a polars panic is not an Exception
        safe = safe_error(error)
    raise safe
