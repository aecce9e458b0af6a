"""Does a sample fit a known distribution? The columns that have no tolerance are tested here.

The null gives each column's own distribution and says nothing of their dependence, so each column is tested
alone, at its share of alpha.

Claim. One row moves each of `margins` by at most 1.

1. The cells, the scores and the allowances follow from the null and the row count, which are public.
2. So `column` applies with `step` = 0, and one row moves the column's largest margin by at most 1.
3. The replicates are drawn from the null and read no row, so `simulated_margin` adds nothing to that.

Test: test_no_family_of_a_column_moves_by_more_than_one, against a known null.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dpw_tasks.counting.grid import PRESENT
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.privacy.sensitive import SLACK, Margin
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.nulls import cell_probabilities
from dpw_tasks.statistics.omnibus.column import ColumnScores, Layout
from dpw_tasks.statistics.omnibus.sizes import Sizes
from dpw_tasks.statistics.splits import null_replicates
from dpw_tasks.statistics.thresholds import SMALLEST_RESAMPLED_ALPHA, simulated_margin

# Cells end where the null's CDF passes these: evenly in the body, and ever closer in the tails.
_CUTS = np.union1d(np.linspace(0, 1, 41)[1:-1], expit(np.r_[-14:-3.5:0.75, 14:3.5:-0.75, -30, 30]))
_SIMULATED_CELLS = 2_000_000  # at a time
_MOST_SIMULATED_CELLS = 150_000_000  # in all: more would take many seconds, so union bounds stand in


class Fit:
    """One column against its null, on cells that the null alone decides."""

    def __init__(self, design: Design, name: str, rows: int) -> None:
        assert design.nulls
        column, self._rows = design.columns[name], rows
        probabilities = cell_probabilities(column, design.nulls[name])
        layout = Layout.of(column, rows, design.test.alpha)
        self._merged = layout.ranked_as
        if layout.numeric:
            clipped = np.bincount(layout.ranked_as, probabilities, len(probabilities))[PRESENT]
            ends = np.searchsorted(_CUTS, np.cumsum(clipped))
            # An atom of the null stands alone, and so does the empty stretch below its support.
            passes = np.diff(ends, prepend=0) > 0
            starts = (
                passes & ((clipped > 0.01) | (np.cumsum(clipped) - clipped == 0)) | np.r_[False, passes[:-1]]
            )
            starts[0] = True
            merged = np.cumsum(starts) - 1
            self._merged = np.concatenate([merged, merged[-1] + [1, 2]])[layout.ranked_as]
            cells = np.arange(self._merged[-1] + 1)
            atom_at_zero = layout.zero is not None and clipped[layout.zero] > 0.01
            layout = Layout(cells, cells, True, int(merged[layout.zero]) if atom_at_zero else None)
        self._probabilities = np.bincount(self._merged, probabilities)
        self.scores = ColumnScores(layout, self._probabilities, Sizes(rows))

    def excess(self, totals: NDArray) -> NDArray[np.float64]:
        return self._excess(np.bincount(self._merged, totals)[None])

    def _excess(self, counts: NDArray) -> NDArray[np.float64]:
        return self.scores.sums(counts - self._rows * self._probabilities)

    def simulated(self, level: Level, replicates: int, rng: np.random.Generator) -> NDArray[np.float64]:
        possible = np.flatnonzero(self._probabilities)
        at_once = max(1, _SIMULATED_CELLS // len(self._probabilities))
        found = []
        for start in range(0, replicates, at_once):
            counts = np.zeros((min(at_once, replicates - start), len(self._probabilities)))
            chances = self._probabilities[possible] / self._probabilities.sum()
            counts[:, possible] = rng.multinomial(self._rows, chances, size=len(counts))
            found.append(self.scores.margin(self._excess(counts), level))
        return np.concatenate(found)


def column_level(design: Design, epsilon: float, alpha: float) -> Level:
    each = alpha / len(design.strict)
    cells = sum(len(design.columns[name].categories or _CUTS) for name in design.strict)
    strict = each < SMALLEST_RESAMPLED_ALPHA / 2 or cells * null_replicates(each) > _MOST_SIMULATED_CELLS
    return Level(each, SLACK / epsilon, strict)


def margins(
    design: Design, current: Histogram, epsilon: float, alpha: float, rng: np.random.Generator
) -> list[Margin]:
    """One margin a column. Their false-alarm rates under one draw of noise sum to at most `alpha`."""
    level = column_level(design, epsilon, alpha)
    totals, found = current.totals(), []
    for name in design.strict:
        fit = Fit(design, name, current.rows)
        observed = fit.scores.margin(fit.excess(totals[name]), level)
        if level.strict:
            found.append(Margin(float(observed[0]), SLACK, epsilon))
        else:
            statistics = np.concatenate([observed, fit.simulated(level, null_replicates(level.rate), rng)])
            found.append(simulated_margin(statistics, 1.0, epsilon, level.rate))
    return found
