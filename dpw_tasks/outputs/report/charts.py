"""One column's figures by window, as the paths and labels of a chart."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from statistics import median

from dpw_tasks import wording
from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.records import Point
from dpw_tasks.outputs.report.settings import SHARE, Unit
from dpw_tasks.outputs.report.timeline import Timeline
from dpw_tasks.results import Reading

_FURTHEST = 5  # widths of the usual range: one wild window must not flatten all the others
# A level is left out if it has so many times the usual noise, and would look like a spike.
_NOISIEST, _SLIGHT_NOISE = 4, 0.08

Readings = Mapping[int, Point]  # by the window's place


@dataclass(frozen=True)
class Chart:
    title: str
    ticks: list[str]  # from the top down
    paths: dict[str, str]  # by class of the style sheet, from the back to the front
    named: list[int]  # the windows whose alarms were about it
    readout: dict[str, object]  # for the pointer
    became_usual: list[int] = field(default_factory=list)
    cut_off: bool = False  # some values lie beyond the axis


def _stretches(timeline: Timeline, places: Iterable[int]) -> Iterator[list[int]]:
    """A line is broken at a window with no figure, and where the settings change."""
    for run in drawing.runs(places):
        for _, stretch in groupby(run, partial(bisect_right, list(timeline.boundaries))):
            yield list(stretch)


def paths_of(
    timeline: Timeline,
    plot: drawing.Plot,
    values: Mapping[int, float],
    band: Mapping[int, tuple[float, float]],
    named: list[int],
    limits: Iterable[float | None] = (),
) -> dict[str, str]:
    bands = (
        plot.band(run[0], [band[at][0] for at in run], [band[at][1] for at in run])
        for run in _stretches(timeline, band)
    )
    return {
        "band": "".join(bands),
        "line": "".join(
            plot.line(run[0], [values[at] for at in run]) for run in _stretches(timeline, values)
        ),
        "limit": plot.levels(list(limits)),
        "points": plot.points(values.items()) if len(timeline.windows) <= drawing.FEW else "",
        "alarms": plot.points((at, values[at]) for at in named if at in values),
    }


def readout_of(
    timeline: Timeline, unit: str, figures: Mapping[int, str], **more: object
) -> dict[str, object]:
    """Each window's figures are a value, two ends, and `u` if those are of its usual range."""
    by_window = "|".join(figures.get(at, "") for at in range(len(timeline.windows)))
    return {"unit": text.printable(unit), "figures": by_window, **more}


def distance_chart(timeline: Timeline, readings: Readings, unit: Unit, named: list[int]) -> Chart | None:
    """None if noise hides every reading."""
    sharp = {at: it.distance for at, it in readings.items() if not it.coarse and it.distance.high}
    noisy = {at: it.distance for at, it in readings.items() if it.coarse}
    if not sharp and not any(distance.low > 0 for distance in noisy.values()):
        return None
    # The tolerance's line runs on through windows that have no reading.
    limits, limit = [], None
    for at in range(len(timeline.windows)):
        limit = readings[at].limit if at in readings else limit
        limits.append(limit)
    # A few wide intervals may run off the top, so that they do not flatten all the others.
    usual = median(it.high - it.value for it in sharp.values()) if sharp else 0
    highs = [min(it.high, it.value + 3 * usual) for it in sharp.values()]
    plot = drawing.Plot(
        max([*(1.15 * (it or 0) for it in limits), *highs, *(1.2 * it.low for it in noisy.values())])
    )
    values, band = (
        {at: it.value for at, it in sharp.items()},
        {at: (it.low, it.high) for at, it in sharp.items()},
    )
    paths = {"range": plot.ranges((at, it.low, it.high) for at, it in noisy.items())}

    def figures(reading: Point) -> str:
        value, low, high = text.figures(reading.distance, unit.scale)
        return f"{'' if reading.coarse else value} {low} {high}"

    changes = groupby(enumerate(limits), lambda pair: pair[1])
    tolerances = [[next(group)[0], limit and text.amount(limit, unit.scale)] for limit, group in changes]
    return Chart(
        "Share of rows that moved" if unit is SHARE else f"Distance, in {unit.name}",
        [wording.rough(tick * unit.scale) + "%" * (unit is SHARE) for tick in plot.ticks],
        paths | paths_of(timeline, plot, values, band, named, limits),
        named,
        readout_of(
            timeline, unit.suffix, {at: figures(it) for at, it in readings.items()}, tolerances=tolerances
        ),
    )


