"""One line of a model's summary, and the metrics that it gives, each with its error."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import EVIDENT, OUTSIDE, Counts
from dpw_tasks.analysis.estimates import Figure, estimate
from dpw_tasks.config.model import LABELS, NEGATIVE, POSITIVE, UNLABELLED
from dpw_tasks.results import CalibrationPoint, Estimate, Metric
from dpw_tasks.summary import ColumnSummary

_FEWEST_ROWS = 10  # that a metric may rest on
_SURE = 4.5  # standard deviations of noise, which an empty set of cells passes once in 50,000 draws
_ROUNDING = 0.003  # of errors onto a log scale, as a share of their mean size
_RATIOS: tuple[Metric, ...] = ("auc", "accuracy", "precision", "recall")

# Scores, and the share of positives at each.
Calibration = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class Value:
    """A metric. `binning` allows for what the summary's cells cannot show, in either direction."""

    figure: Figure
    binning: float = 0.0

    def estimate(self, metric: Metric) -> Estimate:
        least = -math.inf if metric == "bias" else 0.0
        most = math.inf if metric in ("bias", "mean_absolute_error") else 1.0
        half = self.figure.half_width() + self.binning
        return estimate(self.figure.value, half, half, most, least)


def _ratios(counts: NDArray, predicted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """`_RATIOS`, then the shares of pairs that are tied and that are corrected for, along the last axis."""
    negative, positive = counts[..., NEGATIVE, :], counts[..., POSITIVE, :]
    negatives, positives = negative.sum(-1), positive.sum(-1)
    hits, false_alarms = positive @ predicted, negative @ predicted
    tied = (positive * negative).sum(-1)
    # Pairs in one bin are ordered as those in neighbouring bins suggest. Sheppard's correction has a
    # twelfth, for many even bins. Few and uneven ones need more.
    within = (positive[..., 1:] * negative[..., :-1] - positive[..., :-1] * negative[..., 1:]).sum(-1) / 10
    ordered, pairs = (positive * negative.cumsum(-1)).sum(-1) - tied / 2 + within, positives * negatives
    above = [ordered, hits + negatives - false_alarms, hits, hits, tied, within]
    below = [pairs, positives + negatives, hits + false_alarms, positives, pairs, pairs]
    return np.stack(above, -1) / np.maximum(np.stack(below, -1), 1)


@dataclass(frozen=True, eq=False)
class ScoreLine:
    counts: NDArray[np.float64]  # by label and bin
    left_out: float  # rows with no score, or a score or label that cannot be read
    edges: NDArray[np.float64]
    centres: NDArray[np.float64]
    noise: float  # the variance of each count
    gaussian: bool

    def _is_evident(self, cells: NDArray) -> bool:
        """Whether these counts surely hold enough rows to divide by."""
        return bool(cells.sum() > max(_SURE * math.sqrt(cells.size * self.noise), _FEWEST_ROWS))

    @property
    def has_labels(self) -> bool:
        return self._is_evident(self.counts[:UNLABELLED])

    @property
    def labelled(self) -> Figure:
        """The share of the scored rows."""
        rows = max(float(self.counts.sum()), 1)
        share = min(max(float(self.counts[:UNLABELLED].sum()) / rows, 0), 1)
        slopes = ((np.array(LABELS) != UNLABELLED)[:, None] - share + 0 * self.counts) / rows
        return self._figure(share, 0, slopes)

    @property
    def lacks_a_class(self) -> bool:
        return self.has_labels and not all(map(self._is_evident, self.counts[:UNLABELLED]))

    def _figure(self, value: float, sampling: float, slopes: NDArray) -> Figure:
        terms = self.noise * slopes.ravel() ** 2
        noise = float(terms.sum())
        # A sum of many Laplace draws is nearly normal. Its tails are heavy as far as one draw dominates.
        laplace = float(terms @ terms) / noise if noise and not self.gaussian else 0.0
        return Figure(value, sampling + noise - laplace, laplace)

    def metrics(self, threshold: float, calibration: Calibration | None = None) -> dict[Metric, Value]:
        """Of the labelled rows. With a calibration, of all rows, as if their labels followed it.

        Errors are by the delta method. A metric whose rows cannot be told from noise is left out.
        """
        counts, predicted = self.counts[:UNLABELLED], self.edges[:-1] >= threshold
        if calibration:
            rate = np.interp(self.centres, *calibration).clip(0, 1)
            parts = np.array([1 - rate, rate])
            counts = parts * self.counts.sum(axis=0)
        nudges = 1e-3 * np.eye(counts.size).reshape(-1, *counts.shape)
        values = _ratios(counts, predicted)
        slopes = ((_ratios(counts + nudges, predicted) - values) / 1e-3).T.reshape(-1, *counts.shape)
        # A cell that looks empty may not be.
        sampling = (slopes**2 * (np.maximum(counts, 0) + 2 / counts.shape[1])).sum(axis=(1, 2))
        if calibration:
            slopes = np.repeat((slopes * parts).sum(axis=1, keepdims=True), len(LABELS), axis=1)
        needs = [list(counts), [counts], [counts[:, predicted]], [counts[POSITIVE]]]
        found = {
            metric: Value(self._figure(float(values[at]), float(sampling[at]), slopes[at]))
            for at, metric in enumerate(_RATIOS)
            if all(map(self._is_evident, needs[at]))
        }
        if "auc" in found:
            tied, corrected = np.abs(values[-2:]).tolist()
            found["auc"] = replace(found["auc"], binning=corrected / 4 + tied**2 * max(tied / 2, 0.2))
        if self.has_labels and not calibration:
            found["calibration_error"] = self._calibration_error()
        return found

    def _calibration_error(self) -> Value:
        """The mean, over rows, of the gap between the score and the share of positives in its bin."""
        counts, centres = self.counts[:UNLABELLED], self.centres
        rows, weights = float(counts.sum()), np.array([-centres, 1 - centres])
        gaps = (weights * counts).sum(axis=0)
        sampling = (weights**2 * np.maximum(counts, 0)).sum(axis=0)
        spreads = np.sqrt(sampling + self.noise * (weights**2).sum(axis=0))
        # Chance adds to the size of a gap that is near 0: on average, up to 0.8 of its spread.
        chance = 0.8 * float(spreads @ (np.abs(gaps) < 3 * spreads)) / rows
        widths = np.minimum(centres - self.edges[:-1], self.edges[1:] - centres)
        filled = np.flatnonzero([self._is_evident(cells) for cells in counts.T])
        # Empty bins between full ones show scores of a few values, which may lie anywhere in their bins.
        reach = 1 if np.diff(filled).max(initial=1) > 2 or len(filled) < 3 else 0.25
        binning = reach * float(widths @ np.maximum(counts.sum(axis=0), 0)) / rows
        value = float(np.abs(gaps).sum()) / rows - chance / 2
        return Value(
            self._figure(value, float(sampling.sum()) / rows**2, weights / rows), chance / 2 + binning
        )

    def calibration_points(self) -> list[CalibrationPoint]:
        """For the bins whose labelled rows can be told from noise."""
        points = []
        for centre, cells in zip(self.centres.tolist(), self.counts[:UNLABELLED].T, strict=True):
            if self._is_evident(cells):
                rows = float(cells.sum())
                rate, likely = float(cells[POSITIVE]) / rows, (max(cells[POSITIVE], 0) + 2) / (rows + 4)
                sampling = max(likely * (1 - likely), 0) / rows
                figure = self._figure(rate, sampling, np.array([rate, 1 - rate]) / rows)
                points.append(CalibrationPoint(score=centre, positives=figure.estimate(0, 1)))
        return points


def calibration_of(lines: list[ScoreLine]) -> Calibration | None:
    """Of their labelled rows together. Bins are joined until each has rows enough to outweigh its noise."""
    bins = [
        (centre, *cells, line.noise)
        for line in lines
        for centre, cells in zip(line.centres, line.counts[:UNLABELLED].T, strict=True)
    ]
    points, joined = [], np.zeros(4)
    for centre, negatives, positives, noise in sorted(bins):
        joined += centre * (negatives + positives), negatives + positives, positives, 2 * noise
        if joined[1] > max(2 * EVIDENT * math.sqrt(joined[3]), 5 * _FEWEST_ROWS * math.sqrt(len(lines))):
            points.append((joined[0] / joined[1], joined[2] / joined[1]))
            joined = np.zeros(4)
    if not points:
        return None
    scores, rates = np.array(sorted(points)).T
    return scores, rates


@dataclass(frozen=True, eq=False)
class ErrorLine:
    """Of the prediction less the actual number. Errors beyond the outermost nodes count as if on them."""

    counts: Counts
    lacks_a_class = False

    @property
    def has_labels(self) -> bool:
        noise = math.sqrt(self.counts.noise[:-2].sum())
        return self.counts.held > max(_SURE * noise, _FEWEST_ROWS)

    @property
    def labelled(self) -> Figure:
        return self.counts.share(range(len(self.counts.counts) - 2))

    @property
    def cap(self) -> float:
        return float(self.counts.values[-1])

    def passes(self, cap: float) -> bool:
        """Whether errors visibly lie beyond it."""
        beyond = np.abs(self.counts.values) > cap
        beyond[[0, -1]] = True
        return self.counts.share(np.flatnonzero(beyond).tolist()).estimate(0, 1).low > 0

    def metrics(self, cap: float | None = None) -> dict[Metric, Value]:
        """With a `cap`, of errors cut to that size, as both sides of a comparison are."""
        if not self.has_labels:
            return {}
        errors = self.counts.values.clip(-(cap or self.cap), cap or self.cap)
        size = self.counts.mean(np.abs(errors))
        beyond = max(float(self.counts.counts[OUTSIDE].sum()) - math.sqrt(2 * self.counts.noise[0]), 0)
        # Errors beyond the nodes are allowed to be twice as large on average.
        binning = _ROUNDING * abs(size.value) + (0 if cap else self.cap * beyond / self.counts.held)
        return {"mean_absolute_error": Value(size, binning), "bias": Value(self.counts.mean(errors), binning)}


Line = ScoreLine | ErrorLine


def lines_of(summary: ColumnSummary, segmented: bool = False) -> list[Line]:
    """One for the whole table, or one for each segment."""
    if summary.edges is None:
        return [ErrorLine(counts) for counts in Counts.of(summary, segmented)]
    settings = (
        np.array(summary.edges),
        np.array(summary.centres),
        summary.variance,
        summary.noise == "gaussian",
    )
    return [
        ScoreLine(np.reshape(line[:-3], (len(LABELS), -1)), sum(line[-3:]), *settings)
        for line in summary.counts
    ]
