"""The loop of `dpw serve`: start the runs that are due, one a monitor, and see each to its end."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from multiprocessing.connection import wait
from pathlib import Path
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, OrchestrationResult, SetStateStatus
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.states import Cancelled, Completed, Crashed, Failed, Pending, State

from dpw_tasks.config import Monitor
from dpw_tasks.errors import Fault, safe_error
from dpw_tasks.store import Store
from flows.orchestrate.connection import LocalServer, impatient_client
from flows.orchestrate.schedules import cancel_unless_for, deploy
from flows.serving.housekeeping import Housekeeping, await_last_words
from flows.serving.runs import Report, Run, starting_runs
from flows.serving.server_watch import ServerWatch
from flows.terminal.console import announce
from flows.unattended import KILLED, stalled

POLL_SECONDS = 4
PAGE = 200  # the most that Prefect lists at once
RUNS_AT_ONCE = 5
# A run with no progress for this long is waiting on something, and gives its place to another.
WAITING = timedelta(seconds=20)
_NO_ANSWER = (httpx.HTTPError, PrefectException, OSError, RuntimeError, ValueError)


@dataclass
class _Served:
    housekeeping: Housekeeping
    deployment: UUID
    limit: timedelta
    paused: bool = False
    claiming: UUID | None = None
    run: Run | None = None
    started_at: float = 0.0
    stopped_as: State | None = None  # why the run was asked to stop


class Supervisor:
    def __init__(
        self,
        monitors: Mapping[Path, Monitor],
        store: Store,
        server: LocalServer | None,
        beats: Sequence[Callable[[], None]] = (),
    ) -> None:
        """`beats` are called each time that Prefect has been asked for work, and has answered."""
        self._served = [
            _Served(Housekeeping(config, monitor, store), deploy(config, monitor), monitor.schedule.limit)
            for config, monitor in monitors.items()
            if monitor.schedule
        ]
        self._server, self._beats = ServerWatch(server), beats
        self._last_states: dict[UUID, State] = {}  # for Prefect, of runs that may not have sent their own

    def serve(self) -> None:
        """Until KeyboardInterrupt or `ServerLost`. No process that it started is left."""
        ended = threading.Event()
        with starting_runs(), impatient_client() as client:
            try:
                for served in self._served:
                    served.housekeeping.keep(ended)
                while True:
                    self._server.check()
                    self._poll(client)
                    self._watch_runs(POLL_SECONDS)
            except Exception as error:
                for served in self._served:
                    served.housekeeping.failed(safe_error(error))
                raise
            finally:
                ended.set()
                self._shut_down(client)

    def _poll(self, client: SyncPrefectClient) -> None:
        try:
            self._check_deployments(client)
            self._send_last_states(client)
            self._stop_cancelled(client)
            self._settle_claims(client)
            self._start_due(client)
        except _NO_ANSWER:
            self._server.missed()
        else:
            self._server.answered()
            for beat in self._beats:
                beat()

    def _deployments(self, client: SyncPrefectClient) -> dict[UUID, DeploymentResponse]:
        keys = [served.deployment for served in self._served]
        return {
            deployment.id: deployment
            for start in range(0, len(keys), PAGE)
            for deployment in client.read_deployments(
                deployment_filter=DeploymentFilter(id={"any_": keys[start : start + PAGE]})
            )
        }

    def _check_deployments(self, client: SyncPrefectClient) -> None:
        """A server that has lost a deployment, or has it paused, answers well and schedules nothing."""
        deployments = self._deployments(client)
        for served in self._served:
            config, monitor = served.housekeeping.config, served.housekeeping.monitor
            if deployment := deployments.get(served.deployment):
                if deployment.paused and not served.paused:
                    announce(f"{monitor.name} is paused in Prefect, and waits to be resumed there.", "yellow")
                served.paused = deployment.paused
            elif monitor.schedule:
                announce(
                    f"Prefect no longer has the deployment of {monitor.name}. Making it again.", "yellow"
                )
                served.deployment = deploy(config, monitor)

    def _send_last_states(self, client: SyncPrefectClient) -> None:
        for key, state in list(self._last_states.items()):
            with suppress(ObjectNotFound):
                current = client.read_flow_run(key).state
                if not (current and current.is_final()) or current.is_crashed():
                    client.set_flow_run_state(key, state, force=True)
            del self._last_states[key]

    def _stop_cancelled(self, client: SyncPrefectClient) -> None:
        if running := {served.run.flow_run.id: served for served in self._served if served.run}:
            cancelled = {"type": {"any_": ["CANCELLING", "CANCELLED"]}}
            query = FlowRunFilter(id={"any_": list(running)}, state=cancelled)
            for flow_run in client.read_flow_runs(flow_run_filter=query):
                self._stop(running[flow_run.id], Cancelled(message="It was cancelled in Prefect."))

    def _start_due(self, client: SyncPrefectClient) -> None:
        """Of a monitor's due runs only the newest is kept, since it does the work of them all."""
        by_deployment = {served.deployment: served for served in self._served}
        newest: dict[UUID, FlowRun] = {}
        for due in client.get_scheduled_flow_runs_for_deployments(list(by_deployment), datetime.now(UTC)):
            flow_run = FlowRun.model_validate(due, from_attributes=True)
            assert flow_run.deployment_id
            if cancel_unless_for(by_deployment[flow_run.deployment_id].housekeeping.config, flow_run, client):
                continue
            if earlier := newest.get(flow_run.deployment_id):
                skipped: State = Cancelled(name="Skipped", message="A later run does its work.")
                client.set_flow_run_state(earlier.id, skipped, force=True)
            newest[flow_run.deployment_id] = flow_run
        # Those that have waited longest go first, so that none is passed over for ever.
        for served in sorted((by_deployment[key] for key in newest), key=lambda served: served.started_at):
            busy = sum(other.run is not None and other.run.idle < WAITING for other in self._served)
            if served.run is None and busy < RUNS_AT_ONCE:
                self._claim(client, served, newest[served.deployment])

    def _claim(self, client: SyncPrefectClient, served: _Served, flow_run: FlowRun) -> None:
        served.claiming = flow_run.id
        claim: OrchestrationResult = client.set_flow_run_state(flow_run.id, Pending())
        served.claiming = None
        if claim.status == SetStateStatus.ACCEPT:  # else another process has it
            self._start(served, flow_run.model_copy(update={"state": claim.state}))

    def _settle_claims(self, client: SyncPrefectClient) -> None:
        """A claim whose answer was lost may have held, and then Prefect never offers that run again."""
        for served in self._served:
            if served.claiming:
                with suppress(ObjectNotFound):
                    flow_run = client.read_flow_run(served.claiming)
                    if flow_run.state and flow_run.state.is_pending():
                        self._start(served, flow_run)
                served.claiming = None

    def _start(self, served: _Served, flow_run: FlowRun) -> None:
        if schedule := served.housekeeping.monitor.schedule:
            served.limit = schedule.limit
        served.started_at, served.stopped_as = time.monotonic(), None
        try:
            served.run = Run(flow_run)
        except (OSError, EOFError):
            error = Fault("The run's process could not be started. Check the machine's memory.")
            served.housekeeping.failed(error)
            self._last_states[flow_run.id] = Crashed(message=str(error))

    def _watch_runs(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            wait([served.run.pipe for served in self._served if served.run], min(left, 1))
            for served in self._served:
                if served.run:
                    self._watch(served, served.run)

    def _watch(self, served: _Served, run: Run) -> None:
        run.listen()
        if not run.alive:
            served.run = None
            self._last_states[run.flow_run.id] = self._conclude(served, run.report)
        elif run.idle > served.limit and not run.stopping:
            if run.report.ended:  # only Prefect's records are late
                run.stop()
            else:
                error = stalled(served.limit, run.report.doing)
                served.housekeeping.failed(error)
                self._stop(served, Failed(name="TimedOut", message=str(error)))

    def _conclude(self, served: _Served, report: Report) -> State:
        if report.ended:
            served.housekeeping.run_ended(report.error)
            return Failed(message=str(report.error)) if report.error else Completed()
        if served.stopped_as:
            return served.stopped_as
        served.housekeeping.failed(Fault(KILLED))
        return Crashed(message=KILLED)

    def _stop(self, served: _Served, state: State) -> None:
        if served.run:
            served.stopped_as = served.stopped_as or state
            served.run.stop()

    def _shut_down(self, client: SyncPrefectClient) -> None:
        for served in self._served:
            self._stop(served, Cancelled(message="`dpw serve` was stopped. The next run does its work."))
        while any(served.run for served in self._served):
            self._watch_runs(0.2)
        await_last_words(served.housekeeping for served in self._served)
        with suppress(*_NO_ANSWER):
            self._send_last_states(client)
            for deployment in self._deployments(client).values():
                if not deployment.work_pool_name:  # else it has been handed to a pool since
                    client.pause_deployment(deployment.id)
