"""The shapes of the page's charts, as SVG paths that hold numbers alone.

A drawing is stretched to fit its box and its labels are ordinary text beside it. So one drawing serves every
width and theme, and no user's text enters one. A window is one unit wide in a strip, and `STEP` in a plot.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

STEP, HEIGHT = 10, 200
FEW = 60  # up to so many windows are drawn apart from each other
_LABELS_ROOM = 72  # letters that fit along an axis


class Label(NamedTuple):
    at: float  # percent of the axis
    text: str


def runs(places: Iterable[int]) -> list[list[int]]:
    """Rising numbers, split wherever one is skipped."""
    groups = groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    return [[place for _, place in group] for _, group in groups]


def tiles(places: Sequence[int], windows: int) -> str:
    """A line through each of these cells of a strip, for a thick stroke to fill."""
    if windows <= FEW:
        gap = min(0.004 * windows, 0.12)
        return "".join(f"M{place + gap / 2:g} 0h{1 - gap:g}" for place in places)
    return "".join(f"M{run[0]} 0h{len(run)}" for run in runs(places))


def dots(places: Iterable[int]) -> str:
    """A point in the middle of each of these cells, for a round cap to show."""
    return "".join(f"M{place}.5 0v.001" for place in places)


def rules(places: Iterable[int]) -> str:
    """A line down the left edge of each of these cells."""
    return "".join(f"M{place} -.5v1" for place in places)


class Plot:
    """Values by window, on an axis from 0 to a round number above the highest."""

    def __init__(self, highest: float) -> None:
        highest = highest or 1
        power = 10.0 ** math.floor(math.log10(highest))
        self.bottom = 0.0
        self.top = next(
            power * step for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if power * step >= highest
        )

    @classmethod
    def around(cls, lowest: float, highest: float) -> "Plot":
        """On an axis between two round numbers, which need not take in 0."""
        grain = 10.0 ** math.floor(math.log10((highest - lowest or abs(highest) or 1) / 2))
        plot, first = cls(1), math.floor(lowest / grain)
        plot.bottom, plot.top = first * grain, max(math.ceil(highest / grain), first + 1) * grain
        return plot

    @property
    def ticks(self) -> tuple[float, float, float]:
        """From the top down."""
        return self.top, (self.top + self.bottom) / 2, self.bottom

    def _share(self, value: float) -> float:
        return min(max((value - self.bottom) / (self.top - self.bottom), 0), 1)

    def percent(self, value: float) -> float:
        return round(100 * self._share(value), 1)

    def _y(self, value: float) -> int:
        return round(HEIGHT * (1 - self._share(value)))

    def _through(self, values: Sequence[float], step: int) -> str:
        """From the first point on. Each move is relative, which takes half of the bytes."""
        ys = [self._y(value) for value in values]
        return "".join(f"l{step} {after - before}" for before, after in pairwise(ys))

    def line(self, first: int, values: Sequence[float]) -> str:
        return f"M{first * STEP + STEP // 2} {self._y(values[0])}{self._through(values, STEP) or 'h.01'}"

    def band(self, first: int, lows: Sequence[float], highs: Sequence[float]) -> str:
        """It runs a little past its first and last windows, so that a lone reading has a width too."""
        return (
            f"M{first * STEP + 2} {self._y(highs[0])}h3{self._through(highs, STEP)}h3"
            f"V{self._y(lows[-1])}h-3{self._through(lows[::-1], -STEP)}h-3z"
        )

    def points(self, values: Iterable[tuple[int, float]]) -> str:
        return "".join(f"M{place * STEP + STEP // 2} {self._y(value)}h.01" for place, value in values)

    def ranges(self, ranges: Iterable[tuple[int, float, float]]) -> str:
        """An upright line from low to high in each of these windows, cut off at the top."""
        return "".join(
            f"M{place * STEP + STEP // 2} {self._y(low)}V{self._y(high)}" for place, low, high in ranges
        )

    def levels(self, values: Sequence[float | None]) -> str:
        """A level line across each stretch of windows that share a value."""
        path, place = "", 0
        for value, group in groupby(values):
            count = len(list(group))
            if value is not None:
                path += f"M{place * STEP} {self._y(value)}h{count * STEP}"
            place += count
        return path

    def steps(self, values: Sequence[float]) -> str:
        """The area under a staircase."""
        stairs = (f"V{self._y(value)}h{len(list(group)) * STEP}" for value, group in groupby(values))
        return f"M0 {HEIGHT}{''.join(stairs)}V{HEIGHT}z"


def axis(names: Sequence[str]) -> list[Label]:
    """The first and last names, and as many between them as fit, evenly spaced."""
    last = len(names) - 1
    room = max(_LABELS_ROOM // (max(map(len, names)) + 2), 2)
    stride = max(math.ceil(last / (room - 1)), 1)
    places = dict.fromkeys([0, *range(0, last - stride + stride // 10 + 1, stride), last])
    return [Label(round(100 * (place + 0.5) / len(names), 2), names[place]) for place in places]
