"""A table's windows and their sizes, from its window and unit columns alone. All of it is public."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.errors import InputError, sealed
from dpw_tasks.read import units
from dpw_tasks.read.placement import NOWHERE, Placement
from dpw_tasks.read.shards import CHANGED, Shard, Stretch
from dpw_tasks.read.sql import Query
from dpw_tasks.read.survey import Sighting, Survey
from dpw_tasks.read.table import Table
from dpw_tasks.read.windowing import windowing_for
from dpw_tasks.windows import Window

SHARD_ROWS = 2_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Census:
    table: Table
    placement: Placement
    windows: tuple[Window, ...]  # those that have rows, in natural order
    shards: tuple[Shard, ...]
    counts: NDArray[np.int64]  # by shard and window
    notes: tuple[str, ...]  # for the operator: rows that were left out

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
            known = f"The windows are {', '.join(shown)}." if labels else "No row lies in any window."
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


def _groups(sightings: list[Sighting]) -> Iterator[list[Sighting]]:
    group: list[Sighting] = []
    rows = 0
    for sighting in sightings:
        if rows >= SHARD_ROWS and sighting.span:
            yield group
            group, rows = [], 0
        group.append(sighting)
        rows += sighting.rows
    if group:
        yield group


def _shards(table: Table, survey: Survey, placement: Placement) -> Iterator[Shard]:
    for source, sightings in survey.sightings:
        for group in _groups(sightings):
            counts, stretches = np.zeros(len(placement.keys) + 1, np.int64), []
            for sighting in group:
                indexes = np.array([placement.index_of(key) for key in sighting.counts], np.int32)
                np.add.at(counts, indexes, list(sighting.counts.values()))
                stretches.append(Stretch(sighting.span, sighting.rows, indexes))
            yield Shard(source, table.columns, placement, (), tuple(stretches), counts[:-1])


def _one_row_each(
    table: Table, shards: list[Shard], placement: Placement
) -> tuple[list[Shard], NDArray[np.int64], int]:
    """The shards with their kept rows; each window's people, kept or not; and how many rows name a person."""
    data, windows = table.data, len(placement.keys)
    assert data.unit
    unit, names = data.unit, [part.column for part in (data.window, data.unit) if part]
    # Each shard's rows start at a multiple of 8, so that its bits are whole bytes.
    sizes = [sum(stretch.rows for stretch in shard.stretches) for shard in shards]
    starts = np.cumsum([0, *(-(-size // 8) * 8 for size in sizes)])
    live, named = isinstance(shards[0].source, Query), 0

    def scan() -> Iterator[tuple[NDArray[np.int64], units.Pairs]]:
        nonlocal named
        named = 0
        for shard, start, size in zip(shards, starts, sizes, strict=False):
            first, last, row = shard.stretches[0].span, shard.stretches[-1].span, 0
            for batch in shard.source.read(names, first and last and (first[0], last[1])):
                indexes = placement.indexes(batch.cells, shard.source.decimal)
                rows, pairs = units.pairs_of(batch.cells, indexes, data)
                yield start + row + rows, pairs
                row, named = row + batch.cells.height, named + len(rows)
            if row != size and not live:
                raise InputError(CHANGED)

    counts, seen = np.zeros((len(shards), windows), np.int64), np.zeros(windows, np.int64)
    bits, kept = np.zeros(starts[-1] // 8, np.uint8), [np.empty(0, np.uint64)]
    for choice in units.choose(scan, sum(sizes), windows, unit.max_windows):
        seen += choice.seen
        owners = np.searchsorted(starts[1:-1], choice.rows, side="right")
        np.add.at(counts.reshape(-1), owners * windows + units.window_of(choice.pairs), 1)
        if live:
            kept.append(choice.pairs)
        else:
            np.add.at(bits, choice.rows >> 3, np.uint8(1) << (choice.rows & 7).astype(np.uint8))
    if live:
        return [replace(shards[0], counts=counts[0], kept_pairs=np.sort(np.concatenate(kept)))], seen, named
    own_bits = np.split(bits, starts[1:-1] // 8)
    return (
        [replace(s, counts=c, kept_rows=b) for s, c, b in zip(shards, counts, own_bits, strict=True)],
        seen,
        named,
    )


@sealed
def take_census(table: Table, now: datetime | None = None) -> Census:
    """`now` decides which windows of time are complete."""
    data = table.data
    survey = Survey(windowing_for(data.window) if data.window else None)
    for source in table.sources:
        survey.add(source)
    notes, placement = survey.notes(), Placement(survey.windowing, survey.keys())
    shards = list(_shards(table, survey, placement))
    earlier = np.zeros(len(placement.keys), np.int64)
    if data.unit and (placed := sum(int(shard.counts.sum()) for shard in shards)):
        shards, seen, named = _one_row_each(table, shards, placement)
        if named < placed:
            notes.append(f"Rows left out, since their {data.unit.column} is missing: {placed - named:,}.")
        if data.unit.max_windows:
            earlier = np.cumsum(seen) - seen
    counts = np.array([shard.counts for shard in shards], np.int64).reshape(len(shards), len(placement.keys))
    sizes, moment = counts.sum(axis=0).tolist(), now or datetime.now(UTC)
    windows = tuple(
        replace(survey.windowing.window(key, rows, moment), earlier=before)
        if survey.windowing
        else Window(None, rows)
        for key, rows, before in zip(placement.keys, sizes, earlier.tolist(), strict=True)
    )
    # Only a query needs the windows' edges, and a shard is sent to workers.
    shards = [
        replace(shard, windows=windows) if isinstance(shard.source, Query) else shard for shard in shards
    ]
    census = Census(table, placement, windows, tuple(shards), counts, tuple(notes))
    census.verify_unchanged()
    return census
