"""The changes that the report lists for a monitor, each with the window in which it began."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from dpw_tasks import wording
from dpw_tasks.drift_state import Cause, StandingDrift
from dpw_tasks.outputs.report.records import Window
from dpw_tasks.results import Change

MOST_FINDINGS = 4
_OWN_ASPECTS = ("missing", "invalid", "outside", "spike", "volume")


@dataclass(frozen=True)
class Finding:
    text: str
    alarm: Window | None = None  # the one whose chart shows it
    chart: str | None = None  # that chart's id on the page
    since: str | None = None  # if it began before that alarm
    severity: float | None = None


def _topic(change: Change) -> object:
    aspect = change.metric or (change.kind if change.kind in _OWN_ASPECTS else "values")
    return tuple(change.columns), change.segment, aspect


def _topic_of_cause(cause: Cause) -> object:
    return cause.names, cause.segment, "volume" if cause.is_volume else cause.aspect


def standing_findings(
    alarms: Sequence[Window], run: Sequence[Window], drift: StandingDrift | None, latest: Window
) -> list[Finding]:
    """`run` holds the newest unbroken alarms. Its last one's changes, then earlier ones that still stand."""
    starts = {_topic_of_cause(each.cause): each.first_window for each in (drift.causes if drift else ())}
    newest = run[-1] if run else alarms[-1] if alarms else None
    found: dict[object, Finding] = {}
    for alarm in reversed(alarms):
        for place, change in enumerate(alarm.record.changes):
            topic = _topic(change)
            if topic in found or not (topic in starts or (alarm is newest and (run or not starts))):
                continue
            since = starts.get(topic) or _first_of(run, topic)
            found[topic] = Finding(
                change.summary if alarm is latest else f"In {alarm.name}: {change.summary}",
                alarm,
                alarm.record.chart_id(place),
                since if since != alarm.name else None,
                change.severity,
            )
    if newest and not newest.record.changes:
        found = {None: Finding(wording.findings(newest.result)[0], newest), **found}
    shown = list(found.values())
    if len(shown) <= MOST_FINDINGS:
        return shown
    return [*shown[: MOST_FINDINGS - 1], Finding(f"And {len(shown) - MOST_FINDINGS + 1} more changes.")]


def _first_of(run: Sequence[Window], topic: object) -> str | None:
    named = list(takewhile(lambda alarm: topic in map(_topic, alarm.record.changes), reversed(run)))
    return named[-1].name if named else None
