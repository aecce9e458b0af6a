"""What every way of counting offers: on this machine's threads, on a Dask cluster, or inside a database."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.counting.resize import secret_generator
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import InputError

Advance = Callable[[int], None]  # hears, on the calling thread, how many more rows have been read


@dataclass(frozen=True, repr=False)
class HistogramRequest:
    """One histogram to make, of the rows of some windows."""

    binning: Binning
    windows: tuple[int, ...]
    # How many of those rows go to each slice. When the sample is resized, one more part holds those left out.
    part_sizes: NDArray[np.int64]

    @property
    def resized(self) -> bool:
        return len(self.part_sizes) > len(self.binning.slices)

    def generator(self) -> np.random.Generator:
        """For the partition. Privacy rests on its secrecy only when it decides which rows are left out."""
        return secret_generator() if self.resized else np.random.default_rng()


class Counter(Protocol):
    def count(
        self, windowed: WindowedTable, requests: Sequence[HistogramRequest], advance: Advance
    ) -> list[Histogram]:
        """A histogram for each request, whose rows are split into its parts uniformly at random.

        A row adds one to one cell of each column, chosen by its own values alone. If the windows no longer
        hold as many rows as the parts, it raises `rows_changed()`.
        """
        ...


def rows_changed() -> InputError:
    return InputError(
        "The data changed while it was being read: its rows no longer match their count. "
        "Run again when it is at rest."
    )
