"""A column of categories at several sites. Its functions mark sets, whose shares bound the rows that differ.

A category that a site does not list holds between none and all of that site's unlisted rows.
"""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import PRESENT, Counts
from dpw_tasks.analysis.distances import compare_categories
from dpw_tasks.analysis.sites.brackets import Bracket, Contrast, Function, Sample
from dpw_tasks.analysis.sites.lines import added
from dpw_tasks.config.base import fold
from dpw_tasks.results import Estimate
from dpw_tasks.wording import amount

_TRUTHS = {"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}
_SET_SIZES = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48


def _spellings(listed: Sequence[str]) -> list[str]:
    """One for each name that reading takes for the same: Male and male, 07 and 7.0, yes and 1."""
    names = [fold(name) for name in listed]
    if set(names) in _TRUTHS:
        return ["0" if name[0] in "fn" else "1" for name in names]
    return [re.sub(r"^(-?)0*(\d+)(?:[.,]0*)?$", r"\1\2", name) if len(name) < 40 else name for name in names]


class CategoriesAtSites:
    """Categories are numbered across the sites. The last number is for values that no site lists."""

    def __init__(
        self, samples: Mapping[str, Sample], lists: Mapping[str, Sequence[str]], named: bool
    ) -> None:
        self.samples, self.named = samples, named
        spelt = {site: _spellings(lists[site]) for site in samples}
        labels: dict[str, str] = {}
        for site, keys in spelt.items():
            labels = dict(zip(keys, lists[site], strict=True)) | labels
        self.labels, numbers = list(labels.values()), {key: number for number, key in enumerate(labels)}
        self._places = {site: np.array([numbers[key] for key in keys]) for site, keys in spelt.items()}
        self._site_of = {line: site for site, sample in samples.items() for line in sample.lines}
        self._unlisted = {
            site: np.bincount(places, minlength=len(labels) + 1) == 0 for site, places in self._places.items()
        }
        self.least, self._most = dict[str, NDArray](), dict[str, NDArray]()
        for site, sample in samples.items():
            shares, unlisted = sample.counts.adjusted[PRESENT] / sample.counts.held, self._unlisted[site]
            listed = np.bincount(self._places[site], shares[:-1], len(unlisted))
            self._most[site] = listed + unlisted * shares[-1]
            self.least[site] = self._most[site] if unlisted.sum() == 1 else listed
        self.typical = np.median(list(self.least.values()), axis=0)
        self._typical_most = np.median(list(self._most.values()), axis=0)

    def _in_set(self, chosen: NDArray, line: Counts) -> tuple[NDArray, NDArray]:
        site = self._site_of[line]
        listed, unlisted = chosen[self._places[site]], chosen[self._unlisted[site]]
        return np.append(listed, unlisted.min()), np.append(listed, unlisted.max())

    def _marking(self, numbers: Sequence[int] | NDArray, sign: int = 1) -> Function:
        chosen = np.zeros(len(self.labels) + 1)
        chosen[numbers] = sign
        return functools.partial(self._in_set, chosen)

    def share(self, sites: Sequence[str], number: int) -> Bracket:
        """Of one category, among the rows of these sites that hold a value."""
        lines = [line for site in sites for line in self.samples[site].lines]
        return Sample(lines).mean(self._marking([number]))

    def _excesses(self, site: str) -> dict[int, NDArray]:
        """By sign: how much larger, or smaller, each category is at the site than is typical."""
        return {1: self.least[site] - self._typical_most, -1: self.typical - self._most[site]}

    def contrasts(self, site: str) -> Iterator[Contrast]:
        """Sets of the categories that depart the most. Each size has an equal share of the false alarms."""
        cells = len(self.labels) + 1
        sizes = [size for size in _SET_SIZES if size < cells]
        for sign, excess in self._excesses(site).items():
            order = np.argsort(-excess)
            for size in sizes:
                yield Contrast(self._marking(order[:size], sign), 2 * len(sizes) * math.comb(cells, size))
                if excess[order[size]] <= 0:
                    break

    def scale(self, site: str, other: str) -> float:
        """From a share of values to a share of all rows, as a tolerance is."""
        counts = (self.samples[each].counts for each in (site, other))
        return min(1.0, *(each.held / each.rows for each in counts))

    def distance(self, site: str, peers: Sequence[str]) -> Estimate:
        """On the categories that they all list. The rows of any other may differ too."""
        shared = ~np.any([self._unlisted[each] for each in (site, *peers)], axis=0)
        kept = int(shared.sum())
        cell_of = np.where(shared, shared.cumsum() - 1, kept)

        def merged(each: str) -> Counts:
            counts, cells = (
                self.samples[each].counts,
                np.append(cell_of[self._places[each]], kept + np.arange(3)),
            )
            rows, noise = (np.bincount(cells, each).astype(float) for each in (counts.counts, counts.noise))
            return replace(counts, counts=rows, noise=noise)

        ours, theirs = merged(site), added([merged(peer) for peer in peers])
        size = compare_categories(ours, theirs)
        unseen = (
            0 if shared[:-1].all() else min(side.share([kept]).estimate(0, 1).high for side in (ours, theirs))
        )
        return size.model_copy(update={"high": min(size.high + unseen, 1.0)})

    def words(
        self, site: str, peers: Sequence[str], distance: Estimate, there: str
    ) -> tuple[str | None, str]:
        """Which way the site differs, and the rest of a sentence about the column."""
        words = f"has {amount(distance, 100, '%')} of its rows in other categories than {there}"
        excesses = self._excesses(site)
        sign = 1 if excesses[1].max() >= 0.8 * excesses[-1].max() else -1
        number = int(excesses[sign].argmax())
        ours, theirs = self.share([site], number), self.share(peers, number)
        gap = (ours - theirs if sign > 0 else theirs - ours).least
        if not self.named or gap.value <= gap.half_width(len(self.labels)):
            return None, words
        what = f'"{self.labels[number]}"' if number < len(self.labels) else "what is not listed"
        here, typical = (amount(each.share(), 100, "%") for each in (ours, theirs))
        return (
            "up" if sign > 0 else "down",
            f"{words}: {what} makes up {here} of its values, against {typical}",
        )
