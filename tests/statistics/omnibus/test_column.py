"""One column's scores."""

import numpy as np
import pytest

from dpw_tasks.api import design_for
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.omnibus import fit
from dpw_tasks.statistics.omnibus.column import ColumnScores, Layout
from dpw_tasks.statistics.omnibus.sizes import Sizes
from testkit.one_row import ROUNDING, SIZES, largest_moves


@pytest.mark.parametrize("level", [Level(0.01, 0.0), Level(1e-8, 0.01), Level(0.05, 2.0, strict=False)])
@pytest.mark.parametrize("known", [False, True])
def test_no_family_of_a_column_moves_by_more_than_one(level, known):
    layout = Layout(np.arange(8), np.array([0, 0, 1, 2, 2, 3, 4, 5]), numeric=True, zero=1)
    null = np.array([0.001, 0.5, 0.2, 0.1, 0.199, 0, 0, 0])
    reached = 0
    for n, m in SIZES:

        def families(current, reference, n=n, m=m):
            if known:
                scores = ColumnScores(layout, null, Sizes(n))
                excess = scores.sums((current - n * null)[None])
            else:
                scores = ColumnScores(layout, current + reference, Sizes(n, m))
                excess = Sizes(n, m).excess(
                    scores.sums(current[None]), scores.sums((current + reference)[None])
                )
            return np.concatenate([scores.shift(excess), *scores.families(excess, level).values()])

        reached = np.maximum(reached, largest_moves(families, (n, m), 8, 1 if known else 2, trials=8))
    assert len(reached) == 7
    assert (reached > 0.4).all()
    assert (reached <= ROUNDING).all()


def test_sums_from_rows_are_the_sums_of_their_counts():
    layout = Layout(np.array([1, 1, 2, 3, 4, 5, 6, 7]), np.array([0, 0, 1, 2, 2, 3, 4, 5]), True, zero=2)
    cells = np.random.default_rng(0).choice([0, 1, 2, 4, 6], 50).astype(np.uint16)
    scores = ColumnScores(layout, np.bincount(cells, minlength=8), Sizes(20, 30))
    counts = np.array([np.bincount(run, minlength=8) for run in np.split(cells, [8, 16, 24])])
    np.testing.assert_allclose(scores.block_sums(cells, 8, 3), scores.sums(counts), atol=1e-12)


@pytest.mark.parametrize(("alpha", "union_bound"), [(0.05, False), (0.001, True)])
def test_draws_from_a_null_give_way_to_a_union_bound_only_when_too_costly(alpha, union_bound):
    codes = list(map(str, range(30_000)))
    design = design_for({"x": {"categories": codes}}, {"epsilon": 1, "alpha": alpha}, {"x": {"0": 1}})
    assert fit.column_level(design, 1.0, alpha).strict is union_bound
