"""`dpw metrics`."""

import threading
from contextlib import suppress
from typing import Annotated

import typer

from flows.cli.options import MetricsHostOption, StoreOption
from flows.terminal.console import announce


def metrics(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Serve them on this port, until stopped."),
    ] = None,
    host: MetricsHostOption = "127.0.0.1",
    store: StoreOption = None,
) -> None:
    """Print statuses, readings and budgets in Prometheus' text format. It spends nothing.

    Example: dpw metrics > /var/lib/prometheus/node-exporter/dpw.prom
    """
    from dpw_tasks.outputs.metrics import metrics_text, serving_metrics
    from dpw_tasks.store import Store

    with Store.open(store, announce) as opened:
        if port is None:
            typer.echo(metrics_text(opened), nl=False)
            return
        with serving_metrics(opened, host, port) as address, suppress(KeyboardInterrupt):
            announce(f"Metrics are at {address}")
            threading.Event().wait()
