"""Drive the statistics on tables in memory, as a monitor would."""

from dataclasses import replace

import numpy as np
from scipy import stats

from dpw_tasks.api import design_for
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.measure.assess import assess
from dpw_tasks.measure.profile import release_profile
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.sources.frames import rows_from_table

TAIL = {"tail": {"center": 0, "scale": 1}}
FLAKE = 1e-5  # the chance that any one statistical assertion here fails on correct code


def monitor_design(columns, distribution=None, reference="private", segments=(), **settings):
    design = design_for(columns, {"epsilon": 1, "alpha": 0.05} | settings, distribution)
    return replace(design, verdict_only=False, reference=reference, segments=segments)


def histograms(design, current, reference, rng):
    """The current histogram, and the reference's histogram, its profile released at epsilon 1, or None."""
    ours = rows_from_table(current, design.columns)
    if reference is None:
        return count_rows(design.binning(ours.size), ours, rng), None
    theirs = rows_from_table(reference, design.columns)
    if design.released:
        profile = release_profile(
            design, count_rows(design.profile_binning(theirs.size), theirs, rng), Grant(1)
        )
        return count_rows(design.binning(ours.size), ours, rng), profile
    return (
        count_rows(design.binning(ours.size, [theirs.size]), ours, rng),
        count_rows(design.binning(theirs.size, [ours.size]), theirs, rng),
    )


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
