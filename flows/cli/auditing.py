"""What `run`, `backfill` and `demo` share: running jobs with or without Prefect, and showing how they end."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from dpw_tasks.engine.signals import unwinding_on_sigterm
from dpw_tasks.results import Result
from dpw_tasks.store import Store, StoreError
from flows.cli.costs import print_costs
from flows.cli.progress import Bars, progress_bars
from flows.jobs import Job, Outcome, Session, Watcher, run_job, run_side_by_side
from flows.orchestrate import server_is_configured
from flows.terminal.attention import Concerns, failure, print_attention
from flows.terminal.console import announce, announce_error, print_json
from flows.terminal.overview import print_overview, reasons_for_attention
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
    jobs: Sequence[Job],
    store: str | None,
    *,
    prefect: bool,
    as_json: bool,
    many: bool = False,
    prefect_home: Path | None = None,
) -> list[Outcome]:
    """Run the jobs and print their results and errors. Of `many`, an overview and what needs attention."""
    with unwinding_on_sigterm(), progress_bars(as_json) as bars, ExitStack() as stack:
        session = Session(store, _Terminal(bars, as_json))
        if prefect:
            from flows.orchestrate.connection import connected

            bars.show("Prefect", "connecting" if server_is_configured() else "starting a local server")
            stack.enter_context(connected(prefect_home))
            from flows.orchestrate.audits import run_in_prefect

            bars.hide("Prefect")
            outcomes = run_in_prefect(jobs, session)
            bars.show("Prefect", "finishing")
        else:
            outcomes = run_side_by_side(jobs, session, lambda job: run_job(job, session))

    if not (as_json or many):
        print_results([result for outcome in outcomes for result in outcome.results])
    for outcome in outcomes:
        if outcome.error:
            announce_error(outcome.error, outcome.job.config if many else None)
        elif not outcome.results:
            announce(f"{outcome.job.config} has no complete window to audit yet.")
    if many and not as_json:
        if results := [outcome.results for outcome in outcomes if outcome.results]:
            print_overview(results)
        print_attention(_concerns(outcomes, store))
    return outcomes


def _concerns(outcomes: Sequence[Outcome], store_url: str | None) -> Concerns:
    standing = {}
    if names := [outcome.results[0].monitor for outcome in outcomes if outcome.results]:
        with suppress(StoreError), Store.open(store_url) as store:  # its loss must not hide the results
            standing = {name: store.standing_drift(name) for name in names}
    concerns = []
    for outcome in outcomes:
        name, reasons = str(outcome.job.config), [failure(outcome.error)] if outcome.error else []
        if outcome.results:
            name = outcome.results[0].monitor
            reasons += reasons_for_attention(outcome.results, standing.get(name))
        concerns.append((name, reasons))
    return concerns


def audit_or_cost(
    jobs: Sequence[Job], store: str | None, *, many: bool, dry_run: bool, prefect: bool, as_json: bool
) -> int:
    """What `run` and `backfill` do with their jobs. Returns the exit code."""
    if dry_run:
        return print_costs(jobs, store, as_json, many)
    prefect = prefect or server_is_configured()
    return exit_code(audit(jobs, store, prefect=prefect, as_json=as_json, many=many))


def exit_code(outcomes: Sequence[Outcome]) -> int:
    """The lowest code that is not 0: a fault, then bad input, then drift, then the other statuses."""
    return min({code for outcome in outcomes for code in outcome.exit_codes} - {0}, default=0)
