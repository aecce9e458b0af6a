"""Released figures with their errors, and the intervals around them."""

import functools
import math
from dataclasses import dataclass
from statistics import NormalDist

from dpw_tasks.results import CONFIDENCE, Direction, Estimate


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


@functools.cache
def _squared_quantiles(figures: float) -> tuple[float, float]:
    """Of a normal and of a Laplace error of variance 1, for an interval that holds for so many at once."""
    tail = (1 - CONFIDENCE) / (2 * figures)
    return normal_quantile(tail) ** 2, math.log(2 * tail) ** 2 / 2


@dataclass(frozen=True)
class Figure:
    """A value, with the variances of the normal and the Laplace parts of its error."""

    value: float
    normal: float = 0.0
    laplace: float = 0.0

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(self.value - other.value, self.normal + other.normal, self.laplace + other.laplace)

    def __mul__(self, factor: float) -> "Figure":
        return Figure(self.value * factor, self.normal * factor**2, self.laplace * factor**2)

    @property
    def variance(self) -> float:
        return self.normal + self.laplace

    def half_width(self, figures: float = 1) -> float:
        normal, laplace = _squared_quantiles(figures)
        return math.sqrt(normal * self.normal + laplace * self.laplace)

    def estimate(self, least: float, most: float, figures: float = 1) -> Estimate:
        half = self.half_width(figures)
        return estimate(self.value, half, half, most, least)


def estimate(value: float, below: float, above: float, most: float, least: float = 0.0) -> Estimate:
    """Noise can carry a figure out of its possible range. It is brought back before its interval is drawn."""
    middle = min(max(value, least), most)
    return Estimate(value=middle, low=max(middle - below, least), high=min(middle + above, most))


def direction(signed: float) -> Direction:
    return "up" if signed > 0 else "down"


def sure_direction(change: Estimate) -> Direction | None:
    return direction(change.value) if change.low > 0 or change.high < 0 else None


def along(change: Estimate, way: Direction) -> Estimate:
    """A signed change, counted as positive when it goes that way."""
    return change if way == "up" else Estimate(value=-change.value, low=-change.high, high=-change.low)


def magnitude(change: Estimate) -> Estimate:
    """The size of a signed change, the way that it went."""
    size = along(change, direction(change.value))
    return size.model_copy(update={"low": max(size.low, 0.0)})
