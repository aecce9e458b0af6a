"""Fill histograms from the groups that a database counted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.counting.counter import Advance, HistogramRequest, rows_changed
from dpw_tasks.counting.grid import NEAREST, Grid, cell_count, grid_of
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.kernels import FRACTION_BITS
from dpw_tasks.counting.sql.columns import FOR_THE_PARSER, Grouping
from dpw_tasks.counting.sql.keys import Key, as_text, unpacked
from dpw_tasks.counting.sql.statement import Statement, keys_of
from dpw_tasks.counting.windows.database import DatabaseWindows
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources.rows import Numbers
from dpw_tasks.sources.table import Table

_BATCH_GROUPS = 100_000

Keys = Mapping[Key, pl.Series]
Integers = NDArray[np.int64]


@dataclass(frozen=True, repr=False)
class _Cells:
    """Each row of a group is in the group's `inner` cell, or with `chance`, in its `outer` one."""

    inner: Integers
    outer: Integers
    chance: NDArray[np.float64]


def _rounded(grid: Grid, numbers: Numbers, at_random: bool) -> tuple[NDArray, NDArray, NDArray]:
    fractions = (0, 2**FRACTION_BITS - 1) if at_random else (NEAREST, NEAREST)
    inner, outer = (grid.cells(numbers, np.full(len(numbers.values), f, np.uint32)) for f in fractions)
    chance, between = np.zeros(len(inner)), np.flatnonzero(inner != outer)
    start, end = grid.nodes[inner[between]], grid.nodes[outer[between]]
    with np.errstate(divide="ignore", invalid="ignore"):
        chance[between] = np.nan_to_num((numbers.values[between] - start) / (end - start)).clip(0, 1)
    return inner, outer, chance


class _Groups:
    """What one statement has sent so far. Every table of counts begins with the sample's number."""

    def __init__(self, table: Table, statement: Statement, requests: Sequence[HistogramRequest]) -> None:
        self._table, self._statement, self._requests = table, statement, requests
        self._binning, self._rng = requests[0].binning, requests[0].generator()
        self._rows = np.zeros((len(requests), len(statement.parts)), np.int64)
        self._counts = {
            names: np.zeros((len(requests), *(cell_count(table.columns[name]) for name in names)), np.int64)
            for names in (tuple(each.name for each in together) for together in statement.cells)
        }
        self._failures: dict[tuple[str, int], Integers] = {}
        self._subsamples: list[list[NDArray[np.uint16]]] = [[] for _ in requests]

    def add(self, batch: Sequence[Sequence[Any]]) -> None:
        statement = self._statement
        groups = pl.DataFrame(
            [(sample, part, as_text(keys), rows) for sample, part, keys, rows in batch if keys is not None],
            {"sample": pl.Int64, "part": pl.Int64, "keys": pl.String, "rows": pl.Int64},
            orient="row",
        )
        for (part,), own in groups.group_by("part"):
            samples, rows = own["sample"].to_numpy(), own["rows"].to_numpy()
            if part == len(statement.parts):
                self._add_subsample(unpacked(own["keys"], keys_of(statement.subsampled)), samples, rows)
                continue
            keys = unpacked(own["keys"], statement.parts[part])
            np.add.at(self._rows[:, part], samples, rows)
            for together in statement.cells:
                if keys_of(together) == statement.parts[part]:
                    self._add_cells(together, keys, samples, rows)
            for rules in statement.rules:
                if keys_of([rules]) == statement.parts[part]:
                    self._add_failures(rules, keys, samples, rows)

    def _cells(self, grouping: Grouping, keys: Keys) -> _Cells:
        column, size = self._table.columns[grouping.name], len(keys[grouping.keys[0]])
        given = keys[grouping.cell].cast(pl.Int64).to_numpy() if grouping.cell else [FOR_THE_PARSER] * size
        cells = _Cells(np.array(given), np.array(given), np.zeros(size))
        if len(left := np.flatnonzero(cells.inner == FOR_THE_PARSER)):
            own = {key: keys[key].gather(left) for key in grouping.keys}
            read = grouping.parse(own, self._table).columns[grouping.name]
            at_random = grouping.name in self._binning.rounded_at_random
            found = (
                _rounded(grid_of(column), read, at_random) if isinstance(read, Numbers) else (read, read, 0)
            )
            cells.inner[left], cells.outer[left], cells.chance[left] = found
        if not 0 <= cells.inner.min() <= cells.inner.max() < cell_count(column):
            raise rows_changed()
        return cells

    def _add_cells(self, together: Sequence[Grouping], keys: Keys, samples: Integers, rows: Integers) -> None:
        """Only the first column can be a number: a second one makes the segments."""
        first, *others = (self._cells(grouping, keys) for grouping in together)
        counts, segments = (
            self._counts[tuple(each.name for each in together)],
            [each.inner for each in others],
        )
        outer = self._rng.binomial(rows, first.chance)
        np.add.at(counts, (samples, first.inner, *segments), rows - outer)
        np.add.at(counts, (samples, first.outer, *segments), outer)

    def _add_failures(self, rules: Grouping, keys: Keys, samples: Integers, rows: Integers) -> None:
        for rule, failed in rules.parse(keys, self._table).failures.items():
            counts = self._failures.setdefault(rule, np.zeros(len(self._requests), np.int64))
            np.add.at(counts, samples, rows * failed)

    def _add_subsample(self, keys: Keys, samples: Integers, rows: Integers) -> None:
        cells = np.array([self._cells(each, keys).inner for each in self._statement.subsampled], np.uint16)
        for sample in np.unique(samples):
            own = samples == sample
            self._subsamples[sample].append(cells[:, own].repeat(rows[own], axis=1))

    def _by_cell(self, sample: int, *names: str) -> Integers:
        """From the first part that has these columns."""
        together = next(together for together in self._counts if set(names) <= set(together))
        counts = np.moveaxis(self._counts[together][sample], together.index(names[0]), 0)
        return counts if len(names) == len(together) else counts.sum(axis=1)

    def histogram(self, sample: int) -> Histogram:
        request = self._requests[sample]
        binning, histogram = request.binning, request.binning.new_histogram()
        if (self._rows[sample] != request.part_sizes[: len(binning.slices)].sum()).any():
            raise rows_changed()
        for name, counts in histogram.counts.items():
            counts[-1] = self._by_cell(sample, name)
        for (name, by), counts in histogram.segments.items():
            by_cell, listed = self._by_cell(sample, name, by).T, len(counts) - 1
            counts[:listed], counts[listed] = by_cell[:listed], by_cell[listed:].sum(axis=0)
        histogram.failures = {rule: int(counts[sample]) for rule, counts in self._failures.items()}
        if binning.subsampled:
            histogram.subsample.append(subsample := self._subsample(sample))
        for name, cells in zip(binning.subsampled, subsample if binning.subsampled else (), strict=True):
            totals = self._by_cell(sample, name)
            first = np.bincount(cells, minlength=len(totals))
            if (first > totals).any():
                raise rows_changed()
            histogram.counts[name][-1] = totals - first
            histogram.counts[name][0] = first
        return histogram

    def _subsample(self, sample: int) -> NDArray[np.uint16]:
        """A uniform choice among rows that were drawn uniformly is a uniform choice among all."""
        none = np.empty((len(self._binning.subsampled), 0), np.uint16)
        drawn, wanted = np.hstack([none, *self._subsamples[sample]]), self._requests[sample].part_sizes[0]
        if drawn.shape[1] < wanted:
            raise InputError("The database drew too few rows for a random subsample. Run again.")
        return drawn.take(self._rng.choice(drawn.shape[1], wanted, replace=False), axis=1)


