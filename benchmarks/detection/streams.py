"""Streams of small windows of real tables, with `test.cumulative`, in the engine's blocks: 28 windows of 200
rows.
"""

import numpy as np

from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.measure.assess import assess_pool
from dpw_tasks.privacy.grant import Grant
from testkit.real_tables import monitors
from testkit.running import monitor_design

ROWS, BLOCK = 200, 28


def _counted(design, rows, rng):
    return count_rows(design.binning(rows.size), rows, rng)


def named_within_30(place, streams):
    """At twice the tolerance. Single windows' own alarms are left out, which only lowers the figure."""
    monitor, rng, named = monitors()[place], np.random.default_rng(), 0
    design = monitor_design(monitor.declared, reference="public", alpha=0.01, cumulative=True)
    weight, reserve = monitor.weight(2), design.shares(ROWS).held_back
    for _ in range(streams):
        reference = _counted(design, monitor.rows[monitor.draw(10_000, 0, rng)], rng)
        blocks = (
            _counted(design, monitor.rows[monitor.draw(BLOCK * ROWS, weight, rng)], rng)
            for _ in range(30 // BLOCK)
        )
        looks = (assess_pool(design, block, reference, Grant(reserve)).explanation for block in blocks)
        named += any(
            monitor.truths[c.columns[0]].tolerances(weight) > 1
            for look in looks
            if look
            for c in look.changes
        )
    return named / streams
