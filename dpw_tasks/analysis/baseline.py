"""`reference: {history: ...}`: what the summaries of earlier windows make usual for one column."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis import features as features_of
from dpw_tasks.analysis.counts import EVIDENT, Counts, Range
from dpw_tasks.analysis.estimates import Figure
from dpw_tasks.analysis.features import Features
from dpw_tasks.analysis.forecast import Forecast, Series, forecast, since_start
from dpw_tasks.analysis.limits import Level, Limits, least_spike, limits_of
from dpw_tasks.analysis.readings import Reference, leading_cell
from dpw_tasks.analysis.seasons import Season
from dpw_tasks.config import Column
from dpw_tasks.wording import amount

GROSS = 0.4  # a change in a share of the rows that alarms while a baseline is still being learned
_FEWEST_EXACT = 4  # windows on today's nodes, with which those on other nodes are no longer used
_RECENT = 28  # windows that show where the rows lie
_LEAST_ROW_VARIANCE = 0.003
_HELD_VARIATION = 0.15  # how much the share of the rows that a mean is among usually varies between windows
# Expected counts stand for so many times a window's rows, so that their sampling error is not added twice.
_EXPECTED_SCALE = 100.0


@dataclass(frozen=True)
class Trend:
    column: str
    multiple: float  # of the limit
    summary: str


@dataclass(frozen=True, eq=False)
class Past:
    """A column's lines in earlier windows, oldest first, on the cells that the next window will have."""

    counts: NDArray[np.float64]  # by window, segment and cell
    noise: NDArray[np.float64]  # by window and cell
    rows: NDArray[np.float64]  # by window
    exact: NDArray[np.bool_]  # by window: it had all of today's nodes
    # By window, each with its variance, which is infinite if there is no such figure.
    spikes: NDArray[np.float64]  # in rows
    means: NDArray[np.float64]  # on the window's own nodes
    level_starts: NDArray[np.intp]


def _series(past: Past, features: Features, whole: bool) -> Series:
    """Of some means, by window, and then by segment and mean."""
    counts, noise, sums, among = past.counts, past.noise[:, None, :], features.sums, features.among
    held, sizes = counts @ among, past.rows[:, None, None]
    if whole:  # a share of all rows has a public denominator
        public = among.all(axis=0)
        held, among = np.where(public, sizes, held), among * ~public
    totals, held_noise = counts @ sums, noise @ among
    # Weights come from the latest windows together, since a window's own would favour some of its errors.
    total, square, all_held, all_noise = (
        each[-_RECENT:].sum(0) for each in (totals, counts @ sums**2, held, held_noise)
    )
    evident = all_held > EVIDENT * np.sqrt(all_noise) + 1
    mean, square = (np.where(evident, each / np.maximum(all_held, 1), 0) for each in (total, square))
    mean = mean.clip(0, 1)
    row_variance = np.clip(square - mean**2, _LEAST_ROW_VARIANCE, 0.25)
    # A noisy denominator would bias every window's mean in the same way, so it is shrunk to the usual one.
    usual = np.maximum(sizes * all_held / sizes[-_RECENT:].sum(), 1)
    apart = held - usual
    real = np.maximum((_HELD_VARIATION * usual) ** 2, apart**2 - EVIDENT**2 * held_noise)
    likely = usual + apart * real / (real + held_noise)
    usable, likely = evident & (likely > 1), np.maximum(likely, 1)
    by_noise = noise @ sums**2 - 2 * mean * (noise @ (sums * among)) + mean**2 * held_noise
    errors = np.where(usable, row_variance / likely + by_noise / likely**2, np.inf)
    values = (mean + (totals - mean * held) / likely).reshape(len(counts), -1)
    bursts = np.tile([feature.bursts for feature in features.each], counts.shape[1])
    return Series(values, errors.reshape(values.shape), row_variance.ravel(), past.level_starts, bursts)


