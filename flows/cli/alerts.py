"""`dpw alerts`: try the targets, and see or send what waits."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import typer

from dpw_tasks.errors import InputError
from flows.cli.options import ConfigArgument, JsonOption, StoreOption
from flows.terminal.console import announce, new_table, out, plain, print_json, say

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor

app = typer.Typer(
    no_args_is_help=True,
    help="Try alert targets, and see or send waiting alerts.\n\nExample: dpw alerts test adults.yaml",
)


@app.command()
def test(config: ConfigArgument, as_json: JsonOption = False) -> None:
    """Send a test message to each of a monitor's targets. It reads no data and needs no store.

    Example: dpw alerts test adults.yaml
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.outputs.alert import Notice, send_now
    from dpw_tasks.outputs.alert.notice import TEST

    monitor = load_monitor(config)
    if not monitor.alerts:
        raise InputError(
            f"{config} has no alerts. Add one, such as `alerts: [{{url: '${{DRIFT_ALERT_URL}}'}}]`."
        )
    _report(monitor, send_now(monitor, Notice(status=TEST)), as_json)


@app.command()
def send(config: ConfigArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Send a monitor's waiting alerts now. Every run does this too. It spends nothing.

    Example: dpw alerts send adults.yaml
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.outputs.alert import deliver_pending
    from dpw_tasks.store import Store

    monitor = load_monitor(config)
    with Store.open(store, announce) as opened:
        problems = deliver_pending(opened, monitor)
    if not problems and not as_json:
        say("No alert is waiting.")
    _report(monitor, problems, as_json)


@app.command("list")
def list_alerts(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the alerts that were raised, and whether each has been delivered.

    Example: dpw alerts list
    """
    from dpw_tasks.outputs.alert.delivery import queued
    from dpw_tasks.store import Store

    with Store.open(store, announce) as opened:
        alerts = queued(opened)
    if as_json:
        for alert in alerts:
            print_json(alert)
        return
    table = new_table("queued (UTC)", "monitor", "window", "status", "target", "delivered")
    for alert in alerts:
        state = (
            f"{alert.delivered_at:%Y-%m-%d %H:%M}"
            if alert.delivered_at
            else f"waits; tries: {alert.attempts}"
        )
        cells = (f"{alert.queued_at:%Y-%m-%d %H:%M}", alert.monitor, alert.window or "", alert.status)
        table.add_row(*map(plain, (*cells, f"alerts.{alert.target}", state)))
    out.print(table if alerts else "No alert has been raised.")


def _report(monitor: "Monitor", problems: Mapping[int, str | None], as_json: bool) -> None:
    for target, problem in problems.items():
        if as_json:
            print_json(
                {"monitor": monitor.name, "target": target, "delivered": not problem, "problem": problem}
            )
        else:
            say(f"alerts.{target}: {f'not delivered. {problem}' if problem else 'delivered.'}")
    if any(problems.values()):
        raise typer.Exit(2)
