"""The results of many monitors: a row for each, and why one needs attention."""

from collections.abc import Sequence

from dpw_tasks.results import Result, Status
from dpw_tasks.store.drifts import StandingDrift
from dpw_tasks.wording import caveats, findings, window_name
from flows.terminal.console import new_table, out, plain, say
from flows.terminal.results import STATUS_STYLES, count_statuses


def print_overview(monitors: Sequence[Sequence[Result]]) -> None:
    table = new_table("monitor", "newest window", "status", "windows", "budget left", right=["budget left"])
    for results in monitors:
        newest = results[-1]
        table.add_row(
            plain(newest.monitor, "bold"),
            plain(window_name(newest)),
            plain(newest.status, STATUS_STYLES[newest.status]),
            plain(count_statuses(results)),
            plain("" if newest.budget_left is None else f"{newest.budget_left:g}"),
        )
    out.print(table)
    say()
    for line in caveats([results[-1] for results in monitors]):
        say(line, "dim")
    say("For each window: dpw history --monitor NAME. For charts: dpw report.\n", "dim")


def reasons_for_attention(results: Sequence[Result], standing: StandingDrift | None) -> list[str]:
    """The newest window's trouble, a drift that has not ended, and trouble that this run was first to see."""
    *earlier, newest = results
    reasons = []
    if newest.status.exit_code:
        first, *rest = [*(findings(newest) or newest.notes), ""]
        reasons += [f"{newest.status} in {window_name(newest)}. {first}".strip(), *rest[:-1]]
    if standing and newest.status is not Status.DRIFT:
        columns = f" in {', '.join(standing.columns)}" if standing.columns else ""
        since = f" since {standing.first_window}" if standing.first_window else ""
        reasons.append(f"A drift{columns} has stood{since}.")
    if not reasons and (new := [each for each in earlier if each.status.exit_code and not each.replayed]):
        reasons.append(f"Earlier windows: {count_statuses(new)}, most recently {window_name(new[-1])}.")
    return reasons