@dataclass(frozen=True, eq=False)
class Baseline:
    """Of one column, in the whole table or in each segment, for one window of so many `rows`."""

    name: str
    column: Column
    past: Past
    seasons: Sequence[Season]
    remembered: int  # how many of the latest windows it is learned from
    nodes: NDArray[np.float64] | None
    bulk: Range
    whole: bool
    rows: int
    learning: bool

    @property
    def cells(self) -> int:
        return self.past.counts.shape[2]

    @property
    def layout(self) -> NDArray | int:
        """Its nodes, or how many cells its categories have."""
        return self.cells - 3 if self.nodes is None else self.nodes

    def _forecast(self, series: Series, variation: bool = True) -> Forecast:
        first = len(series.values) - self.remembered
        starts = np.maximum(series.level_starts[first:] - first, 0)
        latest = replace(
            series, values=series.values[first:], errors=series.errors[first:], level_starts=starts
        )
        return forecast(latest, self.seasons, variation)

    @functools.cached_property
    def expected(self) -> list[Counts]:
        """By segment: the counts expected of the window, with the errors of expecting them."""
        past, cells = self.past, np.eye(self.cells)
        shares = (past.counts / past.rows[:, None, None]).reshape(len(past.rows), -1)
        variance = shares[-_RECENT:].mean(axis=0).clip(_LEAST_ROW_VARIANCE, 0.25)
        noise = np.tile(past.noise, past.counts.shape[1]) / past.rows[:, None] ** 2
        errors = noise + variance / past.rows[:, None]
        errors[~past.exact & self._has_exact_past] = np.inf
        found = self._forecast(Series(shares, errors, variance, past.level_starts), variation=False)
        rows = _EXPECTED_SCALE * self.rows
        counts, errors = (
            (each * rows**power).reshape(-1, len(cells))
            for each, power in ((found.value, 1), (found.error, 2))
        )
        spike = Figure(float(self._spike.value[0]), float(self._spike.error[0])) if self._spike else None
        return [
            Counts(
                line,
                error * (past.noise[-1] > 0),
                rows if self.whole else None,
                self.nodes,
                self.bulk,
                spike,
                True,
                self.whole and self.nodes is not None,
            )
            for line, error in zip(counts, errors, strict=True)
        ]

    @functools.cached_property
    def features(self) -> Features:
        if self.nodes is None:
            return features_of.of_categories(self.column, self.cells)
        pooled = functools.reduce(
            lambda a, b: replace(a, counts=a.counts + b.counts, noise=a.noise + b.noise), self.expected
        )
        values, nodes = pooled.values, self.nodes
        filled = (pooled.evident & (pooled.counts > 0.01 * pooled.rows))[:-2]
        held = values[filled | ((values >= self.bulk[0]) & (values <= self.bulk[1]))]
        bulk = np.append((values >= held[0]) & (values <= held[-1]), [False, False])
        if self.whole:
            bulk[[0, -3]] &= filled[[0, -1]]
        below = np.maximum(pooled.counts[1:-3], 0).cumsum()
        median = float(nodes[below.searchsorted(below[-1] / 2)])
        return features_of.of_numbers(self.column, nodes, bulk, median, self.whole)

    @functools.cached_property
    def _on_values(self) -> NDArray[np.bool_]:
        own = np.array([feature.aspect == "values" for feature in self.features.each])
        return np.tile(own, self.past.counts.shape[1])

    @property
    def _has_exact_past(self) -> bool:
        return int(self.past.exact.sum()) >= _FEWEST_EXACT and bool(self.past.exact[-1])

    @functools.cached_property
    def _features_series(self) -> Series:
        series = _series(self.past, self.features, self.whole)
        # Other nodes give only the mean, and that roughly.
        is_mean = np.arange(len(self._on_values)) % len(self.features.each) == 0
        unknown = self._on_values & (self._has_exact_past | ~is_mean)
        series.errors[np.ix_(~self.past.exact, unknown)] = np.inf
        return series

    @functools.cached_property
    def _features_forecast(self) -> Forecast:
        return self._forecast(self._features_series)

    @functools.cached_property
    def _spike(self) -> Forecast | None:
        (rows, variance), sizes = self.past.spikes.T, self.past.rows
        if not self.whole or self.column.spike_tolerance is None or not np.isfinite(variance[-1]):
            return None
        row_variance = self._spike_variance
        errors = (variance / sizes**2 + row_variance / sizes)[:, None]
        return self._forecast(Series((rows / sizes)[:, None], errors, row_variance, self.past.level_starts))

    @property
    def _spike_variance(self) -> NDArray[np.float64]:
        shares = (self.past.spikes[:, 0] / self.past.rows)[-_RECENT:]
        return np.array([np.median(shares)]).clip(0.03, 0.25)

    def limits(self, level: Level) -> Limits:
        """By segment and feature, flattened. The level is for all of them together."""
        features, series = self.features, self._features_series
        counts = np.array([line.counts for line in self.expected]) / _EXPECTED_SCALE
        errors = np.array([line.noise for line in self.expected]) / _EXPECTED_SCALE**2
        public = self.whole & features.among.all(axis=0)
        rows = np.where(public, self.rows, (counts @ features.among).clip(0, self.rows)).ravel()
        doubt = (~public * EVIDENT * np.sqrt(errors.clip(0, self.rows**2) @ features.among)).ravel()
        least = np.tile(features.least_change, len(counts))
        unsure = self.learning | (self._on_values & (not self._has_exact_past))
        least = np.where(unsure, np.maximum(least, GROSS), least)
        found = self._features_forecast
        # A rare share is less sure than its noised past suggests.
        variance = np.minimum(series.row_variance + np.sqrt(np.minimum(found.error, 1)) / 2, 0.25)
        return limits_of(found, variance, rows, least, level.among(2 * len(rows)), doubt=doubt)

    def flags(self, lines: NDArray, noise: NDArray, level: Level) -> bool:
        """Whether a stored summary lies past a limit by more than its own noise explains."""
        stored = replace(self.past, counts=lines[None], noise=noise[None], rows=np.array([self.rows]))
        own, limits = _series(stored, self.features, self.whole), self.limits(level)
        apart = np.abs(own.values[0] - limits.expected)
        return bool(
            (np.isfinite(limits.per_row) & (apart > np.hypot(limits.width, 5 * np.sqrt(own.errors[0])))).any()
        )

    def spike_limits(self, level: Level) -> Limits | None:
        if self._spike is None:
            return None
        least = np.maximum(least_spike(self.column, self._spike.value[0]), GROSS * self.learning)
        return limits_of(self._spike, self._spike_variance, np.array([self.rows]), least, level)

    def references(self, level: Level) -> list[Reference]:
        """By segment. A limit is in its aspect's own units."""
        each, spike = self.features.each, self.spike_limits(level.for_spike())
        found = []
        widths = self.limits(level).width.reshape(len(self.expected), -1)
        for counts, own in zip(self.expected, widths.tolist(), strict=True):
            shown = leading_cell(counts) if self.nodes is None else 0
            limits = {feature.aspect: width for feature, width in zip(each, own, strict=True)}
            limits["values"] = own[shown] * each[shown].unit
            limits |= {"spike": float(spike.width[0])} if spike else {}
            moved = self._since_start and self._moved(shown).estimate(-math.inf, math.inf)
            found.append(Reference(counts, limits, None if self.learning else limits["values"], moved))
        return found

    @functools.cached_property
    def _since_start(self) -> tuple[NDArray, NDArray] | None:
        series = self._features_series
        if self.nodes is not None:  # a drift moves the nodes, so its start may lie on other ones
            series, unit = (
                replace(series, values=series.values.copy(), errors=series.errors.copy()),
                self.features.each[0].unit,
            )
            series.values[:, 0], series.errors[:, 0] = (self.past.means / [unit, unit**2]).T
        found = since_start(series, self._features_forecast.between) if self.whole else None
        return found if found and np.isfinite(found[1][0]) else None

    def _moved(self, place: int) -> Figure:
        assert self._since_start
        moved, variance = (float(each[place]) for each in self._since_start)
        return Figure(moved, variance) * self.features.each[place].unit

    def trend(self, level: Level) -> Trend | None:
        """A slow drift that the baseline has followed, once it would have alarmed had it come at once."""
        if self._since_start is None:
            return None
        features, (moved, variance) = self.features, self._since_start
        places = [
            *(features.places("values")[: 1 if self.nodes is not None else None]),
            *features.places("missing"),
        ]
        multiples = ((np.abs(moved) - 2 * np.sqrt(variance)) / self.limits(level).width)[places]
        place, multiple = places[int(multiples.argmax())], float(multiples.max())
        if not multiple > 1:
            return None
        change, labels = self._moved(place), self.column.categories or ()
        size = (change * math.copysign(1, change.value)).estimate(0, math.inf)
        way, by = "risen" if change.value > 0 else "fallen", amount(size, 100, " percentage points")
        if features.each[place].aspect == "missing":
            what = "its share of missing cells"
        elif self.nodes is not None:
            unit = " on the log1p scale" if self.column.transform else f" {self.column.measured_in or ''}"
            what, by = "its mean", amount(size, 1, unit.rstrip())
        elif self.column.names_categories and place < len(labels) == self.cells - 3:
            what = f'the share of "{labels[place]}"'
        else:
            what = "the share of some of its values"
        words = f"{self.name} has drifted slowly: {what} has {way} by {by} since its baseline began."
        return Trend(column=self.name, multiple=multiple, summary=words)
