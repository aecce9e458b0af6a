"""The scores of ranks, pushed as far as a search can push them by changing one row."""

import numpy as np
import pytest

from dpw_tasks.statistics.omnibus import ranks
from dpw_tasks.statistics.omnibus.sizes import Sizes
from testkit.one_row import ROUNDING, SIZES, largest_moves

RANK_SCORES = {name: score for name, score in vars(ranks).items() if isinstance(score, ranks.RankScore)}


@pytest.mark.parametrize("name", RANK_SCORES)
def test_a_rank_score_comes_near_its_sensitivity_and_never_past(name):
    score, reached = RANK_SCORES[name], []
    for n, m in SIZES:
        sizes = Sizes(n, m)

        def total(current, reference, sizes=sizes):
            pooled = (current + reference)[:-1]  # the last cell is not ranked
            return sizes.excess(current[:-1], pooled) @ score.of_cells(pooled)

        reached.append(largest_moves(total, (n, m), 9) / score.sensitivity(sizes))
    assert 0.45 < max(reached) <= ROUNDING


@pytest.mark.parametrize("name", RANK_SCORES)
def test_a_row_that_leaves_moves_the_others_by_what_they_cross(name):
    score, totals = RANK_SCORES[name], []
    for rows in (2, 3, 7, 200):
        before, after = score.of_cells(np.ones(rows)), score.of_cells(np.ones(rows - 1))
        totals += [np.abs(np.delete(before, rank) - after).sum() for rank in range(rows)]
    assert 0.9 < max(totals) / score.crossed <= ROUNDING
