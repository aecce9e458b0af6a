"""What a summary holds, pushed as far as a search can push it by changing one row."""

import itertools

import numpy as np
import pytest

from dpw_tasks.analysis.counts import Counts
from dpw_tasks.analysis.limits import SPIKE_SENSITIVITY
from dpw_tasks.config import Column
from dpw_tasks.counting.grid import cell_count, grid_of
from dpw_tasks.statistics.summary_cells import histogram, onto_cells, range_scores, spike

AGE, CODES = Column(bounds=(20, 80)), Column(categories=list("abcdefg"))
NODES = np.array([20.0, 35, 40, 80])


def test_nodes_keep_the_rows_and_their_mean():
    counts = np.random.default_rng(0).poisson(3, (1, cell_count(AGE))).astype(float)
    (line,) = onto_cells(counts, AGE, NODES)
    assert line.sum() == pytest.approx(counts.sum())
    assert line[[0, -3, -2, -1]].tolist() == counts[0, [0, -3, -2, -1]].tolist()
    assert line[1:-3] @ NODES == pytest.approx(counts[0, 1:-3] @ grid_of(AGE).nodes[1:-1])


@pytest.mark.parametrize(
    ("column", "cells", "outside"), [(AGE, NODES, True), (AGE, NODES, False), (CODES, 3, True)]
)
def test_one_row_moves_a_histogram_no_further_than_its_sensitivities(column, cells, outside):
    size = cell_count(column)
    places = np.unique(np.r_[np.arange(0, size, 97), 1, size - 4 : size])
    rows = [histogram(onto_cells(np.eye(1, size, place), column, cells, outside)) for place in places]
    moves = [first.value - second.value for first, second in itertools.combinations(rows, 2)]
    assert 0.99 * rows[0].sensitivity < max(np.abs(move).sum() for move in moves) <= rows[0].sensitivity
    assert 0.99 * rows[0].l2 < max(map(np.linalg.norm, moves)) <= rows[0].l2


def test_one_row_moves_a_spike_no_further_than_its_sensitivity():
    rng, moves = np.random.default_rng(0), []
    for _ in range(30):
        counts = rng.poisson(rng.choice([0.3, 5]), 12).astype(float)
        for left, joined in itertools.product(np.flatnonzero(counts), range(12)):
            moves.append(abs(spike(counts - np.eye(12)[left] + np.eye(12)[joined]) - spike(counts)))
    assert max(moves) == SPIKE_SENSITIVITY


def test_one_row_moves_no_ranges_score_by_more_than_one():
    """The scores are linear in the counts, so tables of one row show the most."""
    size, nodes = cell_count(AGE), grid_of(AGE).nodes.clip(20, 80)
    each = [range_scores(np.eye(1, size, place)[0], nodes, 0.004)[1] for place in range(0, size, 7)]
    assert 0.99 < np.ptp([scores.values for scores in each], axis=0).max() <= each[0].sensitivity


def test_summaries_on_other_nodes_add_to_that_of_all_their_rows():
    column, rng = Column(bounds=(0, 100), tolerance=1), np.random.default_rng(0)
    fine = rng.integers(5, size=(2, 1, len(grid_of(column).nodes) + 2))
    nodes = np.array([0.0, 20, 50, 100]), np.array([0.0, 50, 70, 100])
    first, second = (
        Counts(onto_cells(own, column, at)[0], np.full(8, 3.0), own.sum(), at)
        for own, at in zip(fine, nodes, strict=True)
    )
    both = first + second
    assert both.counts == pytest.approx(onto_cells(fine.sum(axis=0), column, np.array([0.0, 50, 100]))[0])
    assert (both.total, both.noise.sum()) == (fine.sum(), pytest.approx(48))
