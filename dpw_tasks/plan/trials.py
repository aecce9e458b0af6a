"""Simulated runs of the verdict, in which one column drifts. Each gives its chance of rejecting."""

import functools
import math
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.measure.explain.suspects import chance_of_first, evidence
from dpw_tasks.measure.profile import profile_share, release_profile
from dpw_tasks.plan.assumed import Assumed
from dpw_tasks.plan.simulated import SimulatedGrant
from dpw_tasks.privacy.sensitive import SLACK, Margin
from dpw_tasks.sources.rows import Rows
from dpw_tasks.statistics import tolerance
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.comparison import Comparison, Counted, compare
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import critical_value, raw_margins
from dpw_tasks.statistics.omnibus import fit, two_sample
from dpw_tasks.statistics.omnibus.sizes import Sizes
from dpw_tasks.statistics.thresholds import chance_of_rejecting, threshold

_MOST_SIMULATED_ROWS = 10_000
_COPIES, _LOWEST_SIMULATED_RATE = 4000, 0.005


@dataclass(frozen=True)
class Trial:
    design: Design
    name: str
    rows: int
    reference_rows: int | None
    release_epsilon: float | None = None
    known: Assumed | None = None  # from a public or released reference
    segment_share: float | None = None  # the drift is in one segment, which has this share of the rows

    @functools.cached_property
    def assumed(self) -> Assumed:
        return self.known or self._assumed(self.name)

    def _assumed(self, name: str) -> Assumed:
        return Assumed.of(self.design.columns[name], self.design.nulls[name] if self.design.nulls else None)

    def with_epsilon(self, epsilon: float) -> "Trial":
        test = self.design.test.model_copy(update={"epsilon": Decimal(epsilon)})
        return replace(self, design=replace(self.design, test=test))

    @property
    def _smaller(self) -> int:
        return min(self.rows, self.reference_rows or self.rows)

    @functools.cached_property
    def _epsilon(self) -> float:
        return self.design.shares(self._smaller).verdict

    def chance(self, drift: float, rng: np.random.Generator) -> float:
        if self._smaller < self.design.minimum_rows:
            return 0.0
        if self.design.test.method != "omnibus":
            return chance_of_rejecting(self._from_rows(drift, rng))
        # omnibus judges a column by its totals, which can be drawn at once for any number of rows.
        if self.name in self.design.strict and not self.segment_share:
            return chance_of_rejecting([self._exact(self._totals(self.rows, drift, rng), rng)])
        return chance_of_rejecting([self._tolerant(drift, rng)])

    def _totals(
        self, rows: int, drift: float, rng: np.random.Generator, copies: int | None = None
    ) -> NDArray:
        shares = self.assumed.shares(self.design.columns[self.name], drift)
        return rng.multinomial(rows, shares / shares.sum(), copies)

    def _histogram(self, counts: NDArray) -> Histogram:
        columns = {self.name: self.design.columns[self.name]}
        return Histogram(Binning(columns, np.array([counts.sum()])), {self.name: counts[None]})

    def comparison(self, drift: float, rng: np.random.Generator) -> Comparison:
        """Of a drifted window, or a segment of one, with the reference."""
        design, share = self.design, self.segment_share or 1
        current = self._histogram(self._totals(max(round(self.rows * share), 1), drift, rng))
        reference: Counted = None
        if self.reference_rows:
            reference = self._histogram(self._totals(max(round(self.reference_rows * share), 1), 0, rng))
            if self.release_epsilon:
                alone = replace(design, columns=reference.binning.columns, segments=())
                part = profile_share(design, self.name, design.segments[0] if self.segment_share else None)
                reference = release_profile(
                    alone, reference, SimulatedGrant(self.release_epsilon * part, rng)
                )
        return compare(design, self.name, current, reference)

    def _tolerant(self, drift: float, rng: np.random.Generator) -> Margin:
        bar = critical_value(
            self.design, self._epsilon, self.design.segments[0] if self.segment_share else None
        )
        return Margin(float(tolerance.margins(self.comparison(drift, rng), bar).max()), SLACK, self._epsilon)

    def chance_of_naming(self, drift: float, rng: np.random.Generator) -> float:
        """That a run rejects and names the column, when the others have not changed."""
        if self._smaller < self.design.minimum_rows:
            return 0.0
        shares, design = self.design.shares(self._smaller), self.design
        depth = critical_value(design, self._epsilon).depth
        if self.name in design.strict and not self.segment_share:
            current = self._histogram(self._totals(self.rows, drift, rng))
            reference = (
                self._histogram(self._totals(self.reference_rows, 0, rng)) if self.reference_rows else None
            )
            score = evidence(design, self.name, current, reference).max() - depth
            rejected = self.chance(drift, rng)
        else:
            margin = self._tolerant(drift, rng)
            score, rejected = margin.value, chance_of_rejecting([margin])
        return rejected * chance_of_first(design, score, depth, design.epsilon - shares.gate - shares.verdict)

    @property
    def _level(self) -> Level:
        alpha = critical_value(self.design, self._epsilon).rate * len(self.design.strict)
        return (two_sample if self.reference_rows else fit).column_level(self.design, self._epsilon, alpha)

    def _exact(self, current: NDArray, rng: np.random.Generator) -> Margin:
        if self.reference_rows:
            reference = self._totals(self.reference_rows, 0, rng)
            scores, excess = two_sample.column_scores(self.design, self.name, current, reference)
        else:
            scores, excess = self._fit.scores, self._fit.excess(current)
        margin = float(scores.margin(excess, self._level)[0]) - self._threshold
        return Margin(margin, self._level.noise * self._epsilon, self._epsilon)

    @functools.cached_property
    def _fit(self) -> fit.Fit:
        return fit.Fit(self.design, self.name, self.rows)

    @functools.cached_property
    def _threshold(self) -> float:
        """Where copies under the null would put it. It moves little with the rate, so a high one serves."""
        if self._level.strict:
            return 0.0
        # Two samples have one threshold, for the largest margin of all columns.
        columns = len(self.design.strict) if self.reference_rows else 1
        rate = max(self._level.rate, min(_LOWEST_SIMULATED_RATE, 0.1 / columns))
        level, rng = replace(self._level, rate=rate), np.random.default_rng(0)
        if not self.reference_rows:
            return threshold(self._fit.simulated(level, _COPIES, rng), level.noise, level.rate)
        ours, theirs = self._totals(self.rows, 0, rng), self._totals(self.reference_rows, 0, rng)
        scores, _ = two_sample.column_scores(self.design, self.name, ours, theirs)
        # Sums over re-splits are near enough to normal for this, and far quicker to draw so.
        pooled, sizes = (
            (ours + theirs) / (self.rows + self.reference_rows),
            Sizes(self.rows, self.reference_rows),
        )
        statistics = []
        for _ in range(_COPIES // 200):
            excess = rng.normal(size=(200, len(pooled))) * np.sqrt(pooled * sizes.variance)
            excess -= excess.sum(axis=1, keepdims=True) * pooled
            statistics.append(scores.margin(scores.sums(excess), level))
        largest = rng.choice(np.concatenate(statistics), (columns, 5 * _COPIES)).max(axis=0)
        return threshold(largest, level.noise, columns * level.rate)

    def _from_rows(self, drift: float, rng: np.random.Generator) -> list[Margin]:
        """A large table is simulated as a small one, with drift and epsilon scaled to keep both ratios."""
        scale = math.sqrt(max(self._smaller / _MOST_SIMULATED_ROWS, 1))
        design = self.with_epsilon(float(self.design.test.epsilon) * scale).design
        sizes = [self.rows, *([self.reference_rows] if self.reference_rows else [])]
        sizes = [round(min(size, 8 * self._smaller) / scale**2) for size in sizes]
        histograms = []
        for side, size in enumerate(sizes):
            drifts = {self.name: 0.0 if side else drift * scale}
            columns = {
                name: self._assumed(name).cells(size, drifts.get(name, 0.0), rng) for name in design.columns
            }
            binning = design.binning(size, sizes[:side] + sizes[side + 1 :])
            histograms.append(count_rows(binning, Rows(size, columns), rng))
        reference = histograms[1] if self.reference_rows else None
        return raw_margins(design, histograms[0], reference, design.shares(min(sizes)).verdict, rng)
