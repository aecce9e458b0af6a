"""What a plan may know of the real table: row counts and a reference, where they are public or released."""

import math
from dataclasses import replace
from statistics import median_low

from dpw_tasks.analysis.history import Baselines
from dpw_tasks.counting.passes import Sample, count_sample
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.errors import InputError
from dpw_tasks.noised_rows import error_bound, seems_empty
from dpw_tasks.plan.assumed import Assumed
from dpw_tasks.statistics.comparison import Counted, compare
from dpw_tasks.statistics.design import Design
from dpw_tasks.windows import Window

ASSUMED_ROWS = 1_000


def typical_rows(inputs: Inputs) -> tuple[int | None, int | None]:
    """The median window, and its reference. With `hide_membership`, None until a run has counted one."""
    windows = inputs.windowed.windows
    candidates = [index for index in inputs.auditable() if index not in inputs.series.strays]
    candidates = candidates or [index for index, window in enumerate(windows) if window.complete]
    if not candidates:
        raise InputError("There is no complete window to count rows in. Say how many to expect, with --rows.")
    if inputs.windowed.hides_membership:
        candidates = [
            index for index in candidates if windows[index].counted and not seems_empty(windows[index])
        ]
    rows, index = (
        median_low((windows[index].rows, index) for index in candidates) if candidates else (None, 0)
    )
    return rows, inputs.reference.rows_for(index) or None


def unread_rows(design: Design) -> int:
    """About how many of a window's rows a test leaves out, to allow for the error of a noised count."""
    window = Window(None, 0, noise=design.hides_membership / float(design.count_epsilon))
    return math.ceil(error_bound([window], design.padding_chance))


def known_reference(inputs: Inputs) -> Counted:
    """The reference, if looking at it costs nothing."""
    design, reference = inputs.design, inputs.reference
    if design.reference != "public" or not (reference.table and reference.rows_for(0)):
        return reference.summary
    sample = Sample(reference.table, reference.windows_for(0))
    # Rounding at random would make a plan differ from run to run.
    binning = replace(design, test=design.test.model_copy(update={"method": "omnibus"})).binning(sample.rows)
    return count_sample(sample, replace(binning, rounded_at_random=frozenset()), dask=inputs.monitor.dask)


def known_shapes(design: Design, reference: Counted) -> dict[str, Assumed]:
    """Each column's distribution in a reference that is known."""
    if reference is None or design.test.method != "omnibus":
        return {}
    if isinstance(reference, Baselines):
        return {name: Assumed.usual(own) for (name, by), own in reference.parts.items() if by is None}
    no_rows = design.binning(1).new_histogram()
    comparisons = {name: compare(design, name, no_rows, reference) for name in design.columns}
    return {
        name: Assumed.like(each.column, each.known_reference, each.nodes)
        for name, each in comparisons.items()
        if each.known_reference
    }
