"""What a model's metrics are held against: a fixed reference, or a forecast from earlier windows."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dpw_tasks.analysis.estimates import Figure
from dpw_tasks.analysis.forecast import Series, forecast
from dpw_tasks.analysis.limits import HEAVY_TAILS
from dpw_tasks.analysis.model.metrics import Line, Value, lines_of
from dpw_tasks.analysis.seasons import Season
from dpw_tasks.results import Metric
from dpw_tasks.summary import ColumnSummary

Metrics = dict[Metric, Value]
Measure = Callable[[Line], Metrics]
_LATEST = 60  # windows that a forecast rests on
_FEWEST_WINDOWS = 8
_WHILE_LEARNING = 9  # times the variance between windows, so that only a gross fall alarms
_CALIBRATING = 12  # windows


@dataclass(frozen=True, eq=False)
class Fixed:
    summary: ColumnSummary | None

    @functools.cached_property
    def _lines(self) -> list[Line]:
        return lines_of(self.summary, len(self.summary.counts) > 1) if self.summary else []

    def labelled(self, segment: int) -> list[Line]:
        """The lines that show how labels follow from scores."""
        return [line for line in self._lines[segment : segment + 1] if line.has_labels]

    def expected(self, segment: int, measure: Measure, estimated: bool) -> tuple[Metrics, bool]:
        """The usual metrics, and whether they are still being learned."""
        return measure(self._lines[segment]), False


@dataclass(frozen=True, eq=False)
class ModelPast:
    """The earlier windows that count as usual, oldest first."""

    summaries: Sequence[ColumnSummary]
    measured: Sequence[bool]  # the window's metrics came from its labels
    level_starts: Sequence[int]
    seasons: Callable[[Sequence[int]], list[Season]]  # of the windows in these places, and the next

    @functools.cached_property
    def _lines(self) -> Callable[[int], list[Line]]:
        return functools.cache(lambda at: lines_of(self.summaries[at], len(self.summaries[at].counts) > 1))

    @functools.cached_property
    def _places(self) -> list[int]:
        return [at for at, measured in enumerate(self.measured) if measured][-_LATEST:]

    def labelled(self, segment: int) -> list[Line]:
        start = self.level_starts[self._places[-1]] if self._places else 0
        lines = (self._lines(at)[segment] for at in self._places[-_CALIBRATING:] if at >= start)
        return [line for line in lines if line.has_labels]

    def expected(self, segment: int, measure: Measure, estimated: bool) -> tuple[Metrics, bool]:
        places = list(range(len(self.summaries)))[-_LATEST:] if estimated else self._places
        found = [measure(self._lines(at)[segment]) for at in places]
        metrics = list(dict.fromkeys(metric for each in found for metric in each))
        if not metrics:
            return {}, True
        absent = Value(Figure(0, np.inf))
        figures = [[each.get(metric, absent).figure for metric in metrics] for each in found]
        values = np.array([[figure.value for figure in window] for window in figures])
        errors = np.array([[figure.variance for figure in window] for window in figures])
        # Metrics of a score run from 0 to 1. Those of a number vary in proportion to its errors.
        size = np.abs(values[:, 0]).mean() if metrics[0] == "mean_absolute_error" else 0.3
        starts = np.searchsorted(places, [self.level_starts[at] for at in places])
        series = Series(values / size, errors / size**2, np.ones(len(metrics)), starts)
        usual, learning = forecast(series, self.seasons(places)), len(places) < _FEWEST_WINDOWS
        variances = usual.error + HEAVY_TAILS * usual.between * (_WHILE_LEARNING if learning else 1)
        return {
            metric: Value(
                Figure(float(value), float(variance)) * float(size),
                fmean(each[metric].binning for each in found if metric in each),
            )
            for metric, value, variance in zip(metrics, usual.value, variances, strict=True)
            if np.isfinite(variance)
        }, learning


Usual = Fixed | ModelPast
