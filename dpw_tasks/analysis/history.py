"""A monitor's earlier summaries, and which of them count as usual."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.baseline import Baseline, Past
from dpw_tasks.analysis.counts import Counts, Range, coarsening, lines_of
from dpw_tasks.analysis.model.usual import ModelPast
from dpw_tasks.analysis.nodes import Expectation, place_nodes
from dpw_tasks.analysis.seasons import Calendar, Moment, Season
from dpw_tasks.config import Column
from dpw_tasks.drift_state import Marks
from dpw_tasks.summary import ColumnSummary, Part, Summary

FEWEST_WINDOWS = 8
MOST_WINDOWS = 800  # two years of days show the yearly season
_BULK_NODES, _SEGMENT_NODES, _OUTSIDE_BULK = 7, 3, 0.015
_MOST_CLIPPED = 0.15  # of the rows, in a mean that stands for the column
_LAST_PLACED = 6  # windows that show whether the nodes still fit
_MUCH_BETTER = 0.6  # moving the nodes costs the history of a column's values, so it must pay well


@dataclass(eq=False)
class Earlier:
    """One audited window."""

    label: str | None
    moment: Moment
    summary: Summary
    marks: Marks
    _lines: dict[tuple[Part, bytes], tuple[NDArray, NDArray, bool]] = field(default_factory=dict)

    def lines(self, part: Part, cells: NDArray | int) -> tuple[NDArray, NDArray, bool]:
        """Its counts and their noise on these cells, and whether it had them all."""
        key = part, np.asarray(cells).tobytes()
        if key not in self._lines:
            counted = self.summary.part(*part)
            assert counted
            counts, noise = lines_of(counted)
            nodes = None if counted.nodes is None else np.array(counted.nodes)
            weights = coarsening(len(noise), nodes, cells)
            self._lines[key] = (
                counts @ weights,
                noise @ weights,
                nodes is None or bool(np.isin(cells, nodes).all()),
            )
        return self._lines[key]

    @functools.cached_property
    def means(self) -> dict[Part, tuple[float, float]]:
        """Of each column of numbers that lay in its bulk: the mean, clipped to that, and its variance."""
        found: dict[Part, tuple[float, float]] = {}
        lines = {name: Counts.of(own)[0] for name, own in self.summary.columns.items() if own.nodes}
        for name, line in lines.items():
            clipped = line.values.clip(*line.bulk)
            if line.held and line.mean((clipped != line.values) * 1.0).value < _MOST_CLIPPED:
                mean = line.mean(clipped)
                found[name, None] = mean.value, mean.variance
        return found


@dataclass(frozen=True, eq=False)
class Baselines:
    """For one window. A column that has no earlier summary has none."""

    parts: Mapping[Part, Baseline]
    learning: bool
    model: Mapping[str | None, ModelPast] = field(default_factory=dict)  # by the column that makes segments


@dataclass(frozen=True, eq=False)
class History:
    windows: Sequence[Earlier]  # oldest first
    calendar: Calendar
    remembered: int = MOST_WINDOWS

    def baselines(
        self, columns: Mapping[str, Column], definitions: Mapping[Part, str], moment: Moment, rows: int
    ) -> Baselines:
        seasons = functools.cache(lambda places: self._seasons([self.windows[at] for at in places], moment))
        found, model, learning = {}, {}, True
        recurring = self._recurring(moment)
        for (name, by), definition in definitions.items():
            places, starts = self._usual((name, by), definition, recurring)
            if name not in columns:
                model[by] = ModelPast(
                    [each for at in places if (each := self.windows[at].summary.part(name, by))],
                    [not self.windows[at].marks.estimated for at in places],
                    starts.tolist(),
                    functools.partial(self._seasons_among, places, moment),
                )
            if not places or name not in columns:
                continue
            own, remembered = seasons(tuple(places[-self.remembered :])), min(len(places), self.remembered)
            new = len(places) < FEWEST_WINDOWS or any(season.is_new for season in own)
            chosen = [self.windows[at] for at in places]
            nodes, bulk = _cells(columns[name], (name, by), chosen[starts[-1] :], rows)
            past = _past(chosen, (name, by), nodes, starts)
            numbers = None if isinstance(nodes, int) else nodes
            found[name, by] = Baseline(
                name, columns[name], past, own, remembered, numbers, bulk, by is None, rows, new
            )
            learning &= new
        return Baselines(found, learning, model)

    def _seasons(self, windows: Sequence[Earlier], moment: Moment) -> list[Season]:
        return self.calendar.seasons([*(window.moment for window in windows), moment])

    def _seasons_among(self, places: Sequence[int], moment: Moment, chosen: Sequence[int]) -> list[Season]:
        return self._seasons([self.windows[places[at]] for at in chosen], moment)

    def _recurring(self, moment: Moment) -> set[int]:
        """Windows that alarmed, but count as usual: every earlier one of their weekday or month did too."""
        if self.calendar.length is None or not any(window.marks.alarmed for window in self.windows):
            return set()
        alarmed, found = np.array([window.marks.alarmed for window in self.windows]), set[int]()
        for season in self._seasons(self.windows, moment):
            phases = season.phases[:-1]
            for phase in np.setdiff1d(phases, phases[~alarmed]):
                places = np.flatnonzero(phases == phase)
                if np.diff(places).max(initial=0) > 1:  # in two cycles or more
                    found.update(places.tolist())
        return found

    def _usual(self, part: Part, definition: str, recurring: set[int]) -> tuple[list[int], NDArray[np.intp]]:
        """The places of the windows that a column learns from, and for each, where its level starts."""
        name, places, starts = part[0], list[int](), list[int]()
        accepted_from = None  # walking back, the label at which an accepted change began
        for place in reversed(range(len(self.windows))):
            window = self.windows[place]
            accepted_from = accepted_from or window.marks.accepted.get(name)
            unusual = (window.marks.alarmed and place not in recurring) or name in window.marks.standing
            counted = window.summary.part(*part)
            alike = counted and counted.definition == definition and not counted.verbatim
            if alike and (accepted_from or not unusual):
                places.append(place)
            if accepted_from and window.label == accepted_from:
                accepted_from = None
                starts.append(len(places))
        first = np.zeros(len(places), np.intp)
        for later in starts:
            first[len(places) - later :] = np.maximum(first[len(places) - later :], len(places) - later)
        return places[::-1], first


def _past(windows: Sequence[Earlier], part: Part, cells: NDArray | int, starts: NDArray[np.intp]) -> Past:
    counts, noise, exact = map(np.array, zip(*(window.lines(part, cells) for window in windows), strict=True))
    counted = [each for window in windows if (each := window.summary.part(*part))]
    spikes = [(each.spike.rows, each.spike.variance) if each.spike else (0, np.inf) for each in counted]
    rows, means = (
        [float(each.rows) for each in counted],
        [own.means.get(part, (0, np.inf)) for own in windows],
    )
    return Past(counts, noise, np.array(rows), exact, np.array(spikes), np.array(means), starts)


def _cells(column: Column, part: Part, windows: Sequence[Earlier], rows: int) -> tuple[NDArray | int, Range]:
    """The last window's cells, unless the rows now lie where other nodes would fit them much better."""
    counted = [each for window in windows[-_LAST_PLACED:] if (each := window.summary.part(*part))]
    last = counted[-1]
    if last.nodes is None or last.bulk is None:
        return len(last.counts[0]) - 3, Counts.bulk
    nodes = np.array(last.nodes)
    expected = Expectation.of(_pooled([each for each in counted if each.nodes == last.nodes], part))
    others, bulk = history_nodes(column, expected, part[1] is not None)

    def coarseness(nodes: NDArray) -> float:
        return (
            float(np.diff(np.interp(nodes, expected.points, expected.below)) @ np.sqrt(np.diff(nodes))) ** 2
        )

    return (others, bulk) if coarseness(others) < _MUCH_BETTER * coarseness(nodes) else (nodes, last.bulk)


def _pooled(summaries: Sequence[ColumnSummary], part: Part) -> Counts:
    lines = [line for each in summaries for line in Counts.of(each, part[1] is not None)]
    return replace(sum(lines[1:], lines[0]), bulk=lines[-1].bulk)


def history_nodes(
    column: Column, expected: Expectation, segmented: bool
) -> tuple[NDArray[np.float64], Range]:
    """As many for any number of rows, so that all windows have the same."""
    count = _SEGMENT_NODES if segmented else _BULK_NODES
    return place_nodes(expected, column.declared_range, column.finest_change, count, _OUTSIDE_BULK)
