"""What a run says when nobody is at the terminal: its log, and the failures that it cannot report itself."""

import threading
from contextlib import suppress
from datetime import timedelta

from dpw_tasks.config import Monitor
from dpw_tasks.engine import Hooks, report_failure
from dpw_tasks.engine.hooks import StoreOrUrl, opened
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.outputs.alert import Notice, send_now
from dpw_tasks.outputs.alert.notice import FAILED
from dpw_tasks.results import Result
from dpw_tasks.store import StoreError
from flows.jobs import Outcome
from flows.terminal.console import announce
from flows.terminal.results import log_result
from flows.watchdog import Watchdog

STORE_SECONDS, REPORT_SECONDS = 20, 60
KILLED = "The run's process was killed. Check its memory, and Prefect's page for the run."


def stalled(limit: timedelta, doing: str) -> InputError:
    return InputError(
        f"The run made no progress for {limit.total_seconds():,.0f} seconds (step: {doing}), and was "
        "stopped. Look for a locked table, a slow source or another run of this monitor, or raise "
        "schedule.time_limit."
    )


def tell_failure(monitor: Monitor, store: StoreOrUrl, error: InputError | Fault) -> None:
    """A store that hangs may be why the run did, so the alert waits for it only so long."""
    announce(f"{monitor.name} failed: {error}", "red")
    hooks, answered = Hooks(announce=announce), threading.Event()

    def report() -> None:
        with suppress(StoreError), opened(store, hooks) as ready, ready.writing():
            pass
        answered.set()
        report_failure(monitor, store, error, hooks=hooks)

    reporter = threading.Thread(target=report, name="failure", daemon=True)
    reporter.start()
    if answered.wait(STORE_SECONDS):
        reporter.join(REPORT_SECONDS)
    else:
        send_now(monitor, Notice(status=FAILED, details=(str(error), "The store does not answer.")))


class Log(Watchdog):
    outcome: Outcome | None = None

    def announce(self, text: str) -> None:
        announce(text)

    def result(self, result: Result) -> None:
        self.progress(result.monitor, "after a result")
        log_result(result)

    def ended(self, outcome: Outcome) -> None:
        self.outcome = outcome
        if outcome.error:
            announce(f"{outcome.job.config} failed: {outcome.error}", "red")
