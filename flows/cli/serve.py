"""`dpw serve`."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dpw_tasks.errors import InputError
from flows.cli.options import ConfigsArgument, MetricsHostOption, StoreOption, config_files, names_many
from flows.orchestrate import server_is_configured
from flows.serving.heartbeat import HealthCheck, Heartbeat
from flows.terminal.attention import Concerns, failure, print_attention
from flows.terminal.console import announce, announce_error, new_table, out, plain, say

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor
    from flows.orchestrate.connection import LocalServer


def serve(
    configs: ConfigsArgument,
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65535,
            show_default=False,
            help="The local Prefect server's port. By default a free one.",
        ),
    ] = 0,
    work_pool: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Hand the schedules to this Prefect work pool, and exit."),
    ] = None,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Serve Prometheus metrics on this port."),
    ] = None,
    metrics_host: MetricsHostOption = "127.0.0.1",
    heartbeat_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="DPW_HEARTBEAT_URL",
            help="Call this URL every minute, so that an outside service notices when dpw is gone.",
        ),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Run the monitors on their schedules, until SIGTERM or Ctrl-C.

    Each run audits every complete window not yet audited. dpw uses the Prefect server at PREFECT_API_URL,
    or else starts one on loopback.

    Example: dpw serve monitors/ --port 4200
    """
    from dpw_tasks.engine.signals import interrupted_once

    if work_pool and not server_is_configured():
        raise InputError("--work-pool needs the pool's server: set PREFECT_API_URL.")
    if work_pool and store:
        raise InputError(
            "A store's URL is never sent to Prefect. Drop --store, and set DPW_STORE on the workers."
        )
    if work_pool and (metrics_port is not None or heartbeat_url):
        raise InputError("With --work-pool this command exits, so it has no metrics and no heartbeat URL.")
    paths = [path.absolute() for path in config_files(configs)]
    monitors, concerns = _scheduled_monitors(paths)
    if names_many(configs):
        print_attention(concerns)
    if work_pool:
        _deploy(monitors, work_pool)
        raise typer.Exit(0 if len(monitors) == len(paths) else 2)
    beats = [Heartbeat(heartbeat_url).beat] if heartbeat_url else []
    with interrupted_once(), suppress(KeyboardInterrupt):
        _serve(monitors, store, port, None if metrics_port is None else (metrics_host, metrics_port), beats)
    say("Stopped.")


def _scheduled_monitors(paths: list[Path]) -> "tuple[dict[Path, Monitor], Concerns]":
    """Those that can be scheduled. The rest are reported and left out."""
    from dpw_tasks.config import load_monitor

    monitors: dict[Path, Monitor] = {}
    concerns: list[tuple[str, list[str]]] = []
    for path in paths:
        try:
            monitor = load_monitor(path)
            if monitor.schedule is None:
                raise InputError('It has no schedule. Add one, such as schedule: {cron: "0 6 * * *"}.')
            if any(other.name == monitor.name for other in monitors.values()):
                raise InputError(f"Another monitor is already named {monitor.name}. Change its name.")
            monitors[path] = monitor
            concerns.append((monitor.name, [] if monitor.alerts else ["It has no alerts."]))
        except InputError as error:
            announce_error(error, path)
            concerns.append((str(path), [failure(error)]))
    if not monitors:
        raise InputError("There is no monitor to serve.")
    return monitors, concerns


def _deploy(monitors: "dict[Path, Monitor]", work_pool: str) -> None:
    from flows.orchestrate.connection import connected

    with connected():
        from flows.orchestrate.schedules import deploy_to_pool

        for name in deploy_to_pool(monitors, work_pool):
            say(f"Deployed {name} to the work pool {work_pool}.")
    say("Its workers need dpw, DPW_STORE, and each config at the same path as here.")


def _serve(
    monitors: "dict[Path, Monitor]",
    store_url: str | None,
    port: int,
    metrics_address: tuple[str, int] | None,
    beats: list[Callable[[], None]],
) -> None:
    from dpw_tasks.outputs.metrics import serving_metrics
    from dpw_tasks.store import Store
    from flows.orchestrate.connection import connected

    with Store.open(store_url, announce=announce) as store, ExitStack() as stack:
        # Runs inherit the URL, so it is never a Prefect parameter.
        os.environ["DPW_STORE"] = store.url
        if metrics_address:
            say(f"Metrics are at {stack.enter_context(serving_metrics(store, *metrics_address))}")
        if not server_is_configured():
            announce("Starting a local Prefect server.")
        server = stack.enter_context(connected(port=port))
        from flows.serving.supervisor import Supervisor

        supervisor = Supervisor(monitors, store, server, [*beats, HealthCheck().beat])
        _print_schedules(monitors, server)
        supervisor.serve()


def _print_schedules(monitors: "dict[Path, Monitor]", server: "LocalServer | None") -> None:
    table = new_table("monitor", "schedule", "next run", "time limit", "alerts")
    for monitor in monitors.values():
        assert monitor.schedule
        table.add_row(
            plain(monitor.name, "bold"),
            plain(monitor.schedule.cron),
            plain(f"{next(monitor.schedule.next_runs()):%Y-%m-%d %H:%M %Z}"),
            plain(monitor.schedule.limit),
            plain(len(monitor.alerts)) if monitor.alerts else plain("none", "yellow"),
        )
    out.print(table)
    say()
    if server:
        say(f"Prefect's UI is at {server.address} and its password is in {server.password_file}")
    say("Serving. Stop with Ctrl-C or SIGTERM.")
