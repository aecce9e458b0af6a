"""The steps of `dpw_tasks.engine`, as Prefect tasks.

Prefect stores states, logs and pickled exceptions. So a task is given its work and returns nothing, and every
error that Prefect sees is a new, safe one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from dpw_tasks.errors import Fault, safe_error

# Stated, since Prefect's defaults can be set from outside. A cache key would be a hash of the rows.
KEEPING_NOTHING: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, "log_prints": False}

# Seconds before each further try. No other step is retried: nobody would have paid for a second draw.
RETRY_DELAYS: dict[str, list[float]] = {"read": [1, 4], "validate": [1], "alert": [2]}
_DESCRIPTIONS = {
    "read": "Find the files or open the query, and read the columns' names and types.",
    "validate": "Check the schema, and place the rows in windows.",
    "count": "Count a window's rows in bins. The counts stay in the process.",
    "charge": "Charge the ledger, before any noise is drawn.",
    "draw": "Draw the noise, once.",
    "record": "Store the result with its alerts.",
    "alert": "Send the alerts that wait.",
}


class _Work:
    """Prefect looks inside containers and dataclasses, but not inside this."""

    def __init__(self, label: str, work: Callable[[], None]) -> None:
        self.label, self._work = label, work
        self.error: BaseException | None = None

    def attempt(self) -> None:
        self.error = None
        try:
            return self._work()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a polars panic is not an Exception
            self.error = error
        raise safe_error(self.error)


@cache
def step_task(name: str) -> Task[[_Work], None]:
    delays = RETRY_DELAYS.get(name, [])

    @task(
        name=name,
        description=_DESCRIPTIONS.get(name),
        task_run_name="{work.label}",
        retries=len(delays),
        retry_delay_seconds=delays or 0,
        **KEEPING_NOTHING,
    )
    def step(work: _Work) -> None:
        work.attempt()

    step.task_key = f"dpw-{name}"  # by default a hash of the function, which the steps share
    return step


def run_as_task(name: str, window: str | None, work: Callable[[], None]) -> None:
    """For `Hooks.step`. The step's own error goes back to the caller, and Prefect gets a safe copy."""
    held = _Work(f"{name} {window or ''}".strip(), work)
    state = step_task(name)(held, return_state=True)
    if held.error:
        raise held.error
    if not state.is_completed():
        raise Fault(f"Prefect ended the step {name} as {state.name}.")
