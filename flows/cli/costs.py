"""`--dry-run`: what jobs would spend."""

from collections.abc import Sequence

from dpw_tasks.engine import Cost, Hooks, cost
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store
from dpw_tasks.store.ledger import Account
from dpw_tasks.wording import counted
from flows.jobs import Job, monitor_of
from flows.terminal.attention import failure, print_attention
from flows.terminal.console import announce, announce_error, new_table, out, plain, print_json, say


def print_costs(jobs: Sequence[Job], store_url: str | None, as_json: bool, many: bool) -> int:
    """Each job is costed as if those before it had run. Returns the exit code."""
    accounts: dict[str, Account] = {}
    code, concerns = 0, []
    hooks = Hooks(peers=list(filter(None, map(monitor_of, jobs))))
    with Store.open(store_url, announce) as store:
        for job in jobs:
            try:
                planned = cost(
                    job.config,
                    store,
                    window=job.window,
                    rerun=job.rerun,
                    every_window=job.every_window,
                    hooks=hooks,
                    accounts=accounts,
                )
            except InputError as error:
                announce_error(error, job.config if many else None)
                concerns.append((str(job.config), [failure(error)]))
                code = 2
            else:
                (print_json if as_json else _print_cost)(planned)
                concerns.append((planned.monitor, _untested(planned)))
    if not as_json:
        say("This was a dry run. Nothing was spent.")
        if many:
            print_attention(concerns)
    return code


def _untested(planned: Cost) -> list[str]:
    fates = {"would be refused": planned.refused, "would have too few rows": planned.insufficient}
    return [f"{counted(len(labels), 'window')} {fate}." for fate, labels in fates.items() if labels]


def _print_cost(planned: Cost) -> None:
    say(planned.monitor, "bold")
    fates = [
        ("to audit", planned.to_audit, ""),
        ("already audited", planned.audited, "dim"),
        ("with too few rows", planned.insufficient, "yellow"),
        ("to be refused", planned.refused, "yellow"),
    ]
    for fate, labels, style in fates:
        if labels:
            say(f"{counted(len(labels), 'window')} {fate}: {_listed(labels)}", style)
    for note in planned.notes:
        say(note, "dim")
    say()
    amounts = ("cap", "spent", "spent after", "left after")
    table = new_table("dataset", *amounts, right=amounts)
    for budget in planned.datasets:
        epsilons = (budget.cap, budget.spent, budget.spent_after, budget.cap - budget.spent_after)
        table.add_row(plain(budget.dataset), *(plain(f"{float(epsilon):g}") for epsilon in epsilons))
    out.print(table)
    say()


def _listed(labels: Sequence[str | None]) -> str:
    names = [label or "all rows" for label in labels]
    return ", ".join(names if len(names) <= 6 else [*names[:2], "...", names[-1]])
