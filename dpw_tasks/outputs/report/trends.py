"""One column over time: its charts, and its latest reading in words."""

from functools import cached_property

from dpw_tasks import wording
from dpw_tasks.outputs.report import charts, text
from dpw_tasks.outputs.report.charts import Chart
from dpw_tasks.outputs.report.settings import SHARE, Column, Unit
from dpw_tasks.outputs.report.timeline import SHARES, Timeline
from dpw_tasks.results import Estimate

# A class of the style sheet, and words.
_STANDINGS = {
    "within": ("within", "within tolerance"),
    "past": ("past", "past tolerance"),
    "usual": ("within", "in its usual range"),
    "high": ("past", "above its usual range"),
    "low": ("past", "below its usual range"),
}


class Trend:
    """The timeline must hold a reading of the column."""

    def __init__(self, timeline: Timeline, column: str) -> None:
        self.column, self._timeline = column, timeline
        every = timeline.readings[column]
        # After an alarm the other columns are often too noisy, and the window before says more.
        sharp = (at for at, it in every.items() if not (it.against_history and wording.is_too_noisy(it)))
        last = max(sharp, default=max(every))
        self._is_newest = last == max(every)
        self.window = timeline.windows[last]
        latest = next(it for it in self.window.record.whole.readings if it.column == column)
        # One axis cannot hold readings from before a column changed its kind or its transform.
        logarithmic = self._declared(last).is_logarithmic
        self.latest = latest.model_copy(update={"transform": "log1p" if logarithmic else None})
        self.unit: Unit = SHARE if latest.measure == "share" else self._declared(last).unit
        self._readings = {
            place: reading
            for place, reading in every.items()
            if reading.measure == latest.measure and self._declared(place).is_logarithmic == logarithmic
        }
        self._on_another_scale = len(every) - len(self._readings)
        self._named_for = timeline.named_for[column]

    def _declared(self, place: int) -> Column:
        version = self._timeline.versions[place]
        return (version.settings if version else self._timeline.monitor.settings).column(self.column)

    @cached_property
    def charts(self) -> list[Chart]:
        """Under history a usual window may lie far from what was expected, so the level stands alone."""
        timeline, readings, history = self._timeline, self._readings, self.latest.against_history
        named = self._named_for.get("values", [])
        level = charts.level_chart(timeline, readings, self.latest, named)
        distance = None if history and level else charts.distance_chart(timeline, readings, self.unit, named)
        return [chart for chart in (distance, level) if chart]

    @cached_property
    def shares(self) -> list[tuple[str, str, Chart]]:
        """Each share of cells that has raised an alarm: its name, its latest figure and its chart."""
        found = []
        for kind, name in SHARES.items():
            if named := self._named_for.get(kind):
                latest = None if wording.is_too_noisy(self.latest) else getattr(self.latest, kind)
                figure = wording.amount(latest, 100, "%").capitalize() if latest else "Too noisy to show"
                figure += "" if self._is_newest else f" in {self.window.name}"
                found.append((name, figure, charts.share_chart(self._timeline, self._readings, kind, named)))
        return found

    @property
    def headline(self) -> tuple[str, str]:
        """The latest figure, and what it is held against."""
        latest = self.latest
        if latest.against_history and wording.is_too_noisy(latest):
            return "Too noisy to show in this window", ""
        if latest.against_history and latest.level:
            figure = wording.level_words(latest) + ("" if self._is_newest else f" in {self.window.name}")
            return figure, f"usual: {wording.usual_words(latest)}" if latest.usual else ""
        against = f"tolerance {self._tolerance}" if self._tolerance else ""
        if latest.against_history and (latest.usual or latest.coarse):
            return "No figure for this window", ""
        if not latest.distance.high:
            return "Its values are not compared", ""
        if latest.coarse:
            _, low, high = text.figures(latest.distance, self.unit.scale)
            return f"Between {low} and {high}{self.unit.suffix}", against
        return self._words(latest.distance), against

    @property
    def brief(self) -> str:
        """The latest reading, for the map's margin."""
        latest = self.latest
        if latest.against_history:
            return wording.level_words(latest) if self._is_newest else "too noisy"
        value, low, _ = text.figures(latest.distance, self.unit.scale)
        if latest.coarse and wording.standing(latest) != "past":
            return "too noisy"
        if latest.coarse or latest.is_cut_at_bounds:
            value = f"over {low}"
        mark = "%" if self.unit is SHARE else ""
        return f"{value}{mark} / {self._tolerance}" if self._tolerance else f"{value}{self.unit.suffix}"

    @property
    def _tolerance(self) -> str | None:
        tolerance = self.latest.tolerance
        return self.unit.exact(tolerance) if tolerance and not self.latest.against_history else None

    @property
    def standing(self) -> tuple[str, str]:
        latest = self.latest
        if not self._is_newest:
            return "unsure", ""
        if stands := wording.standing(latest):
            return _STANDINGS[stands]
        if latest.against_history:
            return "unsure", "still learning" if latest.level and not latest.usual else ""
        if latest.coarse:
            return "unsure", "too noisy to read"
        return "unsure", "may be past tolerance" if latest.tolerance else "no tolerance"

    @property
    def details(self) -> list[str]:
        """What else the latest reading says. Whatever noise could have made is left unsaid."""
        latest, shares = self.latest, wording.plain_shares(self.latest)
        lines = [wording.slow_drift(latest), self._level, self._change]
        if latest.transform and not (latest.coarse or latest.against_history):
            lines.append(f"the distance is {text.factor(latest.distance.value)} in the values")
        lines += [f"{SHARES[name]}: {text.noised(share, 100, '%')}" for name, share in shares.items()]
        lines.append(wording.left_out(latest))
        if not self._is_newest:
            lines.append("later windows are too noisy to show")
        if any(chart.cut_off for chart in self.charts):
            lines.append("points on the chart's edge lie beyond it")
        if self._on_another_scale:
            lines.append(
                f"not drawn: {wording.counted(self._on_another_scale, 'earlier reading')} on another scale"
            )
        return [f"{line[0].upper()}{line[1:]}." for line in lines if line]

    @property
    def _level(self) -> str:
        latest = self.latest
        if wording.is_too_noisy(latest):
            return ""
        if latest.level:
            value, low, high = wording.level_figures(latest.level, None, latest)
            name, unit = wording.level_name(latest), wording.unit_of(latest)
            if latest.usual:
                return f"allowing for noise, the {name} is between {low} and {high}{unit}"
            return "" if latest.against_history else f"the {name} is {value}{unit} ({low} to {high})"
        if latest.measure == "distance" and latest.outside and latest.outside.low > 0 and latest.usual:
            return "no mean is known, since rows lie outside the bounds"
        if latest.against_history and latest.measure == "share":
            return "no category is named, so this is how far their mix lies from what was expected"
        return ""

    @property
    def _change(self) -> str:
        latest, moved = self.latest, self.latest.change
        if not (moved and wording.direction_words(latest)) or latest.coarse or latest.against_history:
            return ""
        verb, size = "rose" if latest.direction == "up" else "fell", wording.size_of(moved)
        if latest.is_cut_at_bounds:
            return f"the mean {verb}, and rows outside the bounds hide by how much"
        if latest.measure == "distance":
            return f"the mean {verb} by {self._words(size)}"
        what = "values that are not listed" if latest.category is None else f"“{latest.category}”"
        return f"the share of {what} {verb} by {text.noised(size, 100, ' points')}"

    def _words(self, estimate: Estimate) -> str:
        return text.noised(estimate, self.unit.scale, self.unit.suffix)
