"""Margins against limits that are public: those of a baseline, and that of a spike."""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.alternatives import Alternative
from dpw_tasks.analysis.baseline import Baseline
from dpw_tasks.analysis.counts import Counts
from dpw_tasks.analysis.forecast import Forecast
from dpw_tasks.analysis.limits import SPIKE_SENSITIVITY, Level, Limits, least_spike, limits_of
from dpw_tasks.config import Column
from dpw_tasks.statistics.comparison import Comparison
from dpw_tasks.statistics.summary_cells import onto_cells, spike
from dpw_tasks.summary import ColumnSummary


def baseline_margins(counts: NDArray, baseline: Baseline, level: Level) -> NDArray[np.float64]:
    """By segment and `Alternative`. `counts` are a column's, by segment.

    Claim: one row moves each by at most 1. For a feature f among some rows, a margin is a public number plus
    the sum over those rows of f - c, or of c - f. The edge c is public and from 0 to 1, as f is. So every
    row's term lies in one interval of length 1, which also holds the 0 of a row that is not among them.
    Test: tests/statistics/test_unusual.py.
    """
    features, limits = baseline.features, baseline.limits(level)
    lines = onto_cells(counts, baseline.column, baseline.layout)
    sums, rows = lines @ features.sums, lines @ features.among
    found = np.full((len(counts), len(Alternative)), -np.inf)
    for side, sign in enumerate((1, -1)):
        edge = (limits.expected.clip(0, 1) + sign * limits.per_row).reshape(sums.shape)
        margins = sign * (sums - edge.clip(0, 1) * rows) - limits.fixed.reshape(sums.shape)
        margins[(edge < 0) | (edge > 1)] = -np.inf  # no mean can pass such an edge
        for feature, own in zip(features.each, margins.T, strict=True):
            if (alternative := feature.alternatives[side]) is not None:
                found[:, alternative] = np.maximum(found[:, alternative], own)
    if usual := baseline.spike_limits(level.for_spike()):
        found[0, Alternative.SPIKE] = _past_limit(counts[0], baseline.rows, usual) / SPIKE_SENSITIVITY
    return found


def _past_limit(counts: NDArray, rows: int, limits: Limits) -> float:
    return spike(counts) - rows * float(max(limits.expected[0], 0) + limits.width[0])


def spike_margin(
    column: Column, counts: NDArray, comparison: Comparison, released: ColumnSummary | None, level: Level
) -> float:
    """Against a fixed reference.

    Claim: one row moves it by at most 1. Against a known reference the limit is public, so see `spike`.
    Against a private one, each side's spike has a public weight of at most 1.
    Test: tests/statistics/test_unusual.py.
    """
    rows, theirs, level = comparison.current.rows, comparison.reference, level.for_spike()
    if released and (before := Counts.of(released)[0].spike):
        share, error = max(before.value, 0), before.normal + 2 * before.laplace
    elif released:
        return -math.inf
    else:
        share, error = spike(theirs.counts[0]) / theirs.rows, 0.25 / theirs.rows
    known = share if comparison.known_reference else 0.0
    usual = Forecast(np.array([known]), np.array([error]), np.zeros(1))
    variance = min(max(known, 0.05), 0.25) if comparison.known_reference else 0.25
    limits = limits_of(usual, np.array([variance]), np.array([rows]), least_spike(column, known), level)
    if comparison.known_reference:
        return _past_limit(counts, rows, limits) / SPIKE_SENSITIVITY
    grown = 1.5  # as `least_spike` allows
    weight = min(theirs.rows / (grown * rows), 1)
    return weight * (_past_limit(counts, rows, limits) - grown * rows * share) / SPIKE_SENSITIVITY
