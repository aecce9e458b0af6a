"""The partition is uniform. Each statistical check fails by chance at most once in a million."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.counting import shuffle
from dpw_tasks.counting.shuffle import RandomPartition, hypergeometric

BY_CHANCE = 1e-6


def test_draw_is_multivariate_hypergeometric():
    sizes, items, rng = np.array([5, 0, 2, 4]), 6, np.random.default_rng()
    draws = [draw for draw in product(*(range(kind + 1) for kind in sizes)) if sum(draw) == items]
    chances = stats.multivariate_hypergeom.pmf(draws, sizes, items)
    seen = Counter(tuple(hypergeometric(sizes, items, rng)) for _ in range(8000))
    assert seen.keys() <= set(draws)
    assert stats.chisquare([seen[draw] for draw in draws], 8000 * chances).pvalue > BY_CHANCE


def test_draw_keeps_its_spread_past_a_billion_items():
    sizes, items, rng = np.full(400, 10**8), 3 * 10**10, np.random.default_rng()
    draws = np.array([hypergeometric(sizes, items, rng) for _ in range(50)])
    assert (draws.sum(axis=1) == items).all()
    share = items / sizes.sum()
    pearson = ((draws - share * sizes) ** 2 / (sizes * share * (1 - share))).sum()
    assert BY_CHANCE / 2 < stats.chi2.cdf(pearson, 50 * 399) < 1 - BY_CHANCE / 2


@pytest.mark.parametrize("sizes", [[3, 0, 9], [0, 0], [7]])
def test_draw_none_or_all(sizes):
    sizes, rng = np.array(sizes), np.random.default_rng()
    assert not hypergeometric(sizes, 0, rng).any()
    assert (hypergeometric(sizes, sizes.sum(), rng) == sizes).all()
    with pytest.raises(ValueError, match="more items"):
        hypergeometric(sizes, sizes.sum() + 1, rng)


@pytest.mark.parametrize("batches", [[5], [1, 3, 1], [2, 0, 3]])
def test_every_order_is_equally_likely_however_rows_arrive(batches, monkeypatch):
    monkeypatch.setattr(shuffle, "_FEWEST_DRAWN", 2)  # so that places run out between batches and in them
    rng, seen = np.random.default_rng(), Counter()
    for _ in range(3000):
        partition = RandomPartition(np.array([2, 2, 1]), rng)
        seen[tuple(np.concatenate([partition.assign(rows) for rows in batches]))] += 1
    assert seen.keys() == set(permutations([0, 0, 1, 1, 2]))
    assert stats.chisquare(list(seen.values())).pvalue > BY_CHANCE


def test_a_partition_fills_exactly_its_parts_and_leaves_the_original():
    sizes = np.array([30_000, 0, 11, 19_989])
    partition = RandomPartition(sizes, np.random.default_rng())
    items = np.concatenate([partition.assign(rows) for rows in (1, 9000, 7, 40_992)])
    assert np.bincount(items).tolist() == sizes.tolist() == [30_000, 0, 11, 19_989]
    with pytest.raises(ValueError, match="more items"):
        partition.assign(1)
