"""Simulated runs of the verdict, in which one column drifts. Each gives its chance of rejecting."""

import functools
import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis import limits
from dpw_tasks.analysis.alternatives import Alternative
from dpw_tasks.analysis.baseline import Baseline
from dpw_tasks.analysis.finding import readings_of, side_by_side
from dpw_tasks.analysis.history import Baselines, Earlier, History
from dpw_tasks.analysis.readings import Reference
from dpw_tasks.analysis.seasons import Calendar, Moment
from dpw_tasks.counting.histogram import Binning, Histogram
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.drift_state import Marks
from dpw_tasks.measure.assess import summary_weights
from dpw_tasks.measure.summary import WindowSummary, release_reference
from dpw_tasks.measure.suspects import chance_of_first, evidence
from dpw_tasks.plan.assumed import Assumed
from dpw_tasks.plan.simulated import SimulatedGrant
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Margin
from dpw_tasks.results import Reading
from dpw_tasks.sources.rows import Rows
from dpw_tasks.statistics import tolerance
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.comparison import Counted, compare
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import critical_value, level_of, raw_margins
from dpw_tasks.statistics.omnibus import fit, two_sample
from dpw_tasks.statistics.omnibus.sizes import Sizes
from dpw_tasks.statistics.thresholds import chance_of_rejecting, threshold
from dpw_tasks.statistics.unusual import baseline_margins
from dpw_tasks.summary import Part, Summary

_MOST_SIMULATED_ROWS = 10_000
_MADE_UP_WINDOWS = 28
_COPIES, _LOWEST_SIMULATED_RATE = 4000, 0.005


@dataclass(frozen=True)
class Trial:
    design: Design
    name: str
    rows: int
    reference_rows: int | None
    release_epsilon: float | None = None
    known: Assumed | None = None  # from a public or released reference
    usual: Baseline | None = None  # under `history`, from the stored summaries
    exported: Summary | None = None  # under `reference.summary`
    segment_share: float | None = None  # the drift is in one segment, which has this share of the rows

    @functools.cached_property
    def assumed(self) -> Assumed:
        return self.known or self._assumed(self.name)

    def _assumed(self, name: str) -> Assumed:
        return Assumed.of(self.design.columns[name], self.design.nulls[name] if self.design.nulls else None)

    def with_epsilon(self, epsilon: float) -> "Trial":
        test = self.design.test.model_copy(update={"epsilon": Decimal(epsilon)})
        return replace(self, design=replace(self.design, test=test), usual=None)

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

    @functools.cached_property
    def _alone(self) -> Design:
        return replace(
            self.design, columns={self.name: self.design.columns[self.name]}, segments=(), model=None
        )

    def _sample(self, rows: int, drift: float, rng: np.random.Generator) -> Histogram:
        """Of the whole table, or of the segment."""
        return self._histogram(self._totals(max(round(rows * (self.segment_share or 1)), 1), drift, rng))

    @property
    def _part(self) -> Part:
        return self.name, self.design.segments[0] if self.segment_share else None

    def _grant(self, epsilon: float, share: float, rng: np.random.Generator) -> Grant:
        return SimulatedGrant(float(self.design.measure.cost(epsilon)) * share, rng, self.design.measure)

    def _reference(self, rng: np.random.Generator) -> Counted:
        if self.design.reference == "history":
            return self._baselines
        if self.exported:
            return self.exported
        reference = self._sample(self.reference_rows, 0, rng) if self.reference_rows else None
        if reference is None or not self.release_epsilon:
            return reference
        weights = self.design.release_weights
        grant = self._grant(self.release_epsilon, weights[self._part] / sum(weights.values()), rng)
        return release_reference(self._alone, Summary(), reference, grant)

    def _summary(
        self, current: Histogram, reference: Counted, rng: np.random.Generator
    ) -> tuple[Summary, dict[Part, list[Reference]]]:
        """As an `ok` window's would be drawn."""
        design, shares = self.design, self.design.shares(self._smaller)
        spent = sum(design.measure.cost(each) for each in (shares.gate, shares.verdict))
        left = 1 - float(spent / design.measure.cost(design.epsilon))
        left = (left - design.model_spends(self._smaller)) * (1 - shares.held_back)
        weights = summary_weights(design, self.rows)
        grant = self._grant(design.epsilon, left * weights.get(self._part, 1) / sum(weights.values()), rng)
        return WindowSummary(self._alone, current, reference).release({(self.name, None): 1}, set(), grant)

    @functools.cached_property
    def _baselines(self) -> Baselines:
        """The stored one, or else that of four weeks of windows which differ by chance alone."""
        part, rows, rng = (
            (self.name, None),
            round(self.rows * (self.segment_share or 1)),
            np.random.default_rng(0),
        )
        if self.usual and self.usual.rows == rows and not self.usual.learning:
            return Baselines({part: self.usual}, learning=False)
        windows, baselines = list[Earlier](), Baselines({}, learning=True)
        for place in range(_MADE_UP_WINDOWS):
            summary, _ = self._summary(self._sample(self.rows, 0, rng), baselines, rng)
            windows.append(Earlier(None, Moment(place), summary, Marks()))
            if place in (0, 3, _MADE_UP_WINDOWS - 1):  # in between, only its nodes are needed
                history = History(windows, Calendar())
                baselines = history.baselines(
                    self._alone.columns, self._alone.definitions, Moment(place + 1), rows
                )
        return baselines

    def reading(self, drift: float, rng: np.random.Generator) -> Reading:
        summary, references = self._summary(self._sample(self.rows, drift, rng), self._reference(rng), rng)
        if self.design.reference == "history":
            references = {
                part: own.references(self._usual_level) for part, own in self._baselines.parts.items()
            }
        return readings_of(side_by_side(self.design.columns, summary, references), None)[0]

    @functools.cached_property
    def _usual_level(self) -> limits.Level:
        by = self._part[1]
        return level_of(self.design, self._epsilon, by).among(
            len(self.design.columns[by].categories or ()) if by else 1
        )

    def _tolerant(self, drift: float, rng: np.random.Generator) -> Margin:
        current, reference = self._sample(self.rows, drift, rng), self._reference(rng)
        if isinstance(reference, Baselines):
            counts = current.by_segment(self.name, None)
            margins = baseline_margins(counts, reference.parts[self.name, None], self._usual_level)
            margins[:, Alternative.SPIKE] = -np.inf  # made-up rows lie on a few nodes, as real ones do not
        else:
            critical = critical_value(self.design, self._epsilon, self._part[1])
            margins = tolerance.margins(compare(self.design, self.name, current, reference), critical)
        return Margin(float(margins.max()), SLACK, self._epsilon)

    def chance_of_naming(self, drift: float, rng: np.random.Generator) -> float:
        """That a run rejects and names the column, when the others have not changed."""
        if self._smaller < self.design.minimum_rows:
            return 0.0
        shares, design = self.design.shares(self._smaller), self.design
        depth = critical_value(design, self._epsilon).depth
        if design.reference == "history":
            depth = self._usual_level.noise_allowance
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
        whole, *spent = map(design.measure.cost, (design.epsilon, shares.gate, shares.verdict))
        left = whole * Fraction(1 - design.model_spends(self._smaller)) - sum(spent)
        return rejected * chance_of_first(design, score, depth, float(design.measure.epsilon(left)))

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
