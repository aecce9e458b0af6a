"""How two samples are cut into blocks, and re-split. All of it follows from public sizes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled

_SPLITS_AT_ONCE = 256


@dataclass(frozen=True)
class Blocks:
    """Blocks of `size` rows: so many from each sample. Rows left over never change sides."""

    size: int
    current: int
    reference: int

    @classmethod
    def for_sizes(cls, current_rows: int, reference_rows: int) -> "Blocks":
        """96 to 191 blocks for the smaller sample, and at most eight times as many for the larger.

        The size is a power of two, so that one partition of a reference serves windows of many sizes.
        """
        smaller = min(current_rows, reference_rows)
        size = 1 << max(0, (smaller // 96).bit_length() - 1)
        most = 8 * (smaller // size)
        return cls(size, min(current_rows // size, most), min(reference_rows // size, most))


def null_replicates(alpha: float) -> int:
    """How many replicates of a statistic make its threshold steady at this level."""
    return max(400, math.ceil(10 / alpha))


def resplits(blocks: Blocks, replicates: int, rng: np.random.Generator) -> Iterator[NDArray[np.bool_]]:
    """Which blocks lie on the current side: the true split, then `replicates` random ones, in chunks.

    A split is a row, whose columns are the current sample's blocks and then the reference's.
    """
    truth = np.arange(blocks.current + blocks.reference) < blocks.current
    for start in range(0, replicates + 1, _SPLITS_AT_ONCE):
        chunk = _chosen(
            rng.random((len(truth), min(_SPLITS_AT_ONCE, replicates + 1 - start))), blocks.current
        )
        if start == 0:
            chunk[0] = truth
        yield chunk


@compiled()
def _chosen(uniforms: NDArray[np.float64], size: int) -> NDArray[np.bool_]:
    """A uniform subset of `size` blocks for each column of `uniforms`, by Knuth's selection sampling."""
    blocks, splits = uniforms.shape
    chosen, wanted = np.empty((splits, blocks), np.bool_), np.full(splits, size)
    for block in range(blocks):
        for split in range(splits):
            taken = uniforms[block, split] * (blocks - block) < wanted[split]
            chosen[split, block] = taken
            wanted[split] -= taken
    return chosen
