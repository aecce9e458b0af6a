"""Whole audits of real tables, beside the most that any test could find, and Evidently's default rule."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.spatial.distance import jensenshannon

from dpw_tasks.exact.count.shuffle import count_rows
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.releases.assess import assess
from dpw_tasks.releases.profile import release_profile
from dpw_tasks.results import Status
from testkit.real_tables import monitors
from testkit.running import monitor_design

REFERENCE_ROWS, ALPHA = 10_000, 0.01
AT_TOLERANCE = "at"  # in place of a multiple: every column is right at its tolerance


@dataclass(frozen=True)
class Case:
    multiple: float | str  # the most drifted column's distance, in tolerances
    reference: str = "public"  # or private, rolling or released
    rows: int = 1000
    width: int = 6
    cumulative: bool = False
    reference_rows: int = REFERENCE_ROWS


def audit(design, current, reference, rng):
    """Count, and draw all that one run releases. A released reference is released afresh, at epsilon 1."""
    partners = ([], []) if design.released else ([reference.size], [current.size])
    ours, theirs = (
        count_rows(design.recipe(rows.size, sizes), rows, rng)
        for rows, sizes in zip((current, reference), partners, strict=True)
    )
    return assess(
        design, ours, release_profile(design, theirs, Grant(1)) if design.released else theirs, Grant(1)
    )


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
    weight = 0.0 if case.multiple in (0, AT_TOLERANCE) else monitor.weight(case.multiple)
    if weight is None:
        return None
    kind = case.reference if case.reference in ("public", "released") else "private"
    design = monitor_design(monitor.declared, reference=kind, alpha=ALPHA, cumulative=case.cumulative)
    sizes = case.rows, case.rows if case.reference == "rolling" else case.reference_rows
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
        at_tolerance = case.multiple == AT_TOLERANCE
        current = (
            monitor.at_tolerance(sizes[0], rng)
            if at_tolerance
            else monitor.rows[monitor.draw(sizes[0], weight, rng)]
        )
        reference = monitor.rows[monitor.draw(sizes[1], 0, rng)]
        result = audit(design, current, reference, rng)
        found["found"].append(result.status is Status.DRIFT)
        if case.reference == "public" and run < 25:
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
        if not at_tolerance:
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
