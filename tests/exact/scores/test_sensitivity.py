"""Each score, pushed as far as a search can push it by changing one row."""

import numpy as np
import pytest

from dpw_tasks.config import Column
from dpw_tasks.exact.count.grid import cell_count
from dpw_tasks.exact.scores import tolerance
from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.comparison import Comparison, Side
from dpw_tasks.exact.scores.omnibus import ranks
from dpw_tasks.exact.scores.omnibus.column import ColumnScores, Layout
from dpw_tasks.exact.scores.omnibus.relations import RelationScores
from dpw_tasks.exact.scores.omnibus.sizes import Sizes

ROUNDING = 1 + 1e-9
SIZES = [(1, 1), (3, 3), (2, 40), (40, 2), (30, 30), (600, 500)]


def largest_moves(score, sizes, cells, private_sides=2, trials=60):
    """The largest change of each figure that `score` gives, over lumpy tables and every move of one row."""
    rng, largest = np.random.default_rng(0), 0
    for _ in range(trials):
        counts = [
            rng.multinomial(n, rng.dirichlet(np.full(cells, rng.choice([0.03, 0.3, 3])))) for n in sizes
        ]
        before, side = score(*counts), rng.integers(private_sides)
        source = rng.choice(np.flatnonzero(counts[side]))
        for target in range(cells):
            moved = [each.copy() for each in counts]
            moved[side][source] -= 1
            moved[side][target] += 1
            largest = np.maximum(largest, np.abs(score(*moved) - before))
    return largest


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


def test_no_relation_moves_by_more_than_one():
    column, rng = Column(categories=list("abcde")), np.random.default_rng(0)
    reached = 0
    for _ in range(150):
        # Each side has a few kinds of row, so the two can be perfectly and oppositely related.
        kinds = rng.integers(cell_count(column), size=(2, 3, 3))
        heads = [side[:, rng.integers(rng.integers(1, 4), size=rng.choice([1, 3, 20]))] for side in kinds]

        def figures(heads):
            scores = RelationScores([column] * 3, *heads)
            excess = scores.true_excess()
            products = [scores.products(excess, order)[0] for order in (2, 3)]
            return np.concatenate([*products, scores.margin(excess, Level(0.05, 0.0))])

        before = figures(heads)
        for _ in range(6):
            moved = [head.copy() for head in heads]
            moved[rng.integers(2)][:, 0] = rng.integers(cell_count(column), size=3)
            reached = np.maximum(reached, np.abs(figures(moved) - before))
    assert 0.25 < reached.min() <= reached.max() <= ROUNDING


REFERENCES = {
    "sample": lambda counts: Side(counts / counts.sum(), counts.sum()),
    "known": lambda counts: Side(np.append(counts[:-2] + 1, [0, 0]) / (counts[:-2] + 1).sum(), np.inf),
    "profile": lambda counts: Side(
        (counts + np.resize([2, -3, 1], len(counts))) / counts.sum(), counts.sum(), 1e-3
    ),
}
TOLERANT = {
    "numbers": (Column(bounds=(0, 8), tolerance=0.5), np.array([0, 0.5, 2, 4, 8.0]), 7),
    "numbers, wide tolerance": (Column(bounds=(0, 8), tolerance=7), np.array([0, 8.0]), 4),
    "few categories": (Column(categories=list("ab"), tolerance=0.1), None, 5),
    "many categories": (Column(categories=list("abcdefghijklmnopqrstuvwxyz"), tolerance=0.01), None, 29),
}


@pytest.mark.parametrize("kind", REFERENCES)
@pytest.mark.parametrize("name", TOLERANT)
def test_no_tolerance_margin_moves_by_more_than_one(name, kind):
    column, nodes, cells = TOLERANT[name]

    def margins(current, reference):
        sides = Comparison(column, REFERENCES["sample"](current), REFERENCES[kind](reference), nodes)
        return np.array(tolerance.margins(sides, Level(0.05, 0.1)))

    private_sides, trials = 2 if kind == "sample" else 1, 60 // cells
    reached = np.max([largest_moves(margins, sizes, cells, private_sides, trials) for sizes in SIZES], axis=0)
    assert 0.1 < reached.min() <= reached.max() <= ROUNDING
