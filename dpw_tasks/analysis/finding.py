"""From all that one test released to its readings and its explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dpw_tasks.analysis.alternatives import Suspect
from dpw_tasks.analysis.baseline import Trend
from dpw_tasks.analysis.changes import Drifted, changes_of, size_now, with_mix
from dpw_tasks.analysis.counts import Counts
from dpw_tasks.analysis.readings import Reference, Sides
from dpw_tasks.config import Column
from dpw_tasks.drift_state import Cause
from dpw_tasks.results import Change, Estimate, Explanation, Performance, Reading, Segment, Status
from dpw_tasks.summary import Part, Summary

PLAIN_RATE = 0.01  # the chance that a summary alone names an unchanged column


@dataclass(frozen=True)
class Finding:
    """What one test found. Every value is released, or follows from released ones."""

    status: Status
    margin: float | None = None  # positive means drift; absent when the quality gate failed
    explanation: Explanation | None = None
    readings: list[Reading] = field(default_factory=list)
    invalid_columns: list[str] = field(default_factory=list)
    failed_checks: list[str] = field(default_factory=list)  # a sentence for each check that the gate names
    summary: Summary | None = None
    sides: Mapping[Part, list[Sides]] = field(default_factory=dict)  # one for each segment
    causes: Sequence[Cause] = ()
    trends: Sequence[Trend] = ()
    model: Performance | None = None
    model_sizes: Mapping[tuple[Segment | None, str], Estimate] = field(default_factory=dict)  # by metric
    notes: Sequence[str] = ()

    def with_model(self, model: "Finding") -> "Finding":
        """What the columns' test found, together with what the model's did."""
        explanations = [each for each in (self.explanation, model.explanation) if each]
        changes = [change for each in reversed(explanations) for change in each.changes]
        parts = [part for each in (self.summary, model.summary) if each for part in each.parts()]
        return replace(
            self,
            status=Status.DRIFT if model.status is Status.DRIFT else self.status,
            margin=max((each.margin for each in (self, model) if each.margin is not None), default=None),
            explanation=explanations[0].model_copy(update={"changes": changes}) if explanations else None,
            summary=Summary.of(dict(parts)),
            causes=[*self.causes, *model.causes],
            model=model.model,
            model_sizes=model.model_sizes,
            notes=model.notes,
        )

    def size_now(self, cause: Cause) -> Estimate | None:
        """What an earlier alarm was about, as this window's summary shows it."""
        segment = cause.segment
        if size := self.model_sizes.get((segment, cause.aspect)):
            return size
        lines = self.sides.get((cause.column or "", segment.column if segment else None), [])
        if segment and lines:
            listed = self.sides[segment.column, None][0].column.categories or ()
            lines = [line for line, value in zip(lines, listed, strict=True) if value == segment.value]
        return size_now(cause, lines[0]) if lines else None


def side_by_side(
    columns: Mapping[str, Column], summary: Summary, references: Mapping[Part, Sequence[Reference]]
) -> dict[Part, list[Sides]]:
    """Each part of a summary that has a reference, line by line."""
    return {
        (name, by): [
            Sides.of(name, columns[name], ours, theirs)
            for ours, theirs in zip(Counts.of(counted, by is not None), references[name, by], strict=True)
        ]
        for (name, by), counted in summary.parts()
        if (name, by) in references
    }


def explain(
    columns: Mapping[str, Column], sides: Mapping[Part, list[Sides]], suspects: Sequence[Suspect]
) -> tuple[list[Change], list[Cause]]:
    """The columns that naming found, and any other that its summary shows to be far past its limit."""
    drifted = [_named(columns, sides, suspect) for suspect in suspects]
    named = {suspect.column for suspect in suspects if suspect.by is None}
    looked_at = 3 * len(columns) * 0.05 / PLAIN_RATE
    drifted += [
        Drifted(lines[0], plain_among=looked_at)
        for (name, by), lines in sides.items()
        if by is None and name not in named
    ]
    found = [(each, changes) for each in drifted if (changes := changes_of(each))]
    alone = {each.sides.name for each, _ in found}
    # A column that changed by itself also changes how it goes with others.
    found = [(each, changes) for each, changes in found if alone.isdisjoint(each.sides.column.related)]
    kept = _once([each for each, _ in found])
    pairs = [pair for each, changes in found if any(each is other for other in kept) for pair in changes]
    return [change for change, _ in pairs], [cause for _, cause in pairs]


def _named(columns: Mapping[str, Column], sides: Mapping[Part, list[Sides]], suspect: Suspect) -> Drifted:
    own = sides[suspect.column, suspect.by][suspect.segment]
    if suspect.by is not None:
        segment = Segment(column=suspect.by, value=(columns[suspect.by].categories or ())[suspect.segment])
        return Drifted(own, segment, suspect.alternative)
    drifted = Drifted(own, None, suspect.alternative)
    by = next((by for name, by in sides if name == suspect.column and by is not None), None)
    return drifted if by is None else with_mix(drifted, by, sides[suspect.column, by])


def _once(drifted: list[Drifted]) -> list[Drifted]:
    """Where a column is named both in the whole table and in segments, keep what accounts for the other."""
    gone: list[Drifted] = []
    for whole in [each for each in drifted if each.segment is None]:
        parts = [each for each in drifted if each.sides.name == whole.sides.name and each.segment]
        size, rows = whole.sides.distance, whole.sides.current.rows
        special = [part.sides for part in parts if part.sides.distance.low > 1.3 * size.high]
        gone += [part for part in parts if all(part.sides is not other for other in special)]
        if sum(part.distance.value * part.current.rows / rows for part in special) > 0.7 * size.value > 0:
            gone.append(whole)
    return [each for each in drifted if all(each is not other for other in gone)]


def readings_of(sides: Mapping[Part, list[Sides]], explanation: Explanation | None) -> list[Reading]:
    """After an alarm that names nothing, any column may have raised it."""
    named = {name for change in (explanation.changes if explanation else ()) for name in change.columns}
    return [
        lines[0].reading(
            explanation is not None and (not named or not named.isdisjoint([name, *lines[0].column.related]))
        )
        for (name, by), lines in sides.items()
        if by is None
    ]
