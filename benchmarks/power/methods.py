"""The tests that the power benchmark compares. Each is built for a scenario, then called on two tables.

The baselines are written here from their descriptions, and draw their noise from NumPy.
"""

import numpy as np
from scipy import stats

from benchmarks.power.scenarios import ROWS
from dpw_tasks import two_sample_test
from dpw_tasks.statistics.thresholds import threshold

EPSILON, ALPHA = 1.0, 0.05


def dpw(method):
    def build(scenario, rng):
        def test(*tables):
            reference, current = (dict(zip(scenario.columns, table.T, strict=True)) for table in tables)
            return two_sample_test(
                reference, current, columns=scenario.columns, epsilon=EPSILON, alpha=ALPHA, method=method
            ).reject

        return test

    return build


def _ks_distances(reference, current):
    distances = []
    for ours, theirs in zip(np.sort(reference.T), np.sort(current.T), strict=True):
        points = np.concatenate([ours, theirs])
        gaps = np.searchsorted(ours, points, "right") - np.searchsorted(theirs, points, "right")
        distances.append(np.abs(gaps).max() / ROWS)
    return np.array(distances)


def plain_ks(scenario, rng):
    """Each column at alpha / d, with no privacy."""
    bar = stats.kstwo(ROWS // 2).isf(ALPHA / scenario.width)
    return lambda reference, current: _ks_distances(reference, current).max() > bar


def private_ks(scenario, rng):
    """Awan and Wang: each column's KS distance plus Laplace noise, at epsilon / d and alpha / d."""
    scale = scenario.width / (ROWS * EPSILON)
    null = stats.kstwobign.ppf((np.arange(20_000) + 0.5) / 20_000) / np.sqrt(ROWS / 2)
    bar = threshold(null, scale, ALPHA / scenario.width)
    return lambda *tables: (_ks_distances(*tables) + rng.laplace(0, scale, scenario.width)).max() > bar


def noisy_histogram(scenario, rng):
    """Ten equal-mass bins a column and a simulated threshold. It is told the true null for both."""
    edges = np.quantile(np.vstack([scenario.draw(rng) for _ in range(10)]), np.arange(1, 10) / 10, axis=0).T

    def noised(table):
        counts = [
            np.bincount(np.searchsorted(e, x), minlength=10) for e, x in zip(edges, table.T, strict=True)
        ]
        return counts + rng.laplace(0, 2 * scenario.width / EPSILON, (scenario.width, 10))

    def statistic(reference, current):
        return np.sum((noised(reference) - noised(current)) ** 2)

    bar = np.quantile([statistic(scenario.draw(rng), scenario.draw(rng)) for _ in range(400)], 1 - ALPHA)
    return lambda *tables: statistic(*tables) > bar


def private_mmd(scenario, rng, frequencies=128, permutations=200):
    """Kim and Schrab's permutation test, with a Gaussian kernel of width sqrt(d) by random features."""
    declared = scenario.declared
    scale = declared["tail"]["scale"] if "tail" in declared else np.ptp(declared["bounds"]) / 12**0.5
    signs = np.repeat([1 / ROWS, -1 / ROWS], ROWS).astype(np.float32)

    def test(reference, current):
        weights = rng.normal(size=(scenario.width, frequencies)) / (scale * scenario.width**0.5)
        angles = (np.vstack([reference, current]) @ weights).astype(np.float32)
        features = np.hstack([np.cos(angles), np.sin(angles)])
        splits = np.vstack([signs, rng.permuted(np.tile(signs, (permutations, 1)), axis=1)])
        distances = np.linalg.norm(splits @ features, axis=1) / frequencies**0.5
        noised = distances + rng.laplace(0, 2 * 2**0.5 / (ROWS * EPSILON), permutations + 1)
        return np.mean(noised >= noised[0]) <= ALPHA

    return test


METHODS = {
    "omnibus": dpw("omnibus"),
    "Algorithm 2": dpw("minimax"),
    "private KS": private_ks,
    "noisy histogram": noisy_histogram,
    "private MMD": private_mmd,
    "KS, no privacy": plain_ks,
}
