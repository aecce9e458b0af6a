"""The rows that discovery reads: those of a few windows, or a uniform sample of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.counting.discovery.cells import Cells, Floats, Piece
from dpw_tasks.counting.resize import secret_generator
from dpw_tasks.counting.windows.units import pairs_of
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.discovered import Sought
from dpw_tasks.errors import sealed
from dpw_tasks.sources.parse.cells import column_of
from dpw_tasks.sources.parse.numbers import parse_numbers
from dpw_tasks.sources.source import Source


@dataclass(frozen=True, repr=False)
class Sample:
    """Ranges and categories are learnt from the first windows. The others only show which columns count."""

    cells: dict[str, Cells]
    as_numbers: dict[str, Cells]  # columns that are typed as text, and may still hold amounts
    by_row: dict[str, Floats]  # each row's number or NaN, in every window that was read
    windows: NDArray[np.integer]  # of each row
    learnt: NDArray[np.bool_]  # whether each row is in `cells`

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Sequence[Piece]],
        sought: Mapping[str, Sought],
        windows: NDArray[np.integer],
        last: int,
    ) -> "Sample":
        """`last` is the last window to learn from."""
        learnt, cells, as_numbers, by_row = windows <= last, {}, {}, {}
        for name, pieces in columns.items():
            masks = np.split(learnt, np.cumsum([len(piece.cells) for piece in pieces]))
            early = [p._replace(cells=p.cells.filter(mask)) for p, mask in zip(pieces, masks, strict=False)]
            cells[name] = Cells.of(early, sought[name].is_text)
            if sought[name].coded:
                continue
            if sought[name].is_text:
                as_numbers[name] = Cells.of(early)
            parsed = (parse_numbers(p.cells, p.decimal).values for p in pieces if len(p.cells))
            by_row[name] = np.concatenate([np.empty(0), *parsed])
        return cls(cells, as_numbers, by_row, windows, learnt)

    @property
    def rows(self) -> int:
        """How many rows discovery learns from. No value affects it, so only `hide_membership` hides it."""
        return int(self.learnt.sum())


class _Batch(NamedTuple):
    frame: pl.DataFrame
    source: Source
    windows: NDArray[np.integer]
    lots: Floats
    people: NDArray[np.uint64] | None


def _lowest_lots(batches: list[_Batch], most: int) -> list[_Batch]:
    """The `most` rows with the lowest lots, of which no two are one person's."""
    lots = np.concatenate([np.empty(0), *(batch.lots for batch in batches)])
    order = np.argsort(lots)
    if people := [batch.people for batch in batches if batch.people is not None]:
        order = order[np.sort(np.unique(np.concatenate(people)[order], return_index=True)[1])]
    kept = np.zeros(len(lots), bool)
    kept[order[:most]] = True
    masks = np.split(kept, np.cumsum([len(batch.lots) for batch in batches]))
    return [
        _Batch(frame.filter(mask), source, windows[mask], own[mask], None if who is None else who[mask])
        for (frame, source, windows, own, who), mask in zip(batches, masks, strict=False)
        if mask.any()
    ]


@sealed
def read_sample(
    windowed: WindowedTable, indexes: Sequence[int], last: int, sought: Mapping[str, Sought], most: int
) -> Sample:
    """At most `most` rows of these windows, and with `unit` at most one row of each person in them all.

    Each row draws a lot, and the lowest are kept. Give a neighbour's rows the same lots: then a row or person
    that is changed, added or removed changes, adds or removes at most one row of the sample.
    """
    rng, rows, held = secret_generator(), 0, list[_Batch]()
    for shard in windowed.shards:
        for frame, index in shard.cells(set(indexes)):
            windows, people = np.broadcast_to(index, frame.height), None
            if windowed.table.data.unit:
                named, people = pairs_of(frame, np.zeros(frame.height, np.int32), shard.source)
                frame, windows = frame[named], windows[named]
            held.append(_Batch(frame, shard.source, windows, rng.random(frame.height), people))
            if (rows := rows + frame.height) > 2 * most:
                rows, held = most, _lowest_lots(held, most)
    windowed.verify_unchanged()
    held = _lowest_lots(held, most)
    columns = {
        name: [Piece(column_of(b.frame, name), b.source.decimal, b.source.typed) for b in held]
        for name in sought
    }
    return Sample.of(columns, sought, np.concatenate([np.empty(0, int), *(b.windows for b in held)]), last)
