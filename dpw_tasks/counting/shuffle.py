"""Deal a sample's rows into slices, as one uniform shuffle, however the rows arrive.

Think of a deck with one card a row, each naming a slice. Drawing cards without replacement for each shard,
and from those for each batch, and shuffling them, gives every order of the deck the same chance. The deal
sees only how many rows there are, so neither a row's value nor its place can steer it.
"""

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled
from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.errors import sealed
from dpw_tasks.sources.rows import Rows

# Cards drawn at a time: enough to repay the cost of a draw when a batch has few rows of a window.
_FEWEST_DRAWN = 8192


def draw(deck: NDArray[np.int64], cards: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """How many of each kind are among `cards` drawn without replacement: the multivariate hypergeometric.

    NumPy's own refuses a deck of 10^9. Here each card is taken, or put back, independently with the chance
    that would reach the right number on average, until it is reached. No step tells one card from another,
    so all sets of that size are equally likely. Each step leaves about the square root of the gap.
    """
    if not 0 <= cards <= deck.sum():
        raise ValueError("cannot draw more cards than the deck holds")
    taken = np.zeros_like(deck)
    while short := cards - taken.sum():
        source = deck - taken if short > 0 else taken
        taken += np.sign(short) * rng.binomial(source, abs(short) / source.sum())
    return taken


@compiled()
def _shuffled(kinds: NDArray[np.int64], uniform: NDArray[np.float64]) -> NDArray[np.int32]:
    """`kinds[k]` cards of each kind k, in an inside-out Fisher-Yates shuffle."""
    cards = np.empty(len(uniform), np.int32)
    filled = 0
    for kind in range(len(kinds)):
        for _ in range(kinds[kind]):
            place = np.uint64(np.int64(uniform[filled] * (filled + 1)))
            cards[filled] = cards[place]
            cards[place] = kind
            filled += 1
    return cards


class Shuffler:
    """Hands out a shuffled deck, holding only a batch's worth of it at a time."""

    def __init__(self, deck: NDArray[np.int64], rng: np.random.Generator) -> None:
        self._deck = deck.astype(np.int64)
        self._rng = rng
        self._hand = np.empty(0, np.int32)

    def deal(self, rows: int) -> NDArray[np.int32]:
        """The slices of the next `rows` rows."""
        short = rows - len(self._hand)
        if short > 0:
            cards = max(short, min(_FEWEST_DRAWN, int(self._deck.sum())))
            self._hand = np.concatenate([self._hand, self._draw(cards)])
        # The copy lets a large batch's cards be freed.
        dealt, self._hand = self._hand[:rows], self._hand[rows:].copy()
        return dealt

    def _draw(self, cards: int) -> NDArray[np.int32]:
        kinds = draw(self._deck, cards, self._rng)
        self._deck -= kinds
        if len(kinds) == 1:
            return np.zeros(cards, np.int32)
        return _shuffled(kinds, self._rng.random(cards))


@sealed
def count_rows(binning: Binning, rows: Rows, rng: np.random.Generator) -> Histogram:
    """Deal and count a whole sample that is in memory."""
    histogram = binning.new_histogram()
    histogram.add(rows, Shuffler(binning.slices, rng).deal(rows.size), rng)
    return histogram
