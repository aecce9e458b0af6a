"""Results on the terminal."""

from collections.abc import Sequence

from dpw_tasks.results import Result, Status
from flows.cli.common import new_table, out, plain

STATUS_STYLES = {
    Status.OK: "green",
    Status.DRIFT: "bold red",
    Status.REFUSED: "yellow",
    Status.INVALID: "bold magenta",
    Status.INSUFFICIENT: "yellow",
    Status.STALE: "yellow",
}


def print_results(results: Sequence[Result]) -> None:
    """A table with a row for each result."""
    table = new_table("monitor", "window", "status", "epsilon", "columns", right=["epsilon"])
    for result in results:
        table.add_row(
            plain(result.monitor),
            plain(result.window or "all rows"),
            plain(result.status, STATUS_STYLES[result.status]),
            plain(f"{result.epsilon_spent:g}"),
            plain(", ".join(result.drifted_columns or result.invalid_columns)),
        )
    out.print(table)
