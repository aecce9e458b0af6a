"""`dpw backfill`."""

import typer

from flows.cli.options import (
    ConfigsArgument,
    DryRunOption,
    JsonOption,
    PrefectOption,
    StoreOption,
    config_files,
)


def backfill(
    configs: ConfigsArgument,
    dry_run: DryRunOption = False,
    prefect: PrefectOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit every complete window not yet audited, and replay the others.

    One monitor that fails does not stop the rest. The exit code is the lowest, other than 0, of those that
    `dpw run` would give.

    Example: dpw backfill monitor.yaml --dry-run
    """
    from flows.cli.auditing import audit, exit_code
    from flows.cli.costs import print_costs
    from flows.jobs import Job

    jobs = [Job(config, every_window=True) for config in config_files(configs)]
    if dry_run:
        raise typer.Exit(print_costs(jobs, store, as_json))
    raise typer.Exit(exit_code(audit(jobs, store, prefect=prefect, as_json=as_json)))
