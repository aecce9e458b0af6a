"""`model.label_delay`: a window is measured again, for its model alone, when its labels are due.

Only dates and released results decide when. An extract's own last window stands in for the clock, so that an
old table which is added to behaves as it would have at the time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from dpw_tasks.config.model import MODEL
from dpw_tasks.drift_state import Marks
from dpw_tasks.engine.changes import is_untouched
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.results import Change, Result, Status
from dpw_tasks.store import draws, summaries
from dpw_tasks.store.draws import Claim
from dpw_tasks.summary import Summary

MEASURED_AGAIN = "Its labels are due, so the model was measured again."


def _due(inputs: Inputs, index: int) -> datetime | None:
    end, model = inputs.windowed.windows[index].end, inputs.monitor.model
    if not (model and model.label_delay and isinstance(end, datetime)):
        return None
    return end + min(model.label_delay, datetime.max.replace(tzinfo=end.tzinfo) - end)


def _table_clock(inputs: Inputs) -> datetime:
    end = inputs.windowed.windows[-1].end
    return min(end, inputs.now) if isinstance(end, datetime) else inputs.now


def awaited_until(inputs: Inputs, index: int) -> datetime | None:
    due = _due(inputs, index)
    return due if due and due > _table_clock(inputs) else None


def waits_for(inputs: Inputs, result: Result, first: bool) -> Literal["clock", "table"] | None:
    """Whether the clock or the table must reach the labels' date. None if no second audit is due.

    Labels that are there early may still change, so a window's `first` audit is followed by a second.
    """
    model = result.model
    if not (model and model.labels_due) or inputs.monitor.data.frame:
        return None
    if model.labels_due > inputs.now:
        return "clock" if model.estimated or first else None
    return "table" if model.estimated else None


def due_again(db: Connection, inputs: Inputs, claims: Mapping[str, Claim]) -> dict[int, int]:
    """The windows to measure again, each with the draw of its standing result."""
    if not (inputs.monitor.model and inputs.monitor.model.label_delay and inputs.keys):
        return {}
    waiting = {
        each.draw: each.marks.waits_for
        for each in summaries.windows_of(db, inputs.monitor.name, inputs.source)
    }
    # A table that is written anew with no further window has most likely been given its labels.
    last = claims.get(inputs.keys[-1].key or "")
    filled_in = last and last.files and not is_untouched(inputs, len(inputs.keys) - 1, last)
    clocks, found = {"clock": inputs.now, "table": inputs.now if filled_in else _table_clock(inputs)}, {}
    for index, key in enumerate(inputs.keys):
        claim, due = claims.get(key.key or ""), _due(inputs, index)
        clock = claim and waiting.get(claim.draw)
        if claim and clock and due and due <= clocks[clock] and index not in inputs.reference.overlap:
            found[index] = claim.draw
    return found


@dataclass(frozen=True)
class FirstAudit:
    """What a window's earlier audit found in its columns. It stands beside the model's new metrics."""

    result: Result
    summary: Summary
    marks: Marks

    @classmethod
    def read(cls, db: Connection, draw: int) -> "FirstAudit":
        return cls(
            draws.drawn(db, draw).result, summaries.bodies(db, [draw])[draw], summaries.marks_of(db, draw)
        )

    @property
    def _columns_drifted(self) -> bool:
        return self.result.status is Status.DRIFT and self.result.drifted_columns != [MODEL]

    def with_result(self, again: Result) -> Result:
        first, fields = self.result, dict[str, object](readings=self.result.readings)
        if again.status is Status.INVALID:
            return again
        if first.explanation and (self._columns_drifted or self._others):
            changes = [*(again.explanation.changes if again.explanation else ()), *self._others]
            explanation = first.explanation.model_copy(update={"changes": changes})
            fields |= {"status": Status.DRIFT, "explanation": explanation, "since": first.since}
            fields["margin"] = max((each.margin for each in (first, again) if each.margin), default=None)
        elif first.readings and again.status is not Status.DRIFT:
            fields["status"] = Status.LEARNING if first.status is Status.LEARNING else Status.OK
        return again.model_copy(update=fields)

    @property
    def _others(self) -> list[Change]:
        changes = self.result.explanation.changes if self.result.explanation else []
        return [change for change in changes if change.kind != "performance"]

    def with_summary(self, summary: Summary, marks: Marks) -> tuple[Summary, Marks]:
        first = self.marks
        standing = {*first.standing} - {MODEL} | ({MODEL} & {*marks.standing})
        return Summary.of(dict(self.summary.parts()) | dict(summary.parts())), first.model_copy(
            update={
                "alarmed": marks.alarmed or (first.alarmed and self._columns_drifted),
                "standing": tuple(sorted(standing)),
                "accepted": first.accepted | marks.accepted,
                "estimated": marks.estimated,
                "waits_for": None,
            }
        )
