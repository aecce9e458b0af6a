"""Follow a monitor's drift from window to window, and keep each window's summary for later ones."""

from dataclasses import dataclass

from sqlalchemy import Connection

from dpw_tasks.analysis import recovery
from dpw_tasks.config.model import MODEL
from dpw_tasks.drift_state import Cause, Marks, StandingDrift
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.engine.late_labels import FirstAudit, waits_for
from dpw_tasks.engine.outcome import Outcome
from dpw_tasks.engine.planning import Item
from dpw_tasks.outputs.alert import Notice
from dpw_tasks.outputs.alert.notice import ACCEPTED, TREND
from dpw_tasks.results import Result, Status
from dpw_tasks.store import drifts, summaries
from dpw_tasks.summary import Summary

_TREND_GROWTH = 2  # a slow drift is reported again when it has grown so many times


@dataclass(frozen=True)
class Development:
    """What one result means for the drift that stands."""

    result: Result  # with notes on the drift added
    first_window: str | None = None  # of the drift that it belongs to, or ends
    news: bool = False
    ended: bool = False  # no drift stands, by the evidence
    accepted: bool = False  # no drift stands, since the change has become usual
    notices: tuple[Notice, ...] = ()  # to be reported beside the result


class Follower:
    def __init__(self, inputs: Inputs, earlier: EarlierSummaries | None) -> None:
        self._inputs, self._earlier = inputs, earlier
        # Windows before the newest raise no alarm, but later baselines must know what lasted among them.
        self._backlog: StandingDrift | None = None

    def follow(
        self,
        db: Connection,
        item: Item,
        result: Result,
        outcome: Outcome,
        draw: int | None,
        newest: bool,
        first: FirstAudit | None = None,
    ) -> Development:
        inputs, name = self._inputs, self._inputs.monitor.name
        judged = result.status in (Status.OK, Status.LEARNING, Status.DRIFT) or outcome.quiet_pool
        if not judged:
            return Development(result)
        before = drifts.standing(db, name, inputs.source) if newest else self._backlog
        lasting = inputs.series.calendar.lasting if self._earlier else None
        step = recovery.follow(before, self._evidence(item, result, outcome), lasting)
        if newest and step.standing is not before:
            drifts.save(db, name, inputs.source, step.standing)
        elif not newest and self._earlier:
            self._backlog = step.standing

        standing = {each.cause.column for each in step.standing.causes} if step.standing else set()
        trends, reported = self._trends(item, outcome)
        if draw and outcome.own.summary:
            kept = outcome.own.summary, self._marks(item, result, outcome, step, standing, reported)
            self._keep(db, item, draw, *(first.with_summary(*kept) if first else kept))
        readings = [
            each.model_copy(update={"within_tolerance": False}) if each.column in standing else each
            for each in result.readings
        ]
        model = result.model
        if model and not waits_for(inputs, result, not item.changed):
            model = model.model_copy(update={"labels_due": None})
        result = result.model_copy(
            update={"notes": [*result.notes, *step.notes, *trends], "readings": readings, "model": model}
        )
        extra = {ACCEPTED: [step.acceptance] if step.acceptance else [], TREND: trends}
        drift, over = step.standing or before, step.standing is None
        return Development(
            result,
            drift.first_window if drift else None,
            step.news,
            ended=over and not step.acceptance and result.status is not Status.DRIFT,
            accepted=over and bool(step.acceptance),
            notices=tuple(
                Notice(
                    status=status,
                    window=result.window,
                    details=tuple(details),
                    severity=result.severity if status == ACCEPTED else None,
                )
                for status, details in extra.items()
                if details
            ),
        )

    def _evidence(self, item: Item, result: Result, outcome: Outcome) -> recovery.Evidence:
        own, design, finding = outcome.own, self._inputs.design, outcome.finding
        causes = list(finding.causes)
        if finding.status is Status.DRIFT and not causes:
            causes.append(Cause(names=tuple(result.drifted_columns)))
        if volume := item.volume:
            aspect, severity = "gap" if item.index is None else "volume", volume.severity or 1
            causes.append(
                Cause(aspect=aspect, direction=volume.direction, severity=severity, least_severity=severity)
            )
        score = None
        if (own.summary or finding.status is Status.DRIFT) and not (item.first_draw and design.columns):
            rows = max(self._inputs.windowed.windows[item.index or 0].rows, 1)
            score = recovery.score_of(finding.margin, rows, design.shares(rows).verdict)

        def bears_on(cause: Cause) -> bool:
            if cause.column == MODEL and not cause.estimated and design.model:
                return own.model is not None and not own.model.estimated
            return not item.first_draw

        return recovery.Evidence(result, causes, score, own.size_now, outcome.quiet_pool, bears_on)

    def _trends(self, item: Item, outcome: Outcome) -> tuple[list[str], dict[str, float]]:
        """The slow drifts to report now, and how large each was when it was last reported."""
        if self._earlier is None or item.index is None:
            return [], {}
        reported = self._earlier.reported_trends(item.index)
        new = [
            each
            for each in outcome.own.trends
            if each.multiple > _TREND_GROWTH * reported.get(each.column, 0)
        ]
        return [each.summary for each in new], reported | {each.column: each.multiple for each in new}

    def _marks(
        self, item: Item, result: Result, outcome: Outcome, step: recovery.Step,
        standing: set[str | None], trends: dict[str, float],
    ) -> Marks:  # fmt: skip
        # A change that named no column is accepted in them all.
        accepted = {
            name: first
            for column, first in step.accepted.items()
            for name in ([column] if column else self._inputs.design.columns)
            if first
        }
        return Marks(
            alarmed=outcome.own.status is Status.DRIFT,
            standing=tuple(sorted(filter(None, standing))),
            accepted=accepted,
            trends={name: size for name, size in trends.items() if name not in accepted},
            cut_short=item.cut_short,
            estimated=bool(result.model and result.model.estimated),
            waits_for=waits_for(self._inputs, result, not item.changed),
        )

    def _keep(self, db: Connection, item: Item, draw: int, summary: Summary, marks: Marks) -> None:
        summaries.save_window(db, draw, summary, marks)
        if self._earlier and item.index is not None:
            self._earlier.add(item.index, draw, summary, marks)
