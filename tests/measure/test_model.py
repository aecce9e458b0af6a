"""Rows and noise are seeded, so nothing here fails by chance."""

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.config.model import MODEL
from dpw_tasks.statistics import model_cells
from testkit.models import (
    REGRESSOR,
    audited,
    counted,
    exact_metrics,
    guessed,
    model_design,
    scored,
    unlabelled,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def holds(estimate, value):
    return estimate.low <= value <= estimate.high


def alarms(design, window, reference, rng, runs):
    return sum(audited(design, window(), reference(), rng).status == "drift" for _ in range(runs))


def test_a_fall_of_a_tenth_is_found(rng):
    def window():
        return scored(rng, 5000, 0.7, believed=0.8)

    assert alarms(model_design(), window, lambda: scored(rng, 20_000), rng, 30) >= 26


def test_a_fall_of_the_tolerance_alarms_at_most_as_often_as_alpha(rng):
    def window():
        return scored(rng, 5000, 0.78, believed=0.8)

    found = alarms(model_design(alpha=0.1), window, lambda: scored(rng, 20_000), rng, 100)
    assert found <= stats.binom.isf(1e-5, 100, 0.1)


SHAPES = {
    "smooth": lambda scores: scores,
    "tenths": lambda scores: scores.round(1),
    "close together": lambda scores: 0.7 + scores / 10,
    "small": lambda scores: scores / 100,
    "0 or 1": lambda scores: (scores > 0.2).astype(float),
    "one value": lambda scores: 0 * scores + 0.3,
    "a few outside 0 to 1": lambda scores: 1.3 * scores - 0.007,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_hold_the_exact_metrics_where_binning_is_the_main_error(rng, shape):
    table = scored(rng, 100_000)
    table["risk"] = SHAPES[shape](table["risk"])
    found = audited(model_design(reference="public"), table, table, rng)
    exact = exact_metrics(table | {"risk": table["risk"].clip(0, 1)})
    assert [name for name, shown in found.model.metrics.items() if not holds(shown, exact[name])] == []
    assert {"auc", "accuracy", "recall", "calibration_error"} <= set(found.model.metrics)
    assert found.status == "ok"


def test_with_no_labels_the_estimate_follows_a_shift_in_the_scores(rng):
    table = scored(rng, 60_000)
    kept = rng.random(60_000) < np.where(abs(table["risk"] - 0.15) < 0.1, 0.6, 0.1)
    window = {name: cells[kept] for name, cells in table.items()}
    found, exact = (
        audited(model_design(), unlabelled(window), scored(rng, 20_000), rng),
        exact_metrics(window),
    )
    assert exact["auc"] < 0.74
    assert abs(found.model.auc.value - exact["auc"]) < 0.02
    assert found.model.calibration_error is None


@pytest.mark.parametrize("words", [("no", "yes"), ("FALSE", "True"), (False, True), ("N", "Y"), (-1, 1)])
def test_labels_count_alike_however_they_are_spelt(rng, words):
    design, table = model_design(), scored(rng, 300)
    spelt = table | {"ill": [words[int(label)] for label in table["ill"]]}
    assert np.array_equal(*(counted(design, each, rng).counts[MODEL] for each in (table, spelt)))


def test_a_window_with_one_class_has_an_accuracy_and_no_auc(rng):
    window = scored(rng, 5000) | {"ill": np.zeros(5000)}
    found = audited(model_design(), window, scored(rng, 20_000), rng)
    assert (found.status, found.model.auc, found.model.recall) == ("ok", None, None)
    assert holds(found.model.accuracy, (window["risk"] < 0.3).mean())
    assert "one class" in found.notes[0]


@pytest.mark.parametrize("error", [1e-4, 1, 1e9])
def test_errors_of_any_size_are_measured(rng, error):
    window = guessed(rng, 20_000, error, bias=error / 2)
    found, errors = audited(model_design(REGRESSOR), window, window, rng), window["guess"] - window["cost"]
    assert holds(found.model.mean_absolute_error, abs(errors).mean())
    assert holds(found.model.bias, errors.mean())
    assert found.model.bias.high - found.model.bias.low < error / 4


def each_row(design, rng):
    """A line for each cell that a row can lie in."""
    return np.eye(counted(design, scored(rng, 1) | guessed(rng, 1), rng).counts[MODEL].size)


def test_a_scored_row_adds_one_to_a_summary_and_at_most_one_to_the_rough_counts(rng):
    design = model_design()
    rows = each_row(design, rng)
    lines = model_cells.onto_edges(design.model, rows, np.array([0, 0.3, 0.5, 1]))
    assert (lines.min(), set(lines.sum(axis=1))) == (0, {1})
    assert {abs(model_cells.rough_counts(design.model, row[None], 0.5)[1]).sum() for row in rows} == {0, 1}


def test_an_error_adds_one_to_a_summary_and_moves_a_range_by_at_most_one(rng):
    design = model_design(REGRESSOR)
    rows = each_row(design, rng)
    lines = model_cells.onto_nodes(design.model, rows, model_cells.error_nodes((-4, 4)))
    assert lines.min() == 0
    assert np.allclose(lines.sum(axis=1), 1)
    scores = [model_cells.error_ranges(design.model, row[None], 0.005)[1].values for row in rows[::5]]
    assert 0.85 < np.ptp(scores, axis=0).max() <= 1


@pytest.mark.parametrize("size", [1e-3, 1e4, 1e9])
def test_a_range_of_errors_stands_out_as_much_at_any_size(rng, size):
    design = model_design(REGRESSOR)
    errors = model_cells.grid_errors(design.model)
    counts = np.bincount(errors.searchsorted(rng.laplace(0, size, 300)), minlength=len(errors) + 2)
    ranges, scores = model_cells.error_ranges(design.model, counts[None], 0.04)
    best = scores.values.argmax()
    assert 4 * size < ranges[best, 1] < 40 * size and scores.values[best] - scores.values[best + 3] > 20
