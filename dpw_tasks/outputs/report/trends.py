"""One column's readings over time: their band, the tolerance, and the alarms that named it."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import groupby
from statistics import median

from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.records import Point
from dpw_tasks.outputs.report.settings import SHARE, Column, Unit
from dpw_tasks.outputs.report.timeline import Timeline
from dpw_tasks.results import Estimate

_WORTH_SAYING = 0.001  # a share of missing or invalid cells


class Trend:
    """The timeline must hold a reading of the column."""

    def __init__(self, timeline: Timeline, column: str) -> None:
        self.column, self._timeline = column, timeline
        every = timeline.readings[column]
        last = max(every)
        self.window = timeline.windows[last]
        self.latest = next(it for it in self.window.record.whole.readings if it.column == column)
        self.named = list(timeline.named[column])
        self.unit: Unit = SHARE if self.latest.measure == "share" else self._declared(last).unit
        # One axis cannot hold readings from before a column changed its kind or its transform.
        logarithmic = self._is_logarithmic = self._declared(last).is_logarithmic
        self._readings = {
            place: reading
            for place, reading in every.items()
            if reading.measure == self.latest.measure and self._declared(place).is_logarithmic == logarithmic
        }
        self.on_another_scale = len(every) - len(self._readings)
        self.sharp = {place: it.distance for place, it in self._readings.items() if not it.coarse}
        self.coarse = {place: it.distance for place, it in self._readings.items() if it.coarse}

    def _declared(self, place: int) -> Column:
        version = self._timeline.versions[place]
        return (version.settings if version else self._timeline.monitor.settings).column(self.column)

    @property
    def distance(self) -> str:
        return self._words(self.latest.distance)

    @property
    def range(self) -> str:
        """All that a coarse reading says."""
        _, low, high = text.figures(self.latest.distance, self.unit.scale)
        return f"{low} and {high}{self.unit.suffix}"

    @property
    def brief(self) -> str:
        """The latest distance over its tolerance, for the map's margin."""
        value, low, _ = text.figures(self.latest.distance, self.unit.scale)
        if self.latest.coarse:
            if self.standing[0] != "past":
                return "too coarse"
            value = f"over {low}"
        mark = "%" if self.unit is SHARE else ""
        return f"{value}{mark} / {self.tolerance}" if self.tolerance else f"{value}{self.unit.suffix}"

    @property
    def tolerance(self) -> str | None:
        return self.unit.exact(self.latest.tolerance) if self.latest.tolerance else None

    @property
    def standing(self) -> tuple[str, str]:
        """What the latest interval says of the tolerance: a class of the style sheet, and words."""
        latest = self.latest
        if latest.within_tolerance:
            return "within", "within tolerance"
        if latest.tolerance and latest.distance.low > latest.tolerance:
            return "past", "past tolerance"
        if latest.coarse:
            return "unsure", "too coarse to read"
        return "unsure", "may be past tolerance" if latest.tolerance else "no tolerance"

    @property
    def details(self) -> list[str]:
        """What else the latest reading says."""
        latest, lines = self.latest, []
        if latest.change and latest.direction and not latest.coarse:
            moved, way = latest.change, "rose" if latest.direction == "up" else "fell"
            low, high = sorted((abs(moved.low), abs(moved.high)))
            size = Estimate(value=abs(moved.value), low=low, high=high)
            if latest.measure == "distance":
                lines.append(f"The mean {way} by {self._words(size)}.")
            elif latest.category is not None:
                lines.append(
                    f"The share of “{latest.category}” {way} by {text.noised(size, 100, ' points')}."
                )
        if self._is_logarithmic and latest.measure == "distance" and not latest.coarse:
            lines.append(f"The distance is {text.factor(latest.distance.value)} in the values.")
        for name, share in (("Missing", latest.missing), ("Invalid", latest.invalid)):
            if share.low > _WORTH_SAYING:
                lines.append(f"{name}: {text.noised(share, 100, '%')}.")
        if latest.clipped_to:
            first, last = map(text.without_log if self._is_logarithmic else text.rough, latest.clipped_to)
            lines.append(f"Measured on values clipped to between {first} and {last}.")
        return lines

    def _words(self, estimate: Estimate) -> str:
        return text.noised(estimate, self.unit.scale, self.unit.suffix)

    @cached_property
    def plot(self) -> drawing.Plot:
        """A few wide intervals may run off the top, so that they do not flatten all the others."""
        tolerances = [1.15 * (reading.tolerance or 0) for reading in self._readings.values()]
        sharp = self.sharp.values()
        usual = median(distance.high - distance.value for distance in sharp) if sharp else 0
        highs = (min(distance.high, distance.value + 3 * usual) for distance in sharp)
        lows = (1.2 * distance.low for distance in self.coarse.values())
        return drawing.Plot(max([*tolerances, *highs, *lows]))

    @property
    def is_worth_drawing(self) -> bool:
        return bool(self.sharp) or any(distance.low > 0 for distance in self.coarse.values())

    @property
    def coarse_ranges(self) -> str:
        return self.plot.ranges((place, it.low, it.high) for place, it in self.coarse.items())

    @property
    def ticks(self) -> list[str]:
        """From the top down."""
        mark = "%" if self.unit is SHARE else ""
        return [text.rough(self.plot.top * part * self.unit.scale) + mark for part in (1, 0.5, 0)]

    @cached_property
    def _stretches(self) -> list[list[int]]:
        """A line is broken at a window with no sharp reading, and where the settings change."""
        starts = list(self._timeline.boundaries)
        return [
            list(stretch)
            for run in drawing.runs(self.sharp)
            for _, stretch in groupby(run, partial(bisect_right, starts))
        ]

    @property
    def band(self) -> str:
        return "".join(
            self.plot.band(run[0], [self.sharp[at].low for at in run], [self.sharp[at].high for at in run])
            for run in self._stretches
        )

    @property
    def line(self) -> str:
        return "".join(
            self.plot.line(run[0], [self.sharp[at].value for at in run]) for run in self._stretches
        )

    def points(self, places: Iterable[int]) -> str:
        return self.plot.points((place, self.sharp[place].value) for place in places if place in self.sharp)

    @property
    def tolerance_line(self) -> str:
        """It runs on through windows that have no reading."""
        levels, level = [], None
        for place in range(len(self._timeline.windows)):
            level = (self._readings[place].tolerance or None) if place in self._readings else level
            levels.append(level)
        return self.plot.levels(levels)

    @property
    def readout(self) -> dict[str, object]:
        """For the pointer: each window's figures, and the tolerance from each window at which it changed."""
        scale = self.unit.scale

        def figures(reading: Point | None) -> str:
            if reading is None:
                return ""
            value, low, high = text.figures(reading.distance, scale)  # type: ignore[arg-type]
            return f"{'' if reading.coarse else value} {low} {high}"

        changes = groupby(self._readings.items(), lambda item: item[1].tolerance)
        return {
            "unit": text.printable(self.unit.suffix),
            "figures": "|".join(figures(self._readings.get(at)) for at in range(len(self._timeline.windows))),
            "tolerances": [[next(group)[0], limit and text.amount(limit, scale)] for limit, group in changes],
        }
