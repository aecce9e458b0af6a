"""The Prefect flows. Their tasks are the steps of `dpw_tasks.engine`.

Prefect stores a flow's parameters and its pickled exceptions. So the parameters are a config's path and
public options, and every error that Prefect sees is a new, safe one.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

from prefect import Flow, State, flow
from prefect.client.schemas import FlowRun
from prefect.exceptions import Abort
from prefect.flow_engine import run_flow

from dpw_tasks.config import load_monitor
from dpw_tasks.engine.signals import unwinding_on_sigterm
from dpw_tasks.errors import Fault, InputError, describe_fault, safe_error
from dpw_tasks.prefect.publish import publish, slug
from dpw_tasks.prefect.steps import run_as_task
from dpw_tasks.wording import counted
from flows.jobs import Job, Outcome, Session, run_job, run_side_by_side
from flows.unattended import KILLED, Log, stalled, tell_failure


@dataclass(frozen=True)
class _Call:
    """What passes between a command and its flows, out of Prefect's sight."""

    session: Session
    outcomes: dict[Job, Outcome] = field(default_factory=dict)


_call: ContextVar[_Call] = ContextVar("call")

# Stated, since Prefect's defaults can be set from outside: a retry could draw noise twice on one charge.
_dpw_flow = partial(flow, retries=0, persist_result=False, log_prints=False)
# How Prefect words a run that was asked to stop, by SIGTERM or Ctrl-C.
_ASKED_TO_STOP = re.compile(r"aborted by|cancelled by|status code: (-15|-2|143|130)\b")


@_dpw_flow()
def dpw_audit(config: str, window: str | None = None, rerun: bool = False) -> None:
    """Audit one window of a monitor, by default the latest complete one."""
    _run(Job(Path(config), window=window, rerun=rerun))


@_dpw_flow()
def dpw_backfill(config: str) -> None:
    """Audit every complete window of a monitor."""
    _run(Job(Path(config), every_window=True))


@_dpw_flow()
def dpw_batch(configs: list[str]) -> None:
    """Backfill several monitors side by side. One that fails does not stop the others."""
    _run_batch([Job(Path(config), every_window=True) for config in configs])


def _alert_crash(flow: Flow, flow_run: FlowRun, state: State) -> None:
    """A run that was killed, say for its memory, cannot tell anyone. The worker that started it does."""
    if _ASKED_TO_STOP.search(state.message or "") or not os.environ.get("DPW_STORE"):
        return
    with suppress(InputError):  # a config that does not load names nobody to tell
        monitor = load_monitor(Path(flow_run.parameters["config"]))
        tell_failure(monitor, None, Fault(KILLED))


@_dpw_flow(on_crashed=[_alert_crash])
def dpw_monitor(config: str) -> None:
    """A scheduled run: audit every complete window that has not been audited."""
    # Prefect pickles this function by value, with the globals that it names, and `_call` cannot be pickled.
    _run_on_worker(Path(config))


@_dpw_flow(name=dpw_monitor.name)
def _served_monitor(config: str) -> None:
    """The same under `dpw serve`, which sees to its time limit and to a crash."""
    _run(scheduled_job(config))


def scheduled_job(config: str | Path) -> Job:
    return Job(Path(config), every_window=True, replay=False)


def _run_on_worker(config: Path) -> None:
    if not os.environ.get("DPW_STORE"):
        # On a worker, the default store could be new on every run, and the budget with it.
        raise InputError("Set DPW_STORE in the worker's environment. Nothing was spent.")
    log = Log()
    _call.set(_Call(Session(None, log)))
    with suppress(InputError):  # the job reports it
        monitor = load_monitor(config)
        if schedule := monitor.schedule:
            limit = schedule.limit

            def has_stalled() -> bool:
                if (overdue := log.idle > limit) and not log.outcome:
                    tell_failure(monitor, None, stalled(limit, log.doing))
                return overdue

            log.watch(has_stalled)
    try:
        _run(scheduled_job(config))
    finally:
        log.release()


def run_served(flow_run: FlowRun, session: Session) -> None:
    """Do a flow run that `dpw serve` has claimed. If Prefect cannot start it, the audit is done anyway."""
    call = _Call(session)
    _call.set(call)
    job = scheduled_job(flow_run.parameters["config"])
    try:
        state = cast(State, run_flow(_served_monitor, flow_run=flow_run, return_type="state"))
        called_off = state.is_cancelled() or state.is_cancelling()
    except Abort:
        called_off = True
    except Exception:
        called_off = False
        if job not in call.outcomes:
            run_job(job, session)
    if called_off and job not in call.outcomes:
        session.watcher.ended(Outcome(job))


def run_in_prefect(jobs: Sequence[Job], session: Session) -> list[Outcome]:
    """Run one job as a flow, or several backfills as a batch."""
    call = _Call(session)
    _call.set(call)
    if len(jobs) == 1:
        return [_as_flow(jobs[0])]
    state = dpw_batch([str(job.config) for job in jobs], return_state=True)
    return [call.outcomes.get(job) or _not_run(job, state.name) for job in jobs]


def _current_call() -> _Call:
    """A flow that is called from Python, and not by a command, logs its results and uses DPW_STORE."""
    return _call.get(None) or _Call(Session(None, Log()))


def _run_batch(jobs: Sequence[Job]) -> None:
    _call.set(call := _current_call())
    outcomes = run_side_by_side(jobs, call.session, _as_flow)
    if failed := [outcome.job.config.name for outcome in outcomes if outcome.error]:
        raise Fault(f"{counted(len(failed), 'monitor')} of {len(jobs)} failed: {', '.join(failed)}.")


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
    call = _current_call()
    with unwinding_on_sigterm():
        outcome = call.outcomes[job] = run_job(job, call.session, run_as_task)
    publish(outcome.results, call.session.watcher.announce)
    if outcome.error:
        raise safe_error(outcome.error)
