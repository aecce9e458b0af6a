"""A table's windows and their sizes, from its window and unit columns alone.

`windows` and `notes` are public. With `hide_membership` they follow from the config and the clock, and the
sizes stay in `exact_rows` and `shards`, which only counting and the release of a noised count may read.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config.data import Unit
from dpw_tasks.counting.windows import units
from dpw_tasks.counting.windows.declared import SilentScan, declared_keys
from dpw_tasks.counting.windows.placement import NOWHERE, Placement, windowing_for
from dpw_tasks.counting.windows.scan import BatchCount, WindowScan
from dpw_tasks.counting.windows.shards import CHANGED, BatchPlace, Shard, bundled, joined, span_of
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.noised_rows import sure_rows
from dpw_tasks.sources.bundles import alike_runs
from dpw_tasks.sources.parse.distinct import value_counts
from dpw_tasks.sources.source import side_by_side
from dpw_tasks.sources.table import Table
from dpw_tasks.windows import Window

if TYPE_CHECKING:
    from dpw_tasks.counting.windows.database import DatabaseWindows, People

SHARD_ROWS = 2_000_000


@dataclass(frozen=True, repr=False, eq=False)
class WindowedTable:
    table: Table
    placement: Placement
    windows: tuple[Window, ...]  # those that have rows, or all that are declared, in order
    shards: tuple[Shard, ...]
    notes: tuple[str, ...]  # for the operator: rows that were left out
    unreadable: dict[int, str]  # the windows with a file that lacks a column, and the words that say so
    exact_rows: tuple[int, ...]
    padding_chance: float = 0.0  # that a sample is given more rows than its windows hold
    unplaced_rows: int = 0  # in no window, or of no person; always 0 with `hide_membership`
    # Whether a database is to count, and how it finds the windows. If only the parser can read some window's
    # or person's cell, there is no `database`. Rows are then read, and binned as the database would have
    # binned them, so that one cell cannot change how the others are counted.
    in_database: bool = False
    database: "DatabaseWindows | None" = None

    @property
    def hides_membership(self) -> bool:
        return self.table.data.hide_membership

    def sample_rows(self, indexes: Iterable[int]) -> int | None:
        """How many rows of these windows a test reads. None if one has yet to be counted."""
        return sure_rows([self.windows[index] for index in indexes], self.padding_chance)

    def with_counts(self, counts: Mapping[int, tuple[int, float]], padding_chance: float) -> "WindowedTable":
        """`counts` holds some windows' rows, each with the scale of its noise."""
        windows = list(self.windows)
        for index, (rows, noise) in counts.items():
            windows[index] = replace(windows[index], rows=rows, noise=noise)
        return replace(self, windows=tuple(windows), padding_chance=padding_chance)

    def with_public(self, indexes: Iterable[int]) -> "WindowedTable":
        """For windows that the config declares public, whose sizes are then no secret."""
        return self.with_counts({i: (self.exact_rows[i], 0.0) for i in indexes}, self.padding_chance)

    def require_readable(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            if index in self.unreadable:
                label = self.windows[index].label
                raise InputError(f"The window {label} cannot be read. {self.unreadable[index]}")

    def sharing_rows_with(self, other: Table) -> tuple[int, ...]:
        """The windows that have rows in a file of the other table, by whatever name it is reached."""
        theirs = set().union(*(source.identities for source in other.sources))
        shared = (shard for shard in self.shards if shard.source.identities & theirs)
        return tuple(sorted({window for shard in shared for window in shard.sizes}))

    def index(self, label: str | None) -> int:
        windowing = self.placement.windowing
        if windowing is None:
            if label is None:
                return 0
            raise InputError(f"There is no window {label}: this monitor has no data.window.")
        index = self.placement.index_of(windowing.key_of(label or ""))
        if index == NOWHERE:
            labels = [str(window.label) for window in self.windows]
            shown = labels if len(labels) <= 12 else [*labels[:6], "...", *labels[-6:]]
            known = f"The windows are {', '.join(shown)}." if labels else "There are no windows yet."
            raise InputError(f"There is no window {label} in {self.table.where}. {known}")
        return index

    def between(self, first: str, last: str) -> tuple[int, ...]:
        """The indexes of the windows from `first` to `last`, both included."""
        indexes = tuple(range(self.index(first), self.index(last) + 1))
        if not indexes:
            raise InputError(f"The window {first} comes after {last}: swap reference.from and reference.to.")
        return indexes

    def verify_unchanged(self) -> None:
        """Raise InputError if a file was written since it was opened. A query is checked as it is read."""
        for file in self.table.files:
            file.verify_unchanged()


def _groups(batch_counts: list[BatchCount]) -> Iterator[list[BatchCount]]:
    group: list[BatchCount] = []
    rows = 0
    for batch_count in batch_counts:
        if rows >= SHARD_ROWS and batch_count.span:
            yield group
            group, rows = [], 0
        group.append(batch_count)
        rows += batch_count.rows
    if group:
        yield group


def _shards(
    table: Table, batch_counts: list[list[BatchCount]], placement: Placement, windows: tuple[Window, ...]
) -> Iterator[Shard]:
    for source, own in zip(table.sources, batch_counts, strict=True):
        for group in _groups(own):
            sizes: Counter[int] = Counter()
            batch_places = []
            for batch_count in group:
                indexes = [placement.index_of(key) for key in batch_count.counts]
                for index, rows in zip(indexes, batch_count.counts.values(), strict=True):
                    sizes[index] += rows
                batch_places.append(
                    BatchPlace(batch_count.span, batch_count.rows, np.array(list(set(indexes)), np.int32))
                )
            del sizes[NOWHERE]
            # Only a live source needs the windows' edges, and a shard is sent to workers.
            edges = windows if source.live else ()
            yield Shard(source, table.columns, placement, edges, tuple(batch_places), dict(sizes))


def _totals(shards: list[Shard], windows: int) -> NDArray[np.int64]:
    totals = np.zeros(windows, np.int64)
    for shard in shards:
        totals[list(shard.sizes)] += np.fromiter(shard.sizes.values(), np.int64)
    return totals


def _pairs_in(shard: Shard) -> Iterator[units.Found]:
    source, data, row = shard.source, shard.source.request.data, 0
    only = shard.only_window(shard.batch_places)
    names = [part.column for part in (data.window if only is None else None, data.unit) if part]
    for batch in source.read(names, span_of(shard.batch_places)):
        rows, pairs = units.pairs_of(batch.cells, shard.windows_of(batch.cells, only), source)
        yield rows + row, pairs
        row += batch.cells.height
    if row != shard.rows and not source.live:
        raise InputError(CHANGED)


def _pairs_in_all(shards: list[Shard], starts: NDArray[np.int64]) -> Iterator[units.Found]:
    """The rows of each shard are numbered from its start."""
    done = 0
    for run in bundled(shards):
        ends = np.cumsum([shard.rows for shard in run])
        shifts = starts[done : done + len(run)] - np.append(0, ends[:-1])
        for rows, pairs in _pairs_in(joined(run)):
            yield rows + shifts[np.searchsorted(ends[:-1], rows, "right") if len(run) > 1 else 0], pairs
        done += len(run)


def _one_row_each(shards: list[Shard], unit: Unit) -> tuple[list[Shard], NDArray[np.int64], int]:
    """The shards with their kept rows; each window's people, kept or not; and how many rows name a person."""
    windows, live, named = len(shards[0].placement.keys), shards[0].source.live, 0
    # Each shard's rows start at a multiple of 8, so that its bits are whole bytes.
    starts = np.cumsum([0, *(-(-shard.rows // 8) * 8 for shard in shards)])
    found = _pairs_in_all(shards, starts)
    totals: Counter[int] = Counter()  # of kept rows, by shard * windows + window
    seen = np.zeros(windows, np.int64)
    bits, kept = np.zeros(starts[-1] // 8, np.uint8), []
    for choice in units.choose(found, int(starts[-1]), windows, unit.max_windows):
        seen, named = seen + choice.seen, named + len(choice.considered)
        in_each = np.diff(np.searchsorted(choice.rows, starts[1:-1]), prepend=0, append=len(choice.rows))
        places = np.repeat(np.arange(len(shards)) * windows, in_each) + units.window_of(choice.pairs)
        totals.update(dict(zip(*value_counts(pl.Series(places)), strict=True)))
        if live:
            kept.append((choice.pairs, choice.rows_of_pairs()))
        elif len(choice.rows) and choice.rows[-1] >= starts[-1]:
            raise InputError(CHANGED)
        else:
            units.mark_rows(bits, choice.rows)
    sizes: list[dict[int, int]] = [{} for _ in shards]
    for place, rows in totals.items():
        sizes[place // windows][place % windows] = rows
    if live:
        return [replace(shards[0], sizes=sizes[0], kept_pairs=units.KeptPairs.of(kept))], seen, named
    each = zip(shards, sizes, np.split(bits, starts[1:-1] // 8), strict=True)
    return [replace(shard, sizes=own, kept_rows=flags) for shard, own, flags in each], seen, named


def _as_chosen(shard: Shard, people: "People", unit: Unit) -> Shard:
    """With the sizes that a database found."""
    sizes = {window: rows for window, rows in enumerate(people.kept.tolist()) if rows}
    return replace(shard, sizes=sizes, readable=cache(lambda: _one_row_each([shard], unit)[0][0]))


def _without_a_person(table: Table, rows: int, others: int) -> str:
    assert table.data.unit
    column = table.data.unit.column
    note = f"Rows left out, since their {column} is missing: {rows:,}."
    if not any(file.format == "csv" for file in table.files):
        return note
    note += (
        f" In a row with more or fewer fields than the header, {column} counts as missing, since another "
        "cell may have slipped into its place."
    )
    if not others:
        raise InputError(f"No row names a person. {note} Name every column, or put {column} first.")
    return note


def _scan_for(table: Table, now: datetime) -> WindowScan:
    windowing = windowing_for(table.data.window) if table.data.window else None
    if not table.data.hide_membership:
        return WindowScan(windowing)
    if absent := [why for source in table.sources for why in source.absent.values()]:
        raise InputError(
            f"{absent[0]}\nWith hide_membership, dpw cannot say which windows that file has rows in. "
            "Leave it out of data.path."
        )
    return SilentScan(windowing, declared=declared_keys(windowing, now) if windowing else (0,))


def _first_pass(
    table: Table, scan: WindowScan, in_database: bool
) -> tuple[list[list[BatchCount]], "DatabaseWindows | None"]:
    if in_database:
        from dpw_tasks.counting.windows.database import scan_database

        if scanned := scan_database(table.sources[0], scan):
            return [scanned[0]], scanned[1]
    parts = list(alike_runs(table.sources, lambda source: source))
    return list(chain.from_iterable(side_by_side(scan.count_batches, parts))), None


@sealed
def split_into_windows(table: Table, now: datetime | None = None, in_database: bool = False) -> WindowedTable:
    """`now` decides which windows of time are complete. `sql.support` decides `in_database`."""
    data, moment = table.data, now or datetime.now(UTC)
    scan = _scan_for(table, moment)
    batch_counts, database = _first_pass(table, scan, in_database)
    placement = Placement(scan.windowing, scan.keys())
    notes = [*table.notes, *scan.notes(chain.from_iterable(batch_counts))]
    windows = tuple(
        scan.windowing.window(key, 0, moment) if scan.windowing else Window(None, 0) for key in placement.keys
    )
    shards = list(_shards(table, batch_counts, placement, windows))
    unreadable = {
        index: "\n".join(shard.source.absent.values())
        for shard in shards
        if shard.source.absent
        for index in shard.sizes
    }
    earlier = left_out = np.zeros(len(placement.keys), np.int64)
    loaded = _totals(shards, len(placement.keys)).tolist()
    placed = named = sum(loaded)
    if data.unit and placed:
        if people := database and database.people():
            shards, seen, named = (
                [_as_chosen(shards[0], people, data.unit)],
                people.seen,
                int(people.rows.sum()),
            )
        else:
            (shards, seen, named), database = _one_row_each(shards, data.unit), None
        if named < placed and not data.hide_membership:
            notes.append(_without_a_person(table, placed - named, named))
        if data.unit.max_windows:
            earlier, left_out = np.cumsum(seen) - seen, seen - _totals(shards, len(seen))
    sizes = tuple(_totals(shards, len(placement.keys)).tolist())
    if data.hide_membership:
        windows = tuple(replace(window, noise=math.inf) for window in windows)
    else:
        alone = (
            window.twin > 0 and placement.index_of(key + window.twin) == NOWHERE
            for key, window in zip(placement.keys, windows, strict=True)
        )
        facts = zip(windows, sizes, earlier.tolist(), left_out.tolist(), alone, strict=True)
        windows = tuple(
            replace(window, rows=rows, earlier=before, left_out=dropped, holds_twin=holds_twin)
            for window, rows, before, dropped, holds_twin in facts
        )
        if data.unit:
            windows = tuple(replace(w, loaded_rows=rows) for w, rows in zip(windows, loaded, strict=True))
    windowed = WindowedTable(table, placement, windows, tuple(shards), tuple(notes), unreadable, sizes)
    windowed = replace(windowed, in_database=in_database, database=database)
    if not data.hide_membership:
        rows = sum(batch_count.rows for batch_count in chain.from_iterable(batch_counts))
        windowed = replace(windowed, unplaced_rows=rows - named)
    windowed.verify_unchanged()
    return windowed
