"""What `hide_membership` costs: the same draws of real tables, audited with the key and without."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from benchmarks.detection.measure import counted
from dpw_tasks.counting.resize import Resizing, kept
from dpw_tasks.counting.shuffle import RandomPartition
from dpw_tasks.measure.assess import assess
from dpw_tasks.measure.summary import release_reference
from dpw_tasks.noised_rows import COUNT_SHARE, sure_rows
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Sensitive
from dpw_tasks.statistics.margins import raw_margins
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from dpw_tasks.summary import Summary
from dpw_tasks.windows import Window
from testkit.real_tables import monitors

AFTER_COUNT = Fraction(1) - COUNT_SHARE


def _size(design, rows):
    noised = Grant(design.count_epsilon).laplace(Sensitive(rows.size, 1))
    return sure_rows([Window(None, round(noised.value), noise=noised.scale)], design.padding_chance)


def _resized(binning, rows, rng):
    resizing, histogram = Resizing.of(binning, rows.size, rng), binning.new_histogram()
    histogram.add(*kept(rows, RandomPartition(resizing.part_sizes, rng).assign(rows.size), binning), rng)
    resizing.pad(histogram, rng)
    return histogram


def _counted(design, current, reference, rng):
    if not design.hides_membership:
        return counted(design, current, reference, rng)
    ours, theirs = (
        _size(design, current),
        reference.size if design.reference == "public" else _size(design, reference),
    )
    histograms = (
        _resized(design.binning(ours, [theirs]), current, rng),
        _resized(design.binning(theirs, [ours]), reference, rng),
    )
    return histograms[0], release_reference(
        design, Summary(), histograms[1], Grant(AFTER_COUNT)
    ) if design.released else histograms[1]


def _chance(design, current, reference, rng):
    """Of `drift`, with the verdict's noise integrated out."""
    ours, theirs = _counted(design, current, reference, rng)
    epsilon = design.shares(min(ours.rows, theirs.rows)).verdict
    return chance_of_rejecting(raw_margins(design, ours, theirs, epsilon, rng))


def power(case, place, runs):
    """Found without the key and with it, and then the same for found and named.

    None if it cannot drift so far.
    """
    monitor, rng = monitors()[place], np.random.default_rng()
    if (weight := monitor.weight(case.multiple)) is None:
        return None
    designs = [replace(case.design(monitor), hides_membership=hidden) for hidden in (False, True)]

    def named(design, *tables):
        grant = Grant(AFTER_COUNT if design.hides_membership else 1)
        explanation = assess(design, *_counted(design, *tables, rng), grant).explanation
        changes = explanation.changes if explanation else []
        return any(monitor.truths[change.columns[0]].tolerances(weight) > 1 for change in changes)

    found = []
    for _ in range(runs):
        tables = [
            monitor.rows[monitor.draw(rows, mix, rng)]
            for rows, mix in zip(case.sizes, (weight, 0), strict=True)
        ]
        found.append(
            [
                *(_chance(design, *tables, rng) for design in designs),
                *(named(design, *tables) for design in designs),
            ]
        )
    return np.mean(found, axis=0)


def level(case, place, runs):
    """False alarms with the key: with every column at its tolerance, or at multiple 0, with no tolerances."""
    monitor, rng = monitors()[place], np.random.default_rng()
    design = replace(case.design(monitor), hides_membership=True)
    if not case.multiple:
        columns = {
            name: column.model_copy(update={"tolerance": None}) for name, column in design.columns.items()
        }
        design = replace(design, columns=columns)
    chances = []
    for _ in range(runs):
        current = (
            monitor.at_tolerance(case.rows, rng)
            if case.multiple
            else monitor.rows[monitor.draw(case.rows, 0, rng)]
        )
        chances.append(_chance(design, current, monitor.rows[monitor.draw(case.sizes[1], 0, rng)], rng))
    return np.mean(chances)
