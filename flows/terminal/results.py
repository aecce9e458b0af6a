"""Results on the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from dpw_tasks.results import Result, Status
from dpw_tasks.wording import caveats, counted, findings, window_name
from flows.terminal.console import new_table, out, plain, say
from flows.terminal.readings import reading_notes, readings_table, trends_table

STATUS_STYLES = {
    Status.OK: "green",
    Status.LEARNING: "cyan",
    Status.DRIFT: "bold red",
    Status.REFUSED: "yellow",
    Status.INVALID: "bold magenta",
    Status.INSUFFICIENT: "yellow",
    Status.STALE: "yellow",
}
_LONG_RUN = 10


def print_results(results: Sequence[Result]) -> None:
    """For each monitor a table of its windows, then how to read them."""
    for _, of_monitor in groupby(results, key=lambda result: result.monitor):
        _print_monitor(list(of_monitor))
        say()
    for line in [*caveats(results), *reading_notes(results)]:
        say(line, "dim")


def count_statuses(results: Sequence[Result]) -> str:
    statuses = Counter(result.status for result in results)
    return ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])


def _rows(results: list[Result]) -> Iterator[list[Result]]:
    """Each result alone, except that a long run of windows left untested for one reason takes one row."""
    for (status, *_), run in groupby(results, lambda r: (r.status, r.notes, r.replayed, r.epsilon_spent)):
        alike = list(run)
        untested = status in (Status.INSUFFICIENT, Status.REFUSED)
        yield from [alike] if untested and len(alike) >= _LONG_RUN else ([each] for each in alike)


def _print_monitor(results: list[Result]) -> None:
    last = results[-1]
    references = {result.reference for result in results} - {None}
    against = f"against {references.pop()}, " if len(references) == 1 else ""
    heading = plain(last.monitor, "bold") + plain(f"  {against}{last.method}, alpha {last.alpha:g}", "dim")
    out.print(heading, soft_wrap=True)

    table = new_table("window", "status", "epsilon", "what happened", right=["epsilon"])
    for alike in _rows(results):
        result, window = alike[0], window_name(alike[0])
        sentences = [plain(finding) for finding in findings(result)]
        sentences += [plain(note, "dim") for note in result.notes]
        if len(alike) > 1:
            window += f" to {window_name(alike[-1])}"
            sentences.insert(0, plain(f"Each of {counted(len(alike), 'window')}:"))
        table.add_row(
            plain(window),
            plain(result.status, STATUS_STYLES[result.status]),
            plain("replayed", "dim") if result.replayed else plain(f"{result.epsilon_spent:g}"),
            Text("\n").join(sentences),
        )
    out.print(table)

    if read := [result for result in results if result.readings]:
        say()
        out.print(trends_table(read) if len(read) > 1 else readings_table(read[0].readings))

    say()
    if len(results) > 1:
        say(f"{counted(len(results), 'window')}: {count_statuses(results)}.")
    if all(result.replayed for result in results):
        say("Read back from the store, so nothing was spent.")
    if last.budget_left is not None:
        say(f"Budget left for dataset {last.dataset}: epsilon {last.budget_left:g}.")


def log_result(result: Result) -> None:
    """One line with its time, for the log of a command that runs unattended."""
    line = plain(f"{result.audited_at:%Y-%m-%d %H:%M:%S %Z}  ", "dim")
    line += plain(f"{result.monitor}  {window_name(result)}  ")
    line += plain(result.status, STATUS_STYLES[result.status])
    line += plain("".join(f"  {sentence}" for sentence in findings(result) + result.notes))
    out.print(line, soft_wrap=True)
