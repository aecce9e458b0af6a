"""The scores of how columns go together, pushed as far as a search can push them by changing one row."""

import itertools

import numpy as np
import pytest

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import cell_count
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.omnibus import products
from dpw_tasks.statistics.omnibus.relations import RelationScores
from testkit.one_row import ROUNDING

PRODUCTS = {name: each for name, each in vars(products).items() if isinstance(each, products.Product)}


def test_the_factors_are_as_the_proof_needs():
    ranks = np.ones(1024)
    for factor in (products.RISING, products.STEEP):
        values = factor.of_cells(ranks)
        np.testing.assert_allclose([values[0], values[-1], factor.crossed], [-1, 1, 1])
        assert np.diff(values).min() > -1e-9
    values = products.SPREAD.of_cells(ranks)
    np.testing.assert_allclose([values[0], values[512], products.SPREAD.crossed], [1, -1, 2])
    np.testing.assert_allclose(values, values[::-1], atol=1e-9)
    assert np.diff(values[512:]).min() > -1e-9


@pytest.mark.parametrize("name", PRODUCTS)
def test_no_product_moves_by_more_than_one(name):
    """Each other row is given the side on which its move adds to the rest, which no real split can beat."""
    product, rng, rows, reached = PRODUCTS[name], np.random.default_rng(0), 96, 0
    places = [0, 1, 2, None]  # the changed row is lowest, in the middle, highest, or has no value

    def factors(factor, order, place):
        scores = factor.of_cells(np.ones(rows + (place is not None)))
        if place is None:
            return np.append(scores[order], 0)
        rank = place * rows // 2
        return np.append(np.delete(scores, rank)[order], scores[rank])

    for _ in range(4):
        orders = [rng.permutation(rows) for _ in product.factors]
        options = [
            [factors(factor, order, place) for place in places]
            for factor, order in zip(product.factors, orders, strict=True)
        ]
        terms = np.prod(list(itertools.product(*options)), axis=1)
        reached = max(reached, np.abs(terms[:, None] - terms).sum(axis=2).max())
    assert 0.7 < reached / product.sensitivity <= ROUNDING


def test_no_relation_moves_by_more_than_one():
    column, rng = Column(categories=list("abcde")), np.random.default_rng(0)

    def figures(heads):
        scores = RelationScores([column] * 3, *heads)
        each = [scores.products(product, scores.true_split)[0] for product in PRODUCTS.values()]
        return np.concatenate([*each, scores.margin(scores.true_split, Level(0.05, 0.0))])

    reached = 0
    for _ in range(80):
        # Each side has a few kinds of row, so the two can be perfectly and oppositely related.
        kinds = rng.integers(cell_count(column), size=(2, 3, 3))
        heads = [side[:, rng.integers(rng.integers(1, 4), size=rng.choice([1, 3, 20]))] for side in kinds]
        before = figures(heads)
        for _ in range(4):
            moved = [head.copy() for head in heads]
            moved[rng.integers(2)][:, 0] = rng.integers(cell_count(column), size=3)
            reached = np.maximum(reached, np.abs(figures(moved) - before))
    assert 0.1 < reached.min() <= reached.max() <= ROUNDING


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_is_that_of_the_columns_in_its_group(name):
    product, rng = PRODUCTS[name], np.random.default_rng(0)
    values, groups = {factor: rng.normal(size=(5, 2, 3)) for factor in product.factors}, product.groups(5)
    expected = [
        np.prod([values[f][column] for f, column in zip(product.factors, group, strict=True)], axis=0)
        for group in groups
    ]
    np.testing.assert_allclose(product.block_sums(values, groups), np.sum(expected, axis=2).T)
