"""How far a figure may lie from its forecast before that is an alarm."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.estimates import normal_quantile
from dpw_tasks.analysis.forecast import Forecast
from dpw_tasks.config import Column

# Real windows stray further than a normal model allows, so the variance between them counts so many times.
HEAVY_TAILS = 6
# But that excuses no change of over a fifth of a figure's range. Past it, the variance counts only so often.
_MOST_EXCUSED, _LIGHT_TAILS = 0.2, 1.5
SPIKE_SENSITIVITY = 1.5  # proved in `statistics.summary_cells.spike`
_SPIKE_GROWTH = 0.5  # a spike that is already there may also grow by this share of itself


@dataclass(frozen=True)
class Level:
    rate: float  # at which chance may carry a figure past its limit
    noise_allowance: float = 0.0  # in rows: what the verdict's noise seldom passes

    def among(self, figures: int) -> "Level":
        return Level(self.rate / figures, self.noise_allowance)

    def for_spike(self) -> "Level":
        return Level(self.rate / 20, self.noise_allowance * SPIKE_SENSITIVITY)


def least_spike(column: Column, usual: float) -> NDArray[np.float64]:
    return np.array([max(column.spike_tolerance or 0, _SPIKE_GROWTH * usual)])


@dataclass(frozen=True, eq=False)
class Limits:
    """By figure. Among n rows, a mean is unusual once it is off by `per_row` + `fixed` / n."""

    expected: NDArray[np.float64]
    per_row: NDArray[np.float64]  # infinite if the figure cannot be judged
    fixed: NDArray[np.float64]  # in rows
    width: NDArray[np.float64]  # what that comes to among the rows that are expected


def limits_of(
    forecast: Forecast,
    row_variance: NDArray,
    rows: NDArray,
    least_change: NDArray,
    level: Level,
    span: float = 1.0,
    doubt: NDArray | float = 0.0,
) -> Limits:
    """For means among so many rows, give or take `doubt`, of figures whose range is `span` wide.

    The rows that a mean is among are private, so a line stands in for the limit's curve in their number. It
    is the chord over their likely range, raised to meet the curve in the middle if that lies higher.
    """
    z, rows, noise_allowance = normal_quantile(level.rate), np.maximum(rows, 1.0), level.noise_allowance
    judged = np.isfinite(forecast.error)
    between = np.clip(
        (_MOST_EXCUSED * span / z) ** 2, _LIGHT_TAILS * forecast.between, HEAVY_TAILS * forecast.between
    )
    real = between + np.where(judged, forecast.error, 0)

    def limit(among: NDArray) -> NDArray[np.float64]:
        unusual = np.sqrt(z**2 * (real * among**2 + row_variance * among) + noise_allowance**2)
        return np.maximum(unusual, least_change * among + noise_allowance / 2)

    fewest, most, expected = np.maximum(rows - doubt - 1, 0), rows + doubt + 1, limit(rows)
    per_row = (limit(most) - limit(fewest)) / (most - fewest)
    fixed = np.maximum(expected - per_row * rows, limit(most) - per_row * most)
    return Limits(forecast.value, np.where(judged, per_row, np.inf), fixed, expected / rows)
