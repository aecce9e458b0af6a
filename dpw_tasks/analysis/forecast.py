"""What earlier windows make usual for the next one, for many figures at once.

A figure is a level, plus seasonal effects, plus a real difference between windows, plus an error of sampling
and noise whose variance is known. The level is a trailing mean. The variance between windows is learned from
how far that model missed earlier windows, less what their known errors explain.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.seasons import Season

_SPANS = (56, 28, 14, 7, 3)  # of the trailing mean, in windows
_SHORTER_MUST_GAIN = 0.06  # in the log of the squared misses
_MISSES_KEPT = 90
# The variance between windows, over that between rows. While the noise hides it, the prior decides.
_RATIOS, _LIKELY_RATIO, _PRIOR_SPREAD = np.geomspace(1e-5, 2, 24), 0.002, 2.0
_BURST_SCALE = 0.2  # a storm delays many flights at once, however few are late on other days
_RARE, _HIDDEN, _LEAST_SCALE = 0.04, 6, 0.0002
_CAUTION = 0.8  # posterior standard deviations
_SEASON_DOUBT = 1.5  # seasonal effects count as far as they vary by more than so many times their error
_END_WINDOWS, _FEWEST_END_WINDOWS = 28, 7  # that are averaged at each end, to see a slow drift


@dataclass(frozen=True, eq=False)
class Series:
    """By earlier window, oldest first, and by figure."""

    values: NDArray[np.float64]
    errors: NDArray[np.float64]  # variances from sampling and noise; infinite where there is no value
    row_variance: NDArray[np.float64]  # by figure
    level_starts: NDArray[np.intp]  # by window: the first one that has its level
    bursts: NDArray[np.bool_] | bool = False  # by figure: however rare, its rows may come together

    @property
    def scale(self) -> NDArray[np.float64]:
        """By figure: what the prior takes the variance between windows to be a share of."""
        # Other rare events are expected to be steady, or to vary by no more than their noise would hide.
        hidden = (_HIDDEN * self.errors.min(axis=0)).clip(_LEAST_SCALE)
        own = self.row_variance * (self.row_variance >= _RARE)
        return np.maximum(own, np.where(self.bursts, _BURST_SCALE, hidden)).clip(0, 0.25)

    @property
    def weights(self) -> NDArray[np.float64]:
        return 1 / (self.errors + 2 * _LIKELY_RATIO * self.row_variance)


@dataclass(frozen=True, eq=False)
class Forecast:
    """By figure."""

    value: NDArray[np.float64]
    error: NDArray[np.float64]  # the variance of `value`; infinite if no window had the figure
    between: NDArray[np.float64]  # the variance between windows


def _range_sums(values: NDArray, first: NDArray, last: NDArray) -> NDArray[np.float64]:
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums[last] - sums[first]


def _divided(above: NDArray, below: NDArray, otherwise: float = 0.0) -> NDArray[np.float64]:
    return np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below > 1e-12)


def _seasonal(values: NDArray, weights: NDArray, starts: NDArray, season: Season) -> tuple[NDArray, ...]:
    """The windows' effects. Then, with the next window's too, those that the others give, and their error."""
    count, width = len(values), max(round(len(values) / season.cycles), 2)
    ends = starts.searchsorted(starts, "right")
    first = np.clip(np.arange(count) - width // 2, starts, np.maximum(ends - width, starts))
    last = np.minimum(first + width, ends)
    apart = values - _divided(_range_sums(weights * values, first, last), _range_sums(weights, first, last))
    weights = weights * (last - first >= width)[:, None]  # less than a cycle says nothing of its phases

    _, phase = np.unique(season.phases, return_inverse=True)
    members = np.eye(phase.max() + 1)[phase[:-1]].T
    totals, weight = members @ (weights * apart), members @ weights
    means, seen = _divided(totals, weight), np.maximum((weight > 0).sum(axis=0), 1)
    freedom = np.maximum((weights > 0).sum(axis=0) - seen - season.cycles, 1)
    scatter = members @ (weights * (apart - means[phase[:-1]]) ** 2)
    dispersion = np.maximum(scatter.sum(axis=0) / freedom, 0.5)
    chance = _SEASON_DOUBT * _divided(np.broadcast_to(dispersion, weight.shape), weight)
    prior_weight = dispersion / np.maximum((means**2 - chance).sum(axis=0) / seen, 1e-12)

    own = np.vstack([weights, np.zeros_like(weights[:1])])
    others = np.maximum(weight[phase] - own, 0) + prior_weight
    left_out = (totals[phase] - own * np.vstack([apart, apart[:1]])) / others
    # An effect that rests on one odd window is as doubtful as it is large.
    repeats = members @ (weights > 0) - 1
    doubt = np.maximum(np.where(repeats > 0, scatter / np.maximum(repeats, 1), totals * means), dispersion)
    return (totals / (weight + prior_weight))[phase[:-1]], left_out, doubt[phase] / others


def _between(misses: NDArray, errors: NDArray, row_variance: NDArray) -> NDArray[np.float64]:
    """A cautious estimate from the posterior. Misses follow Student's t, so one odd window counts little."""
    known = np.isfinite(errors)
    variances = (
        np.where(known, errors, 1).astype("f4") + np.outer(_RATIOS, row_variance).astype("f4")[:, None]
    )
    squares = (misses**2 / 4).astype("f4")
    likelihood = (known * (3 * np.log(variances) - 3.5 * np.log(variances + squares))).sum(axis=1)
    logs = np.log(_RATIOS)[:, None]
    posterior = likelihood - ((logs - np.log(_LIKELY_RATIO)) / _PRIOR_SPREAD) ** 2 / 2
    chances = np.exp(posterior - posterior.max(axis=0))
    chances /= chances.sum(axis=0)
    mean = (chances * logs).sum(axis=0)
    return row_variance * np.exp(mean + _CAUTION * np.sqrt((chances * (logs - mean) ** 2).sum(axis=0)))


