"""`dpw run`."""

from typing import Annotated

import typer

from flows.cli.options import (
    ConfigsArgument,
    DryRunOption,
    JsonOption,
    PrefectOption,
    StoreOption,
    config_files,
    names_many,
)


def run(
    configs: ConfigsArgument,
    window: Annotated[
        str | None, typer.Option(metavar="W", help="The window to audit. By default the latest complete one.")
    ] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Audit a window that has a result again, and pay for it again.")
    ] = False,
    dry_run: DryRunOption = False,
    prefect: PrefectOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit one window of each monitor. One that was audited before is replayed, at no cost.

    Exit codes: 0 ok, 1 fault, 2 bad input, 3 drift, 4 refused, 5 invalid, 6 insufficient, 7 stale.

    Example: dpw run monitor.yaml --window 2013-07-01
    """
    from flows.cli.auditing import audit_or_cost
    from flows.jobs import Job

    jobs = [Job(config, window=window, rerun=rerun) for config in config_files(configs)]
    many = names_many(configs)
    raise typer.Exit(audit_or_cost(jobs, store, many=many, dry_run=dry_run, prefect=prefect, as_json=as_json))
