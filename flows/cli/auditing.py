"""What `run`, `backfill` and `demo` share: running jobs with or without Prefect, and showing how they end."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from dpw_tasks.engine.signals import unwinding_on_sigterm
from dpw_tasks.results import Result
from flows.cli.progress import Bars, progress_bars
from flows.jobs import Job, Outcome, Session, Watcher, run_job, run_side_by_side
from flows.orchestrate import server_is_configured
from flows.terminal.console import announce, announce_error, print_json
from flows.terminal.results import print_results


class _Terminal(Watcher):
    def __init__(self, bars: Bars, as_json: bool) -> None:
        self._bars, self._as_json = bars, as_json

    def announce(self, text: str) -> None:
        announce(text, "cyan")

    def progress(self, monitor: str, doing: str, done: int = 0, total: int | None = None) -> None:
        self._bars.show(monitor, doing, done, total)

    def result(self, result: Result) -> None:
        if self._as_json:
            print_json(result)

    def finished(self, monitor: str) -> None:
        self._bars.hide(monitor)


def audit(
    jobs: Sequence[Job], store: str | None, *, prefect: bool, as_json: bool, prefect_home: Path | None = None
) -> list[Outcome]:
    """Run the jobs and print their results, then their errors."""
    with unwinding_on_sigterm(), progress_bars(as_json) as bars, ExitStack() as stack:
        session = Session(store, _Terminal(bars, as_json))
        if prefect or server_is_configured():
            from flows.orchestrate.connection import connected

            bars.show("Prefect", "connecting" if server_is_configured() else "starting a local server")
            stack.enter_context(connected(prefect_home))
            from flows.orchestrate.audits import run_in_prefect

            bars.hide("Prefect")
            outcomes = run_in_prefect(jobs, session)
            bars.show("Prefect", "finishing")
        else:
            outcomes = run_side_by_side(jobs, session, lambda job: run_job(job, session))

    if not as_json:
        print_results([result for outcome in outcomes for result in outcome.results])
    for outcome in outcomes:
        if outcome.error:
            announce_error(outcome.error, outcome.job.config if len(jobs) > 1 else None)
        elif not outcome.results:
            announce(f"{outcome.job.config} has no complete window to audit yet.")
    return outcomes


def exit_code(outcomes: Sequence[Outcome]) -> int:
    """The lowest code that is not 0: a fault, then bad input, then drift, then the other statuses."""
    return min({code for outcome in outcomes for code in outcome.exit_codes} - {0}, default=0)
