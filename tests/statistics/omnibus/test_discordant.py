"""The score of rows whose ranks lie far apart."""

import itertools

import numpy as np
import pytest
from scipy.stats import rankdata

from dpw_tasks.statistics.omnibus.discordant import CUTS, DiscordantRows
from dpw_tasks.statistics.omnibus.sizes import Sizes
from testkit.one_row import ROUNDING


def ranks_of(table):
    above = rankdata(-table, "min", axis=1, nan_policy="omit")
    return (rankdata(table, "min", axis=1, nan_policy="omit") - above).astype(np.float32)


def scored(table, sizes):
    rows = DiscordantRows(ranks_of(table), sizes, block_size=1)
    return rows, rows.largest(np.arange(sizes.pooled)[None] < sizes.current)[0]


def joined_badly(rng, sizes):
    table = rng.normal(size=sizes.pooled) + rng.choice([0.02, 0.3]) * rng.normal(size=(2, sizes.pooled))
    table[1] *= rng.choice([-1, 1])
    broken = slice(sizes.current // 10) if rng.random() < 0.5 else slice(-sizes.reference // 10, None)
    table[0, broken] = rng.permutation(table[0, broken])
    table[rng.random(table.shape) < rng.choice([0, 0.1])] = np.nan
    return np.round(table, rng.choice([0, 3]))


@pytest.mark.parametrize("sizes", [Sizes(300, 300), Sizes(150, 500), Sizes(500, 150)])
def test_the_score_is_the_one_that_the_proof_defines(sizes):
    rng, current, found = np.random.default_rng(0), np.arange(sizes.pooled) < sizes.current, []
    nudges = np.arange(sizes.pooled)[:, None]
    for _ in range(4):
        table = joined_badly(rng, sizes)
        (rows, score), (first, second), expected = scored(table, sizes), ranks_of(table), 0
        for sign, cut, side in itertools.product([-1, 1], 2 * sizes.pooled * CUTS, [current, ~current]):
            gaps = np.abs(first + sign * second)
            inner, outer = gaps > cut + 4 * nudges, gaps > cut - 4 * nudges
            ours, theirs = inner[:, side].sum(axis=1), outer[:, ~side].sum(axis=1)
            excess = sizes.smaller * (ours / side.sum() - theirs / (~side).sum())
            left = np.minimum(
                excess - rows.slope * (ours + theirs), rows.cap - sizes.step * outer.sum(axis=1)
            )
            expected = max(expected, np.min(np.maximum(left, 0) + rows.price * nudges[:, 0]))
        assert score == pytest.approx(expected)
        found.append(score)
    assert max(found) > 3


@pytest.mark.parametrize("sizes", [Sizes(400, 400), Sizes(200, 700)])
def test_one_row_moves_the_score_by_nearly_its_sensitivity_and_never_more(sizes):
    rng, reached = np.random.default_rng(0), 0
    for _ in range(25):
        table = joined_badly(rng, sizes)
        rows, before = scored(table, sizes)
        row = rng.choice([0, sizes.pooled - 1])
        scores = [before]
        for table[:, row] in [(-9, 9), (9, -9), (9, 9), (-9, -9), (np.nan, 0)]:
            scores.append(scored(table, sizes)[1])
        reached = max(reached, np.ptp(scores) / rows.sensitivity)
    assert 0.75 < reached <= ROUNDING


def test_a_crowd_that_one_row_pushes_across_a_cut_does_not_count_at_once():
    """A run of 20 rows moves up in one column, so all have one gap. It is swept over the lowest cut."""
    sizes, reached = Sizes(500, 500), 0
    for apart in range(44, 58):
        first = np.arange(1000.0)
        second = first.copy()
        second[100:120] += apart
        second[120 : 120 + apart] -= 20
        table, scores = np.array([first, second]), []
        for table[:, -1] in [(-1, 2000), (2000, -1)]:
            rows, score = scored(table, sizes)
            scores.append(score)
        reached = max(reached, np.ptp(scores) / rows.sensitivity)
    assert 0 < reached <= ROUNDING
