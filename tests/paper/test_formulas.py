"""Each shortcut, against the paper's formula or a plain computation."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.config.columns import Tail
from dpw_tasks.paper.concentration import sub_gaussian_margin
from dpw_tasks.paper.fourier import Spectrum
from dpw_tasks.paper.minimax import levels
from dpw_tasks.paper.minimax.clipping import RadialClip
from dpw_tasks.paper.minimax.closeness import mean_deviation
from dpw_tasks.paper.minimax.factors import factors_of
from dpw_tasks.paper.minimax.identity import Excess
from dpw_tasks.paper.minimax.partition import Partition
from dpw_tasks.statistics.nulls import NumberNull, nulls_for
from testkit.paper import TAIL, UNIT, Case


def grid_sizes(d, depth=10):
    return [3 ** (d * level) for level in range(1, depth + 1)]


def depth_by_search(d, p, n, epsilon, two_sample):
    """Theorems 1 and 3 as written: the least R on a fine mesh with R >= Psi(R)."""

    def big_lambda(q, r, depth):
        terms = (3.0 ** ((d * q - p) * np.arange(1, depth + 1))) ** (1 / r)
        return terms.sum() ** r * (1 + stats.entropy(terms))

    def psi(depth):
        return (
            big_lambda(1 / 4, 1, depth) / n**0.5
            + two_sample * big_lambda(1 / 2, 1, depth) / n**0.75
            + big_lambda(1 / 4, 3 / 2, depth) / (n**0.75 * epsilon**0.5)
            + big_lambda(1 / 2, 3 / 2, depth) / (n * epsilon**0.5)
            + big_lambda(0, 2, depth) / (n * epsilon)
        )

    psis = {depth: psi(depth) for depth in range(1, 11)}
    for radius in 2 * 3 ** (-p * np.arange(9.9999, 1, -0.001)):
        depth = math.ceil(math.log(2 / radius) / (p * math.log(3)))
        if radius >= psis[depth]:
            return depth
    return 1


@pytest.mark.parametrize(("d", "p"), [(1, 1), (2, 1), (5, 1), (3, 2), (2, 1.5)])
def test_depth_is_the_papers(d, p):
    for n, epsilon, two_sample in itertools.product([30, 2000, 10**6], [0.01, 1], [False, True]):
        expected = depth_by_search(d, p, n, epsilon, two_sample)
        assert levels.depth(grid_sizes(d), p, n, epsilon, two_sample) == expected


def test_a_thousand_columns_do_not_overflow():
    assert levels.depth(grid_sizes(1000), 100, 10**9, 1.0, two_sample=True) == 1


def test_shares_are_those_of_a5_scaled_to_one():
    # With d = 2 and p = 1, the five sequences are 3^(-j/2), 1, 1, 3^(-j/3) and 3^(-j/2).
    falling = 3 ** (-np.arange(1, 4) / np.array([[2], [3]]))
    expected = np.maximum((falling / falling.sum(axis=1, keepdims=True)).max(axis=0), 1 / 3)
    shares = levels.allocate(grid_sizes(2, 3), 1, two_sample=True, uniform=False)
    assert list(shares.values()) == pytest.approx(expected / expected.sum())
    assert sum(shares.values()) <= 1


def test_a_repeated_level_is_tested_once():
    assert levels.allocate([4, 4, 9, 9], 1, True, uniform=True) == pytest.approx({1: 0.5, 3: 0.5})


def test_radial_clip():
    case = Case({"x": TAIL, "y": TAIL})
    clip = RadialClip({"x": Tail(center=10, scale=2), "y": Tail(center=0, scale=1)}, radius=4)
    rows = clip(case.rows([[12, -1], [22, -2], [np.inf, 1], [np.nan, -9], [-np.inf, np.inf]]))
    clipped = np.column_stack([numbers.values for numbers in rows.columns.values()])
    np.testing.assert_allclose(clipped, [[12, -1], [16, -1], [18, 0], [np.nan, -4], [6, 2]], atol=1e-9)


@pytest.mark.parametrize("most_cells", [65_521, 31])
def test_cell_probabilities_are_those_of_rows_drawn_from_the_null(most_cells):
    null = {"x": stats.beta(2, 5), "y": stats.norm(0, 20), "z": {"a": 0.3, "b": 0.7}}
    case = Case({"x": UNIT, "y": TAIL, "z": {"categories": ["a", "b"]}})
    partition = Partition(factors_of(case.declared, None, 1000, case.test), [1, 2], most_cells)
    rng, size = np.random.default_rng(5), 200_000
    table = np.column_stack([rng.beta(2, 5, size), rng.normal(0, 20, size), rng.random(size) < 0.7])
    for index, cells in enumerate(partition.locate(case.rows(table))):
        expected = size * partition.probabilities(index, nulls_for(case.declared, null))
        counts = np.bincount(cells, minlength=len(expected))
        assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 1).all()


def test_no_alternative_lowers_the_mean_of_the_fit_statistic():
    null, rows = np.array([0.7, 0.25, 0.05]), 9
    score = Excess(null, rows)
    outcomes = [(a, b, rows - a - b) for a in range(rows + 1) for b in range(rows + 1 - a)]
    values = np.array([score(np.array(counts)) for counts in outcomes])
    nearby = 0.98 * null + 0.02 * np.random.default_rng(6).dirichlet([1, 1, 1], 30)
    means = [stats.multinomial.pmf(outcomes, rows, truth) @ values for truth in [null, *nearby]]
    assert np.argmin(means) == 0


def test_drawing_rows_simulates_the_same_statistic_as_drawing_counts():
    rng = np.random.default_rng(7)
    null = rng.dirichlet(np.full(3000, 0.5))
    score = Excess(null, 400)
    assert score.cost < len(null)
    direct = [score(counts) for counts in rng.multinomial(400, null, 1000)]
    assert stats.ks_2samp(score.simulate(1000, rng), direct).pvalue > 1e-4


@pytest.mark.parametrize(("n", "m"), [(12, 12), (5, 19), (23, 1)])
def test_mean_deviation(n, m):
    pooled, drawn = np.array([1, 1, 4, 6, 12]), np.arange(25)
    expected = sum(stats.hypergeom.pmf(drawn, 24, size, n) @ np.abs(drawn - size * n / 24) for size in pooled)
    assert mean_deviation(pooled, n, m) == pytest.approx(expected)


def test_mean_deviation_keeps_its_precision_with_billions_of_rows():
    half = 2 * 10**9
    exact = 2 * math.sqrt(2 / math.pi * half**4 / ((2 * half) ** 2 * (2 * half - 1)))
    assert mean_deviation(np.array([half, half]), half, half) == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("spread", [0.1, 3, 100])
def test_the_tail_bound_covers_a_gaussian_and_its_noise_with_little_to_spare(spread):
    threshold = -sub_gaussian_margin(0, spread, 1, 1, 1e-6).value
    noise = np.linspace(-60, 60, 24_001)
    assert (
        1e-8
        < np.trapezoid(stats.laplace.pdf(noise) * stats.norm.sf(threshold - noise, 0, spread), noise)
        < 1e-6
    )


def test_the_fourier_score_is_a_function_of_the_papers_u_statistic():
    rows, side = 40, 32
    null = NumberNull(stats.beta(2, 3))
    spectrum = Spectrum({"x": (0, 1), "y": (0, 1)}, {"x": null, "y": null}, rows)
    centres = (np.arange(side) + 0.5) / side
    table = np.random.default_rng(8).choice(centres, (rows, 2))

    # The exponentials on the torus of side 2, averaged over a point's mirror images.
    modes = np.array([mode for mode in itertools.product(range(1 - side, side), repeat=2) if any(mode)])
    weights = np.exp(-2 * (modes**2).sum(axis=1) / (2 * rows)) / (modes**2).sum(axis=1)
    mass = np.diff(null.cdf(np.linspace(0, 1, side + 1)))
    expected = (np.cos(np.pi * modes[..., None] * centres) @ mass).prod(axis=1)
    z = np.cos(np.pi * table[:, None] * modes).prod(axis=2) - expected
    products = (z * weights) @ z.T
    pairs = products.sum() - products.trace()

    longest = spectrum.sensitivity**2 / 4 / (1 + 1 / 16)
    [counts] = spectrum.count(Case({"x": UNIT, "y": UNIT}).rows(table))
    assert spectrum(counts) ** 2 - (rows + 16) * longest == pytest.approx(pairs, abs=1e-4)


@pytest.mark.parametrize("method", ["two samples", "minimax", "fourier"])
def test_batches_add_up_after_pickling(method):
    null = None if method == "two samples" else {"x": stats.uniform(), "y": stats.norm()}
    case = Case({"x": UNIT, "y": TAIL}, null, {"method": method if null else "minimax"})
    built = pickle.loads(pickle.dumps(case.build(8192, None if null else 8192)))
    rows = case.rows(np.random.default_rng(9).random((8192, 2)))
    blocks = np.arange(8192, dtype=np.int32) % (1 if null else 128)
    whole = built.tabulate(rows, blocks)
    first, empty, rest = (built.tabulate(rows[a:b], blocks[a:b]) for a, b in [(0, 7), (7, 7), (7, None)])
    merged = pickle.loads(pickle.dumps(built.merge(built.merge(first, empty), rest)))
    margins = [built.margins(table, whole, 1, 0.2, np.random.default_rng(0)) for table in (whole, merged)]
    assert margins[0] == margins[1]
