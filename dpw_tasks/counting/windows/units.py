"""With `unit`: keep one row for each person and window, looking only at the unit and window columns.

Claim. Which of a person's rows is kept depends on no other person's rows.

1. In files and frames it is their first in that window. The order of the rows is a part of such a table.
2. A query or a lakehouse table has no order of its own: one row can change how a sort breaks all its ties,
   or which plan is run. So there it is one of their rows at random.
3. With `max_windows`, the windows kept are the earliest that the person appears in.

Test: test_the_order_of_a_querys_rows_has_no_say_in_which_of_a_persons_is_kept.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks import limits
from dpw_tasks.compiled import compiled
from dpw_tasks.counting.resize import secret_generator
from dpw_tasks.counting.windows.placement import NOWHERE, Indexes
from dpw_tasks.sources.parse.cells import column_of, is_missing, trimmed
from dpw_tasks.sources.source import Source, ahead_of_use

# A pair is a hash of the person, with the window's index in its low bits. Two people who share the remaining
# bits count as one, which drops a row and never admits one: about once in a table of 30 million people.
Pairs = NDArray[np.uint64]
Found = tuple[NDArray[np.int64], Pairs]  # rows' places in the table, and their pairs
_WINDOW_BITS = np.uint64(limits.WINDOWS.bit_length())
_WINDOW_MASK = (np.uint64(1) << _WINDOW_BITS) - np.uint64(1)
# People are taken in groups of about this many rows, whose hash table fits the processor's cache. If there
# are several, they wait in unnamed temporary files, which hold pairs and row numbers and no cell.
GROUP_ROWS = 250_000
_MOST_GROUPS = 200
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def _people(cells: pl.Series, marks: Sequence[str]) -> pl.Series:
    """A hash for each row's person, or null. 7, 007 and 7.0 are one person, whatever each file's types."""
    if cells.dtype.is_integer() and cells.dtype not in (pl.UInt64, pl.Int128, pl.UInt128) and not marks:
        whole = cells.cast(pl.Int64)
        if not whole.null_count():
            return whole.hash()
        return whole.hash().zip_with(whole.is_not_null(), pl.Series([None], dtype=pl.UInt64))
    text = trimmed(cells).str.replace(r"^(-?[0-9]+)[.,]0*$", "$1")
    whole = text.cast(pl.Int64, strict=False)
    person = pl.when(whole.is_not_null()).then(whole.hash()).otherwise(text.str.to_lowercase().hash())
    return pl.select(pl.when(~is_missing(text, marks)).then(person)).to_series()


def pairs_of(frame: pl.DataFrame, windows: Indexes, source: Source) -> tuple[NDArray[np.intp], Pairs]:
    """The rows that have both a person and a window, and their pairs.

    A cell that may have slipped into the id's place names no person: it could make one person many.
    """
    data = source.request.data
    assert data.unit
    people = _people(column_of(frame, data.unit.column), data.missing)
    in_place = source.in_place(data.unit.column, frame)
    if in_place is None and not people.null_count() and windows.min(initial=0) != NOWHERE:
        return np.arange(len(people)), (people.to_numpy() << _WINDOW_BITS) | windows.view(np.uint32)
    named, hashes = people.is_not_null(), people.fill_null(0).to_numpy() << _WINDOW_BITS
    rows = np.flatnonzero((named if in_place is None else named & in_place).to_numpy() & (windows != NOWHERE))
    return rows, hashes[rows] | windows[rows].view(np.uint32)


def window_of(pairs: Pairs) -> NDArray[np.int64]:
    return (pairs & _WINDOW_MASK).view(np.int64)


@dataclass(frozen=True, repr=False)
class Choice:
    """The outcome for one group of people."""

    pairs: Pairs  # those kept
    rows: NDArray[np.int64]  # the place in the table of each one's first row, ascending
    seen: NDArray[np.int64]  # for each window, its pairs, kept or not
    considered: Pairs  # of all the group's rows

    def rows_of_pairs(self) -> NDArray[np.int64]:
        distinct, rows = np.unique(self.considered, return_counts=True)
        return rows[distinct.searchsorted(self.pairs)]


@compiled()
def _by_group(
    places: NDArray[np.int64], pairs: Pairs, groups: int
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """A stable counting sort by the person's hash. Also gives where each group ends."""
    group = np.empty(len(pairs), np.uint8)
    ends = np.zeros(groups + 1, np.int64)
    for row in range(len(pairs)):
        group[row] = (pairs[row] >> np.uint64(32)) * np.uint64(groups) >> np.uint64(32)
        ends[group[row] + 1] += 1
    for later in range(groups):
        ends[later + 1] += ends[later]
    entries = np.empty((len(pairs), 2), np.uint64)
    for row in range(len(pairs)):
        place = np.uint64(ends[group[row]])
        entries[place, 0], entries[place, 1] = places[row], pairs[row]
        ends[group[row]] += 1
    return entries, ends[:groups]