def forecast(series: Series, seasons: Sequence[Season], variation: bool = True) -> Forecast:
    """For the window after the series, which has the last one's level. Seasons have a phase for it too.

    Without `variation`, the variance between windows is not learned, which is much quicker.
    """
    weights, count = series.weights, len(series.values)
    values = adjusted = np.where(weights > 0, series.values, 0)
    effects, effect_error = np.zeros((2, count + 1, values.shape[1]))
    for season in seasons:
        if season.cycles >= 2 and count > 3:
            fitted, left_out, error = _seasonal(adjusted, weights, series.level_starts, season)
            adjusted, effects, effect_error = adjusted - fitted, effects + left_out, effect_error + error

    # Each of the latest windows is forecast from those before it, and then so is the next.
    targets = np.arange(max(count - _MISSES_KEPT, 0), count + 1)
    starts = np.append(series.level_starts, series.level_starts[-1])[targets]
    firsts = np.maximum(targets - np.array(_SPANS)[:, None], starts)
    weight, total, error = (
        _range_sums(each, firsts, np.broadcast_to(targets, firsts.shape))
        for each in (weights, weights * adjusted, weights**2 * np.where(weights > 0, series.errors, 0))
    )
    expected = _divided(total, weight) + effects[targets]
    errors = _divided(error, weight**2, np.inf) + effect_error[targets]
    misses = values[targets[:-1]] - expected[:, :-1]
    judged = weights[targets[:-1]] * np.isfinite(errors[-1, :-1])
    loss = np.log((judged * misses**2).sum(axis=1) + 1).mean(axis=1)
    span = int((loss + _SHORTER_MUST_GAIN * np.arange(len(_SPANS))).argmin())
    if not variation:
        return Forecast(expected[span, -1], errors[span, -1], np.zeros(values.shape[1]))
    between = _between(misses[span], series.errors[targets[:-1]] + errors[span, :-1], series.scale)
    return Forecast(expected[span, -1], errors[span, -1], between)


def since_start(series: Series, between: NDArray) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """How far the latest windows lie from the first ones of their level, and the variance of that."""
    first = int(series.level_starts[-1])
    length = min((len(series.values) - first) // 2, _END_WINDOWS)
    if length < _FEWEST_END_WINDOWS:
        return None
    ends = []
    for windows in (slice(first, first + length), slice(-length, None)):
        weights = 1 / (series.errors[windows] + between)
        total, weight = (weights * np.where(weights > 0, series.values[windows], 0)).sum(0), weights.sum(0)
        ends.append((_divided(total, weight), _divided(np.ones_like(weight), weight, np.inf)))
    return ends[1][0] - ends[0][0], ends[0][1] + ends[1][1]
