"""Draw a model's part of a summary: where its scores or errors lie, and then their noised counts."""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import Range
from dpw_tasks.analysis.finding import Finding
from dpw_tasks.analysis.history import Baselines
from dpw_tasks.analysis.model.bins import Bins, bins_for
from dpw_tasks.analysis.model.judging import Judge
from dpw_tasks.analysis.model.usual import Fixed, Usual
from dpw_tasks.config.model import MODEL, Model, score_edges
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.statistics import model_cells
from dpw_tasks.statistics.comparison import Counted, public_side
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.summary_cells import HISTOGRAM_SENSITIVITY, histogram
from dpw_tasks.summary import ColumnSummary, Part, Summary

_ROWS_TO_SEARCH = 150, 10_000  # times its epsilon: what the search needs, and what it can use
_SEARCH_SHARE, _MOST_FOR_THE_SEARCH = 0.12, 0.4

# Where the scores lie, or the range of the errors.
Layout = Bins | Range


def _noise_in_rows(grant: Grant) -> float:
    return math.sqrt(grant.variance(*HISTOGRAM_SENSITIVITY))


def _find_layout(model: Model, counts: NDArray, rows: int, grant: Grant | None) -> Layout:
    """It spends a part of the grant. Only public counts need none."""
    if grant:
        epsilon = float(np.clip(_SEARCH_SHARE * grant.epsilon, *np.divide(_ROWS_TO_SEARCH, rows)))
        grant = grant.take(min(epsilon, _MOST_FOR_THE_SEARCH * grant.epsilon))
    if model.prediction:
        # The more noise, the more a narrow range is preferred.
        loss = min(max(6 / (rows * grant.epsilon), 0.005), 0.04) if grant else 0.003
        ranges, scores = model_cells.error_ranges(model, counts, loss)
        low, high = ranges[grant.noisy_max(scores) if grant else scores.values.argmax()].tolist()
        return low, high
    noise = _noise_in_rows(grant) if grant else 0.0
    starts, rough = model_cells.rough_counts(model, counts, np.clip(8 * math.sqrt(noise / rows), 0.01, 0.9))
    rough = grant.noise(histogram(rough)).values if grant else rough
    return Bins.spread(np.array(score_edges(model.threshold)), starts, rough, noise)


def _binned(
    model: Model, counts: NDArray, rows: int, layout: Layout, noise: float
) -> tuple[NDArray, dict[str, object]]:
    """The lines of a summary, and its fields that say what their cells are."""
    if isinstance(layout, Bins):
        bins = layout.joined(bins_for(rows / len(counts), noise), model.threshold)
        fields = {"edges": bins.edges.tolist(), "centres": bins.centres.tolist()}
        return model_cells.onto_edges(model, counts, bins.edges), {"rows": rows, **fields}
    nodes = model_cells.error_nodes(layout)
    return model_cells.onto_nodes(model, counts, nodes), {
        "rows": rows,
        "nodes": nodes.tolist(),
        "bulk": layout,
    }


def release_model(
    design: Design, part: Part, samples: Sequence[Histogram], whole: ColumnSummary | None, grant: Grant
) -> list[ColumnSummary]:
    """One for each sample, which share no row. Segments follow the layout of the `whole` table."""
    assert design.model
    if whole:
        layout = whole.bulk or Bins.of(whole)
    else:
        counts = np.sum([each.by_segment(MODEL, None) for each in samples], axis=0)
        layout = _find_layout(design.model, counts, sum(each.rows for each in samples), grant)
    noise = _noise_in_rows(grant)
    binned = [_binned(design.model, each.by_segment(*part), each.rows, layout, noise) for each in samples]
    drawn = grant.noise_disjoint([histogram(lines) for lines, _ in binned])
    return [
        ColumnSummary.model_validate(
            fields
            | {"definition": design.definitions[part], "counts": noised.values.reshape(lines.shape).tolist()}
            | {"variance": noised.variance, "noise": "gaussian" if noised.gaussian else "laplace"}
        )
        for (lines, fields), noised in zip(binned, drawn, strict=True)
    ]


def _public_summary(design: Design, part: Part, reference: Histogram) -> ColumnSummary:
    assert design.model
    whole, own = (public_side(design, each, reference) for each in ((MODEL, None), part))
    layout = _find_layout(design.model, whole.counts, whole.rows, None)
    lines, fields = _binned(design.model, own.counts, own.rows, layout, 0)
    return ColumnSummary.model_validate(
        fields | {"definition": design.definitions[part], "counts": lines.tolist(), "variance": 0}
    )


def assess_model(
    design: Design, current: Histogram, reference: Counted, grant: Grant, labels_due: datetime | None = None
) -> Finding:
    """It spends the whole grant on the summary. The metrics and their verdict follow from that alone."""
    assert design.model
    private = isinstance(reference, Histogram) and design.reference == "private"
    samples = [current, reference] if private and isinstance(reference, Histogram) else [current]
    ours, usual = dict[Part, ColumnSummary](), dict[str | None, Usual]()
    for part, own in zip(design.model_parts, grant.split(*design.model_parts.values()), strict=True):
        ours[part], *drawn = release_model(design, part, samples, ours.get((MODEL, None)), own)
        if isinstance(reference, Baselines):
            usual[part[1]] = reference.model[part[1]]
        elif isinstance(reference, Summary):
            usual[part[1]] = Fixed(reference.part(*part))
        elif reference:
            usual[part[1]] = Fixed(drawn[0] if drawn else _public_summary(design, part, reference))
    segments = {by: design.columns[by].categories or () for by in design.segments}
    return Judge(design.model, segments, design.model_alpha).finding(Summary.of(ours), usual, labels_due)