def _rounds(requests: Sequence[HistogramRequest]) -> Iterator[list[int]]:
    """The requests that one statement can serve: those that are binned alike and share no window."""

    def form(request: HistogramRequest) -> tuple:
        return request.binning.subsampled, request.binning.rounded_at_random, request.binning.segmented

    waiting = list(range(len(requests)))
    while waiting:
        served, taken, later = list[int](), set[int](), []
        for position in waiting:
            request = requests[position]
            if taken.isdisjoint(request.windows) and form(request) == form(requests[waiting[0]]):
                served.append(position)
                taken.update(request.windows)
            else:
                later.append(position)
        yield served
        waiting = later


@dataclass(frozen=True, repr=False)
class SqlCounter:
    """Claim. Whatever the table does meanwhile, a histogram counts a row at most once in each column.

    All of a histogram comes from one statement, which reads the user's query once. There a row has one
    sample, and one group in each part. A histogram is refused unless every part has exactly its rows.
    Test: test_one_row_or_person_moves_the_counts_no_further_than_the_proofs_allow.
    """

    database: DatabaseWindows

    @sealed
    def count(
        self, windowed: WindowedTable, requests: Sequence[HistogramRequest], advance: Advance
    ) -> list[Histogram]:
        histograms: dict[int, Histogram] = {}
        for positions in _rounds(requests):
            served = [requests[position] for position in positions]
            statement = Statement(windowed.table, self.database, served)
            groups = _Groups(windowed.table, statement, served)
            with closing(self.database.source.results(statement.written(), _BATCH_GROUPS)) as batches:
                for batch in batches:
                    groups.add(batch)
            histograms |= {position: groups.histogram(sample) for sample, position in enumerate(positions)}
        advance(sum(windowed.exact_rows[window] for window in {w for r in requests for w in r.windows}))
        return [histograms[position] for position in range(len(requests))]
