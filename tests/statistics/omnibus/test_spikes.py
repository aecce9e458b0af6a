"""The score of one value that many more rows hold, and its threshold."""

import itertools

import numpy as np
import pytest

from dpw_tasks.statistics.omnibus.spikes import Spikes
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from testkit.one_row import ROUNDING, SIZES, largest_moves


@pytest.mark.parametrize("epsilon", [0.1, 30])
def test_one_row_moves_the_score_by_one_and_the_margin_by_two_at_most(epsilon):
    def figures(*counts):
        spikes = Spikes(*(np.repeat(np.arange(len(each)), each)[None] for each in counts))
        return np.array([spikes.largest(), spikes.margin(epsilon, 0.01).value / 2])

    reached = np.max([largest_moves(figures, sizes, 4, trials=6) for sizes in [*SIZES, (990, 990)]], axis=0)
    assert 0.5 < reached.min() <= reached.max() <= ROUNDING


@pytest.mark.parametrize("current_rows", [2, 5, 7])
@pytest.mark.parametrize(("epsilon", "alpha"), [(1, 0.05), (20, 0.1)])
def test_over_every_split_it_rejects_at_nearly_alpha_and_never_more(current_rows, epsilon, alpha):
    pooled, chances = np.array([[0, 0, 0, 0, 1, 1, 2, 2, 3, 4]]), []
    for chosen in map(list, itertools.combinations(range(10), current_rows)):
        spikes = Spikes(pooled[:, chosen], np.delete(pooled, chosen, axis=1))
        chances.append(chance_of_rejecting([spikes.margin(epsilon, alpha)]))
    assert 0.6 * alpha < np.mean(chances) <= alpha * (1 + 1e-6)
