"""One Prefect deployment for each monitor, run here or by a work pool."""

import asyncio
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from dpw_tasks.config import Monitor
from dpw_tasks.errors import InputError
from flows.orchestrate.audits import dpw_monitor
from flows.orchestrate.publish import literal, slug


def _deployment(config: Path, monitor: Monitor) -> dict[str, Any]:
    assert monitor.schedule
    return {
        "name": slug(monitor.name),
        "description": f"Audits the new windows of {literal(monitor.name)}.",
        "schedule": Cron(monitor.schedule.cron, timezone=monitor.schedule.timezone),
        "parameters": {"config": str(config)},
        "tags": ["dpw"],
        "version": version("dpw"),
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }


def serve_schedules(monitors: Mapping[Path, Monitor], ready: Callable[[], None]) -> None:
    """Run each monitor on its schedule, each run in a process of its own, until SIGTERM or Ctrl-C."""
    runner = Runner(name="dpw")
    with get_client(sync_client=True) as client:
        for config, monitor in monitors.items():
            deployment = cast(UUID, runner.add_flow(dpw_monitor, **_deployment(config, monitor)))
            # Pausing drops the runs that were missed while dpw was down. The next one does all their work,
            # and on data with no window each of them would be a charge.
            client.request("POST", "/deployments/{id}/pause_deployment", path_params={"id": deployment})
            client.request("POST", "/deployments/{id}/resume_deployment", path_params={"id": deployment})
    ready()
    asyncio.run(runner.start())


def deploy_to_pool(monitors: Mapping[Path, Monitor], work_pool: str) -> list[str]:
    """Leave the schedules to a work pool's workers. Returns the deployments' names."""
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(work_pool)
        except ObjectNotFound:
            raise InputError(
                f"The Prefect server has no work pool named {work_pool}. Create it first."
            ) from None
    names = []
    for config, monitor in monitors.items():
        deployment = RunnerDeployment.from_flow(
            dpw_monitor, work_pool_name=work_pool, **_deployment(config, monitor)
        )
        deployment.apply()
        names.append(deployment.full_name)
    return names
