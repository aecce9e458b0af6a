"""A window's performance, and whether a metric has got worse by more than its tolerance.

Each comparison is a one-sided test on released counts, at its own share of the model's false-alarm rate.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import median

from dpw_tasks.analysis.counts import EVIDENT
from dpw_tasks.analysis.estimates import Figure, estimate
from dpw_tasks.analysis.finding import Finding
from dpw_tasks.analysis.model.metrics import ErrorLine, Line, ScoreLine, Value, calibration_of, lines_of
from dpw_tasks.analysis.model.usual import Metrics, Usual
from dpw_tasks.config.model import MODEL, Model
from dpw_tasks.drift_state import Cause
from dpw_tasks.results import CONFIDENCE, Change, Estimate, Explanation, Metric, Performance, Segment, Status
from dpw_tasks.summary import Summary
from dpw_tasks.wording import METRIC_NAMES, amount, figure, rough

_MOST_LABELS = 0.95  # while labels are awaited, those that come first may be unlike the rest
_SEGMENTS_SHARE = 0.5  # of the false alarms
_MOST_SEGMENTS_NAMED = 4
_FALLING = ("auc", "accuracy", "precision", "recall")

_ESTIMATED = (
    "The model's metrics are estimated from its scores. That cannot see a change in how labels follow from "
    "scores."
)


@dataclass(frozen=True)
class Comparison:
    """One metric of the whole table, or of one segment."""

    metric: Metric
    segment: Segment | None
    estimated: bool
    before: Value
    after: Value
    allowed: float
    rate: float  # of false alarms
    cut_to: float | None = None  # the cap on both sides' errors, if the window has larger ones

    @property
    def _worse(self) -> Figure:
        before, after = self.before.figure, self.after.figure
        if self.metric == "bias":  # it is worse further from 0, on either side
            return replace(after - before, value=abs(after.value) - abs(before.value))
        return before - after if self.metric in _FALLING else after - before

    @property
    def _binning(self) -> float:
        return math.hypot(self.before.binning, self.after.binning)

    @property
    def size(self) -> Estimate:
        half = self._worse.half_width() + self._binning
        return estimate(self._worse.value, half, half, math.inf, -math.inf)

    @property
    def margin(self) -> float:
        """In standard errors. Positive means drift."""
        sides = 2 if self.metric == "bias" else 1
        chance = self._worse.half_width(sides * (1 - CONFIDENCE) / (2 * self.rate))
        excess = self._worse.value - self.allowed - self._binning - chance
        return excess / max(math.sqrt(self._worse.variance), 1e-100)

    @property
    def _limit(self) -> float:
        """With a tolerance of 0, the least change that could be seen."""
        return self.allowed or self.size.high - self.size.value

    @property
    def cause(self) -> Cause:
        size = self.size
        return Cause(
            column=MODEL,
            segment=self.segment,
            aspect=self.metric,
            estimated=self.estimated,
            names=(MODEL,),
            size=size.low,
            limit=self._limit,
            severity=max(size.value / self._limit, 1),
            least_severity=max(size.low / self._limit, 1.001),  # its own test has shown it
        )

    @property
    def change(self) -> Change:
        before, after = self.before.estimate(self.metric), self.after.estimate(self.metric)
        rose, name = after.value > before.value, f"{'estimated ' * self.estimated}{METRIC_NAMES[self.metric]}"
        where = f"Where {self.segment.column} is {self.segment.value}, " if self.segment else ""
        where += f"with errors cut to {rough(self.cut_to)}, " if self.cut_to else ""
        beside = self.size.model_copy(update={"low": min(self.size.low, self.size.value - 0.1 * self._unit)})
        words = (
            f"{where}{name} {'rose' if rose else 'fell'} from {figure(before.value, beside)} to "
            f"{figure(after.value, beside)}. It is worse by {amount(self.size)}."
        )
        return Change(
            columns=[MODEL],
            kind="performance",
            metric=self.metric,
            direction="up" if rose else "down",
            segment=self.segment,
            size=self.size,
            before=before,
            after=after,
            severity=self.cause.severity,
            summary=words[0].upper() + words[1:],
        )

    @property
    def _unit(self) -> float:
        """Metrics from 0 to 1 are shown to two places, unless their fall needs more."""
        return float(self.metric not in ("mean_absolute_error", "bias") and self.size.value > 0.02)


@dataclass(frozen=True)
class _Judged:
    performance: Performance
    comparisons: list[Comparison]
    learning: bool


@dataclass(frozen=True)
class Judge:
    model: Model
    segments: Mapping[str, Sequence[str]]  # the listed categories of each column that makes them
    alpha: float

    def finding(self, summary: Summary, usual: Mapping[str | None, Usual], due: datetime | None) -> Finding:
        """`due` is when the window's labels will be known, if they are still awaited."""
        (whole,) = lines_of(summary.columns[MODEL])
        labelled = whole.labelled.estimate(0, 1)
        estimated = not whole.has_labels or (due is not None and labelled.high < _MOST_LABELS)
        table = self._judged(whole, usual[None], 0, None, estimated)
        segments = list(self._segments(summary, usual, estimated))
        comparisons = [each for judged in (table, *segments) for each in judged.comparisons]
        named = _named([each for each in comparisons if each.margin > 0])
        measured = isinstance(whole, ScoreLine) and not estimated
        performance = table.performance.model_copy(
            update={
                "labelled": labelled,
                "labels_due": due,
                "calibration": whole.calibration_points()
                if isinstance(whole, ScoreLine) and measured
                else [],
                "segments": [each.performance for each in segments],
            }
        )
        explanation = Explanation(
            changes=[each.change for each in named],
            confidence=CONFIDENCE,
            wrong_name_rate=self.alpha,
            epsilon=0,
        )
        quiet = Status.LEARNING if table.learning else Status.OK
        return Finding(
            Status.DRIFT if named else quiet,
            max((each.margin for each in comparisons), default=None),
            explanation if named else None,
            summary=summary,
            causes=[each.cause for each in named],
            model=performance,
            model_sizes={(each.segment, each.metric): each.size for each in comparisons},
            notes=list(self._notes(whole, table, summary.rows)),
        )

    def _segments(
        self, summary: Summary, usual: Mapping[str | None, Usual], estimated: bool
    ) -> Iterator[_Judged]:
        for by, values in self.segments.items():
            for place, line in enumerate(lines_of(summary.segments[by][MODEL], segmented=True)):
                yield self._judged(line, usual[by], place, Segment(column=by, value=values[place]), estimated)

    def _rate(self, segment: Segment | None) -> float:
        count = sum(map(len, self.segments.values()))
        share = _SEGMENTS_SHARE / count if segment else 1 - _SEGMENTS_SHARE * bool(count)
        return self.alpha * share / len(self.model.tested)

    def _judged(
        self, line: Line, usual: Usual, place: int, segment: Segment | None, estimated: bool
    ) -> _Judged:
        """The window and its reference are measured by one method, so that its bias cancels."""
        known = usual.labelled(place)
        calibration = calibration_of([e for e in known if isinstance(e, ScoreLine)]) if estimated else None
        caps = [each.cap for each in known if isinstance(each, ErrorLine)]
        cap = min(line.cap, median(caps)) if caps and isinstance(line, ErrorLine) else None

        def measure(each: Line) -> Metrics:
            if estimated and not calibration:
                return {}
            if isinstance(each, ErrorLine):
                return each.metrics(cap)
            return each.metrics(self.model.threshold, calibration)

        ours, (theirs, learning) = measure(line), usual.expected(place, measure, estimated)
        cut_to = cap if cap and isinstance(line, ErrorLine) and line.passes(cap) else None
        comparisons = [
            Comparison(
                metric, segment, estimated, theirs[metric], ours[metric],
                self.model.allowed(metric, theirs[metric].figure.value), self._rate(segment), cut_to,
            )
            for metric in self.model.tested
            if metric in ours and metric in theirs
        ]  # fmt: skip
        if estimated:  # the calibration is as uncertain as the metrics of the rows that it came from
            doubt = usual.expected(place, lambda each: _measured(each, self.model), False)[0] if ours else {}
            shown = {name: _with_doubt(value, doubt.get(name)) for name, value in ours.items()}
        else:
            shown = _measured(line, self.model)
        performance = Performance.model_validate(
            {name: value.estimate(name) for name, value in shown.items()}
            | {"estimated": estimated, "segment": segment}
            | {"reference": {name: value.estimate(name) for name, value in theirs.items()}}
        )
        return _Judged(performance, comparisons, learning and not (estimated and self.model.prediction))

    def _notes(self, whole: Line, table: _Judged, rows: int) -> Iterator[str]:
        model, performance = self.model, table.performance
        compared = {each.metric for each in table.comparisons}
        untested = [METRIC_NAMES[name] for name in model.tested if name not in compared]
        if performance.estimated and performance.metrics:
            yield _ESTIMATED
        elif performance.estimated and model.score:
            yield (
                "The model cannot be judged: too few rows have a score, or too few labels are known here "
                "and in its reference."
            )
        elif performance.estimated:
            yield f"The model cannot be judged: too few rows have both {model.prediction} and {model.actual}."
        elif whole.lacks_a_class:
            yield "The model has no AUC here: too few labels of one class are known to tell them from noise."
        elif untested and not table.learning:
            yield (
                f"The model's {' and '.join(untested)} could not be tested: the window or its reference has "
                "too few labelled rows of the kind that it needs."
            )
        if isinstance(whole, ScoreLine) and whole.left_out > max(
            EVIDENT * math.sqrt(3 * whole.noise), rows / 100
        ):
            yield (
                f"The model's metrics leave out about {min(whole.left_out / rows, 1):.0%} of rows, which "
                "have no score or cannot be read."
            )