def level_chart(timeline: Timeline, readings: Readings, latest: Reading, named: list[int]) -> Chart | None:
    """The mean, or the commonest category's share, inside its usual range. None if it has neither."""
    noise = {at: wording.noise_in(it.missing) for at, it in readings.items()}
    most_noise = _NOISIEST * median(noise.values())
    readings = {at: it for at, it in readings.items() if noise[at] <= max(most_noise, _SLIGHT_NOISE)}
    levels = {at: it.level for at, it in readings.items() if it.level}
    if not levels:
        return None
    values = {at: level.value for at, level in levels.items()}
    band = {at: (it.usual.low, it.usual.high) for at, it in readings.items() if it.usual}
    ends = list(values.values())
    if band:
        lows, highs = (sorted(side) for side in zip(*band.values(), strict=True))
        low, high = lows[len(lows) // 20], highs[-1 - len(highs) // 20]
        reach = _FURTHEST * (high - low)
        ends = [low, high, *(min(max(value, low - reach), high + reach) for value in ends)]
    else:  # so that noise alone looks flat
        half = max(
            latest.tolerance or 0, median(it.distance.high - it.distance.value for it in readings.values())
        )
        ends += [median(ends) - half, median(ends) + half]
    is_share = latest.measure == "share"
    least, most = (
        (0, 1) if is_share else (min(0, *values.values(), *(it[0] for it in band.values())), max(ends))
    )
    plot = drawing.Plot.around(max(min(ends), least), min(max(ends), most))
    figures = {
        at: " ".join(wording.level_figures(level, readings[at].usual, latest)) + " u" * (at in band)
        for at, level in levels.items()
    }
    if is_share:
        leaders = [f"“{name}”" for name in dict.fromkeys(readings[at].leading for at in levels)]
        title = f"Share of rows in {leaders[0]}"
        if len(leaders) > 1:
            title = f"Share of rows in the commonest category ({text.some_of(leaders, 3)})"
    else:
        title = wording.level_name(latest).capitalize() + f", in {latest.measured_in}" * bool(
            latest.measured_in
        )
    label = wording.rough if latest.transform else lambda tick: text.amount(f"{tick:.10g}")
    starts = timeline.starting_levels(latest.column) if band else []
    return Chart(
        title,
        [label(wording.in_own_units(tick, latest)) + "%" * is_share for tick in plot.ticks],
        paths_of(timeline, plot, values, band, named, starts),
        named,
        readout_of(timeline, wording.unit_of(latest), figures),
        timeline.became_usual(latest.column),
        any(not plot.bottom <= value <= plot.top for value in values.values() if not is_share),
    )


def share_chart(timeline: Timeline, readings: Readings, kind: str, named: list[int]) -> Chart:
    """Of the missing, the invalid or the outside cells."""
    sharp = {at: it for at, it in readings.items() if at in named or not wording.is_too_noisy(it)}
    shares = {at: share for at, it in sharp.items() if (share := getattr(it, kind))}
    plot = drawing.Plot(min(max((it.high for it in shares.values()), default=1), 1))
    values, band = (
        {at: it.value for at, it in shares.items()},
        {at: (it.low, it.high) for at, it in shares.items()},
    )
    return Chart(
        "Share of rows, and its interval",
        [f"{wording.rough(100 * tick)}%" for tick in plot.ticks],
        paths_of(timeline, plot, values, band, named),
        named,
        readout_of(timeline, "%", {at: " ".join(text.figures(it, 100)) for at, it in shares.items()}),
    )
