"""All that a test needs to know before it sees a row: its columns, its null, and how epsilon is shared."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np

from dpw_tasks import limits
from dpw_tasks.config import Column, Monitor, TestSettings
from dpw_tasks.config.model import MODEL, Model
from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.method import Method
from dpw_tasks.errors import InputError
from dpw_tasks.noised_rows import COUNT_SHARE
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.statistics.nulls import Null, nulls_for
from dpw_tasks.statistics.splits import Blocks
from dpw_tasks.summary import Part, Summary, definition_of

_SUBSAMPLE_ROWS, _SUBSAMPLE_CELLS = 50_000, 1_000_000
_FEWEST_ROWS = 30
_MOST_FOR_THE_GATE = 0.25
_VOLUME_ALPHA, _POOL_ALPHA, _PADDING_ALPHA = 0.05, 0.4, 0.05  # shares of test.alpha


@dataclass(frozen=True)
class Shares:
    """The epsilons of one run's pure draws, for one row. Naming and the summary have what is left."""

    gate: float
    verdict: float
    held_back: float = 0.0  # after `ok`, the share of that which is kept for a look at several windows


@dataclass(frozen=True, eq=False)
class Design:
    columns: dict[str, Column]
    test: TestSettings
    nulls: dict[str, Null] | None = None  # against a known distribution
    reference: Literal["private", "public", "released", "history"] = "private"
    rows_per_person: int = 1  # how many rows of a test can be one protected person's
    verdict_only: bool = False  # no quality gate and no explanation
    space: Any = None
    independent: bool = False
    segments: tuple[str, ...] = ()
    checks_volume: bool = False
    hides_membership: bool = False
    measure: Measure = Measure.PURE
    model: Model | None = None
    pooled: bool = False  # a look at several windows together

    def __post_init__(self) -> None:
        if (counts := self._segment_counts) > limits.SEGMENT_COUNTS:
            raise InputError(
                f"segments: their categories times those of the other columns make {counts:,} counts, past "
                f"the limit of {limits.SEGMENT_COUNTS:,}. List fewer categories, or watch the column with "
                "the most in a monitor without segments."
            )
        if self.test.method == "omnibus":
            if self.space is not None:
                raise InputError("space applies to method minimax alone.")
        elif self.reference in ("released", "history"):
            key = "release" if self.released else "history"
            raise InputError(f"reference.{key} needs test.method: omnibus, not {self.test.method}.")
        else:
            self._module.check(self.columns, self.test, self.nulls, self.space, self.independent)

    @classmethod
    def of(cls, monitor: Monitor) -> "Design":
        reference, columns = monitor.reference, dict(monitor.columns)
        if monitor.data.unit and reference.first != reference.last:
            raise InputError(
                "With data.unit, the reference must be one window, not a range: a person's rows in several "
                "windows are not independent, so the false-alarm rate would not hold."
            )
        released = reference.release or reference.summary
        private_rows = not (reference.public or released or reference.distribution or reference.history)
        return cls(
            columns,
            monitor.test,
            nulls_for(columns, reference.distribution) if reference.distribution else None,
            reference="history"
            if reference.history
            else "released"
            if released
            else "public"
            if reference.public
            else "private",
            rows_per_person=2 if monitor.data.unit and private_rows else 1,
            independent=reference.independent,
            segments=monitor.segments,
            checks_volume=monitor.volume is not None,
            hides_membership=monitor.data.hide_membership,
            measure=Measure(monitor.budget.accounting),
            model=monitor.model,
        )

    def _categories(self, name: str) -> int:
        return len(self.columns[name].categories or ())

    @property
    def _segment_counts(self) -> int:
        return sum(self._categories(name) * self._categories(by) for name, by in self.segmented)

    def require_releasable(self) -> None:
        """A release is noised after its charge, count by count, so its size is bounded before."""
        counts = self._segment_counts + sum(map(self._categories, self.columns))
        if counts > limits.RELEASED_COUNTS:
            raise InputError(
                f"reference.release: the categories of all columns, in the table and in each segment, make "
                f"{counts:,} counts to release, past the limit of {limits.RELEASED_COUNTS:,}. List fewer "
                "categories, or share the columns among several monitors."
            )

    @property
    def released(self) -> bool:
        return self.reference == "released"

    @property
    def _module(self) -> ModuleType:
        return import_module(f"dpw_tasks.paper.{self.test.method}")

    @functools.cached_property
    def epsilon(self) -> float:
        """For one row, after its count. Changing k rows costs at most k times as much, as a person may."""
        whole = self.measure.cost(Fraction(self.test.epsilon)) * (1 - COUNT_SHARE * self.hides_membership)
        return float(self.measure.epsilon(whole)) / self.rows_per_person

    @property
    def count_epsilon(self) -> Fraction:
        """Of one window's noised count."""
        return (
            self.measure.epsilon(COUNT_SHARE * self.measure.cost(Fraction(self.test.epsilon)))
            / self.rows_per_person
        )

    @property
    def counted(self) -> dict[str, Column]:
        """The columns, and the one that a model is counted in."""
        return self.columns | ({MODEL: self.model.column} if self.model else {})

    @property
    def model_parts(self) -> dict[Part, float]:
        """With each one's share of the model's epsilon. A segment has fewer rows, so it needs more."""
        weights = {by: min(math.sqrt(self._categories(by)), 2) if by else 1 for by in (None, *self.segments)}
        return {(MODEL, by): own / sum(weights.values()) for by, own in weights.items() if self.model}

    @property
    def model_share(self) -> float:
        """Of a window's false alarms, and of the epsilon that the quality gate leaves."""
        columns_worth = 8 if self.segments else 4
        return (
            max(columns_worth / (columns_worth + len(self.columns)), 0.5)
            if self.model and not self.pooled
            else 0.0
        )

    def model_spends(self, rows: int) -> float:
        """Its share of all of a window's epsilon, in the design's measure."""
        gate = self.measure.cost(self.shares(rows).gate) / self.measure.cost(self.epsilon)
        return self.model_share * (1 - float(gate))

    @property
    def model_alpha(self) -> float:
        return self._values_alpha * self.model_share

    @property
    def alpha(self) -> float:
        """The false alarms that this test may raise. A run's other tests have the rest of `test.alpha`."""
        return self._values_alpha * (1 - self.model_share)

    @property
    def _values_alpha(self) -> float:
        pool = _POOL_ALPHA * self.test.cumulative
        share = pool if self.pooled else 1 - pool - _VOLUME_ALPHA * self.checks_volume
        resized = 1 + (not self.pooled and self.reference not in ("public", "history") and not self.nulls)
        return self.test.alpha * share - resized * self.padding_chance

    @property
    def padding_chance(self) -> float:
        """That a resized sample is padded, which could look like drift. A test allows for each of its own."""
        return _PADDING_ALPHA * self.test.alpha * self.hides_membership

    @property
    def volume_alpha(self) -> float:
        """The false alarms that the check of a window's row count may raise."""
        return _VOLUME_ALPHA * self.test.alpha

    @property
    def minimum_rows(self) -> int:
        """With fewer, the quality gate's noise could hide a column that does not parse at all."""
        return max(_FEWEST_ROWS, math.ceil(25 / self.measure.part(self.epsilon, _MOST_FOR_THE_GATE)))

    def gate_epsilon(self, available: float, rows: int, scales: int = 80) -> float:
        """The quality gate's part: enough to fit so many scales of its noise into the rows, within limits."""
        wanted = scales / rows / (1 if self.measure is Measure.PURE else 2)
        return min(max(wanted, 0.08 * available), self.measure.part(available, _MOST_FOR_THE_GATE))

    def shares(self, rows: int) -> Shares:
        """For a smaller sample of `rows`. The gate takes more of few rows, and the summary of many."""
        if self.verdict_only:
            return Shares(0.0, self.epsilon)

        def by_size(*shares: float) -> float:
            return float(np.interp(math.log(rows * self.epsilon), np.log([300, 1000, 4000, 20_000]), shares))

        # Small windows are of little use alone, so with `cumulative` they keep more for the pool.
        cumulative = self.test.cumulative
        gate = self.gate_epsilon(self.epsilon, rows, 35 if cumulative else 80)
        if self.reference == "history":  # its limits are wide, and they are only as sharp as the summaries
            verdict = by_size(0.3, 0.2, 0.16, 0.12)
        elif self.strict or self.segments:
            verdict = by_size(0.42, 0.54, 0.5, 0.5)
        else:  # a tolerance is a fixed size, so with many rows its test needs little
            verdict = by_size(0.42, 0.54, 0.34, 0.28)
        # Where the count's cost is felt most, the gate gives some back. Naming needs a part of that too.
        spared = by_size(0, 0.034, 0.01, 0) * self.hides_membership
        verdict += 0.55 * spared - by_size(0.06, 0, 0, 0) * cumulative
        verdict *= 1 - self.model_share
        held_back = by_size(0.95, 0.6, 0.35, 0.15) * cumulative
        return Shares(gate - spared * self.epsilon, self.measure.part(self.epsilon, verdict), held_back)

    @functools.cached_property
    def definitions(self) -> dict[Part, str]:
        """Of every part that a summary can have: each column, and then each column by segment."""
        written = {
            name: column.model_dump(mode="json", exclude_defaults=True)
            for name, column in self.counted.items()
        }
        parts = [*((name, None) for name in self.columns), *self.segmented, *self.model_parts]
        return {(name, by): definition_of(written[name], written[by] if by else None) for name, by in parts}

    @functools.cached_property
    def release_weights(self) -> dict[Part, float]:
        """Each part's share of a release. A segment has fewer rows than the table, so it needs more."""
        weights = {
            (name, by): math.sqrt(self._categories(by)) if by else 1.0 for name, by in self.definitions
        }
        others = sum(weight for (name, _), weight in weights.items() if name in self.columns)
        for part, share in self.model_parts.items() if others else ():
            weights[part] = share * others * self.model_share / (1 - self.model_share)
        return weights

    def unreleased(self, known: Summary) -> dict[Part, float]:
        """The weights of the parts that a released reference lacks."""
        return {part: weight for part, weight in self.release_weights.items() if known.part(*part) is None}

    @functools.cached_property
    def segmented(self) -> tuple[tuple[str, str], ...]:
        """Each column that is also tested within segments, with the column that makes them."""
        return tuple((name, by) for by in self.segments for name in self.columns if name != by)

    @functools.cached_property
    def segment_tests(self) -> int:
        return sum(self._categories(by) for _, by in self.segmented)

    @functools.cached_property
    def strict(self) -> tuple[str, ...]:
        """The columns tested for any change at all. The others are tested on their distance."""
        summarised = self.reference in ("released", "history")
        return () if summarised else tuple(name for name, c in self.columns.items() if not c.tolerant)

    @functools.cached_property
    def tolerant(self) -> tuple[str, ...]:
        strict = set(self.strict)
        return tuple(name for name in self.columns if name not in strict)

    @property
    def shares_counts(self) -> bool:
        """Whether one histogram can serve several partners."""
        return self.test.method == "omnibus"

    def method(self, current_rows: int, reference_rows: int | None) -> Method:
        epsilon = self.shares(min(current_rows, reference_rows or current_rows)).verdict
        return self._module.build(
            self.columns, self.test, self.nulls, current_rows, reference_rows, epsilon, self.space,
            self.independent,
        )  # fmt: skip

    def binning(self, rows: int, partners: Iterable[int] = ()) -> Binning:
        """How to count a sample that will be compared with samples of these sizes."""
        sizes = sorted(set(partners))
        cuts = {rows}
        for blocks in {Blocks.for_sizes(rows, partner) for partner in sizes}:
            cuts.update(range(blocks.size, blocks.size * blocks.current + 1, blocks.size))
        if not self.shares_counts:
            method = self.method(rows, sizes[0] if sizes else None)
            return Binning(self.columns, np.diff([0, *sorted(cuts)]), method=method)
        at_random = frozenset(self.counted).difference(self.strict)
        segmented = (*self.segmented, *((name, by) for name, by in self.model_parts if by))
        if not (sizes and self.strict):
            return Binning(self.counted, np.array([rows]), rounded_at_random=at_random, segmented=segmented)
        subsample = min(rows, _SUBSAMPLE_ROWS, _SUBSAMPLE_CELLS // len(self.strict))
        slices = np.diff([0, subsample, *sorted(cut for cut in cuts if cut > subsample)])
        return Binning(self.counted, slices, self.strict, at_random, segmented=segmented)
