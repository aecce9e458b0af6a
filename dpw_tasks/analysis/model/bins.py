"""The bins of a model's scores in a summary, from a rough count of where the scores lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.summary import ColumnSummary

_FEWEST, _MOST = 5, 48
_EVIDENT_TAIL = 2.5  # standard deviations
_EVENLY = 0.3  # the share of bins that is spread evenly, so that none is too wide to have a centre


def bins_for(rows: float, noise: float) -> int:
    """More bins lose less of the ranking, and each adds noise of this standard deviation."""
    return min(max(round(0.9 * (rows / max(noise, 1)) ** (1 / 3)), _FEWEST), _MOST)


def _without_far_noise(tail: NDArray, noise: float) -> NDArray[np.float64]:
    """Past the last place from which the rest evidently hold rows, all that is left is put in one count."""
    beyond = tail[::-1].cumsum()[::-1]
    evident = np.flatnonzero(beyond > _EVIDENT_TAIL * noise * np.sqrt(np.arange(len(tail), 0, -1)))
    last, places = evident.max(initial=-1) + 1, np.arange(len(tail))
    return np.select([places < last, places == last], [tail, beyond])


@dataclass(frozen=True, eq=False)
class Bins:
    edges: NDArray[np.float64]  # from 0 to 1
    centres: NDArray[np.float64]  # about the mean score in each
    rows: NDArray[np.float64]  # about so many, and more than 0

    @classmethod
    def of(cls, summary: ColumnSummary) -> Self:
        assert summary.centres
        rows = np.reshape(summary.counts[0][:-3], (-1, len(summary.centres))).sum(axis=0)
        return cls(np.array(summary.edges), np.array(summary.centres), np.maximum(rows, 1))

    @classmethod
    def spread(cls, edges: NDArray, starts: NDArray, counts: NDArray, noise: float) -> Self:
        """Each of the rough `counts` is spread evenly over the run of bins that `starts` there."""
        peak = int(counts.argmax())
        below, above = (
            _without_far_noise(counts[:peak][::-1], noise),
            _without_far_noise(counts[peak + 1 :], noise),
        )
        kept = np.concatenate([below[::-1], counts[peak : peak + 1], above]).clip(0)
        lengths = np.diff(starts, append=len(edges) - 1)
        rows = np.repeat(kept / lengths, lengths)
        away = np.abs(np.arange(len(rows)) - rows.argmax())
        return cls(edges, (edges[1:] + edges[:-1]) / 2, rows + 1e-9 * np.exp(-away / 3))

    def joined(self, count: int, threshold: float) -> "Bins":
        """About so many bins, with an edge on the threshold.

        They are narrow where rows are many, and wide near 0 and 1, where one class is rare.
        """
        odds = self.centres * (1 - self.centres)
        widths = np.diff(self.edges) / odds  # in log odds
        worth = np.append(0, np.cumsum(self.rows**0.6 * widths**0.4 * odds**0.25))
        below = (1 - _EVENLY) * worth / worth[-1] + _EVENLY * self.edges
        at, step = int(self.edges.searchsorted(threshold)), below[-1] / count
        # Each side of the threshold is cut evenly.
        sides = [(0, below[at]), (below[at], below[-1])]
        wanted = np.concatenate(
            [np.linspace(*ends, round((ends[1] - ends[0]) / step) + 1)[1:-1] for ends in sides]
        )
        starts = np.union1d(np.abs(below[:-1] - wanted[:, None]).argmin(axis=1), [0, at])
        rows, sums = (np.add.reduceat(each, starts) for each in (self.rows, self.rows * self.centres))
        return Bins(np.append(self.edges[starts], 1), sums / rows, rows)
