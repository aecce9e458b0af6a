"""The row counts that a plan is made for."""

from statistics import median_low

from dpw_tasks.config import Monitor
from dpw_tasks.engine.hooks import SILENT
from dpw_tasks.engine.inputs import open_inputs
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store


def typical_rows(monitor: Monitor, store: Store) -> tuple[int, int | None]:
    """The median window, and its reference."""
    inputs = open_inputs(monitor, store, SILENT)
    windows = inputs.windowed.windows
    candidates = [index for index in inputs.auditable() if index not in inputs.series.strays]
    candidates = candidates or [index for index, window in enumerate(windows) if window.complete]
    if not candidates:
        raise InputError("There is no complete window to count rows in. Say how many to expect, with --rows.")
    rows, index = median_low((windows[index].rows, index) for index in candidates)
    reference_rows = inputs.reference.rows_for(index)
    return rows, rows if reference_rows == 0 else reference_rows
