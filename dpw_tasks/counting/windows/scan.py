"""The first pass over a table: which windows there are, and how many rows of each lie where."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks import limits
from dpw_tasks.counting.windows.keys import keys_of
from dpw_tasks.counting.windows.placement import few_valued
from dpw_tasks.counting.windows.windowing import Key, Windowing
from dpw_tasks.errors import InputError
from dpw_tasks.sources.bundles import Bundle
from dpw_tasks.sources.file_source import Piece
from dpw_tasks.sources.names import form_of
from dpw_tasks.sources.parse.cells import column_of
from dpw_tasks.sources.parse.distinct import shared_cell, value_counts
from dpw_tasks.sources.parse.numbers import DecimalMark
from dpw_tasks.sources.rows import LONG, SHAPE
from dpw_tasks.sources.source import Batch, Source, Span

# Past this share of window cells that cannot be read, the settings are taken to be wrong.
_MOST_UNREADABLE = 0.25
# Fewer are enough if they could be a window of their own, such as a new month in another date format.
_FEW_UNREADABLE, _FEW_UNREADABLE_ROWS = 0.01, 30
# Some writers leave out empty fields at the end of every row. A piece of a broken row does not repeat so.
_SHORT_ROWS_TO_NAME = 10
_NEAR_PERIODS = 7


@dataclass(frozen=True, repr=False)
class BatchCount:
    """One batch's rows, by key. Rows with no key are under None."""

    span: Span | None
    rows: int
    counts: dict[Key, int]
    unreadable: int  # rows with no key whose cell is not blank


def _by_key(cells: pl.Series, windowing: Windowing, source: Source) -> tuple[dict[Key, int], int]:
    """The rows of each key, and how many have no key though their cell is not blank."""
    if cells.is_empty():
        return {}, 0
    if (values := few_valued(cells, windowing)) is not None:
        return _of_distinct(*value_counts(values), windowing, source.decimal)
    each = windowing.keys(cells, source.decimal)
    unreadable = each.null_count() and (~windowing.blank(cells.filter(each.is_null()))).sum()
    return _summed(*value_counts(each)), int(unreadable)


def _of_distinct(
    cells: pl.Series, rows: pl.Series, windowing: Windowing, decimal: DecimalMark
) -> tuple[dict[Key, int], int]:
    keys = keys_of(windowing, cells, decimal)
    unreadable = keys.null_count() and rows.filter(keys.is_null() & ~windowing.blank(cells)).sum()
    return _summed(keys, rows), int(unreadable)


def _summed(keys: pl.Series, rows: pl.Series) -> dict[Key, int]:
    return dict(pl.DataFrame({"key": keys, "rows": rows}).group_by("key").sum().iter_rows())


