"""A task for the user's own flow, which stops a load when the data has drifted."""

from collections.abc import Collection
from typing import Any

from prefect import get_run_logger, task

from dpw_tasks.engine import Hooks
from dpw_tasks.errors import InputError
from dpw_tasks.library.calls import Window, audit_with
from dpw_tasks.library.monitors import Config
from dpw_tasks.outputs.alert.message import one_line
from dpw_tasks.prefect.publish import publish
from dpw_tasks.prefect.steps import KEEPING_NOTHING, run_as_task
from dpw_tasks.results import Result, Status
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
) -> Result:
    """Audit one window as `dpw_tasks.audit` does, and raise `LoadStopped` if its status is in `stop_on`.

    When the flow is run again, the window is replayed at no cost, and stops the load again.
    """
    stopping = {stop_on} if isinstance(stop_on, str) else set(stop_on)
    if not stopping <= set(Status):
        raise InputError(f"stop_on may hold only {', '.join(Status)}.")
    logger = get_run_logger()

    def announce(text: str) -> None:
        logger.warning("%s", one_line(text))

    result = audit_with(Hooks(step=run_as_task, announce=announce), config, window, False, data, store)
    publish([result], announce)
    if result.status in stopping:
        raise LoadStopped(result)
    if result.status not in (Status.OK, Status.DRIFT):
        announce(f"The load goes ahead untested, since stop_on does not hold {result.status}.")
    return result
