"""A model's charts: each metric by window, measured and estimated, and its calibration."""

from dataclasses import dataclass
from functools import cached_property

from dpw_tasks import wording
from dpw_tasks.outputs import performance
from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.charts import Chart, paths_of, readout_of
from dpw_tasks.outputs.report.timeline import Timeline
from dpw_tasks.results import METRICS, Estimate, Metric, Performance

_WIDTH = 1000  # of the calibration plot's drawing


@dataclass(frozen=True)
class MetricTrend:
    name: str
    latest: str
    chart: Chart


@dataclass(frozen=True)
class CalibrationPlot:
    window: str
    ticks: list[str]  # from the top down. Both axes have them
    paths: dict[str, str]
    words: str  # for a reader who cannot see it
    width: int = _WIDTH


@dataclass(frozen=True, eq=False)
class ModelCharts:
    timeline: Timeline

    def _by_place(self, estimated: bool) -> dict[int, Performance]:
        """A window that was measured again keeps its estimate beside that."""
        return {
            place: model
            for place, window in enumerate(self.timeline.windows)
            for draw in window.draws
            if (model := draw.result.model) and model.estimated == estimated
        }

    @cached_property
    def measured(self) -> dict[int, Performance]:
        return self._by_place(False)

    @cached_property
    def estimated(self) -> dict[int, Performance]:
        return self._by_place(True)

    @cached_property
    def table(self) -> list[list[str]]:
        return performance.as_table([window.result for window in self.timeline.windows])

    @cached_property
    def trends(self) -> list[MetricTrend]:
        return [trend for metric in METRICS if (trend := self._trend(metric))]

    def _trend(self, metric: Metric) -> MetricTrend | None:
        timeline, models = self.timeline, self.estimated | self.measured
        measured, estimated = (
            {place: each.metrics[metric] for place, each in kind.items() if metric in each.metrics}
            for kind in (self.measured, self.estimated)
        )
        if not (shown := estimated | measured):
            return None
        before = {
            place: each.reference[metric].value for place, each in models.items() if metric in each.reference
        }
        ends = [end for each in (*measured.values(), *estimated.values()) for end in (each.low, each.high)]
        plot = drawing.Plot.around(min(*ends, *before.values()), max(*ends, *before.values()))
        named = [
            place
            for place, window in enumerate(timeline.windows)
            if any(change.metric == metric and not change.segment for change in window.record.changes)
        ]

        def paths(figures: dict[int, Estimate]) -> dict[str, str]:
            values = {place: each.value for place, each in figures.items()}
            band = {place: (each.low, each.high) for place, each in figures.items()}
            alarms = [place for place in named if shown.get(place) is figures.get(place)]
            return paths_of(
                timeline, plot, values, band, alarms, map(before.get, range(len(timeline.windows)))
            )

        guessed = {f"{name} estimated": path for name, path in paths(estimated).items() if name != "limit"}
        last, name = max(shown), wording.METRIC_NAMES[metric]
        chart = Chart(
            "With its interval",
            [text.amount(f"{tick:.10g}") for tick in plot.ticks],
            guessed | paths(measured),
            named,
            readout_of(timeline, "", {place: " ".join(text.figures(each)) for place, each in shown.items()}),
        )
        how = "measured" if last in measured else "estimated"
        latest = f"{wording.with_interval(shown[last])}, {how} in {timeline.windows[last].name}"
        return MetricTrend(name[0].upper() + name[1:], latest, chart)

    @cached_property
    def calibration(self) -> CalibrationPlot | None:
        """Of the last window that was measured."""
        place = max((place for place, each in self.measured.items() if each.calibration), default=None)
        if place is None:
            return None
        points = self.measured[place].calibration
        plot = drawing.Plot(min(max(max(each.score, each.positives.high) for each in points), 1))

        def across(value: float) -> int:
            return round(_WIDTH * plot.percent(value) / 100)

        def down(value: float) -> int:
            return round(drawing.HEIGHT * (1 - plot.percent(value) / 100))

        middles = [f"{across(each.score)} {down(each.positives.value)}" for each in points]
        paths = {
            "limit": f"M0 {drawing.HEIGHT}L{_WIDTH} 0",
            "range": "".join(
                f"M{across(it.score)} {down(it.positives.low)}V{down(it.positives.high)}" for it in points
            ),
            "line": "M" + "L".join(middles),
            "points": "".join(f"M{middle}h.01" for middle in middles),
        }
        words = "; ".join(f"at {each.score:.2g}, {text.noised(each.positives)}" for each in points)
        ticks = [text.amount(f"{tick:.10g}") for tick in plot.ticks]
        return CalibrationPlot(self.timeline.windows[place].name, ticks, paths, words)
