"""A column of numbers at several sites. Its functions have slopes of at most 1, so each bounds W1."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import median_high, median_low

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import OUTSIDE, Counts
from dpw_tasks.analysis.distances import Numbers, compare_numbers
from dpw_tasks.analysis.estimates import Figure, magnitude, sure_direction
from dpw_tasks.analysis.sites.brackets import Contrast, Sample
from dpw_tasks.analysis.sites.lines import added, bulk_of, common_nodes, on_nodes, slack
from dpw_tasks.results import Estimate
from dpw_tasks.wording import amount, figure

_ONE_WAY = 0.7  # a site is higher or lower if its mean differs by this share of the distance


def _sloped(knots: NDArray, slopes: NDArray, line: Counts) -> tuple[NDArray, NDArray]:
    """The function with these slopes between the knots, which is level beyond them."""
    heights, turns = np.append(0, (slopes * np.diff(knots)).cumsum()), np.diff(slopes, prepend=0, append=0)
    values, room = np.interp(line.values, knots, heights), slack(line, knots)
    least, most = values - room @ turns.clip(0), values + room @ (-turns).clip(0)
    # A row outside the line's bounds may lie anywhere beyond them.
    for cell, beyond in ((0, knots < line.values[0]), (-1, knots > line.values[-1])):
        reached = np.append(heights[beyond], values[cell])
        least[cell], most[cell] = reached.min(), reached.max()
    return least, most


class NumbersAtSites:
    def __init__(self, samples: Mapping[str, Sample], tolerance: float, unit: str) -> None:
        self.samples, self._tolerance, self._unit = samples, tolerance, unit
        lines = [line for sample in samples.values() for line in sample.lines]
        self.nodes, self.bulk = common_nodes(lines), bulk_of(lines)
        self.counts = {site: on_nodes(sample.lines, self.nodes) for site, sample in samples.items()}
        self._cdfs = {site: np.array(counts.cdf())[:, 1:-1] for site, counts in self.counts.items()}
        self._typical = np.median(list(self._cdfs.values()), axis=0)
        # The noise grows with the range, so narrow ones are tried beside the whole.
        lows, highs = zip(*(bulk_of(sample.lines) for sample in samples.values()), strict=True)
        nodes, (low, high) = self.nodes, self.bulk
        wider = nodes[nodes < low].max(initial=nodes[0]), nodes[nodes > high].min(initial=nodes[-1])
        ranges = (
            (max(lows), min(highs)),
            (median_low(lows), median_high(highs)),
            self.bulk,
            wider,
            nodes[[0, -1]],
        )
        self._ranges = list({(low, high) for low, high in ranges if low < high})
        self._means = [
            self._contrast(np.array(ends), np.array([sign])) for ends in self._ranges for sign in (1, -1)
        ]

    def _contrast(self, knots: NDArray, slopes: NDArray) -> Contrast:
        """Functions with t turns share 1 / ((t + 1)(t + 2)) of a range's false alarms."""
        turns = int(np.count_nonzero(np.diff(slopes)))
        choices = 2 * len(self._ranges) * (turns + 1) * (turns + 2) * math.comb(len(slopes) - 1, turns)
        return Contrast(functools.partial(_sloped, knots, slopes), choices)

    def contrasts(self, site: str) -> Iterator[Contrast]:
        """The mean on each range, and the function that best follows how the site departs from the rest."""
        yield from self._means
        (below, variance), (typical, typical_variance) = self._cdfs[site], self._typical
        rises = typical - below
        clear = np.flatnonzero(rises**2 > 4 * (variance + typical_variance))
        for ends in self._ranges if len(clear) else ():
            knots = self.nodes.clip(*ends)
            slopes = np.where(np.interp(np.arange(len(rises)), clear, rises[clear]) > 0, 1, -1)[
                np.diff(knots) > 0
            ]
            if np.ptp(slopes):
                yield self._contrast(np.unique(knots), slopes)

    def scale(self, site: str, other: str) -> float:
        return 1.0

    def _beside(self, site: str, peers: Sequence[str]) -> Numbers | None:
        theirs = added([self.counts[peer] for peer in peers])
        return compare_numbers(self.counts[site], theirs, self._tolerance)

    def distance(self, site: str, peers: Sequence[str]) -> Estimate:
        numbers, most = self._beside(site, peers), float(np.ptp(self.nodes))
        if numbers is None:
            return Estimate(value=0, low=0, high=most)
        if not self._is_clipped([site, *peers]):
            return numbers.distance
        # Clipping at a site's own bounds does not keep the mean.
        error = numbers.current.rounding_error + numbers.reference.rounding_error
        return numbers.distance.model_copy(update={"low": max(numbers.distance.low - error, 0.0)})

    def _is_clipped(self, sites: Sequence[str]) -> bool:
        return any(line.evident[OUTSIDE].any() for site in sites for line in self.samples[site].lines)

    def words(
        self, site: str, peers: Sequence[str], distance: Estimate, there: str
    ) -> tuple[str | None, str]:
        """Which way the site differs, and the rest of a sentence about the column."""
        numbers, unit, clipped = self._beside(site, peers), self._unit, self._is_clipped([site, *peers])
        least = f"at least {figure(distance.low, distance, rounded=math.floor)}{unit}"
        size = least if clipped else amount(distance, 1, unit)
        if numbers is None:
            return None, f"is distributed otherwise than {there}, by a distance of {least}"
        direction = sure_direction(numbers.change)
        if direction and abs(numbers.change.value) >= _ONE_WAY * distance.value:
            sharper = min(magnitude(numbers.change), distance, key=lambda each: each.high - each.low)
            size = least if clipped else amount(sharper, 1, unit)
            return direction, f"is {'higher' if direction == 'up' else 'lower'} than {there}, by {size}"
        spread = _spread(numbers.current, numbers) - _spread(numbers.reference, numbers)
        if abs(spread.value) - spread.half_width() > distance.value / 3:
            how = "more" if spread.value > 0 else "less"
            return None, f"is {how} spread out than {there}, by a distance of {size}"
        return None, f"is distributed otherwise than {there}, by a distance of {size}"


def _spread(side: Counts, numbers: Numbers) -> Figure:
    values = side.values.clip(*numbers.ends)
    return side.mean(np.abs(values - side.mean(values).value))
