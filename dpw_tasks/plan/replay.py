"""Which past windows today's settings would have flagged. It reads stored summaries, so it costs nothing.

A summary is noisier than a verdict, so this sees only changes that are plainly past their limits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dpw_tasks.analysis.counts import Counts
from dpw_tasks.analysis.finding import explain, side_by_side
from dpw_tasks.analysis.history import Earlier
from dpw_tasks.analysis.model.judging import is_plainly_worse
from dpw_tasks.analysis.readings import Reference
from dpw_tasks.config.model import MODEL
from dpw_tasks.drift_state import Marks
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.measure.summary import Cells, known_summary
from dpw_tasks.results import Released, Result, Status
from dpw_tasks.statistics.comparison import Counted
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import level_of
from dpw_tasks.store import Store, draws
from dpw_tasks.summary import ColumnSummary, Part, Summary

_MOST_WINDOWS = 400


class PastWindow(Released):
    window: str | None
    was: Status
    columns: list[str]  # that today's settings flag


class Replay(Released):
    windows: int  # that were judged again
    flagged: list[PastWindow]
    no_longer_flagged: list[PastWindow]


def replay(store: Store, inputs: Inputs, known: Counted) -> Replay | None:
    """`known` is the reference, if it may be looked at for free."""
    earlier = EarlierSummaries(store, inputs)
    places = sorted(earlier.stored)[-_MOST_WINDOWS:]
    if not places:
        return None
    with store.reading() as db:
        results = [draws.drawn(db, earlier.stored[place].draw).result for place in places]
    windows = [
        replace(each, summary=_still_defined(inputs.design, each.summary)) for each in earlier.windows(places)
    ]
    unchanged = all(earlier.stored[place].settings == inputs.settings.digest for place in places)
    if unchanged:
        flags = [_flagged_then(result, window) for result, window in zip(results, windows, strict=True)]
    elif inputs.monitor.reference.history:
        flags = list(_against_history(inputs.design, earlier, windows))
    else:
        flags = [_against_fixed(inputs, known, *pair, windows) for pair in zip(windows, results, strict=True)]
    if (model := inputs.monitor.model) and not unchanged:
        for flag, window, result in zip(flags, windows, results, strict=True):
            if MODEL in window.summary.columns and result.model and is_plainly_worse(model, result.model):
                flag.append(MODEL)
    past = [
        PastWindow(window=r.window, was=r.status, columns=flag)
        for r, flag in zip(results, flags, strict=True)
    ]
    dropped = [
        each for each, window in zip(past, windows, strict=True) if window.marks.alarmed and not each.columns
    ]
    return Replay(
        windows=len(past), flagged=[each for each in past if each.columns], no_longer_flagged=dropped
    )


def _still_defined(design: Design, summary: Summary) -> Summary:
    return Summary.of(
        {part: own for part, own in summary.parts() if design.definitions.get(part) == own.definition}
    )


def _flagged_then(result: Result, window: Earlier) -> list[str]:
    return (result.drifted_columns or ["an unnamed column"]) if window.marks.alarmed else []


def _against_history(
    design: Design, earlier: EarlierSummaries, windows: Sequence[Earlier]
) -> Iterator[list[str]]:
    """As an audit would, it keeps flagged windows out of later baselines until their change has lasted."""
    judged, runs = list[Earlier](), dict[str, list[str]]()
    history = earlier.history(judged)
    for window in windows:
        rows, flagged = window.summary.rows or 1, list[str]()
        baselines = history.baselines(design.columns, design.definitions, window.moment, rows)
        for part, baseline in baselines.parts.items():
            level = level_of(design, design.shares(rows).verdict, part[1])
            if window.summary.part(*part) and baseline.flags(*window.lines(part, baseline.layout)[:2], level):
                flagged.append(part[0])
        runs = {name: [*runs.get(name, []), str(window.label)] for name in flagged}
        lasted = {name: run[0] for name, run in runs.items() if len(run) >= history.calendar.lasting}
        judged.append(
            replace(window, marks=Marks(alarmed=bool(flagged), accepted=window.marks.accepted | lasted))
        )
        yield list(runs)


def _against_fixed(
    inputs: Inputs, known: Counted, window: Earlier, result: Result, windows: Sequence[Earlier]
) -> list[str]:
    design, columns = inputs.design, inputs.design.columns
    references = {
        part: [Reference(line) for line in Counts.of(theirs, part[1] is not None)]
        for part, ours in window.summary.parts()
        if part[0] in columns and (theirs := _reference(inputs, known, part, ours, window, windows))
    }
    changes, _ = explain(columns, side_by_side(design.columns, window.summary, references), [])
    # A private reference's summary is not kept, but the distance from it is.
    read = [
        each for each in result.readings if each.column in columns and (each.column, None) not in references
    ]
    past = [each.column for each in read if each.distance.low > (columns[each.column].tolerance or 0)]
    return list(dict.fromkeys([*(name for change in changes for name in change.columns), *past]))


def _reference(
    inputs: Inputs,
    known: Counted,
    part: Part,
    ours: ColumnSummary,
    window: Earlier,
    windows: Sequence[Earlier],
) -> ColumnSummary | None:
    if known is not None or inputs.design.nulls:
        cells = Cells(np.array(ours.nodes) if ours.nodes else len(ours.counts[0]) - 3, ours.bulk)
        return known_summary(inputs.design, part, cells, known)
    # A window that was tested has a summary, which can stand in for it as a reference.
    settings, places = inputs.monitor.reference, {each.moment.place: each for each in windows}
    if settings.lag:
        other = places.get(window.moment.place - settings.lag)
    else:
        other = next((each for each in windows if each.label == settings.window), None)
    return other.summary.part(*part) if other else None
