"""One column of an export as counts, and counts that lie on different nodes added up."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import OUTSIDE, PRESENT, Counts, Range
from dpw_tasks.export import Export, Shares

_NOISIEST = 5  # times the usual noise: after an alarm, the columns that it did not name get little epsilon
_CANDIDATES = 8


def weighted_windows(export: Export, name: str) -> list[tuple[float, Shares]]:
    """The windows that are worth adding up, each with the rows that it counts for.

    The same people may be in every window. Their windows are averaged, which claims no more than one shows.
    """
    held = [(each.rows_at_least, each.columns[name]) for each in export.windows if name in each.columns]
    usual = median_high(rows * counted.noise_sd for rows, counted in held)
    kept = [(rows, counted) for rows, counted in held if rows * counted.noise_sd <= _NOISIEST * usual]
    repeats = len(kept) if export.promise.protects == "person" else 1
    return [(rows / repeats, counted) for rows, counted in kept]


def lines_in(export: Export, name: str) -> list[Counts]:
    """One for each set of cells that the column's windows were counted on."""
    alike: dict[tuple[float, ...] | int, list[Counts]] = {}
    for rows, counted in weighted_windows(export, name):
        cells, nodes = len(counted.shares), counted.nodes
        line = Counts(
            rows * np.array(counted.shares),
            np.full(cells, (rows * counted.noise_sd) ** 2),
            rows,
            None if nodes is None else np.array(nodes),
            counted.bulk or Counts.bulk,
            gaussian=counted.noise == "gaussian",
            counts_outside=nodes is not None,
        )
        alike.setdefault(tuple(nodes) if nodes else cells, []).append(line)
    return [added(lines) for lines in alike.values()]


def added(lines: Sequence[Counts]) -> Counts:
    """Of lines on the same cells."""
    whole = sum(lines[1:], lines[0])
    error = sum(line.rounding_error * line.rows for line in lines) / whole.rows
    return replace(
        whole, bulk=bulk_of(lines), gaussian=all(line.gaussian for line in lines), rounding_error=error
    )


def bulk_of(lines: Sequence[Counts]) -> Range:
    return min(line.bulk[0] for line in lines), max(line.bulk[1] for line in lines)


def slack(line: Counts, points: NDArray) -> NDArray[np.float64]:
    """By present cell and point t: the most by which a count overstates the sum of max(x - t, 0).

    It is 0 for a t on a node. Between nodes a and b, sharing a row at x overstates it by at most t - a times
    the row's weight on a, and by at most b - t times its weight on b. The nearer node's bound is used.
    """
    assert line.nodes is not None
    apart = np.abs(line.nodes[:, None] - points.clip(line.nodes[0], line.nodes[-1]))
    return np.pad(apart * (np.arange(len(apart))[:, None] == apart.argmin(axis=0)), ((1, 1), (0, 0)))


def moving_error(lines: Sequence[Counts], nodes: NDArray) -> float:
    """How far, in W1, the lines' rows moved onto these nodes can lie from the same rows counted on them.

    An error at one node changes the area under the distribution function in the gap on either side of it.
    """
    error = 0.0
    for line in lines:
        values = line.values
        reach = 2 * slack(line, nodes).sum(axis=1)
        reach[[0, -1]] = max(values[0] - nodes[0], 0), max(nodes[-1] - values[-1], 0)
        believed = (values >= line.bulk[0]) & (values <= line.bulk[1])
        believed[[0, -1]] = False
        error += float((line.counts[PRESENT].clip(0) * (believed | line.evident[PRESENT])) @ reach)
    return error / max(sum(float(line.counts[PRESENT].sum()) for line in lines), 1)


def common_nodes(lines: Sequence[Counts]) -> NDArray[np.float64]:
    """Those of one of the larger lines, onto which the others move with the least error."""
    ends = min(line.values[0] for line in lines), max(line.values[-1] for line in lines)
    larger, candidates = sorted(lines, key=lambda line: -line.rows)[:_CANDIDATES], []
    for line in larger:
        nodes = np.union1d(line.values, ends)
        # A line has few nodes outside its bulk, which is too few for another whose rows all lie there.
        for other in larger:
            if other.bulk[0] >= line.bulk[1] or other.bulk[1] <= line.bulk[0]:
                nodes = np.union1d(nodes, other.bulk)
        candidates.append(nodes)
    return min(candidates, key=lambda nodes: moving_error(lines, nodes))


def on_nodes(lines: Sequence[Counts], nodes: NDArray) -> Counts:
    """Their rows together. Those outside a line's bounds count as if they lay on them."""
    moved = []
    for line in lines:
        narrower = np.array([line.values[0] > nodes[0], line.values[-1] < nodes[-1]])
        counts, noise = line.counts.copy(), line.noise.copy()
        for cells in (counts, noise):
            cells[[1, -4]] += cells[OUTSIDE] * narrower
            cells[OUTSIDE] *= ~narrower
        moved.append(replace(line, counts=counts, noise=noise).onto(nodes))
    return replace(added(moved), rounding_error=moving_error(lines, nodes))


def spike_in(export: Export, name: str) -> tuple[float, float] | None:
    """The share of rows on the commonest value, and the variance of its noise."""
    spikes = [(rows, counted.spike) for rows, counted in weighted_windows(export, name) if counted.spike]
    if not (total := sum(rows for rows, _ in spikes)):
        return None
    noise = math.hypot(*(rows * spike.noise_sd for rows, spike in spikes))
    return sum(rows * spike.share for rows, spike in spikes) / total, (noise / total) ** 2
