"""What travels to a Dask worker and back.

A worker may spill a task's result to disk, and logs a task's error with its arguments. So the counts come
back encrypted, with a key that is held only in memory, and an error comes back as a value.
"""

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from cryptography.fernet import Fernet

from dpw_tasks.counting.counter import HistogramRequest
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.local import count_shards
from dpw_tasks.counting.shuffle import hypergeometric
from dpw_tasks.counting.windows.shards import Shard
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import Fault, InputError


@dataclass(frozen=True, repr=False)
class ShardTask:
    """One shard, with its share of each request's parts."""

    shard: Shard
    requests: dict[int, HistogramRequest]  # by position in the pass
    rows: int
    key: bytes

    def open(self, reply: bytes) -> Iterator[tuple[int, Histogram]]:
        # Fernet authenticates, so only what a holder of the key wrote is unpickled.
        outcome = pickle.loads(Fernet(self.key).decrypt(reply))
        if isinstance(outcome, Exception):
            raise outcome
        return zip(self.requests, outcome, strict=True)


def shard_tasks(windowed: WindowedTable, requests: Sequence[HistogramRequest]) -> Iterator[ShardTask]:
    """A task for each shard that holds wanted rows.

    Each draws its places from those that are left in the sample's parts, so the partition is uniform. Shares
    in proportion would not be: on sorted shards they make blocks too alike, and false alarms follow.
    """
    generators = [request.generator() for request in requests]
    undrawn = [request.part_sizes.astype(np.int64) for request in requests]
    askers: dict[int, list[int]] = {}  # the requests that want each window
    for position, request in enumerate(requests):
        for window in request.windows:
            askers.setdefault(window, []).append(position)
    for shard in windowed.shards:
        shares: Counter[int] = Counter()
        for window, rows in shard.sizes.items():
            shares.update(dict.fromkeys(askers.get(window, ()), rows))
        parts = {}
        for position, share in shares.items():
            drawn = hypergeometric(undrawn[position], share, generators[position])
            undrawn[position] -= drawn
            parts[position] = replace(requests[position], part_sizes=drawn)
        if parts:
            yield ShardTask(shard, parts, shard.rows_in(askers.keys()), Fernet.generate_key())


def count_shard(task: ShardTask) -> bytes:
    """The task that a worker runs."""
    outcome: list[Histogram] | Exception
    try:
        outcome = count_shards([task.shard], list(task.requests.values()))
    except (InputError, Fault) as error:  # count_shards is sealed, so there is no other
        outcome = error
    return Fernet(task.key).encrypt(pickle.dumps(outcome))
