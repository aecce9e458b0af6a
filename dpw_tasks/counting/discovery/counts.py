"""Counts of a column's cells.

A row that is removed lowers one count of each statistic here by at most 1, and one that is added raises one.
A changed row is both. So a single count has sensitivity 1, and several together have 2.
Test: test_one_row_moves_no_statistic_past_its_sensitivity.
"""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.counting.discovery.cells import Cells, Floats
from dpw_tasks.privacy.sensitive import SLACK, KeyedCounts, Scores, Sensitive


def rows(count: int) -> Sensitive:
    return Sensitive(count, 1)


def forms(cells: Cells) -> Sensitive:
    """Numbers, dates, broken cells, distinct texts, and texts that repeat another.

    An added text is either new, or a repeat. It changes nothing about the others.
    """
    distinct = len(cells.texts)
    return Sensitive(
        np.array(
            [len(cells.numbers), cells.dates, cells.broken, distinct, sum(cells.texts.values()) - distinct]
        ),
        2,
    )


def numbers_other_than(cells: Cells, value: float) -> Sensitive:
    return Sensitive(int((cells.numbers != value).sum()), 1)


def not_numbers(cells: Cells) -> Sensitive:
    return Sensitive(cells.dates + sum(cells.texts.values()), 1)


def unlisted(cells: Cells, listed: Collection[str]) -> Sensitive:
    others = sum(rows for text, rows in (cells.texts | cells.marks).items() if text not in listed)
    return Sensitive(len(cells.numbers) + cells.dates + others, 1)


def texts(cells: Cells) -> KeyedCounts:
    return KeyedCounts(cells.texts | cells.marks)


def unlike_a_counter(by_row: Floats, windows: NDArray[np.integer]) -> Sensitive:
    """Near 0 for whole numbers that never repeat, or that never come back in another of three windows.

    Claim: sensitivity 1, as the least or the greatest of such statistics has. An added row adds 0 or 1 to
    `repeats`, and to `recurring`: it has a fraction, or else it joins its value's commonest window or not.
    It adds 1 or -1/2 to the excess of the largest window, so a changed row moves that by 3/2, the divisor.
    """
    present = ~np.isnan(by_row)
    whole = present & (by_row == np.floor(by_row))
    pairs = pl.DataFrame({"value": by_row[whole] + 0.0, "window": windows[whole]})
    commonest = pairs.group_by("value", "window").len().group_by("value").agg(pl.col("len").max())["len"]
    total = int(present.sum())
    repeats, recurring = total - len(commonest), total - int(commonest.sum())
    # Where one or two windows hold the values, a fault in one would look like a counter.
    largest = np.bincount(windows[present]).max(initial=0)
    return Sensitive(float(min(repeats, max(recurring, (largest - (total - largest) / 2) / 1.5))), SLACK)


def relations(by_row: Sequence[Floats], centres: Sequence[float], above: Sequence[float]) -> Scores:
    """For each pair of columns, in the order of `triu_indices`: the covariance of their sides, in rows.

    `above` is each column's released share above its centre.

    Claim: a row adds (a - p)(b - q), where a and b are 0 or 1, or adds nothing. Any two such terms differ by
    at most the largest of p, 1 - p, q and 1 - q.
    """
    shares = np.clip(above, 0, 1)
    each = zip(by_row, centres, shares, strict=True)
    sides = np.array([np.where(np.isnan(values), 0, (values > centre) - p) for values, centre, p in each])
    return Scores(
        np.abs(sides @ sides.T)[np.triu_indices(len(sides), 1)], SLACK * max(*shares, *(1 - shares))
    )
