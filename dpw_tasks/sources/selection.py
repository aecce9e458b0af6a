"""Which windows a pass wants, for sources that can leave the rest unread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.windows import Window

_MOST_RANGES = 32


def few_ranges(ranges: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """The ordered ranges, or if they are too many for one filter, one range that covers them all."""
    return ranges if len(ranges) <= _MOST_RANGES else [(ranges[0][0], ranges[-1][1])]


@dataclass(frozen=True, repr=False)
class Selection:
    """A source may give more rows than these, which are then placed exactly, but never fewer."""

    windows: Sequence[Window]
    is_wanted: NDArray[np.bool_]  # by window
    wants: Callable[[pl.Series], NDArray[np.bool_]]  # which cells of the window column lie in those

    def labels(self, wanted: bool) -> list[str]:
        return [str(w.label) for w, flag in zip(self.windows, self.is_wanted, strict=True) if flag == wanted]

    def ranges(self) -> list[tuple[Any, Any]]:
        """The start and end of each run of wanted windows. Labels have none."""
        groups = groupby(zip(self.windows, self.is_wanted, strict=True), key=lambda pair: pair[1])
        runs = [[window for window, _ in run] for wanted, run in groups if wanted]
        return few_ranges([(run[0].start, run[-1].end) for run in runs if run[0].start is not None])
