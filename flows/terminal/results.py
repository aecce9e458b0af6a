"""Results on the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.table import Table
from rich.text import Text

from dpw_tasks.outputs import performance
from dpw_tasks.results import Result, Status
from dpw_tasks.wording import SEVERITY_CAVEAT, caveats, counted, false_alarms, findings, severity, window_name
from flows.terminal.console import new_table, out, plain, say
from flows.terminal.readings import column_notes, reading_notes, readings_table

STATUS_STYLES = {
    Status.OK: "green",
    Status.LEARNING: "cyan",
    Status.DRIFT: "bold red",
    Status.REFUSED: "yellow",
    Status.INVALID: "bold magenta",
    Status.INSUFFICIENT: "yellow",
    Status.STALE: "yellow",
}
_SHORT_TABLE, _MOST_NOTES = 12, 4


def print_results(results: Sequence[Result]) -> None:
    """For each monitor a table of its windows, then how to read them."""
    for _, of_monitor in groupby(results, key=lambda result: result.monitor):
        _print_monitor(list(of_monitor))
        say()
    for line in [
        *caveats(results),
        *[SEVERITY_CAVEAT] * any(each.severity for each in results),
        *reading_notes(results),
    ]:
        say(line, "dim")


def count_statuses(results: Sequence[Result]) -> str:
    statuses = Counter(result.status for result in results)
    return ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])


def _runs(results: list[Result]) -> Iterator[list[Result]]:
    """In a long table, neighbours with nothing new to tell share a row. A new alarm never does."""

    def kind(result: Result) -> object:
        if len(results) <= _SHORT_TABLE or (result is results[-1] and findings(result)):
            return id(result)
        if result.replayed:
            return "replayed"
        if result.status in (Status.OK, Status.LEARNING):
            return result.status
        return id(result) if findings(result) else (result.status, result.notes)

    return (list(run) for _, run in groupby(results, kind))


def _what_happened(run: list[Result]) -> list[Text]:
    if len(run) == 1:
        return [*map(plain, findings(run[0])), *(plain(note, "dim") for note in run[0].notes)]
    lines = [plain("`dpw history` says what each found.")] if any(map(findings, run)) else []
    windows: dict[str, list[str]] = {}
    for result in run:
        for note in result.notes:
            windows.setdefault(note, []).append(window_name(result))
    notes = [note if len(own) == len(run) else f"{own[0]}: {note}" for note, own in windows.items()]
    if len(notes) > _MOST_NOTES:
        notes = [
            f"{len(notes) - _MOST_NOTES + 1} earlier notes are in `dpw history`.",
            *notes[1 - _MOST_NOTES :],
        ]
    return [*lines, *(plain(note, "dim") for note in notes)]


def _windows_table(results: list[Result]) -> Table:
    alarms = any(result.severity for result in results)
    headers = ["window", "status", *["severity"] * alarms, "epsilon", "what happened"]
    table = new_table(*headers, right=["severity", "epsilon"])
    # The two ends of a run of dates take a line each, to leave room for what happened.
    table.columns[0].max_width = max(len("YYYY-MM-DD"), *(len(window_name(each)) for each in results)) + len(
        " to"
    )
    table.columns[1].no_wrap = True
    for run in _runs(results):
        first, statuses = run[0], Counter(result.status for result in run)
        spent = sorted({result.epsilon_spent for result in run})
        table.add_row(
            plain(window_name(first) + (f" to {window_name(run[-1])}" if len(run) > 1 else "")),
            Text("\n").join(
                plain(f"{count:,} {status}" if len(run) > 1 else status, STATUS_STYLES[status])
                for status, count in statuses.items()
            ),
            *[plain(severity(max(result.severity or 0 for result in run) or None))] * alarms,
            plain("replayed", "dim") if first.replayed else plain(f"{'≤' * (len(spent) > 1)}{spent[-1]:g}"),
            Text("\n").join(_what_happened(run)),
        )
    return table


def _print_monitor(results: list[Result]) -> None:
    last = results[-1]
    references = {result.reference for result in results} - {None}
    against = f"  against {references.pop()}" if len(references) == 1 else ""
    method = f"  by the {last.method} test" if last.method != "omnibus" else ""
    out.print(plain(last.monitor, "bold") + plain(against + method, "dim"), soft_wrap=True)
    out.print(_windows_table(results))

    if rows := performance.as_table(results):
        table = new_table(*rows[0])
        for row in rows[1:]:
            table.add_row(*map(plain, row))
        say()
        out.print(table)
    if read := [result for result in results if result.readings]:
        say()
        out.print(readings_table(read))
        for line in column_notes(read[-1]):
            say(line, "dim")
        history = any(reading.against_history for reading in read[-1].readings)
        say(false_alarms(last.alpha, history), "dim")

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
