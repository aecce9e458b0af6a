"""Margins against a baseline, and those of spikes, pushed as far as one row can push them."""

import itertools

import numpy as np
import pytest

from dpw_tasks.analysis.limits import Level
from dpw_tasks.config import Column
from dpw_tasks.counting.grid import cell_count
from dpw_tasks.statistics.comparison import Comparison, ExactSide, PublicSide
from dpw_tasks.statistics.margins import score
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from dpw_tasks.statistics.unusual import baseline_margins, spike_margin
from testkit.one_row import ROUNDING
from testkit.running import baselines_of, histograms, monitor_design

NUMBERS = {"bounds": [0, 10], "tolerance": 0.01, "spike_tolerance": 0.01}
LEVEL = Level(0.01, 5)


def moved(counts, places):
    """Each table that differs in one row, which moves between two of these cells."""
    for left, joined in itertools.permutations(places, 2):
        if counts[left]:
            yield counts - np.eye(1, len(counts), left)[0] + np.eye(1, len(counts), joined)[0]


@pytest.mark.parametrize("declared", [NUMBERS, {"categories": [2, 3, 4]}])
def test_one_row_moves_no_margin_against_a_baseline_by_more_than_one(declared):
    rng, design = np.random.default_rng(0), monitor_design({"x": declared}, reference="history")
    sample, _ = histograms(design, {"x": rng.integers(2, 5, 2000)}, None, rng)
    baseline, size = (
        baselines_of(design, [sample] * 9, 2000).parts["x", None],
        cell_count(design.columns["x"]),
    )
    places, moves = np.unique(np.r_[0, 1, np.arange(2, size, 260), 3, size - 4 : size]), []
    for _ in range(3):
        counts = (
            np.bincount(rng.choice(places, 2000, p=rng.dirichlet(np.ones(len(places)))), minlength=size) * 1.0
        )
        margins = [baseline_margins(each[None], baseline, LEVEL) for each in (counts, *moved(counts, places))]
        finite = np.isfinite(margins[0])
        assert all((np.isfinite(each) == finite).all() for each in margins)
        moves += [np.abs(each[finite] - margins[0][finite]).max() for each in margins]
    assert 0.99 < max(moves) <= ROUNDING


def test_a_row_that_changes_segment_moves_no_margin_by_more_than_one():
    rng, columns = np.random.default_rng(0), {"x": NUMBERS, "by": {"categories": [0, 1]}}
    design = monitor_design(columns, reference="history", segments=("by",))
    table = {"x": rng.integers(2, 5, 2000), "by": rng.integers(2, size=2000)}
    sample, _ = histograms(design, table, None, rng)
    baseline, counts = baselines_of(design, [sample] * 9, 2000).parts["x", "by"], sample.by_segment("x", "by")
    before, size, moves = baseline_margins(counts, baseline, LEVEL), counts.shape[1], []
    finite, held = np.isfinite(before), np.flatnonzero(counts.ravel())
    for each in moved(counts.ravel(), np.unique(np.r_[held[::3], size, 2 * size - 4 : 2 * size])):
        after = baseline_margins(each.reshape(counts.shape), baseline, LEVEL)
        moves.append(np.abs(after[finite] - before[finite]).max())
    assert 0.9 < max(moves) <= ROUNDING


@pytest.mark.parametrize("sizes", [(50, 50), (20, 900), (900, 20)])
@pytest.mark.parametrize("side", [PublicSide, ExactSide])
def test_one_row_moves_a_spikes_margin_by_no_more_than_one(side, sizes):
    rng, column = np.random.default_rng(0), Column(**NUMBERS)
    ours, theirs = (
        rng.multinomial(rows, [0, 0, 0.1, 0.1, 0.6, 0, 0.1, 0.1, 0, 0, 0]) * 1.0 for rows in sizes
    )

    def margin(ours, theirs):
        comparison = Comparison(column, ExactSide(ours[None], sizes[0]), side(theirs[None], sizes[1]))
        return spike_margin(column, ours, comparison, None, LEVEL)

    others = [margin(each, theirs) for each in moved(ours, range(11))]
    others += [margin(ours, each) for each in moved(theirs, range(11)) if side is ExactSide]
    assert 0.99 < np.abs(np.array(others) - margin(ours, theirs)).max() <= ROUNDING


@pytest.mark.parametrize("rows", [500, 20_000])
def test_false_alarms_under_history_are_at_most_alpha_on_independent_draws(rows):
    """With the verdict's noise integrated out. Seeded, so it cannot fail by chance."""
    rng, chances = np.random.default_rng(0), []
    columns = {
        "x": {"bounds": [0, 50], "tolerance": 0.001},
        "c": {"categories": [0, 1, 2], "tolerance": 1e-4},
    }
    design = monitor_design(columns, reference="history")

    def window():
        table = {"x": rng.exponential(3, rows), "c": rng.choice(3, rows, p=[0.8, 0.19, 0.01])}
        return histograms(design, table, None, rng)[0]

    for earlier in (8, 12, 30):
        baselines = baselines_of(design, [window() for _ in range(earlier)], rows)
        for _ in range(25):
            scored = score(design, window(), baselines, design.shares(rows).verdict, rng)
            chances.append(chance_of_rejecting(scored.margins))
    assert np.mean(chances) <= design.test.alpha
