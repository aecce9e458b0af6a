"""A task for the user's own flow, which stops a load unless all of its rows were tested, and passed."""

from collections.abc import Collection
from typing import Any

from prefect import get_run_logger, task

from dpw_tasks.engine import Hooks
from dpw_tasks.library.calls import Window
from dpw_tasks.library.gate import stopping_statuses, verdicts_on_load
from dpw_tasks.library.monitors import Config
from dpw_tasks.outputs.alert.message import one_line
from dpw_tasks.outputs.notebook import ShownResult
from dpw_tasks.prefect.publish import publish
from dpw_tasks.prefect.steps import KEEPING_NOTHING, run_as_task
from dpw_tasks.results import Result
from dpw_tasks.wording import findings, window_name


class LoadStopped(Exception):
    """The audit gave a status that stops the load. Its `result` holds released values alone."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        heading = f"{result.monitor}, {window_name(result)}: {result.status}."
        return one_line(" ".join([heading, *findings(result), *result.notes]))


@task(retries=0, **KEEPING_NOTHING)
def stop_on_drift(
    config: Config,
    *,
    window: Window | None = None,
    data: Any = None,
    store: str | None = None,
    stop_on: Collection[str] = ("drift", "invalid"),
    allow: Collection[str] = (),
) -> Result:
    """Test every row of `data`, or else of the monitor's table, and raise `LoadStopped` unless all pass.

    Args:
        window: The window whose result is returned, by default the last. Without `data`, only it is tested.
        data: A frame. It is never replayed, so each call charges its rows `test.epsilon`.
        stop_on: The verdicts that stop the load.
        allow: Those of `refused`, `insufficient` and `stale` under which rows may load untested.
    """
    stopping, logger = stopping_statuses(stop_on, allow), get_run_logger()

    def announce(text: str) -> None:
        logger.warning("%s", one_line(text))

    results = verdicts_on_load(
        Hooks(step=run_as_task, announce=announce), config, window, data, store, stopping
    )
    publish(results, announce)
    for result in results:
        if result.status in stopping:
            raise LoadStopped(ShownResult.of(result))
    return ShownResult.of(results[-1])
