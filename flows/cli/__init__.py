"""The `dpw` command. Each command's module imports its heavy libraries only when it runs."""

import io
import os
import sys
from collections.abc import Callable
from importlib.metadata import version as installed_version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from dpw_tasks.errors import InputError
from flows.cli import (
    accept,
    alerts,
    backfill,
    budget,
    demo,
    history,
    init,
    inspect,
    metrics,
    plan,
    report,
    run,
    schema,
    serve,
    sites,
    validate,
)
from flows.terminal.console import announce_error, say


class _Commands(TyperGroup):
    """Turns errors into exit codes. No traceback is printed, since a library's text can quote a cell."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (typer.Exit, typer.Abort, typer.TyperException, BrokenPipeError):
            raise
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a polars panic is not an Exception
            announce_error(error)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


app = typer.Typer(
    name="dpw",
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"dpw {installed_version('dpw')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Drift monitoring for sensitive tables, under differential privacy.

    Example: dpw demo
    """


_PANELS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, init.init, validate.validate, inspect.inspect, plan.plan, schema.schema],
    "Audit": [run.run, backfill.backfill, serve.serve, accept.accept],
    "Review": [history.history, report.report, metrics.metrics],
    "Compare sites": [sites.export, sites.compare],
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)
app.add_typer(budget.app, name="budget", rich_help_panel="Review")
app.add_typer(alerts.app, name="alerts", rich_help_panel="Review")


def main() -> None:
    # By default polars reads several row groups ahead, and a lakehouse's hold a million rows each.
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_KBYTES_BUDGET", str(32_768 * (os.cpu_count() or 1)))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale lacks must not hide a result
        sys.stdout.reconfigure(errors="backslashreplace")
    app()
