"""A model whose performance is watched. It is counted as one more derived column."""

import functools
import math
from typing import Annotated, Self, get_args

from pydantic import Field, model_validator

from dpw_tasks.config.base import Duration, Name, Section, fold
from dpw_tasks.config.columns import Column
from dpw_tasks.config.derive import Derive, Use
from dpw_tasks.results import ErrorMetric, Metric, ScoreMetric

MODEL = "the model"  # that column's name

NEGATIVE, POSITIVE, UNLABELLED = LABELS = range(3)
SMALL_ERROR = 1e-5  # larger errors are counted on a log scale, so that they need no declared range
_LARGEST_LOG_ERROR = 45
_LOG_ODDS = [0.3 * math.sinh(step / 30) for step in range(-123, 124)]  # closest together near even odds


class ScoreByLabel(Derive):
    """A row's cell: its label's place in `LABELS` times the number of bins, plus its score's bin."""

    @property
    def operation(self) -> str:
        return "score_by_label"

    @property
    def inputs(self) -> list[tuple[str, Use]]:
        assert self.agrees
        return [(self.agrees[0], "numbers"), (self.agrees[1], "categories")]

    @property
    def edges(self) -> tuple[float, ...]:
        assert self.threshold is not None
        return score_edges(self.threshold)


class LogError(Derive):
    """The difference d, as sign(d) log(1 + |d| / `SMALL_ERROR`)."""

    @property
    def operation(self) -> str:
        return "log_error"

    @property
    def inputs(self) -> list[tuple[str, Use]]:
        return [(name, "numbers") for name in self.difference or ()]


@functools.cache
def score_edges(threshold: float) -> tuple[float, ...]:
    """From 0 to 1. A bin holds its lower edge, and the last holds 1. One more at each end takes the rest."""
    inner = (round(1 / (1 + math.exp(-odds)), 6) for odds in _LOG_ODDS)
    return tuple(sorted({0.0, 1.0, threshold, *(edge for edge in inner if abs(edge - threshold) > 1e-6)}))


class Model(Section):
    score: Name | None = None
    """The column of predicted probabilities, from 0 to 1."""
    label: Name | None = None
    """The column of outcomes: 1 or 0, true or false, yes or no. It may be missing until it is known."""
    threshold: float = Field(default=0.5, ge=1e-6, le=1 - 1e-6)
    """A score predicts a positive at this value and above."""
    prediction: Name | None = None
    """For a model of a number, in place of `score`."""
    actual: Name | None = None
    """The number that came true. It may be missing until it is known."""
    label_delay: Duration | None = None
    """How long after a window's end its labels are known. It is then measured again, at test.epsilon."""
    tolerance: dict[Metric, Annotated[float, Field(ge=0)]] | None = None
    """The metrics that are tested, and how much worse each may get. By default, AUC by 0.02, or the mean
    absolute error by a tenth of itself."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [key for key in ("score", "label", "prediction", "actual") if getattr(self, key)]
        if given not in (["score", "label"], ["prediction", "actual"]):
            raise ValueError("give score and label for a probability, or prediction and actual for a number")
        if len({fold(getattr(self, key)) for key in given}) == 1:
            raise ValueError(f"{' and '.join(given)} must be different columns")
        if self.prediction and "threshold" in self.model_fields_set:
            raise ValueError("threshold applies to a score, not to a prediction of a number")
        if foreign := [name for name in self.tolerance or () if name not in self.metrics]:
            raise ValueError(
                f"tolerance: a model with a {given[0]} has no {foreign[0]}. It has {', '.join(self.metrics)}"
            )
        if self.score and any(size >= 1 for size in (self.tolerance or {}).values()):
            raise ValueError("tolerance: these metrics run from 0 to 1, so write 0.02 for two points")
        return self

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return get_args(ScoreMetric if self.score else ErrorMetric)

    @property
    def tested(self) -> tuple[Metric, ...]:
        return self.metrics[:1] if self.tolerance is None else tuple(self.tolerance)

    def allowed(self, metric: Metric, before: float) -> float:
        """How much worse a tested metric may get."""
        return self.tolerance[metric] if self.tolerance else 0.02 if self.score else 0.1 * before

    @property
    def column(self) -> Column:
        return _column(
            self.score or self.prediction, self.label or self.actual, self.score and self.threshold
        )


@functools.cache
def _column(predicted: str, true: str, threshold: float | None) -> Column:
    if threshold is None:
        bounds = -_LARGEST_LOG_ERROR, _LARGEST_LOG_ERROR
        return Column.model_construct(derive=LogError(difference=(predicted, true)), bounds=bounds)
    derive = ScoreByLabel(agrees=(predicted, true), threshold=threshold)
    cells = len(LABELS) * (len(derive.edges) + 1)
    return Column.model_construct(derive=derive, categories=tuple(map(str, range(cells))))
