"""One Prefect deployment for each monitor, run by `dpw serve` or by a work pool."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.states import Cancelled, State
from prefect.types.entrypoint import EntrypointType

from dpw_tasks.config import Monitor
from dpw_tasks.errors import InputError
from dpw_tasks.prefect.publish import literal, slug
from flows.orchestrate.audits import dpw_monitor

# Not `flows...`, which in a worker's folder may be the user's own package.
ENTRYPOINT = "dpw_launcher.dpw_monitor"


def deploy(config: Path, monitor: Monitor, **options: Any) -> UUID:
    """Create or update the monitor's deployment, and start its schedule from now."""
    assert monitor.schedule
    deployment = RunnerDeployment.from_flow(
        dpw_monitor,
        name=slug(monitor.name),
        description=f"Audits the new windows of {literal(monitor.name)}.",
        schedule=Cron(monitor.schedule.cron, timezone=monitor.schedule.timezone),
        parameters={"config": str(config)},
        tags=["dpw"],
        version=version("dpw"),
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )
    deployment.entrypoint = ENTRYPOINT
    if not deployment.work_pool_name:  # assigning these takes it away from a pool that had it
        deployment.work_pool_name = deployment.work_queue_name = None
    with get_client(sync_client=True) as client:
        with suppress(ObjectNotFound):  # its image, env and the like are the user's to set
            earlier = client.read_deployment_by_name(deployment.full_name)
            deployment.job_variables = earlier.job_variables or {}
            if deployment.work_pool_name and deployment.work_pool_name == earlier.work_pool_name:
                deployment.work_queue_name = earlier.work_queue_name
        key = cast(UUID, deployment.apply())
        # Pausing drops the runs that were missed while dpw was down. The next one does all their work, and on
        # data with no window each of them would be a charge.
        client.pause_deployment(key)
        waiting = FlowRunFilter(deployment_id={"any_": [key]}, state={"type": {"any_": ["SCHEDULED"]}})
        for flow_run in client.read_flow_runs(flow_run_filter=waiting):
            cancel_unless_for(config, flow_run, client)
        client.resume_deployment(key)
    return key


def cancel_unless_for(config: Path, flow_run: FlowRun, client: SyncPrefectClient) -> bool:
    """Returns whether it was cancelled. A run keeps the path that its deployment had when it was made."""
    if flow_run.parameters.get("config") == str(config):
        return False
    cancelled: State = Cancelled(message=f"This deployment audits {config}, and the run names another file.")
    client.set_flow_run_state(flow_run.id, cancelled, force=True)
    return True


def deploy_to_pool(monitors: Mapping[Path, Monitor], work_pool: str) -> list[str]:
    """Leave the schedules to a work pool's workers. Returns the deployments' names."""
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(work_pool)
        except ObjectNotFound:
            raise InputError(
                f"The Prefect server has no work pool named {work_pool}. Create it first."
            ) from None
    one_at_a_time = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    for config, monitor in monitors.items():
        deploy(config, monitor, work_pool_name=work_pool, concurrency_limit=one_at_a_time)
    return [f"{dpw_monitor.name}/{slug(monitor.name)}" for monitor in monitors.values()]
