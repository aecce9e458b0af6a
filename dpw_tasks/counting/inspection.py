"""Exact counts of how cells were read. They are not private: only `dpw inspect` may show them."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from dpw_tasks.config import TestSettings
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import sealed
from dpw_tasks.sources.rows import INVALID, LONG_ROWS, MISSING, UNLISTED, Codes, Numbers, excess_failures


@dataclass(repr=False)
class CellCounts:
    """`read`, `missing`, `invalid` and `unlisted` add up to the rows. `clipped` is a part of `read`."""

    failures: list[int]  # for each of the column's rules
    read: int = 0
    missing: int = 0
    invalid: int = 0
    unlisted: int = 0
    clipped: int = 0


@dataclass(frozen=True, repr=False)
class Inspection:
    rows: int
    long_rows: int  # with more fields than the header has names
    columns: dict[str, CellCounts]
    broken_rules: list[tuple[str, int]]  # past their allowed share: by column, and place among its rules


def _add_numbers(counts: CellCounts, numbers: Numbers, low: float, high: float) -> None:
    absent = int(np.isnan(numbers.values).sum())
    invalid = 0 if numbers.invalid is None else int(numbers.invalid.sum())
    counts.read += len(numbers.values) - absent
    counts.missing += absent - invalid
    counts.invalid += invalid
    counts.clipped += int(((numbers.values < low) | (numbers.values > high)).sum())


def _add_codes(counts: CellCounts, codes: Codes, listed: int) -> None:
    counts.read += int((codes < listed).sum())
    counts.missing += int((codes == listed + MISSING).sum())
    counts.invalid += int((codes == listed + INVALID).sum())
    counts.unlisted += int((codes == listed + UNLISTED).sum())


@sealed
def inspect_rows(windowed: WindowedTable, wanted: Set[int], test: TestSettings) -> Inspection:
    columns, sizes = windowed.table.columns, [windowed.windows[index].rows for index in wanted]
    # A tail is clipped further out as the samples grow: here, as for two of the largest window.
    compared = 2 * max([1, *sizes])
    found = {name: CellCounts([0] * len(column.expect)) for name, column in columns.items()}
    failures: Counter[tuple[str, int]] = Counter()
    for shard in windowed.shards:
        for rows, _ in shard.batches(wanted):
            for name, cells in rows.columns.items():
                if isinstance(cells, Numbers):
                    _add_numbers(found[name], cells, *clip_range(columns[name], compared, test.alpha, test.p))
                else:
                    _add_codes(found[name], cells, len(columns[name].categories or ()))
            failures.update({rule: int(failed.sum()) for rule, failed in rows.failures.items()})
    windowed.verify_unchanged()
    broken = []
    for name, column in columns.items():
        for place, rule in enumerate(column.expect):
            found[name].failures[place] = failures[name, place]
            if round(excess_failures(failures, sum(sizes), name, place, rule.max_failures), 6) > 0:
                broken.append((name, place))
    return Inspection(sum(sizes), failures[LONG_ROWS], found, broken)
