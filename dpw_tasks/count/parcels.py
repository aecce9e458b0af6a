"""What travels to a Dask worker and back.

A worker may spill a task's result to disk, and logs a task's error with its arguments. So the counts come
back encrypted, with a key that is held only in memory, and an error comes back as a value.
"""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from cryptography.fernet import Fernet

from dpw_tasks.count.deal import draw
from dpw_tasks.count.sweep import Order, sweep
from dpw_tasks.count.tally import Tally
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.read import Census, Shard


@dataclass(frozen=True, repr=False)
class Parcel:
    """One shard, with its share of each order's deck."""

    shard: Shard
    orders: dict[int, Order]  # by position in the pass
    rows: int
    key: bytes

    def open(self, reply: bytes) -> Iterator[tuple[int, Tally]]:
        # Fernet authenticates, so only what a holder of the key wrote is unpickled.
        outcome = pickle.loads(Fernet(self.key).decrypt(reply))
        if isinstance(outcome, Exception):
            raise outcome
        return zip(self.orders, outcome, strict=True)


def pack(census: Census, orders: Sequence[Order]) -> Iterator[Parcel]:
    """A parcel for each shard that holds wanted rows.

    Each draws its cards from what is left of the sample's deck, so the deal is one uniform shuffle. Shares
    in proportion would not be: on sorted shards they make blocks too alike, and false alarms follow.
    """
    rng = np.random.default_rng()
    decks = [order.deck.astype(np.int64) for order in orders]
    wanted = sorted({window for order in orders for window in order.windows})
    shares = np.column_stack([census.counts[:, list(order.windows)].sum(axis=1) for order in orders])
    for shard, counts, share in zip(census.shards, census.counts, shares, strict=True):
        parts = {}
        for position in np.flatnonzero(share).tolist():
            cards = draw(decks[position], int(share[position]), rng)
            decks[position] -= cards
            parts[position] = replace(orders[position], deck=cards)
        if parts:
            yield Parcel(shard, parts, int(counts[wanted].sum()), Fernet.generate_key())


def count_parcel(parcel: Parcel) -> bytes:
    """The task that a worker runs."""
    outcome: list[Tally] | Exception
    try:
        outcome = sweep([parcel.shard], list(parcel.orders.values()))
    except (InputError, Fault) as error:  # sweep is sealed, so there is no other
        outcome = error
    return Fernet(parcel.key).encrypt(pickle.dumps(outcome))
