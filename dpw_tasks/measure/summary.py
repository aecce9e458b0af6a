"""Draw a summary: of a window, beside that of its reference, or of a reference that is released once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import Counts, Range
from dpw_tasks.analysis.history import Baselines, history_nodes
from dpw_tasks.analysis.limits import SPIKE_SENSITIVITY
from dpw_tasks.analysis.nodes import Expectation, place_nodes
from dpw_tasks.analysis.readings import Reference
from dpw_tasks.config import Column
from dpw_tasks.counting.grid import grid_of
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.errors import sealed
from dpw_tasks.measure.model import release_model
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.statistics.comparison import Counted, public_side
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.summary_cells import (
    HISTOGRAM_SENSITIVITY,
    histogram,
    onto_cells,
    range_scores,
    spike,
)
from dpw_tasks.summary import ColumnSummary, Part, Spike, Summary

_ROWS_TO_SEARCH = 80  # rows times epsilon: with fewer, a search for the data's range is led by its noise
_SPIKE_SHARE = 0.2
# Drawing noise for a count takes 35 microseconds, so a list that is long for its rows is folded.
_MOST_CATEGORIES, _ROWS_A_CATEGORY, _FOLDED = 512, 20, 64
_MOST_RELEASED_NODES, _MOST_NODES, _MOST_SEGMENT_NODES = 65, 17, 9


@dataclass(frozen=True, eq=False)
class Cells:
    """What a part is counted on: nodes, or so many cells of categories."""

    cells: NDArray | int
    bulk: Range | None = None


def _noise_in_rows(grant: Grant) -> float:
    return math.sqrt(grant.variance(*HISTOGRAM_SENSITIVITY))


def _affordable_nodes(rows: float, grant: Grant) -> int:
    """As many as leave the noise in a mean below its sampling error."""
    return int(rows / (2 * _noise_in_rows(grant) ** 2))


def find_range(column: Column, counts: NDArray, rows: int, grant: Grant) -> Expectation:
    """Where the rows lie, since declared bounds are often far too wide. It spends a part of the grant.

    The more noise, the more a narrow range is preferred. With too few rows, the config alone decides.
    """
    whole = column.declared_range
    epsilon = max(_ROWS_TO_SEARCH / rows, min(800 / rows, 0.15 * grant.epsilon))
    if epsilon > 0.6 * grant.epsilon or not whole[1] > whole[0]:
        tail = column.tail
        return Expectation.even(
            (tail.center - 3 * tail.scale, tail.center + 3 * tail.scale) if tail else whole
        )
    loss = min(max(6 / (rows * epsilon), 0.004), 0.06)
    ranges, scores = range_scores(counts, grid_of(column).nodes.clip(*whole), loss)
    low, high = ranges[grant.take(epsilon).noisy_max(scores)].tolist()
    return Expectation.even((low, high))


def _summarised(
    design: Design, part: Part, cells: Cells, counts: NDArray, rows: int, **noise: object
) -> ColumnSummary:
    column = design.columns[part[0]]
    unfolded = counts.shape[1] - 3 == len(column.categories or ())
    return ColumnSummary.model_validate(
        {
            "definition": design.definitions[part],
            "rows": rows,
            "counts": counts.tolist(),
            "categories": column.categories if column.names_categories and unfolded else None,
            "nodes": None if isinstance(cells.cells, int) else cells.cells.tolist(),
            "bulk": cells.bulk,
            "transform": column.transform,
            "measured_in": column.measured_in,
            "verbatim": column.verbatim,
            **noise,
        }
    )


def _has_spike(design: Design, part: Part) -> bool:
    return part[1] is None and design.columns[part[0]].spike_tolerance is not None


def release_counts(
    design: Design, part: Part, cells: Cells, samples: Sequence[Histogram], grant: Grant, spiked: bool = True
) -> list[ColumnSummary]:
    """One for each sample. They share no row, so together they cost what one does."""
    column, fine = design.columns[part[0]], [sample.by_segment(*part) for sample in samples]
    spikes: list[Spike | None] = [None] * len(samples)
    if spiked and _has_spike(design, part):
        exact = [Sensitive(spike(counts[0]), SPIKE_SENSITIVITY * SLACK) for counts in fine]
        noised = grant.share(_SPIKE_SHARE).noise_disjoint(exact)
        spikes = [Spike(rows=each.value, variance=each.variance) for each in noised]
    lines = [histogram(onto_cells(counts, column, cells.cells, part[1] is None)) for counts in fine]
    return [
        _summarised(
            design, part, cells, noised.values.reshape(len(fine[0]), -1), sample.rows,
            variance=noised.variance, noise="gaussian" if noised.gaussian else "laplace", spike=own_spike,
        )
        for sample, noised, own_spike in zip(samples, grant.noise_disjoint(lines), spikes, strict=True)
    ]  # fmt: skip


@sealed
def release_reference(design: Design, known: Summary, sample: Histogram, grant: Grant) -> Summary:
    """The parts that `known` lacks. Every audit is tested against them, so their nodes are many."""
    weights, found = design.unreleased(known), dict[Part, ColumnSummary]()
    for (name, by), own in zip(weights, grant.split(*weights.values()), strict=True):
        if (name, by) in design.model_parts:
            counted = found.get((name, None)) or known.part(name, None)
            (found[name, by],) = release_model(design, (name, by), [sample], counted, own)
            continue
        column, rows = design.columns[name], sample.rows
        if column.categories:
            cells = Cells(len(column.categories))
        elif by is None:
            expected = find_range(column, sample.by_segment(name, None)[0], rows, own)
            count = min(max(_affordable_nodes(rows, own), 9), _MOST_RELEASED_NODES)
            cells = Cells(*place_nodes(expected, column.declared_range, column.finest_change / 8, count, 0))
        else:
            whole = Counts.of(found.get((name, None)) or known.columns[name])[0]
            cells = _segment_cells(column, whole, rows / len(design.columns[by].categories or ()), own)
        (found[name, by],) = release_counts(design, (name, by), cells, [sample], own)
    return Summary.of(found)


def _segment_cells(column: Column, whole: Counts, rows: float, grant: Grant) -> Cells:
    """A segment has few rows, and the noise in its mean grows with the range. So its nodes stop short."""
    outside = min(max(4 * _noise_in_rows(grant) / rows, 0.002), 0.08)
    count = min(max(_affordable_nodes(rows, grant), 3), _MOST_SEGMENT_NODES)
    nodes, (low, high) = place_nodes(
        Expectation.of(whole), column.declared_range, column.finest_change, count, outside
    )
    return Cells(nodes[(nodes >= low) & (nodes <= high)], (low, high))


def known_summary(design: Design, part: Part, cells: Cells, reference: Counted) -> ColumnSummary | None:
    """Of a reference that may be looked at for free. A public one is summarised with no noise."""
    if isinstance(reference, Summary):
        return reference.part(*part)
    if isinstance(reference, Baselines):
        return None
    known = public_side(design, part, reference)
    lines = onto_cells(known.counts, design.columns[part[0]], cells.cells, part[1] is None)
    own_spike = Spike(rows=spike(known.counts[0]), variance=0) if _has_spike(design, part) else None
    return _summarised(design, part, cells, lines, known.rows, variance=0, spike=own_spike)


@dataclass(frozen=True, eq=False, repr=False)
class WindowSummary:
    """Draws one window's summary, and finds what each of its parts is held against."""

    design: Design
    current: Histogram
    reference: Counted

    def release(
        self, weights: Mapping[Part, float], named: set[Part], grant: Grant
    ) -> tuple[Summary, dict[Part, list[Reference]]]:
        """Whole columns come first in `weights`, which gives each part's share of the grant."""
        ours, references, expected = {}, {}, dict[str, Expectation]()
        for part, own in zip(weights, grant.split(*weights.values()), strict=True):
            cells = self._cells(part, part in named, expected, own)
            # A history learns the spike. Against a fixed reference it only sizes an alarm.
            spiked = isinstance(self.reference, Baselines) or part in named
            ours[part], *drawn = release_counts(self.design, part, cells, self._samples, own, spiked)
            if theirs := (drawn[0] if drawn else known_summary(self.design, part, cells, self.reference)):
                references[part] = [Reference(line) for line in Counts.of(theirs, part[1] is not None)]
        return Summary.of(ours), references

    @property
    def _samples(self) -> list[Histogram]:
        """Those whose rows are protected."""
        if isinstance(self.reference, Histogram) and self.design.reference == "private":
            return [self.current, self.reference]
        return [self.current]

    def _cells(self, part: Part, named: bool, expected: dict[str, Expectation], grant: Grant) -> Cells:
        (name, by), reference, rows = part, self.reference, self.current.rows
        column = self.design.columns[name]
        if isinstance(reference, Baselines) and (baseline := reference.parts.get(part)):
            return Cells(baseline.layout, None if baseline.nodes is None else baseline.bulk)
        if listed := len(column.categories or ()):
            fixed = not isinstance(reference, Baselines)
            whole = listed <= _MOST_CATEGORIES or (fixed and (named or listed * _ROWS_A_CATEGORY <= rows))
            return Cells(listed if whole else _FOLDED)
        released = reference.part(*part) if isinstance(reference, Summary) else None
        allowed = np.array(released.nodes) if released else None
        if released and by:
            return Cells(np.array(released.nodes), released.bulk)
        if name not in expected:
            expected[name] = self._expectation(name, grant)
        if isinstance(reference, Baselines):
            return Cells(*history_nodes(column, expected[name], by is not None))
        rows_a_line = rows / (len(self.design.columns[by].categories or ()) if by else 1)
        count = min(4 + _affordable_nodes(rows_a_line, grant), _MOST_SEGMENT_NODES if by else _MOST_NODES)
        # By the window's size alone, so that windows of about one size share their nodes.
        outside = 0.015 if rows * self.design.epsilon < 800 * len(self.design.columns) else 0.004
        bounds = column.declared_range if allowed is None else (float(allowed[0]), float(allowed[-1]))
        return Cells(*place_nodes(expected[name], bounds, column.finest_change, count, outside, allowed))

    def _expectation(self, name: str, grant: Grant) -> Expectation:
        """A known reference shows for free where the rows should lie."""
        column, reference = self.design.columns[name], self.reference
        if isinstance(reference, Summary):
            return Expectation.of(Counts.of(reference.columns[name])[0])
        if isinstance(reference, Baselines) or len(self._samples) > 1:
            counts = np.sum([sample.by_segment(name, None)[0] for sample in self._samples], axis=0)
            return find_range(column, counts, sum(sample.rows for sample in self._samples), grant)
        counts = public_side(self.design, (name, None), reference).counts[0]
        return Expectation.of_values(grid_of(column).nodes.clip(*column.declared_range), counts[:-2])