@compiled()
def _firsts(entries: NDArray[np.uint64], bits: int) -> tuple[NDArray[np.uint64], Pairs]:
    """Each pair's first entry, in order, by a hash table of 2**bits slots. No pair has all its bits set."""
    seen = np.zeros(1 << bits, np.uint64)
    places, pairs, kept = np.empty(len(entries), np.uint64), np.empty(len(entries), np.uint64), 0
    for row in range(len(entries)):
        mark = ~entries[row, 1]
        slot = mark * _GOLDEN_RATIO >> np.uint64(64 - bits)
        while seen[slot] != 0 and seen[slot] != mark:
            slot = (slot + np.uint64(1)) & np.uint64(len(seen) - 1)
        places[kept], pairs[kept] = entries[row, 0], entries[row, 1]
        kept += seen[slot] == 0
        seen[slot] = mark
    return places[:kept], pairs[:kept]


def _grouped(found: Iterable[Found], rows: int) -> Iterator[NDArray[np.uint64]]:
    """Rows' places and their pairs, side by side, in groups that each hold all the rows of their people."""
    groups = min(-(-rows // GROUP_ROWS), _MOST_GROUPS)
    with ExitStack() as stack:
        new_file = TemporaryFile if groups > 1 else BytesIO
        files = [stack.enter_context(new_file()) for _ in range(groups)]
        for _, (entries, ends) in ahead_of_use(lambda batch: _by_group(*batch, groups), found):
            for file, (start, end) in zip(files, pairwise([0, *ends.tolist()]), strict=True):
                if start < end:
                    file.write(entries[start:end].data)
        for file in files:
            if file.tell():
                file.seek(0)
                yield np.frombuffer(file.read(), np.uint64).reshape(-1, 2)
            file.close()


def choose(found: Iterable[Found], rows: int, windows: int, most: int | None) -> Iterator[Choice]:
    """`found` comes in the order of the table, and `rows` is about how many it holds."""

    def choose_among(entries: NDArray[np.uint64]) -> Choice:
        places, pairs = _firsts(entries, (len(entries) * 3 // 2).bit_length())
        seen = np.bincount(window_of(pairs), minlength=windows)
        if most is not None and most < len(pairs):
            # Sorted, a person's pairs are side by side: one is late if `most` of theirs precede it.
            order, early = np.argsort(pairs), np.ones(len(pairs), bool)
            ordered = pairs[order]
            early[order[most:]] = (ordered[most:] ^ ordered[:-most]) > _WINDOW_MASK
            places, pairs = places[early], pairs[early]
        return Choice(pairs, places.view(np.int64), seen, entries[:, 1])

    return (choice for _, choice in ahead_of_use(choose_among, _grouped(found, rows)))


@compiled()
def mark_rows(bits: NDArray[np.uint8], rows: NDArray[np.int64]) -> None:
    for row in rows:
        bits[row >> 3] |= 1 << (row & 7)


@dataclass(frozen=True, repr=False)
class KeptPairs:
    pairs: Pairs  # in order
    rows: NDArray[np.int64]  # of each

    @classmethod
    def of(cls, groups: Sequence[tuple[Pairs, NDArray[np.int64]]]) -> Self:
        pairs, rows = map(
            np.concatenate, zip((np.empty(0, np.uint64), np.empty(0, int)), *groups, strict=True)
        )
        order = np.argsort(pairs)
        return cls(pairs[order], rows[order])


@compiled()
def _count_down(to_skip: NDArray[np.int64], places: NDArray[np.intp]) -> NDArray[np.bool_]:
    picked = np.empty(len(places), np.bool_)
    for row in range(len(places)):
        picked[row] = to_skip[places[row]] == 0
        to_skip[places[row]] -= 1
    return picked


class OneOfEach:
    """Picks one row of each kept pair. Each of its rows is as likely, in whatever order they come."""

    def __init__(self, kept: KeptPairs) -> None:
        self._kept, self._to_skip = kept.pairs, secret_generator().integers(kept.rows)

    def pick(self, pairs: Pairs) -> NDArray[np.intp]:
        places = np.minimum(np.searchsorted(self._kept, pairs), len(self._kept) - 1)
        rows = np.flatnonzero(self._kept[places] == pairs)
        return rows[_count_down(self._to_skip, places[rows])]
