"""The arguments and options that commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from dpw_tasks.errors import InputError

ConfigArgument = Annotated[Path, typer.Argument(metavar="CONFIG", help="A monitor's YAML file.")]
ConfigsArgument = Annotated[
    list[Path], typer.Argument(metavar="CONFIG...", help="Monitors' YAML files, or folders of them.")
]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        help="The store's database URL. By default DPW_STORE, or else SQLite in your data folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON, one object a line.")]
FromOption = Annotated[
    str | None, typer.Option("--from", metavar="WINDOW", help="Only this window and later ones.")
]
ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="WINDOW", help="Only up to this window. 2013-07 takes in all of July."),
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show what it would cost, and spend nothing.")]
MetricsHostOption = Annotated[
    str, typer.Option(metavar="HOST", help="The address that metrics are served on. They have no password.")
]
PrefectOption = Annotated[
    bool,
    typer.Option(
        "--prefect",
        help="Run as Prefect flows, on a local server. Implied when PREFECT_API_URL names a server.",
    ),
]


def names_many(paths: list[Path]) -> bool:
    """Whether the command was given a folder or several files, and so ends with what needs attention."""
    return len(paths) > 1 or paths[0].is_dir()


def config_files(paths: Iterable[Path]) -> list[Path]:
    """Each monitor's file once. A folder stands for the YAML files in it, apart from its defaults."""
    from dpw_tasks.config.defaults import DEFAULTS_FILES

    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted([*path.glob("[!.]*.yaml"), *path.glob("[!.]*.yml")]) if path.is_dir() else [path]
        if not found:
            raise InputError(f"The folder {path} holds no .yaml or .yml file.")
        for file in found:
            if file.name not in DEFAULTS_FILES:
                files.setdefault(file.resolve(), file)
    if not files:
        raise InputError("There are only defaults here, and no monitor. `dpw init` writes one.")
    return list(files.values())
