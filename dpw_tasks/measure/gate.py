"""The quality gate: are too many cells unreadable, or do too many rows fail a rule?"""

import math
from dataclasses import dataclass

import numpy as np

from dpw_tasks.analysis.finding import Finding
from dpw_tasks.config.model import MODEL
from dpw_tasks.counting.grid import INVALID_CELL
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.measure.naming import name_high
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive, laplace_scale
from dpw_tasks.results import Status
from dpw_tasks.sources.rows import LONG_ROWS, UNLISTED, excess_failures
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.model_cells import model_faults

FALSE_ALARM_RATE = 1e-6  # when every count is at its limit; below it, far less
_WRONG_NAME_RATE = 1e-3
_MOST_LONG_ROWS = 0.25


@dataclass(frozen=True, repr=False)
class Check:
    column: str | None
    failure: str  # in words, from the config alone
    excess: float  # rows past the limit, which is a share of the public row count: sensitivity 1


def checks(design: Design, current: Histogram, reference: Histogram | None) -> list[Check]:
    """A reference that does not parse would make any verdict wrong, so its cells are checked too."""
    found = []
    samples = [(histogram.totals(), histogram.rows) for histogram in (current, reference) if histogram]
    where = " in the window or in its reference" if reference else ""
    for name, column in design.columns.items():
        unread = [INVALID_CELL, len(column.categories) + UNLISTED] if column.categories else [INVALID_CELL]
        excess = max(totals[name][unread].sum() - column.max_invalid * rows for totals, rows in samples)
        fault = "are not among its categories" if column.names_categories else "cannot be read"
        fault += "" if column.categories else " as numbers"
        advice = " List more, or raise its max_invalid." if column.names_categories else ""
        found.append(
            Check(
                name, f"{name}: over {100 * column.max_invalid:g}% of cells {fault}{where}.{advice}", excess
            )
        )
        for place, rule in enumerate(column.expect):
            if rule.severity == "critical":
                excess = excess_failures(current.failures, current.rows, name, place, rule.max_failures)
                found.append(Check(name, f"{name}: {rule.failure}.", excess))
    if design.model:
        counts = [(totals[MODEL], rows) for totals, rows in samples]
        found += [Check(*each) for each in model_faults(design.model, counts, where)]
    if texts := [
        histogram for histogram in (current, reference) if histogram and LONG_ROWS in histogram.failures
    ]:
        excess = max(histogram.failures[LONG_ROWS] - _MOST_LONG_ROWS * histogram.rows for histogram in texts)
        failure = (
            f"Over {_MOST_LONG_ROWS:.0%} of rows{where} have more fields than the header has names, so cells "
            "may be in the wrong columns. Name every column, and quote cells that hold the separator."
        )
        found.append(Check(None, failure, excess))
    return found


def fails(found: list[Check], grant: Grant) -> bool:
    """The largest excess has sensitivity 1, as each has."""
    threshold = laplace_scale(SLACK, grant.left) * math.log(1 / (2 * FALSE_ALARM_RATE))
    return grant.laplace(Sensitive(max(check.excess for check in found), SLACK)).value > threshold


def name_failures(found: list[Check], grant: Grant) -> Finding:
    named = name_high(np.array([check.excess for check in found]), grant, _WRONG_NAME_RATE)
    failed = [found[place] for place in named]
    return Finding(
        status=Status.INVALID,
        invalid_columns=list(dict.fromkeys(check.column for check in failed if check.column)),
        failed_checks=[check.failure for check in failed] or ["A check failed, and the noise hides which."],
    )
