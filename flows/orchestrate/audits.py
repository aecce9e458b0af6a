"""The Prefect flows. Their tasks are the steps of `dpw_tasks.engine`.

Prefect stores parameters, states and pickled exceptions. So a flow's parameters are a config's path and
public options, a task takes and returns nothing, and every error that Prefect sees is a new, safe one.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from prefect import Flow, State, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import FlowRun

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import report_failure
from dpw_tasks.engine.signals import unwinding_on_sigterm
from dpw_tasks.errors import Fault, InputError, describe_fault, safe_error
from dpw_tasks.results import Result
from dpw_tasks.wording import counted, findings, window_name
from flows.jobs import Job, Outcome, Session, Watcher, run_job, run_side_by_side
from flows.orchestrate.publish import publish, slug
from flows.terminal.console import announce, plain
from flows.terminal.results import log_result


@dataclass(frozen=True)
class _Call:
    """What passes between a command and its flows, out of Prefect's sight."""

    session: Session
    outcomes: dict[Job, Outcome] = field(default_factory=dict)


_call: ContextVar[_Call] = ContextVar("call")

# Stated, since Prefect's defaults can be set from outside: a retry could draw noise twice on one charge.
_dpw_flow = flow(retries=0, persist_result=False, log_prints=False)


@_dpw_flow
def dpw_audit(config: str, window: str | None = None, rerun: bool = False) -> None:
    """Audit one window of a monitor, by default the latest complete one."""
    _run(Job(Path(config), window=window, rerun=rerun))


@_dpw_flow
def dpw_backfill(config: str) -> None:
    """Audit every complete window of a monitor."""
    _run(Job(Path(config), every_window=True))


@_dpw_flow
def dpw_batch(configs: list[str]) -> None:
    """Backfill several monitors side by side. One that fails does not stop the others."""
    jobs = [Job(Path(config), every_window=True) for config in configs]
    outcomes = run_side_by_side(jobs, _call.get().session, _as_flow)
    if failed := [outcome.job.config.name for outcome in outcomes if outcome.error]:
        raise Fault(f"{counted(len(failed), 'monitor')} of {len(jobs)} failed: {', '.join(failed)}.")


def _alert_crash(flow: Flow, flow_run: FlowRun, state: State) -> None:
    """A run that was killed, say for its memory, cannot tell anyone. The process that started it does."""
    config = flow_run.parameters["config"]
    error = Fault("The run's process was killed. Check its memory, and Prefect's page for the run.")
    announce(f"{config} failed: {error}", "red")
    with suppress(InputError):  # a config that does not load names nobody to tell
        if os.environ.get("DPW_STORE"):
            report_failure(load_monitor(Path(config)), None, error)


@flow(retries=0, persist_result=False, log_prints=False, on_crashed=[_alert_crash])
def dpw_monitor(config: str) -> None:
    """A scheduled run: audit every complete window that has not been audited."""
    # Prefect pickles this function by value, with the globals that it names, and `_call` cannot be pickled.
    _run_scheduled(config)


def _run_scheduled(config: str) -> None:
    if not os.environ.get("DPW_STORE"):
        # On a worker, the default store could be new on every run, and the budget with it.
        raise InputError("Set DPW_STORE in the worker's environment. Nothing was spent.")
    _call.set(_Call(Session(None, _Log())))
    try:
        _run(Job(Path(config), every_window=True, replay=False))
    except (InputError, Fault) as error:
        announce(f"{config} failed: {error}", "red")
        raise


class _Log(Watcher):
    def announce(self, text: str) -> None:
        announce(text)
        get_run_logger().info("%s", plain(text))

    def result(self, result: Result) -> None:
        log_result(result)


def run_in_prefect(jobs: Sequence[Job], session: Session) -> list[Outcome]:
    """Run one job as a flow, or several backfills as a batch."""
    call = _Call(session)
    _call.set(call)
    if len(jobs) == 1:
        return [_as_flow(jobs[0])]
    state = dpw_batch([str(job.config) for job in jobs], return_state=True)
    return [call.outcomes.get(job) or _not_run(job, state.name) for job in jobs]


def _as_flow(job: Job) -> Outcome:
    name, config = slug(job.config.stem), str(job.config)
    try:
        if job.every_window:
            state = dpw_backfill.with_options(flow_run_name=name)(config, return_state=True)
        else:
            state = dpw_audit.with_options(flow_run_name=name)(
                config, job.window, job.rerun, return_state=True
            )
    except Exception as error:  # the server has gone; what is in the store stands
        outcome = _call.get().outcomes.setdefault(job, Outcome(job))
        outcome.error = outcome.error or Fault(f"Prefect failed: {describe_fault(error)}")
        return outcome
    return _call.get().outcomes.get(job) or _not_run(job, state.name)


def _not_run(job: Job, state: str | None) -> Outcome:
    return Outcome(job, error=Fault(f"Prefect ended the flow as {state} before this monitor was audited."))


def _run(job: Job) -> None:
    call = _call.get()
    with unwinding_on_sigterm():
        outcome = call.outcomes[job] = run_job(job, call.session, _as_task, _publish)
    if outcome.error:
        raise safe_error(outcome.error)


def _as_task(name: str, window: str | None, work: Callable[[], None]) -> None:
    """Run a step as a task. Its own error goes back to the caller, and Prefect gets a safe copy."""
    errors: list[BaseException] = []

    @task(
        name=name,
        # Prefect reads a run's name as a format string.
        task_run_name=f"{name} {window or ''}".strip().replace("{", "{{").replace("}", "}}"),
        retries=0,
        cache_policy=NO_CACHE,
        persist_result=False,
        log_prints=False,
    )
    def step() -> None:
        try:
            return work()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a polars panic is not an Exception
            errors.append(error)
        raise safe_error(errors[0])

    state = step(return_state=True)
    if errors:
        raise errors[0]
    if not state.is_completed():
        raise Fault(f"Prefect ended the step {name} as {state.name}.")


def _publish(result: Result) -> None:
    logger = get_run_logger()
    words = " ".join([f"{window_name(result)}: {result.status}.", *findings(result), *result.notes])
    logger.info("%s", plain(words))
    try:
        publish(result)
    except Exception as error:  # the result is stored, and its alert must still go out
        _call.get().session.watcher.announce(f"Prefect did not take an artifact: {describe_fault(error)}")
