"""How much worse a model must get to be caught, by simulating its test on made-up counts."""

from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from dpw_tasks.config.model import MODEL, Model, score_edges
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.measure.model import assess_model
from dpw_tasks.measure.summary import release_reference
from dpw_tasks.plan.detectable import reaching
from dpw_tasks.plan.simulated import SimulatedGrant
from dpw_tasks.results import Metric, Released, Status
from dpw_tasks.statistics.comparison import Counted
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.model_cells import grid_errors
from dpw_tasks.summary import Summary

_AUC, _POSITIVES = 0.8, 0.1
_WINDOWS_OF_HISTORY = 4  # about as sharp as a forecast is


class ModelForecast(Released):
    metric: Metric
    # How far past its tolerance: in AUC, or as a share of the mean absolute error. None: nothing is caught.
    detectable: float | None
    assumed: str
    audits: int  # of each window
    epsilon: float  # of all those together


def _shares(model: Model, worse: float, positives: float) -> NDArray[np.float64]:
    if model.prediction:
        errors = grid_errors(model)
        below = stats.laplace.cdf((errors[1:] + errors[:-1]) / 2, scale=1 + worse)
        return np.append(np.diff(below, prepend=0, append=1), [0, 0])
    believed, apart = np.sqrt(2) * special.ndtri([_AUC, _AUC - worse])
    evidence = (special.logit(score_edges(model.threshold)) - special.logit(positives)) / believed
    negative, positive = (
        np.diff(special.ndtr(evidence + side * apart / 2), prepend=0, append=1) for side in (1, -1)
    )
    return np.concatenate([(1 - positives) * negative, positives * positive, 0 * positive, [0, 0, 0]])


@dataclass(frozen=True)
class ModelTrial:
    alone: Design  # of the model in the whole table, with the shares that it has of the real one
    rows: int
    reference_rows: int
    release: float | None  # its epsilon
    positives: float = _POSITIVES

    def _sample(self, rows: int, worse: float, rng: np.random.Generator) -> Histogram:
        assert self.alone.model
        counts = rng.multinomial(rows, _shares(self.alone.model, worse, self.positives))
        return Histogram(self.alone.binning(rows), {MODEL: counts[None]})

    def _grant(self, epsilon: float, rng: np.random.Generator) -> SimulatedGrant:
        return SimulatedGrant(self.alone.measure.cost(epsilon), rng, self.alone.measure)

    def chance(self, worse: float, rng: np.random.Generator) -> float:
        sample = self._sample(self.reference_rows, 0, rng)
        reference: Counted = sample
        if self.release:
            reference = release_reference(self.alone, Summary(), sample, self._grant(self.release, rng))
        window, grant = self._sample(self.rows, worse, rng), self._grant(self.alone.epsilon, rng)
        return float(assess_model(self.alone, window, reference, grant).status is Status.DRIFT)


def model_forecast(
    design: Design, rows: int, reference_rows: int | None, release: float | None, epsilon: float
) -> ModelForecast | None:
    """`release` is the epsilon of one pure draw, and `epsilon` is what all of a window's audits reveal."""
    model, measure = design.model, design.measure
    if model is None:
        return None
    metric, whole = model.metrics[0], design.model_parts[MODEL, None]
    own = {
        "epsilon": Decimal(measure.part(design.epsilon, design.model_spends(rows) * whole)),
        "alpha": design.model_alpha / (2 if design.segments else 1) / max(len(model.tested), 1),
        "cumulative": False,
    }
    alone = Design({}, design.test.model_copy(update=own), reference=design.reference, measure=measure)
    alone = replace(alone, model=model.model_copy(update={"tolerance": {metric: 0.0}}))
    if design.reference == "history":
        alone, reference_rows = replace(alone, reference="public"), _WINDOWS_OF_HISTORY * rows
    trial = ModelTrial(
        alone, rows, reference_rows or rows, release and measure.part(release, design.model_share * whole)
    )
    testable = min(rows, trial.reference_rows) >= design.minimum_rows
    return ModelForecast(
        metric=metric,
        detectable=reaching(trial.chance, 1e-4, _AUC - 0.5 if model.score else 10) if testable else None,
        assumed=f"an AUC of {_AUC} and {_POSITIVES:.0%} positives" if model.score else "Laplace errors",
        audits=2 if model.label_delay else 1,
        epsilon=epsilon,
    )
