"""`dpw backfill`."""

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
    from flows.cli.auditing import audit_or_cost
    from flows.jobs import Job

    jobs = [Job(config, every_window=True) for config in config_files(configs)]
    many = names_many(configs)
    raise typer.Exit(audit_or_cost(jobs, store, many=many, dry_run=dry_run, prefect=prefect, as_json=as_json))
