"""Exact counts of one sample, by slice of its shuffle and by cell. They are private.

A sample is shuffled once and cut into slices. The first slice is a subsample that also keeps each row's
cells, which is what relations between columns are tested on. A test's blocks are runs of the shuffled rows,
so they are sums of slices, or pieces of the subsample.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config.columns import Column
from dpw_tasks.counting.grid import NEAREST, cell_count, grid_of
from dpw_tasks.counting.kernels import add_counts
from dpw_tasks.counting.method import Method
from dpw_tasks.errors import Fault
from dpw_tasks.sources.rows import Numbers, Rows

DATABASE_SUBSAMPLE_ROWS, DATABASE_SUBSAMPLE_CELLS = 10_000, 60_000


@dataclass(frozen=True, eq=False)
class Binning:
    """How to count one sample. It follows from the config and from row counts."""

    columns: dict[str, Column]
    slices: NDArray[np.int64]  # rows in each
    subsampled: tuple[str, ...] = ()  # counted by slice and kept in the subsample; other columns are totalled
    rounded_at_random: frozenset[str] = frozenset()
    method: Method | None = None  # its blocks are the slices
    segmented: tuple[tuple[str, str], ...] = ()  # a column, and one whose categories it is also counted by

    in_blocks: bool = True  # False: rows past the subsample are only totalled, so cannot be re-split

    @property
    def rows(self) -> int:
        return int(self.slices.sum())

    def for_database(self) -> "Binning":
        """With a smaller subsample and no blocks past it, so that what a database sends is bounded."""
        most = min(DATABASE_SUBSAMPLE_ROWS, DATABASE_SUBSAMPLE_CELLS // max(len(self.subsampled), 1))
        if not self.subsampled or (len(self.slices) == 1 and self.rows <= most):
            return self
        subsample = min(most, int(self.slices[0]))
        return replace(self, slices=np.array([subsample, self.rows - subsample]), in_blocks=False)

    def layout(self, name: str) -> tuple[tuple[int, int], np.dtype]:
        """The shape and type of a column's counts. A narrow type keeps them in the processor's cache."""
        sizes = self.slices if name in self.subsampled else [self.rows]
        kind = np.uint16 if len(sizes) > 1 and max(sizes) < 2**16 else np.uint32
        return (len(sizes), cell_count(self.columns[name])), np.dtype(
            kind if max(sizes) < 2**32 else np.int64
        )

    def segment_layout(self, name: str, by: str) -> tuple[tuple[int, int], np.dtype]:
        """Each listed category is a segment. One more line takes the rows that are in none."""
        shape = len(self.columns[by].categories or ()) + 1, cell_count(self.columns[name])
        return shape, np.dtype(np.uint32 if self.rows < 2**32 else np.int64)

    @property
    def nbytes(self) -> int:
        layouts = [*map(self.layout, self.columns), *(self.segment_layout(*pair) for pair in self.segmented)]
        subsample = 2 * int(self.slices[0]) * len(self.subsampled)
        return subsample + sum(height * width * kind.itemsize for (height, width), kind in layouts)

    def new_histogram(self) -> "Histogram":
        counts = {name: np.zeros(*self.layout(name)) for name in self.columns}
        return Histogram(
            self, counts, segments={pair: np.zeros(*self.segment_layout(*pair)) for pair in self.segmented}
        )


@dataclass(repr=False, eq=False)
class Histogram:
    binning: Binning
    counts: dict[str, NDArray]
    subsample: list[NDArray[np.uint16]] = field(default_factory=list)  # pieces, each columns by rows
    failures: dict[tuple[str, int], int] = field(default_factory=dict)
    table: Any = None  # the counts of `Binning.method`, if there is one
    segments: dict[tuple[str, str], NDArray] = field(default_factory=dict)  # by `Binning.segmented`

    @property
    def rows(self) -> int:
        return self.binning.rows

    def add(self, rows: Rows, slices: NDArray[np.int32], rng: np.random.Generator) -> None:
        """Count a batch. A row adds one to one cell of each column, chosen by its own value alone."""
        if not rows.size:
            return
        binning = self.binning
        if len(slices) != rows.size or not 0 <= slices.min() <= slices.max() < len(binning.slices):
            raise Fault("A batch does not match its partition.")
        one_slice = np.zeros(rows.size, np.int32)
        nearest = np.full(rows.size, NEAREST, np.uint32)
        in_subsample = np.flatnonzero(slices == 0) if binning.subsampled else None
        subsample = {}
        segment_of_row = {
            by: np.minimum(self._cells(by, rows, nearest), len(binning.columns[by].categories or ())).astype(
                np.int32
            )
            for by in {by for _, by in binning.segmented}
        }
        for name, counts in self.counts.items():
            # Each column is rounded by itself, as in a database, so both ways give one distribution.
            at_random = name in binning.rounded_at_random
            fractions = rng.integers(2**32, size=rows.size, dtype=np.uint32) if at_random else nearest
            cells = self._cells(name, rows, fractions)
            if name in binning.subsampled and counts.size < 4 * rows.size:
                counts.max()  # read in order, the table reaches the cache sooner than by scattered misses
            add_counts(counts, slices if name in binning.subsampled else one_slice, cells)
            for by, segments in segment_of_row.items():
                if (name, by) in self.segments:
                    add_counts(self.segments[name, by], segments, cells)
            if name in binning.subsampled:
                subsample[name] = cells[in_subsample]
        if binning.subsampled:
            self.subsample.append(np.stack([subsample[name] for name in binning.subsampled]))
        self._add_failures({rule: int(np.count_nonzero(failed)) for rule, failed in rows.failures.items()})
        if binning.method:
            self._add_table(binning.method.tabulate(rows, slices))

    def _cells(self, name: str, rows: Rows, fractions: NDArray[np.uint32]) -> NDArray[np.uint16]:
        # The compiled loops check no bounds.
        cells = rows.columns[name]
        if len(cells.values if isinstance(cells, Numbers) else cells) != rows.size:
            raise Fault("A column does not match its batch.")
        if isinstance(cells, Numbers):
            return grid_of(self.binning.columns[name]).cells(cells, fractions)
        if cells.max() >= self.counts[name].shape[1]:
            raise Fault("A category's code is out of range.")
        return cells

    def _add_failures(self, failures: dict[tuple[str, int], int]) -> None:
        for rule, count in failures.items():
            self.failures[rule] = self.failures.get(rule, 0) + count

    def _add_table(self, table: Any) -> None:
        assert self.binning.method
        self.table = table if self.table is None else self.binning.method.merge(self.table, table)

    def merge(self, other: "Histogram") -> None:
        for name, counts in self.counts.items():
            counts += other.counts[name]
        for pair, counts in self.segments.items():
            counts += other.segments[pair]
        self.subsample += other.subsample
        self._add_failures(other.failures)
        if other.table is not None:
            self._add_table(other.table)

    def totals(self) -> dict[str, NDArray[np.int64]]:
        return {name: counts.sum(axis=0, dtype=np.int64) for name, counts in self.counts.items()}

    def by_segment(self, name: str, by: str | None) -> NDArray[np.float64]:
        """A column's counts in each category of `by`. With none, the whole table is the one segment."""
        if by is None:
            return self.counts[name].sum(axis=0, dtype=float, keepdims=True)
        return self.segments[name, by][:-1].astype(float)

    def shuffled_subsample(self, rng: np.random.Generator) -> NDArray[np.uint16]:
        """The cells of the first rows of the shuffle: columns by rows."""
        subsample = np.concatenate(self.subsample, axis=1)
        return subsample.take(rng.permutation(subsample.shape[1]), axis=1)

    def block_counts(self, name: str, subsample: NDArray[np.uint16], size: int, blocks: int) -> NDArray:
        """A subsampled column's counts in the first `blocks` runs of `size` rows, then in the rest."""
        by_slice = self.counts[name]
        counts = np.zeros((blocks + 1, by_slice.shape[1]), np.uint32 if self.rows < 2**32 else np.int64)
        block_of_row = np.minimum(np.arange(subsample.shape[1]) // size, blocks).astype(np.int32)
        add_counts(counts, block_of_row, np.ascontiguousarray(subsample[self.binning.subsampled.index(name)]))
        ends = np.cumsum(self.binning.slices)
        first, last = np.minimum(ends[:-1] // size, blocks), np.minimum((ends[1:] - 1) // size, blocks)
        if (first != last).any():
            raise Fault("A sample was not sliced for this partner.")
        for block, in_slice in zip(first, by_slice[1:], strict=True):
            counts[block] += in_slice
        return counts
