"""A changed column as bars: each cell's share of all rows, in the window and in its reference."""

import math

import numpy as np

from dpw_tasks.analysis.readings import Sides
from dpw_tasks.results import Bar

_MOST_CATEGORIES, _MOST_NODES = 12, 14
_MOST_NOISE = 0.1  # the standard deviation of a share


def bars_of(sides: Sides) -> list[Bar]:
    if sides.current.noise.max() > (_MOST_NOISE * sides.current.rows) ** 2:
        return []
    if sides.numbers:
        return _of_numbers(sides, sides.numbers.ends)
    return _of_categories(sides) if sides.labels else []


def _bar(sides: Sides, label: str, cells: list[int]) -> Bar:
    ours, theirs = (side.share(cells).estimate(0, 1) for side in (sides.current, sides.reference))
    return Bar(label=label, current=ours, reference=theirs)


def _if_filled(sides: Sides, cells: dict[str, int]) -> list[Bar]:
    filled = sides.current.evident | sides.reference.evident
    return [_bar(sides, label, [cell]) for label, cell in cells.items() if filled[cell]]


def _of_numbers(sides: Sides, ends: tuple[float, float]) -> list[Bar]:
    nodes, filled = sides.current.nodes, (sides.current.evident | sides.reference.evident)[1:-3]
    assert nodes is not None
    (low, high), log = sides.current.bulk, sides.column.transform
    shown = np.flatnonzero(((nodes >= low) & (nodes <= high)) | filled)
    shown = np.arange(shown[0], shown[-1] + 1) if len(shown) else np.flatnonzero(nodes >= ends[0])

    def written(node: float) -> str:
        return f"{float(f'{math.expm1(min(node, 700)):.2g}') if log else node + 0.0:,.12g}"

    bars = []
    for group in np.array_split(shown, min(len(shown), _MOST_NODES)):
        label = " to ".join(dict.fromkeys(written(node) for node in nodes[group[[0, -1]]].tolist()))
        bars.append(_bar(sides, f"near {label}", (group + 1).tolist()))
    others = {"above the bounds": -3, "missing": -2, "invalid": -1}
    return [*_if_filled(sides, {"below the bounds": 0}), *bars, *_if_filled(sides, others)]


def _of_categories(sides: Sides) -> list[Bar]:
    labels = sides.labels
    ours, theirs = (side.counts[: len(labels)] / side.rows for side in (sides.current, sides.reference))
    shown = set(np.argsort(-(ours + theirs + 4 * np.abs(ours - theirs)))[:_MOST_CATEGORIES].tolist())
    shown |= {labels.index(sides.category)} if sides.category else set()
    bars = [_bar(sides, labels[cell], [cell]) for cell in sorted(shown)]
    if len(shown) == len(labels):
        bars += _if_filled(sides, {"not listed": -3})
    else:
        bars.append(_bar(sides, "all others", sorted(set(range(len(labels) + 1)) - shown)))
    return bars + _if_filled(sides, {"missing": -2, "invalid": -1})
