"""Whole audits of real tables, beside the most that any test could find, and Evidently's default rule."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.spatial.distance import jensenshannon

from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.measure.assess import POOLED_VERDICT_SHARE, assess
from dpw_tasks.measure.summary import release_reference
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Status
from dpw_tasks.statistics.margins import raw_margins
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from dpw_tasks.summary import Summary
from testkit.real_tables import monitors
from testkit.running import monitor_design

REFERENCE_ROWS, ALPHA = 10_000, 0.01


@dataclass(frozen=True)
class Case:
    multiple: float  # the most drifted column's distance, in tolerances
    reference: str = "public"  # or private, rolling or released
    rows: int = 1000
    width: int = 6
    cumulative: bool = False
    reference_rows: int = REFERENCE_ROWS
    pooled: bool = False

    @property
    def sizes(self):
        return self.rows, self.rows if self.reference == "rolling" else self.reference_rows

    def design(self, monitor):
        kind = "private" if self.reference == "rolling" else self.reference
        design = monitor_design(monitor.declared, reference=kind, alpha=ALPHA, cumulative=self.cumulative)
        return replace(design, pooled=self.pooled)


def counted(design, current, reference, rng):
    """A released reference is released afresh, at epsilon 1."""
    ours, theirs = (count_rows(design.binning(rows.size), rows, rng) for rows in (current, reference))
    return ours, release_reference(design, Summary(), theirs, Grant(1)) if design.released else theirs


def chance_at_tolerance(case, place, runs):
    """Of a false alarm with every column right at its tolerance. The verdict's noise is integrated out."""
    monitor, rng, chances = monitors()[place], np.random.default_rng(), []
    design = case.design(monitor)
    small = design.shares(200)
    epsilon = (
        POOLED_VERDICT_SHARE * small.held_back * (1 - small.gate - small.verdict)
        if case.pooled
        else design.shares(min(case.sizes)).verdict
    )
    for _ in range(runs):
        tables = monitor.at_tolerance(case.rows, rng), monitor.rows[monitor.draw(case.sizes[1], 0, rng)]
        chances.append(chance_of_rejecting(raw_margins(design, *counted(design, *tables, rng), epsilon, rng)))
    return np.mean(chances)


def ceiling(monitor, weight, sizes):
    """A z-test with no privacy, at alpha / columns, that is told each column's function whose mean differs
    most.
    """
    chances = []
    for truth in monitor.truths.values():
        witness = truth.witness(weight)
        part, held = witness[monitor.members], truth.mixed(weight).sum()
        square, mean = ((1 - weight) * np.nanmean(witness**p) + weight * np.nanmean(part**p) for p in (2, 1))
        error = np.sqrt(
            (square - mean**2) / (sizes[0] * held) + np.nanvar(witness) / (sizes[1] * truth.whole.sum())
        )
        excess = truth.distance(weight) - truth.tolerance
        chances.append(stats.norm.sf(stats.norm.isf(ALPHA / monitor.width) - excess / error) if error else 0)
    return 1 - np.prod(1 - np.array(chances))


def evidently_flags(truth, current, reference):
    """Its default for a reference of over 1,000 rows, written from its documentation."""
    ours, theirs = (values[~np.isnan(values)] for values in (current, reference))
    if not truth.listed and len(np.unique(theirs)) > 5:
        return stats.wasserstein_distance(ours, theirs) >= 0.1 * max(theirs.std(), 0.001)
    counts = [
        np.bincount(np.searchsorted(truth.values, side), minlength=len(truth.values))
        for side in (ours, theirs)
    ]
    return jensenshannon(*counts) >= 0.1


def _raw(truth, cells):
    return (
        np.where(cells > truth.values.max(), np.nan, cells)
        if truth.listed
        else np.clip(cells.values, truth.values[0], truth.values[-1])
    )


def outcomes(case, place, runs):
    """For one monitor, lists of what each run, alarm, size or reading showed.

    None if it cannot drift so far.
    """
    monitor, rng = monitors(case.width)[place], np.random.default_rng()
    weight = monitor.weight(case.multiple) if case.multiple else 0.0
    if weight is None:
        return None
    design, sizes = case.design(monitor), case.sizes
    distance = functools.cache(lambda name: monitor.truths[name].distance(weight))
    found = {
        key: []
        for key in (
            "found",
            "evidently",
            "named",
            "unchanged",
            "width",
            "covers",
            "sized",
            "read width",
            "read covers",
        )
    }
    found["ceiling"] = [ceiling(monitor, weight, sizes)] if weight else []
    for run in range(runs):
        current = monitor.rows[monitor.draw(sizes[0], weight, rng)]
        reference = monitor.rows[monitor.draw(sizes[1], 0, rng)]
        result = assess(design, *counted(design, current, reference, rng), Grant(1))
        found["found"].append(result.status is Status.DRIFT)
        if case.reference == "public" and run < 15:
            sides = (
                [_raw(truth, rows.columns[name]) for rows in (current, reference)]
                for name, truth in monitor.truths.items()
            )
            found["evidently"].append(
                any(
                    evidently_flags(truth, *pair)
                    for truth, pair in zip(monitor.truths.values(), sides, strict=True)
                )
            )
        _judge(result, monitor, weight, distance, found)
    return found


def _judge(result, monitor, weight, distance, found):
    for reading in result.readings:
        found["read width"].append((reading.distance.high - reading.distance.low) / reading.tolerance)
        found["read covers"].append(reading.distance.low <= distance(reading.column) <= reading.distance.high)
    changes = result.explanation.changes if result.explanation else []
    multiples = [monitor.truths[change.columns[0]].tolerances(weight) for change in changes]
    found["unchanged"].append(any(multiple < 0.25 for multiple in multiples))
    if result.status is not Status.DRIFT:
        return
    found["named"].append(any(multiple > 1 for multiple in multiples))
    for change, multiple in zip(changes, multiples, strict=True):
        if multiple > 1 and change.kind not in ("missing", "invalid"):
            (size,) = (reading.distance for reading in result.readings if reading.column == change.columns[0])
            truth = distance(change.columns[0])
            found["sized"].append(change.size is not None)
            found["width"].append((size.high - size.low) / truth)
            found["covers"].append(size.low <= truth <= size.high)
