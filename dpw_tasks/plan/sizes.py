"""The row counts that a plan is made for."""

from statistics import median_low

from dpw_tasks.config import Monitor
from dpw_tasks.engine.hooks import SILENT
from dpw_tasks.engine.planning import Request, make_plan
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store


def typical_rows(monitor: Monitor, store: Store) -> tuple[int, int | None]:
    """The median window, and its reference."""
    inputs = make_plan(monitor, store, Request(every_window=True), SILENT).inputs
    windows = inputs.windowed.windows
    candidates = inputs.auditable() or [index for index, window in enumerate(windows) if window.complete]
    if not candidates:
        raise InputError("There is no complete window to count rows in. Say how many to expect, with --rows.")
    rows, index = median_low((windows[index].rows, index) for index in candidates)
    return rows, None if monitor.reference.distribution else inputs.reference_rows(index) or rows
