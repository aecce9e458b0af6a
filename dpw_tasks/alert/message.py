"""The words of an alert, as plain text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dpw_tasks.alert.notice import BUDGET, FAILED, RESUMED, TEST, Notice
from dpw_tasks.results import Status
from dpw_tasks.wording import OK_CAVEAT, counted

MOST_NOTICES = 10  # in full, in one message
MOST_DETAILS = 6  # of one notice

_MEANINGS = {
    "ok": "no evidence of drift",
    "drift": "the data has drifted",
    "invalid": "the quality gate failed",
    "refused": "nothing was tested",
    "insufficient": "too few rows to say",
    "stale": "new data has not arrived",
    FAILED: "the run failed",
    BUDGET: "runs will soon be refused",
    RESUMED: "runs are back to normal",
    TEST: "this is a test: alerts reach this target",
}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    kind: str  # one of Apprise's notification types


def compose(monitor: str, notices: Sequence[Notice], budget: str | None, runbook: str | None) -> Message:
    """One message for all that waits: a backfill, or the time that a target was down, gives one summary."""
    results = [notice for notice in notices if notice.status in set(Status) and not notice.standing_since]
    alarming = [notice for notice in notices if notice.status not in ("ok", RESUMED, TEST)]
    ended: set[str] = set()
    for notice in notices:  # an alarm that was raised again has not ended
        ended = ended.union(notice.ended) - {notice.status}
    lines = [f"Monitor: {monitor}"]
    if len(results) > 1:
        counts = Counter(notice.status for notice in results)
        headline = f"{counted(len(results), 'result')}: " + ", ".join(f"{n} {s}" for s, n in counts.items())
        lines.append(f"{headline}. The last is {_heading(results[-1])}.")
        told = _most_telling(alarming)
    else:
        lead = next(iter([*results, *alarming, *notices]))
        lead = alarming[0] if alarming and lead.status == "ok" else lead
        headline = "recovered" if ended and not alarming else _heading(lead)
        told = _most_telling(notices)
    for notice in told:
        lines += ["", *_paragraph(notice)]
    if len(alarming) > len(told):
        lines += ["", f"And {len(alarming) - len(told)} more: see `dpw history`."]
    lines.append("")
    if ended:
        lines.append(f"Recovered from: {', '.join(sorted(ended))}.")
    if any(notice.status == "ok" for notice in told):
        lines.append(OK_CAVEAT)
    lines += [line for line in (budget, runbook and f"Runbook: {runbook}") if line]
    kind = (
        "failure" if any(notice.status in ("drift", "invalid", FAILED) for notice in alarming) else "warning"
    )
    return Message(
        _one_line(f"dpw {monitor}: {headline}"),
        "\n".join(map(_one_line, lines)).strip(),
        kind if alarming else "success",
    )


def _most_telling(notices: Sequence[Notice]) -> list[Notice]:
    """The first of each status, so that none is crowded out, and then the newest."""
    firsts = {notice.status: position for position, notice in reversed(list(enumerate(notices)))}
    chosen = list(dict.fromkeys([*firsts.values(), *reversed(range(len(notices)))]))[:MOST_NOTICES]
    return [notices[position] for position in sorted(chosen)]


def _heading(notice: Notice) -> str:
    status = {BUDGET: "budget near its end", FAILED: "run failed"}.get(notice.status, notice.status)
    where = f" {'after' if notice.status == 'stale' else 'in'} {notice.window}" if notice.window else ""
    return f"{'still ' if notice.standing_since else ''}{status}{where}"


def _paragraph(notice: Notice) -> list[str]:
    where = f"Window {notice.window}, " if notice.window else ""
    tested = notice.reference and notice.status in ("ok", "drift")
    meaning = _MEANINGS[notice.status]
    lines = [f"{where}{notice.status}: {meaning}." if where else f"{meaning.capitalize()}."]
    lines += [f"- {detail}" for detail in notice.details[:MOST_DETAILS]]
    if len(notice.details) > MOST_DETAILS:
        lines.append(f"- And {len(notice.details) - MOST_DETAILS} more: see `dpw report`.")
    if tested:
        lines.append(f"Compared with {notice.reference}.")
    if notice.standing_since:
        lines.append(f"This alarm has stood since {notice.standing_since:%Y-%m-%d %H:%M} UTC.")
    return lines


def _one_line(text: str) -> str:
    """A label cannot start a line or a mail header of its own."""
    return _CONTROLS.sub(" ", text)
