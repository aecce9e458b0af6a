"""Run monitors' audits, side by side where they can be. Nothing here needs Prefect."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path

from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.engine import Hooks, audit_latest, backfill
from dpw_tasks.errors import Fault, InputError, safe_error
from dpw_tasks.library.bad_config import note_bad_config
from dpw_tasks.results import Result

# One monitor's pass already uses every core. A few at once hide each other's waits.
MONITORS_AT_ONCE = 4
# Once a window is charged, stopping before it is recorded would waste the charge.
STEPS_AFTER_CHARGE = ("draw", "record", "alert")

StepRunner = Callable[[str, str | None, Callable[[], None]], None]


@dataclass(frozen=True)
class Job:
    """What is asked of one monitor: one window, or every window."""

    config: Path
    every_window: bool = False
    window: str | None = None
    rerun: bool = False
    replay: bool = True


@dataclass
class Outcome:
    """All that a job produced. Results drawn before an error stand."""

    job: Job
    results: list[Result] = field(default_factory=list)
    error: InputError | Fault | None = None

    @property
    def exit_codes(self) -> set[int]:
        codes = {result.status.exit_code for result in self.results}
        if self.error:
            codes.add(2 if isinstance(self.error, InputError) else 1)
        return codes


class Watcher:
    """Told how jobs are going, from the threads that run them."""

    def announce(self, text: str) -> None:
        """Something that the user should know, such as a new store."""

    def progress(self, monitor: str, doing: str, done: int = 0, total: int | None = None) -> None:
        """What a monitor is busy with."""

    def result(self, result: Result) -> None:
        """A result, once it is in the store."""

    def finished(self, monitor: str) -> None:
        """The monitor has nothing more to do."""

    def ended(self, outcome: Outcome) -> None:
        """A job is over, even one whose config did not load. Its alerts have been tried."""


@dataclass(frozen=True)
class Session:
    """What jobs share. The store's URL is a secret, so this is never a Prefect parameter."""

    store: str | None = field(repr=False)
    watcher: Watcher
    stopping: threading.Event = field(default_factory=threading.Event)
    monitors: list[Monitor] = field(default_factory=list, repr=False)  # those of its jobs that load


def run_job(job: Job, session: Session, run_step: StepRunner = lambda name, window, work: work()) -> Outcome:
    """An error ends this job alone, and is returned in a form that is safe to show."""
    outcome, monitor = Outcome(job), None
    try:
        monitor = load_monitor(job.config)
        hooks = _hooks(monitor, session, run_step, outcome)
        results: Iterable[Result]
        if job.every_window:
            results = backfill(monitor, session.store, replay=job.replay, hooks=hooks)
        else:
            results = audit_latest(monitor, session.store, window=job.window, rerun=job.rerun, hooks=hooks)
        for result in results:
            outcome.results.append(result)
            session.watcher.result(result)
    except (KeyboardInterrupt, SystemExit, BrokenPipeError):
        raise
    except BaseException as error:  # a polars panic is not an Exception
        outcome.error = safe_error(error)
        if monitor is None and isinstance(error, InputError):
            note_bad_config(job.config, session.store, error)
    if monitor:
        session.watcher.finished(monitor.name)
    session.watcher.ended(outcome)
    return outcome


def _hooks(monitor: Monitor, session: Session, run_step: StepRunner, outcome: Outcome) -> Hooks:
    planned = 0

    def plan(results: int) -> None:
        nonlocal planned
        planned = results

    def stop_if_asked() -> None:
        if session.stopping.is_set():
            raise KeyboardInterrupt

    def step(name: str, window: str | None, work: Callable[[], None]) -> None:
        if name not in STEPS_AFTER_CHARGE:
            stop_if_asked()
        doing = f"{name} {window}" if window else name
        session.watcher.progress(monitor.name, doing, len(outcome.results), planned if planned > 1 else None)
        run_step(name, window, work)

    def progress(rows_read: int, rows: int) -> None:
        stop_if_asked()
        session.watcher.progress(monitor.name, "counting rows", rows_read, rows)

    announce, file = session.watcher.announce, outcome.job.config
    return Hooks(
        step=step,
        announce=announce,
        planned=plan,
        progress=progress,
        config_file=file,
        peers=session.monitors,
    )


def run_side_by_side(jobs: Sequence[Job], session: Session, run: Callable[[Job], Outcome]) -> list[Outcome]:
    """The jobs' outcomes, in their order.

    Monitors that share a budget take turns, so that when it runs short the order given decides who is
    refused, and not a race.
    """
    queues: dict[str | None, list[Job]] = {}
    for job in jobs:
        monitor = monitor_of(job)
        session.monitors.extend([monitor] if monitor else [])
        queues.setdefault(monitor.dataset if monitor else None, []).append(job)
    if len(queues) <= 1:
        return [run(job) for job in jobs]

    def run_queue(queue: list[Job]) -> dict[Job, Outcome]:
        return {job: run(job) for job in queue if not session.stopping.is_set()}

    with ThreadPoolExecutor(MONITORS_AT_ONCE) as pool:
        try:
            # The copied context makes a thread's Prefect runs children of the caller's.
            futures = [pool.submit(copy_context().run, run_queue, queue) for queue in queues.values()]
            outcomes = {job: outcome for future in futures for job, outcome in future.result().items()}
        except BaseException:
            session.stopping.set()
            raise
    return [outcomes[job] for job in jobs]


def monitor_of(job: Job) -> Monitor | None:
    try:
        return load_monitor(job.config)
    except InputError:
        return None  # the job reports it