@dataclass(repr=False)
class WindowScan:
    windowing: Windowing | None
    _keys: set[Key] = field(default_factory=set)
    _short: Counter[Key] = field(default_factory=Counter)
    _lock: Lock = field(default_factory=Lock)

    def count_batches(self, sources: Sequence[Source]) -> list[list[BatchCount]]:
        """Pass over one source, or some that make a bundle. Threads may do so side by side."""
        names = [self.windowing.settings.column] if self.windowing else []
        if len(sources) == 1:
            batches = (batch for batch in sources[0].read(names) if batch.cells.height)
            return [[self._kept(self._count(batch, sources[0])) for batch in batches]]
        counted: list[list[BatchCount]] = [[] for _ in sources]
        bundle = Bundle(sources)
        for piece in bundle.pieces(names):
            for (owner, _), batch_count in zip(piece.heights, self._count_each(piece, bundle), strict=True):
                if batch_count.rows:
                    counted[owner].append(self._kept(batch_count))
        return counted

    def count_distinct(self, cells: pl.Series, rows: pl.Series, decimal: DecimalMark) -> BatchCount:
        """For cells that each stand for so many rows."""
        assert self.windowing
        counts, unreadable = _of_distinct(cells, rows, self.windowing, decimal)
        self._name(counts, {})
        return self._kept(BatchCount(None, int(rows.sum()), counts, unreadable))

    def _kept(self, counted: BatchCount) -> BatchCount:
        """All of it. A scan that hides membership keeps only the declared windows."""
        return counted

    def _count_each(self, piece: Piece, source: Source) -> list[BatchCount]:
        heights = [rows for _, rows in piece.heights]
        if self.windowing is None:
            return [BatchCount(None, rows, {0: rows}, 0) for rows in heights]
        in_place = source.in_place(self.windowing.settings.column, piece.cells)
        owners = np.repeat(np.arange(len(heights)), heights)
        ragged = np.unique(owners[~in_place.to_numpy()]) if in_place is not None else owners[:0]
        whole, cells = ~np.isin(owners, ragged), column_of(piece.cells, self.windowing.settings.column)
        counted = self._count_together(cells.filter(whole), owners[whole], heights, source.decimal)
        starts = np.cumsum(heights) - heights
        for owner in ragged.tolist():
            counted[owner] = self._count(Batch(piece.cells.slice(starts[owner], heights[owner])), source)
        return counted

    def _count_together(
        self, cells: pl.Series, owners: NDArray[np.int64], heights: list[int], decimal: DecimalMark
    ) -> list[BatchCount]:
        """For rows whose cells are all in place. To find keys has a fixed cost, which their owners share."""
        assert self.windowing
        values = few_valued(cells, self.windowing)
        pairs = pl.DataFrame({"owner": owners, "cell": cells if values is None else values})
        distinct = pairs.group_by("owner", "cell").len()
        values = column_of(distinct, "cell")
        keys = self.windowing.keys(values, decimal)
        spoilt = keys.is_null() & ~self.windowing.blank(values)
        found = distinct.with_columns(key=keys, spoilt=spoilt * distinct["len"]).group_by("owner", "key")
        counts: list[dict[Key, int]] = [{} for _ in heights]
        unreadable = [0] * len(heights)
        for owner, key, rows, bad in found.agg(pl.sum("len"), pl.sum("spoilt")).iter_rows():
            counts[owner][key] = rows
            unreadable[owner] += bad
        self._name({key for own in counts for key in own}, {})
        return [BatchCount(None, *facts) for facts in zip(heights, counts, unreadable, strict=True)]

    def _count(self, batch: Batch, source: Source) -> BatchCount:
        if self.windowing is None:
            return BatchCount(batch.span, batch.cells.height, {0: batch.cells.height}, 0)
        column, size = self.windowing.settings.column, batch.cells.height
        if (shared := shared_cell(batch.cells, column)) is None:
            counts, unreadable = _by_key(column_of(batch.cells, column), self.windowing, source)
        else:
            key = keys_of(self.windowing, shared, source.decimal).item()
            counts, unreadable = {key: size}, size * (key is None and not self.windowing.blank(shared).item())
        named, short = counts, {}
        in_place = source.in_place(column, batch.cells)
        if in_place is not None and not in_place.all():
            cells = column_of(batch.cells, column)
            # Where cells may have slipped, a private one may stand in the window's column. Labels are
            # public, so such a row may join a window but not name one.
            doubtful = ~in_place & (batch.cells[SHAPE] != LONG)
            named, short = (
                _by_key(cells.filter(rows), self.windowing, source)[0] for rows in (in_place, doubtful)
            )
        self._name(named, short)
        return BatchCount(batch.span, size, counts, unreadable)

    def _name(self, named: Iterable[Key], short: dict[Key, int]) -> None:
        assert self.windowing
        with self._lock:
            self._short.update(short)
            keys = {*named, *(key for key in short if self._short[key] >= _SHORT_ROWS_TO_NAME)}
            self._keys.update(k for k in keys - self._keys - {None} if not self.windowing.before_start(k))
        if len(self._keys) > limits.WINDOWS:
            raise InputError(
                f"The column {self.windowing.settings.column} gives more than the limit of "
                f"{limits.WINDOWS:,} windows. Set a longer data.window.every, or a later data.window.start."
            )

    def keys(self) -> tuple[Key, ...]:
        """The windows' keys, in order."""
        if self.windowing is None:
            return (0,)
        if self._keys:
            self._keys.update(key for key in self._like_the_others() if not self.windowing.before_start(key))
        if self.windowing.settings.labels:
            return tuple(key for key in self.windowing.listed if key in self._keys)
        return self.windowing.in_order(self._keys)

    def _like_the_others(self) -> Iterator[Key]:
        """Keys that only short or broken rows have, and that a cell of another column would hardly give.

        So a window does not come and go with the last field of its only row.
        """
        assert self.windowing
        doubtful = self._short.keys() - self._keys - {None}
        if isinstance(next(iter(self._keys)), str):
            forms = set(map(form_of, self._keys))
            yield from (key for key in doubtful if "9" in form_of(key) and form_of(key) in forms)
            return
        first, last = min(self._keys), max(self._keys)
        reach = max(last - first, _NEAR_PERIODS)
        for key in sorted(doubtful):
            if first - reach <= key <= last + reach:
                yield key
                last = max(last, key)

    def notes(self, batch_counts: Iterable[BatchCount]) -> list[str]:
        """What was left out. Raises InputError if so much is unreadable that the settings must be wrong."""
        if self.windowing is None:
            return []
        totals: Counter[Key] = Counter()
        unreadable = 0
        for batch_count in batch_counts:
            totals.update(batch_count.counts)
            unreadable += batch_count.unreadable
        column, keyless = self.windowing.settings.column, totals.pop(None, 0)
        slipped = sum(
            n for key, n in totals.items() if key not in self._keys and not self.windowing.before_start(key)
        )
        rows, typical = totals.total() + unreadable, median([totals[key] for key in self._keys] or [0])
        most = min(_MOST_UNREADABLE * rows, max(_FEW_UNREADABLE * rows, _FEW_UNREADABLE_ROWS, typical / 2))
        if unreadable > most:
            raise InputError(
                f"Many cells of the window column {column} cannot be read. {self.windowing.unreadable}"
            )
        if slipped > most:
            raise InputError(
                f"Many rows have more or fewer fields than the header, or are broken, so their {column} "
                "cannot be trusted. Name every column, and quote cells that hold the separator."
            )
        left_out = keyless + slipped
        return [f"Rows in no window, since their {column} is missing or unreadable: {left_out:,}."] * bool(
            left_out
        )
