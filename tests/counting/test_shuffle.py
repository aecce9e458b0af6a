"""The deal is one uniform shuffle. Each statistical check fails by chance at most once in a million."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.counting import shuffle as deal
from dpw_tasks.counting.shuffle import Shuffler, draw

BY_CHANCE = 1e-6


def test_draw_is_multivariate_hypergeometric():
    deck, cards, rng = np.array([5, 0, 2, 4]), 6, np.random.default_rng()
    hands = [hand for hand in product(*(range(kind + 1) for kind in deck)) if sum(hand) == cards]
    chances = stats.multivariate_hypergeom.pmf(hands, deck, cards)
    seen = Counter(tuple(draw(deck, cards, rng)) for _ in range(8000))
    assert seen.keys() <= set(hands)
    assert stats.chisquare([seen[hand] for hand in hands], 8000 * chances).pvalue > BY_CHANCE


def test_draw_keeps_its_spread_past_a_billion_cards():
    deck, cards, rng = np.full(400, 10**8), 3 * 10**10, np.random.default_rng()
    hands = np.array([draw(deck, cards, rng) for _ in range(50)])
    assert (hands.sum(axis=1) == cards).all()
    share = cards / deck.sum()
    pearson = ((hands - share * deck) ** 2 / (deck * share * (1 - share))).sum()
    assert BY_CHANCE / 2 < stats.chi2.cdf(pearson, 50 * 399) < 1 - BY_CHANCE / 2


@pytest.mark.parametrize("deck", [[3, 0, 9], [0, 0], [7]])
def test_draw_none_or_all(deck):
    deck, rng = np.array(deck), np.random.default_rng()
    assert not draw(deck, 0, rng).any()
    assert (draw(deck, deck.sum(), rng) == deck).all()
    with pytest.raises(ValueError, match="more cards"):
        draw(deck, deck.sum() + 1, rng)


@pytest.mark.parametrize("batches", [[5], [1, 3, 1], [2, 0, 3]])
def test_every_order_is_equally_likely_however_rows_arrive(batches, monkeypatch):
    monkeypatch.setattr(deal, "_FEWEST_DRAWN", 2)  # so that hands run out between batches and inside them
    rng, seen = np.random.default_rng(), Counter()
    for _ in range(3000):
        dealer = Shuffler(np.array([2, 2, 1]), rng)
        seen[tuple(np.concatenate([dealer.deal(rows) for rows in batches]))] += 1
    assert seen.keys() == set(permutations([0, 0, 1, 1, 2]))
    assert stats.chisquare(list(seen.values())).pvalue > BY_CHANCE


def test_dealer_hands_out_exactly_its_deck_and_leaves_the_original():
    deck = np.array([30_000, 0, 11, 19_989])
    dealer = Shuffler(deck, np.random.default_rng())
    cards = np.concatenate([dealer.deal(rows) for rows in (1, 9000, 7, 40_992)])
    assert np.bincount(cards).tolist() == deck.tolist() == [30_000, 0, 11, 19_989]
    with pytest.raises(ValueError, match="more cards"):
        dealer.deal(1)
