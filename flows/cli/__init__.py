"""The `dpw` command. Each command's module imports its heavy libraries only when it runs."""

import atexit
import gc
from importlib import import_module
from importlib.metadata import version as installed_version
from importlib.util import find_spec
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from dpw_tasks.errors import InputError
from flows.cli.common import announce_error, say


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


for _name in "demo init validate inspect plan run backfill serve accept history report schema".split():
    if find_spec(f"flows.cli.{_name}"):
        app.command()(getattr(import_module(f"flows.cli.{_name}"), _name))
for _name in ("budget", "alerts"):
    if find_spec(f"flows.cli.{_name}"):
        app.add_typer(import_module(f"flows.cli.{_name}").app, name=_name)


def main() -> None:
    # Imports make half a million lasting objects. Searching them for cycles, then and at exit, is slow.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app()
