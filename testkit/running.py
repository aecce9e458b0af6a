"""Drive the statistics on tables in memory, as a monitor would."""

from dataclasses import replace

import numpy as np
from scipy import stats

from dpw_tasks.analysis.history import Earlier, History
from dpw_tasks.analysis.seasons import Calendar, Moment
from dpw_tasks.api import design_for
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.drift_state import Marks
from dpw_tasks.measure.assess import assess, summary_weights
from dpw_tasks.measure.summary import WindowSummary, release_reference
from dpw_tasks.plan.simulated import SimulatedGrant
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.summary import Summary

TAIL = {"tail": {"center": 0, "scale": 1}}
FLAKE = 1e-5  # the chance that any one statistical assertion here fails on correct code


def monitor_design(columns, distribution=None, reference="private", segments=(), **settings):
    design = design_for(columns, {"epsilon": 1, "alpha": 0.05} | settings, distribution)
    return replace(design, verdict_only=False, reference=reference, segments=segments)


def histograms(design, current, reference, rng):
    """The current histogram, and the reference's histogram, its summary released at epsilon 1, or None."""
    ours = rows_from_table(current, design.counted)
    if reference is None:
        return count_rows(design.binning(ours.size), ours, rng), None
    theirs = rows_from_table(reference, design.counted)
    if design.released:
        summary = release_reference(
            design, Summary(), count_rows(design.binning(theirs.size), theirs, rng), Grant(1)
        )
        return count_rows(design.binning(ours.size), ours, rng), summary
    return (
        count_rows(design.binning(ours.size, [theirs.size]), ours, rng),
        count_rows(design.binning(theirs.size, [ours.size]), theirs, rng),
    )


def baselines_of(design, samples, rows):
    """What these samples make usual, as windows in turn. Their noise is seeded."""
    windows, rng = [], np.random.default_rng(0)
    history = History(windows, Calendar())
    for place, sample in enumerate(samples):
        usual = history.baselines(design.columns, design.definitions, Moment(place), sample.rows)
        grant = SimulatedGrant(0.7 * design.epsilon, rng)
        summary, _ = WindowSummary(design, sample, usual).release(summary_weights(design, rows), set(), grant)
        windows.append(Earlier(str(place), Moment(place), summary, Marks()))
    return history.baselines(design.columns, design.definitions, Moment(len(windows)), rows)


def finding(design, current, reference=None):
    return assess(
        design, *histograms(design, current, reference, np.random.default_rng()), Grant(design.test.epsilon)
    )


def normals(rng, rows, width=1):
    return {f"x{place}": rng.normal(size=rows) for place in range(width)}


def like(table, declared=TAIL):
    return dict.fromkeys(table, declared)


def most_events(runs, rate):
    """More than so many, at this true rate, has a chance under FLAKE."""
    return stats.binom.isf(FLAKE, runs, rate)
