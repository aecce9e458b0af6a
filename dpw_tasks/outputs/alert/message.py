"""The words of an alert, as plain text."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dpw_tasks.outputs.alert.notice import ACCEPTED, BUDGET, FAILED, NEW_COLUMN, RESUMED, TEST, TREND, Notice
from dpw_tasks.results import Status
from dpw_tasks.wording import OK_CAVEAT, counted, severity

MOST_NOTICES = 10  # in full, in one message
MOST_DETAILS = 6  # of one notice

_MEANINGS = {
    "ok": "no evidence of drift",
    "learning": "too few earlier windows to say what is usual, and no gross fault",
    ACCEPTED: "a lasting change is now taken as usual",
    TREND: "the data has drifted slowly",
    "drift": "the data has drifted",
    "invalid": "the data failed a quality check, so it was not tested for drift",
    "refused": "nothing was tested",
    "insufficient": "too few rows to test",
    "stale": "new data has not arrived",
    NEW_COLUMN: "the table's columns have changed",
    FAILED: "the run failed",
    BUDGET: "runs will soon be refused",
    RESUMED: "runs are back to normal",
    TEST: "this is a test: alerts reach this target",
}
_NEXT = {
    "drift": "check the source. `dpw report` shows the change, and how to accept it if it is right.",
    TREND: "ask the data's owner whether this is expected. `dpw report` shows it over time.",
    ACCEPTED: "if the change is a fault, fix the source. Otherwise there is nothing to do.",
    "invalid": "check the job that writes the data. `dpw report` gives the commands to go on with.",
    "refused": "`dpw report` says what stopped it, and gives the command that lets it run.",
    "insufficient": "check that the load is complete. If windows are always small, make them longer.",
    "stale": "check the job that delivers the data.",
    FAILED: "fix the cause. `dpw validate` checks the monitor's file at no cost.",
    BUDGET: "`dpw budget` shows what is left. The privacy officer decides on a higher cap.",
}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    kind: str  # one of Apprise's notification types


def compose(
    monitor: str, notices: Sequence[Notice], budget: str | None, runbook: str | None, limit: int | None = None
) -> Message:
    """One message for all that waits: a backfill, or the time that a target was down, gives one summary.

    To keep title and body within `limit` characters it tells fewer notices, then less of the one left.
    """
    title = one_line(f"dpw {monitor}: {_headline(notices)}")
    footer = [line for line in (budget, runbook and f"Runbook: {runbook}") if line]
    room = math.inf if limit is None else max(limit - len(title) - 2, limit // 4)
    sizes = [(most, MOST_DETAILS) for most in range(MOST_NOTICES, 0, -1)] + [(1, 2), (1, 0)]
    for most_notices, most_details in sizes:
        lines = [f"Monitor: {monitor}", *_account(notices, most_notices, most_details), *footer]
        if len(body := "\n".join(map(one_line, lines)).strip()) <= room:
            break
    else:
        body = body[: int(room) - 3] + "..."
    return Message(title, body, _kind(notices))


def alarming(notices: Sequence[Notice]) -> list[Notice]:
    return [notice for notice in notices if notice.status not in ("ok", "learning", RESUMED, TEST)]


def ended(notices: Sequence[Notice]) -> set[str]:
    """The alarms that these end. One that was raised again has not ended."""
    statuses: set[str] = set()
    for notice in notices:
        statuses = statuses.union(notice.ended) - {notice.status}
    return statuses


def _results(notices: Sequence[Notice]) -> list[Notice]:
    return [notice for notice in notices if notice.status in set(Status) and not notice.standing_since]


def _status_counts(results: Sequence[Notice]) -> str:
    counts = Counter(notice.status for notice in results)
    return f"{counted(len(results), 'result')}: " + ", ".join(f"{n} {s}" for s, n in counts.items())


def _headline(notices: Sequence[Notice]) -> str:
    """An alarm that is no result, such as a failed run, comes first, so that results cannot hide it."""
    results, alarms, over = _results(notices), alarming(notices), ended(notices)
    others = {notice.status: notice for notice in alarms if not _results([notice])}
    shown = sorted(others.values(), key=lambda notice: notice.status != FAILED)
    if len(results) == 1 and results[0] in alarms:
        shown += results
    parts = [_heading(notice) + (", since recovered" if notice.status in over else "") for notice in shown]
    if over and not alarms:
        parts.append("recovered")
    if len(results) > 1:
        parts.append(_status_counts(results))
    return "; ".join(parts) or _heading(next(iter([*results, *notices])))


def _account(notices: Sequence[Notice], most_notices: int, most_details: int) -> list[str]:
    results, alarms, lines = _results(notices), alarming(notices), []
    if len(results) > 1:
        lines.append(f"{_status_counts(results)}. The last is {_heading(results[-1])}.")
    shown = _most_telling(alarms if len(results) > 1 else notices, most_notices)
    for notice in shown:
        lines += ["", *_paragraph(notice, most_details)]
    if left_out := len(alarms) - len(alarming(shown)):
        lines += ["", f"And {left_out} more: see `dpw history`."]
    lines.append("")
    if over := ended(notices):
        lines.append(f"Recovered from: {', '.join(sorted(over))}.")
    standing = [notice.status for notice in shown if notice.status in _NEXT and notice.status not in over]
    if standing and most_details == MOST_DETAILS:
        lines += [f"Next: {_NEXT[status]}" for status in dict.fromkeys(standing)]
    if any(notice.status == "ok" for notice in shown):
        lines.append(OK_CAVEAT)
    return lines


def _kind(notices: Sequence[Notice]) -> str:
    statuses = {notice.status for notice in alarming(notices)}
    if not statuses:
        # Incident services take a success as the end of an incident.
        return "info" if notices[0].status == TEST else "success"
    return "failure" if statuses & {"drift", "invalid", FAILED} else "warning"


def _most_telling(notices: Sequence[Notice], most: int) -> list[Notice]:
    """The first of each status, gravest first so that none of those is crowded out, and then the newest."""
    firsts = {notice.status: position for position, notice in reversed(list(enumerate(notices)))}
    gravest = [firsts[status] for status in (FAILED, "drift", "invalid") if status in firsts]
    chosen = list(dict.fromkeys([*gravest, *firsts.values(), *reversed(range(len(notices)))]))[:most]
    return [notices[position] for position in sorted(chosen)]


def _heading(notice: Notice) -> str:
    status = {
        BUDGET: "budget near its end",
        FAILED: "run failed",
        ACCEPTED: "change taken as usual",
        TREND: "slow drift",
        NEW_COLUMN: "new column",
    }.get(notice.status, notice.status)
    where = f" {'after' if notice.status == 'stale' else 'in'} {notice.window}" if notice.window else ""
    return f"{'still ' if notice.standing_since else ''}{status}{where}"


def _paragraph(notice: Notice, most_details: int) -> list[str]:
    where = f"Window {notice.window}, " if notice.window else ""
    tested = notice.reference and notice.status in ("ok", "drift")
    meaning = _MEANINGS[notice.status]
    lines = [f"{where}{notice.status}: {meaning}." if where else f"{meaning.capitalize()}."]
    lines += [f"- {detail}" for detail in notice.details[:most_details]]
    if len(notice.details) > most_details:
        lines.append(f"- And {len(notice.details) - most_details} more: see `dpw report`.")
    if notice.severity and notice.status == "drift":
        lines.append(f"Severity: {severity(notice.severity)} times the limit.")
    if tested:
        lines.append(f"Compared with {notice.reference}.")
    return lines + _standing(notice)


def _standing(notice: Notice) -> list[str]:
    """Whether the alarm is new, or since when it has stood."""
    first = notice.first_window and f"window {notice.first_window}"
    if notice.standing_since:
        raised = f"{notice.standing_since:%Y-%m-%d %H:%M} UTC"
        return [f"This alarm has stood since {f'{first}, at ' if first else ''}{raised}."]
    if notice.new:
        return ["This alarm is new."]
    if first and notice.status == "drift":
        return [f"This alarm has stood since {first}."]
    return [f"The drift had stood since {first}."] if first and "drift" in notice.ended else []


def one_line(text: str) -> str:
    """A label cannot start a line or a mail header of its own."""
    return _CONTROLS.sub(" ", text)
