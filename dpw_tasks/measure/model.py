"""Draw a model's part of a summary: where its scores or errors lie, and then their noised counts."""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import Range
from dpw_tasks.analysis.finding import Finding
from dpw_tasks.analysis.history import Baselines
from dpw_tasks.analysis.model.judging import Judge
from dpw_tasks.analysis.model.usual import Fixed, Usual
from dpw_tasks.config.model import MODEL
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.statistics import model_cells
from dpw_tasks.statistics.comparison import Counted, public_side
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.summary_cells import HISTOGRAM_SENSITIVITY, histogram
from dpw_tasks.summary import ColumnSummary, Part, Summary

_ROWS_TO_SEARCH = 150, 1200  # times its epsilon: what the search needs, and what it can use
_SEARCH_SHARE, _MOST_FOR_THE_SEARCH = 0.12, 0.4
_FEWEST_BINS, _MOST_BINS = 5, 48


def _ranges(design: Design, counts: NDArray, loss: float) -> tuple[NDArray, model_cells.Scores]:
    assert design.model
    search = model_cells.score_ranges if design.model.score else model_cells.error_ranges
    return search(design.model, counts, loss)


def _find_bulk(design: Design, samples: Sequence[Histogram], grant: Grant) -> Range:
    """It spends a part of the grant. The more noise, the more a narrow range is preferred."""
    rows, counts = sum(each.rows for each in samples), sum(each.by_segment(MODEL, None) for each in samples)
    epsilon = float(np.clip(_SEARCH_SHARE * grant.epsilon, *np.divide(_ROWS_TO_SEARCH, rows)))
    epsilon = min(epsilon, _MOST_FOR_THE_SEARCH * grant.epsilon)
    ranges, scores = _ranges(design, np.asarray(counts), min(max(6 / (rows * epsilon), 0.005), 0.04))
    low, high = ranges[grant.take(epsilon).noisy_max(scores)].tolist()
    return low, high


def _binned(
    design: Design, part: Part, counts: NDArray, rows: int, bulk: Range, noise: float
) -> tuple[NDArray, dict[str, object]]:
    """The lines of a summary, and its fields that say what their cells are."""
    model, fields = design.model, {"definition": design.definitions[part], "rows": rows, "bulk": bulk}
    assert model
    if model.prediction:
        nodes = model_cells.error_nodes(bulk)
        return model_cells.onto_nodes(model, counts, nodes), fields | {"nodes": nodes.tolist()}
    # More bins lose less of the ranking, and each adds its noise.
    bins = round(0.85 * (rows / len(counts) / max(noise, 1)) ** (1 / 3))
    edges = model_cells.summary_edges(model, bulk, min(max(bins, _FEWEST_BINS), _MOST_BINS))
    return model_cells.onto_edges(model, counts, edges), fields | {"edges": edges.tolist()}


def release_model(
    design: Design, part: Part, samples: Sequence[Histogram], whole: ColumnSummary | None, grant: Grant
) -> list[ColumnSummary]:
    """One for each sample, which share no row. Segments take their range from the `whole` table's summary."""
    bulk = (whole and whole.bulk) or _find_bulk(design, samples, grant)
    noise = math.sqrt(grant.variance(*HISTOGRAM_SENSITIVITY))
    binned = [_binned(design, part, each.by_segment(*part), each.rows, bulk, noise) for each in samples]
    drawn = grant.noise_disjoint([histogram(lines) for lines, _ in binned])
    return [
        ColumnSummary.model_validate(
            fields
            | {"counts": noised.values.reshape(lines.shape).tolist(), "variance": noised.variance}
            | {"noise": "gaussian" if noised.gaussian else "laplace"}
        )
        for (lines, fields), noised in zip(binned, drawn, strict=True)
    ]


def _public_summary(design: Design, part: Part, reference: Histogram) -> ColumnSummary:
    ranges, scores = _ranges(design, public_side(design, (MODEL, None), reference).counts, 0.003)
    low, high = ranges[scores.values.argmax()].tolist()
    known = public_side(design, part, reference)
    lines, fields = _binned(design, part, known.counts, known.rows, (low, high), 0)
    return ColumnSummary.model_validate(fields | {"counts": lines.tolist(), "variance": 0})


def assess_model(
    design: Design, current: Histogram, reference: Counted, grant: Grant, labels_due: datetime | None = None
) -> Finding:
    """It spends the whole grant on the summary. The metrics and their verdict follow from that alone."""
    assert design.model
    private = isinstance(reference, Histogram) and design.reference == "private"
    samples = [current, reference] if private and isinstance(reference, Histogram) else [current]
    ours, usual = dict[Part, ColumnSummary](), dict[str | None, Usual]()
    for part, own in zip(design.model_parts, grant.split(*[1] * len(design.model_parts)), strict=True):
        ours[part], *drawn = release_model(design, part, samples, ours.get((MODEL, None)), own)
        if isinstance(reference, Baselines):
            usual[part[1]] = reference.model[part[1]]
        elif isinstance(reference, Summary):
            usual[part[1]] = Fixed(reference.part(*part))
        elif reference:
            usual[part[1]] = Fixed(drawn[0] if drawn else _public_summary(design, part, reference))
    segments = {by: design.columns[by].categories or () for by in design.segments}
    return Judge(design.model, segments, design.model_alpha).finding(Summary.of(ours), usual, labels_due)
