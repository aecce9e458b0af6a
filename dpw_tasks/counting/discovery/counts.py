"""Counts of a column's cells.

A row that is removed lowers one count of each statistic here by at most 1, and one that is added raises one.
A changed row is both. So a single count has sensitivity 1, and several together have 2.
Test: test_one_row_moves_no_statistic_past_its_sensitivity.
"""

from collections.abc import Collection

import numpy as np

from dpw_tasks.counting.discovery.cells import Cells
from dpw_tasks.privacy.sensitive import SLACK, KeyedCounts, Sensitive


def forms(cells: Cells) -> Sensitive:
    """Numbers, dates, distinct texts, and texts that repeat another.

    An added text is either new, or a repeat. It changes nothing about the others.
    """
    distinct = len(cells.texts)
    return Sensitive(
        np.array([len(cells.numbers), cells.dates, distinct, sum(cells.texts.values()) - distinct]), 2
    )


def numbers_outside(cells: Cells, low: float, high: float) -> Sensitive:
    return Sensitive(int(((cells.numbers < low) | (cells.numbers > high)).sum()), 1)


def not_numbers(cells: Cells) -> Sensitive:
    return Sensitive(cells.dates + sum(cells.texts.values()), 1)


def unlisted(cells: Cells, listed: Collection[str]) -> Sensitive:
    others = sum(rows for text, rows in cells.texts.items() if text not in listed)
    return Sensitive(len(cells.numbers) + cells.dates + others, 1)


def distances(cells: Cells, centre: float, farthest: float) -> Sensitive:
    """Each number counts its distance from the centre, as a share of `farthest`, and at most 1."""
    return Sensitive(float(np.minimum(np.abs(cells.numbers - centre), farthest).sum() / farthest), SLACK)


def unlike_serials(cells: Cells) -> Sensitive:
    """Numbers that have a fraction, or repeat another. An added number is one of those, or is not."""
    whole = cells.numbers[cells.numbers == np.floor(cells.numbers)]
    return Sensitive(len(cells.numbers) - len(np.unique(whole)), 1)


def texts(cells: Cells) -> KeyedCounts:
    return KeyedCounts(cells.texts)