def is_plainly_worse(model: Model, performance: Performance) -> bool:
    """Whether a stored result's intervals lie past today's tolerances, in the table or in a segment."""

    def as_value(shown: Estimate) -> Value:
        return Value(Figure(shown.value), max(shown.high - shown.value, shown.value - shown.low))

    for each in (performance, *performance.segments):
        for metric in set(model.tested).intersection(each.metrics, each.reference):
            before, after = as_value(each.reference[metric]), as_value(each.metrics[metric])
            allowed = model.allowed(metric, before.figure.value)
            if (
                Comparison(metric, each.segment, each.estimated, before, after, allowed, 0.01).size.low
                > allowed
            ):
                return True
    return False


def _measured(line: Line, model: Model) -> Metrics:
    return line.metrics() if isinstance(line, ErrorLine) else line.metrics(model.threshold)


def _with_doubt(value: Value, doubt: Value | None) -> Value:
    return replace(value, figure=value.figure - replace(doubt.figure, value=0)) if doubt else value


def _named(worse: Sequence[Comparison]) -> list[Comparison]:
    """Where the whole table is worse too, a segment is named only if it is worse still."""
    whole = {each.metric: each for each in worse if each.segment is None}
    special = [
        each
        for each in worse
        if each.segment and (each.metric not in whole or each.size.low > whole[each.metric].size.high)
    ]
    return [*whole.values(), *sorted(special, key=lambda each: -each.margin)[:_MOST_SEGMENTS_NAMED]]
