"""The page of `dpw compare`: each column's distribution at every site, side by side."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.sites.categories import CategoriesAtSites
from dpw_tasks.analysis.sites.numbers import NumbersAtSites
from dpw_tasks.analysis.sites.outcome import Comparison
from dpw_tasks.outputs.report import text
from dpw_tasks.outputs.report.page import templates, write_page

_MOST_CATEGORIES = 12


@dataclass(frozen=True)
class Curves:
    """Densities as SVG paths, in a box of 100 by 100. All sites have the same axes."""

    areas: dict[str, str]
    typical: str
    ticks: list[str]


def curves(values: object) -> Curves | None:
    if not isinstance(values, NumbersAtSites):
        return None
    nodes, (low, high) = values.nodes, values.bulk
    widths = np.convolve(np.diff(nodes), [0.5, 0.5])
    points = np.union1d(nodes[(nodes > low) & (nodes < high)], [low, high])
    heights = {
        site: np.interp(points, nodes, counts.adjusted[1:-3].clip(0) / counts.rows / widths)
        for site, counts in values.counts.items()
    }
    top = max(each.max() for each in heights.values()) or 1

    def through(curve: NDArray) -> str:
        places = zip(100 * (points - low) / (high - low), 100 - 96 * curve / top, strict=True)
        return " ".join(f"{x:.1f} {y:.1f}" for x, y in places)

    return Curves(
        {site: f"M0 100 {through(curve)}V100z" for site, curve in heights.items()},
        f"M{through(np.median(list(heights.values()), axis=0))}",
        [text.amount(f"{tick:.6g}") for tick in (low, (low + high) / 2, high)],
    )


def category_bars(values: object, site: str) -> list[tuple[str, str, float, float]]:
    """The largest categories: each one's name, its share, and the lengths of its own and typical bars."""
    if not isinstance(values, CategoriesAtSites) or not values.named or site not in values.samples:
        return []
    largest = np.max(list(values.least.values()), axis=0)[:-1]
    bars, top = [], max(float(largest.max()), 1e-9)
    for number in np.argsort(-largest)[:_MOST_CATEGORIES].tolist():
        share = values.share([site], number).share()
        lengths = (
            round(100 * min(max(each / top, 0), 1), 1) for each in (share.value, values.typical[number])
        )
        bars.append((values.labels[number], text.noised(share, 100, "%"), next(lengths), next(lengths)))
    return bars


def write_comparison(comparison: Comparison, path: Path) -> None:
    template = templates().get_template("sites.html")
    write_page(template.render(comparison=comparison, curves=curves, category_bars=category_bars), path)
