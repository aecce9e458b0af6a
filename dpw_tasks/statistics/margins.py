"""From two samples' counts to the values that the verdict's noise is added to."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.alternatives import Alternative
from dpw_tasks.analysis.history import Baselines
from dpw_tasks.analysis.limits import Level
from dpw_tasks.counting.grid import cell_count
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.privacy.sensitive import SLACK, Margin, laplace_scale
from dpw_tasks.statistics import tolerance
from dpw_tasks.statistics.comparison import Counted, compare
from dpw_tasks.statistics.design import Design, Shares
from dpw_tasks.statistics.omnibus import fit, two_sample
from dpw_tasks.statistics.processes import mapped, spare_cores
from dpw_tasks.statistics.unusual import baseline_margins, spike_margin
from dpw_tasks.summary import Part, Summary

Samples = tuple[Histogram, Counted]

_SEGMENTS_SHARE = 0.3
_BY_CHANCE = 0.6  # of a baseline's false alarms; the rest are for the noise
# In scales of the verdict's noise, and more for each factor of e in the number of comparisons.
_DEPTH, _DEPTH_GROWTH = 9.1, 2.6
_POOLED_DEPTH = 1.8  # a pool has the rows to spare for it, and little epsilon for naming
# Windows times columns, to repay the processes' start. More than a few would only wait for the charges.
_WORTH_PROCESSES, _FEWEST_WINDOWS = 1_000, 20
_MOST_CELLS = 1_000_000  # with more, each process could take hundreds of megabytes more


@dataclass(frozen=True, repr=False)
class Scored:
    """All of a verdict's evidence. Each figure has sensitivity 1."""

    margins: list[Margin]  # their epsilons sum to at most the one given
    # The tolerance test's margins, by column and segmenting column, then by segment and alternative.
    by_column: dict[tuple[str, str | None], NDArray[np.float64]]
    other_tests: float = -math.inf  # the largest margin of the columns that are tested for any change
    depth: float = 0.0  # of `tolerance.CriticalValue`


def critical_value(design: Design, epsilon: float, by: str | None = None) -> tolerance.CriticalValue:
    """What one column must pass, in the whole table or in one segment."""
    noise, comparisons = laplace_scale(SLACK, epsilon), len(design.columns) + design.segment_tests
    depth = (
        0.0
        if design.verdict_only or comparisons == 1
        else noise * (_DEPTH + _DEPTH_GROWTH * math.log(comparisons))
    )
    depth *= _POOLED_DEPTH if design.pooled else 1
    if by is not None:
        return tolerance.CriticalValue(design.alpha * _SEGMENTS_SHARE / design.segment_tests, noise, depth)
    return tolerance.CriticalValue(
        design.alpha * (1 - _SEGMENTS_SHARE * bool(design.segment_tests)) / len(design.columns), noise, depth
    )


def score(
    design: Design, current: Histogram, reference: Counted, epsilon: float, rng: np.random.Generator
) -> Scored:
    """`rng` orders and re-splits rows, and need not be secret."""
    if not design.columns:
        return Scored([], {})
    if method := current.binning.method:
        other = reference.table if isinstance(reference, Histogram) else None
        return Scored(method.margins(current.table, other, epsilon, design.alpha, rng), {}, math.inf)

    if isinstance(reference, Baselines):
        return _against_baselines(design, current, reference, epsilon)
    critical, found = critical_value(design, epsilon), []
    if design.strict and isinstance(reference, Histogram):
        found = two_sample.margins(
            design, current, reference, epsilon, critical.rate * len(design.strict), rng
        )
    elif design.strict:
        found = fit.margins(design, current, epsilon, critical.rate * len(design.strict), rng)
    others = max((margin.value / margin.sensitivity for margin in found), default=-math.inf)
    tested: list[Part] = [(name, None) for name in design.tolerant] + list(design.segmented)
    by_column = {
        part: _tolerance_margins(design, part, current, reference, epsilon) / SLACK for part in tested
    }
    # The largest of values of sensitivity 1 has sensitivity 1, so all of them cost the epsilon of one.
    # It is positive after noise only if one of them would be, so their false-alarm rates add up.
    largest = float(np.max([others, *(margins.max() for margins in by_column.values())]))
    return Scored([Margin(largest, 1.0, epsilon)], by_column, others, critical.depth)


def _tolerance_margins(
    design: Design, part: Part, current: Histogram, reference: Counted, epsilon: float
) -> NDArray[np.float64]:
    (name, by), column = part, design.columns[part[0]]
    comparison, critical = compare(design, name, current, reference, by), critical_value(design, epsilon, by)
    if by is not None or column.spike_tolerance is None:
        return tolerance.margins(comparison, critical)
    margins = tolerance.margins(comparison, critical.share(0.9))
    released = reference.columns[name] if isinstance(reference, Summary) else None
    # The noise is shared by all columns, so each allows for it at its own part of alpha.
    level = Level(critical.rate, critical.noise * math.log(10 / critical.rate))
    margins[0, Alternative.SPIKE] = spike_margin(
        column, current.by_segment(name, None)[0], comparison, released, level
    )
    return margins


def level_of(design: Design, epsilon: float, by: str | None) -> Level:
    """For all of one column's figures against its baseline, in the whole table or in all of the segments."""
    critical = critical_value(design, epsilon, by)
    segments = len(design.columns[by].categories or ()) if by else 1
    return Level(_BY_CHANCE * critical.rate * segments, critical.noise * (1 - math.log(design.alpha)))


def _against_baselines(design: Design, current: Histogram, baselines: Baselines, epsilon: float) -> Scored:
    by_column = {
        part: baseline_margins(current.by_segment(*part), baseline, level_of(design, epsilon, part[1]))
        / SLACK
        for part, baseline in baselines.parts.items()
    }
    # Which margins are finite is public. With none, there is no verdict to draw.
    largest = max((float(margins.max()) for margins in by_column.values()), default=-math.inf)
    margins = [Margin(largest, 1.0, epsilon)] if largest > -math.inf else []
    return Scored(margins, by_column, depth=level_of(design, epsilon, None).noise_allowance)


def shares_of(design: Design, current: Histogram, reference: Counted) -> Shares:
    return design.shares(
        min(current.rows, reference.rows) if isinstance(reference, Histogram) else current.rows
    )


def score_windows(design: Design, samples: Iterable[Samples], count: int) -> Iterator[tuple[Samples, Scored]]:
    """For the verdicts of so many windows' own tests. No grant is needed, so this can precede the charges."""
    segments = 1 + sum(len(design.columns[by].categories or ()) for by in design.segments)
    small = segments * sum(map(cell_count, design.columns.values())) <= _MOST_CELLS
    many = small and count >= _FEWEST_WINDOWS and count * len(design.columns) >= _WORTH_PROCESSES
    return mapped(partial(_score_window, design), samples, spare_cores() if many else 0)


def _score_window(design: Design, samples: Samples) -> Scored:
    return score(design, *samples, shares_of(design, *samples).verdict, np.random.default_rng())


def raw_margins(
    design: Design, current: Histogram, reference: Counted, epsilon: float, rng: np.random.Generator
) -> list[Margin]:
    return score(design, current, reference, epsilon, rng).margins
