"""A model's metrics as plain text, the same wherever they are shown."""

from collections.abc import Mapping, Sequence

from dpw_tasks.results import METRICS, Estimate, Metric, Performance, Result
from dpw_tasks.wording import METRIC_NAMES, metric_figures, window_name, with_interval

_MOST_SEGMENTS = 12


def in_a_sentence(model: Performance | None) -> list[str]:
    """Empty if there are no metrics."""
    if model is None or not model.metrics:
        return []
    figures = ", ".join(f"{METRIC_NAMES[name]} {with_interval(each)}" for name, each in model.metrics.items())
    return [f"The model, {'estimated' if model.estimated else 'measured'}: {figures}."]


def latest_of_each_kind(results: Sequence[Result]) -> list[Result]:
    """The last with measured metrics, and the last with estimated ones if it comes after that."""
    latest = {each.model.estimated: each for each in results if each.model and each.model.metrics}
    last = next((each for each in reversed(results) if each.model and each.model.metrics), None)
    return [each for estimated, each in sorted(latest.items()) if each is last or not estimated]


def _briefly(estimate: Estimate) -> str:
    """With the wider side of its interval, so that five fit across a terminal."""
    value, *ends = (float(each.replace(",", "")) for each in metric_figures(estimate))
    shown = metric_figures(estimate)[0]
    return f"{shown} ±{max(abs(end - value) for end in ends):,.{len(shown.partition('.')[2])}f}"


def as_table(results: Sequence[Result]) -> list[list[str]]:
    """The headers, and then the rows. Empty if there are no metrics."""
    rows: dict[str, Mapping[Metric, Estimate]] = {}
    for result in latest_of_each_kind(results):
        assert result.model
        if first := not rows:
            rows["reference"] = result.model.reference
        rows[window_name(result) + ", estimated" * result.model.estimated] = result.model.metrics
        for each in result.model.segments[:_MOST_SEGMENTS] if first else ():
            if each.segment:
                rows[f"  {each.segment.column} {each.segment.value}"] = each.metrics
    shown = [name for name in METRICS if any(name in figures for figures in rows.values())]
    lines = [
        [label, *(_briefly(figures[name]) if name in figures else "" for name in shown)]
        for label, figures in rows.items()
        if figures
    ]
    return [["the model", *(METRIC_NAMES[name] for name in shown)], *lines] if lines else []
