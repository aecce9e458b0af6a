"""Bring a sample to a public size, whatever number of rows it really has.

The binning has m places, and the table n rows. If n > m, a uniform choice of m rows fills them. If n < m, the
rows take a uniform choice of n places, and rows of missing values fill the others.

Claim. For any m, the samples of two tables that differ by an added row can be paired, chance for chance, so
that they differ in the values of at most one row. So what is e-DP for a changed row is e-DP for an added one.

1. Let n >= m. Resize the smaller table. With chance m / (n + 1), put the added row in a uniformly chosen
   place, and drop the row that was there. Every way to fill the places from n + 1 rows is now equally likely.
2. Let n < m. Resize the smaller table, and put the added row in a uniformly chosen padded place.
   Every way to give n + 1 rows a place is now equally likely.
3. Each pair differs in at most one place, so its chances of an outcome are within exp(e). Sums over the
   pairs, with the same weights on both sides, are too. Rho is kept as well, since the Rényi divergence of two
   such mixtures is at most that of their worst pair (van Erven and Harremoës, 2014, Theorem 13).

The pairing hides which place differs only if the choice stays secret, so it takes a cryptographic generator.

Tests: tests/counting/test_resize.py.
"""

import secrets
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.counting.shuffle import RandomPartition, hypergeometric
from dpw_tasks.sources.rows import LONG_ROWS, MISSING, Numbers, Rows

_PADDED_AT_A_TIME = 100_000


def secret_generator() -> np.random.Generator:
    """ChaCha20, with a key from the operating system. NumPy's own can be predicted from their output."""
    from randomgen import ChaCha

    return np.random.Generator(ChaCha(key=secrets.randbits(256), rounds=20))


@dataclass(frozen=True, repr=False)
class Resizing:
    part_sizes: NDArray[np.int64]  # the real rows in each slice, and then those that are left out
    padded: NDArray[np.int64]  # the places of each slice that no real row takes

    @classmethod
    def of(cls, binning: Binning, rows: int, rng: np.random.Generator) -> "Resizing":
        slices = binning.slices.astype(np.int64)
        taken = hypergeometric(slices, rows, rng) if rows < binning.rows else slices
        return cls(np.append(taken, rows - taken.sum()), slices - taken)

    def pad(self, histogram: Histogram, rng: np.random.Generator) -> None:
        # Whether the gate has this check must not turn on whether a row of text was among those kept.
        histogram.failures.setdefault(LONG_ROWS, 0)
        partition, rows = RandomPartition(self.padded, rng), int(self.padded.sum())
        for first in range(0, rows, _PADDED_AT_A_TIME):
            size = min(rows - first, _PADDED_AT_A_TIME)
            histogram.add(_missing_rows(histogram.binning, size), partition.assign(size), rng)


def kept(rows: Rows, slices: NDArray[np.int32], binning: Binning) -> tuple[Rows, NDArray[np.int32]]:
    """A batch less the rows that are left out."""
    if slices.max(initial=0) < len(binning.slices):
        return rows, slices
    chosen = np.flatnonzero(slices < len(binning.slices))
    return rows[chosen], slices[chosen]


def _missing_rows(binning: Binning, size: int) -> Rows:
    return Rows(
        size,
        {
            name: np.full(size, len(column.categories) + MISSING, np.uint16)
            if column.categories
            else Numbers(np.full(size, np.nan))
            for name, column in binning.columns.items()
        },
    )
