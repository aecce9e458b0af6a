"""A part of a table that one thread or worker can read alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config import Column
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.counting.windows.placement import NOWHERE, Indexes, Placement
from dpw_tasks.counting.windows.units import KeptPairs, OneOfEach, pairs_of
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources.bundles import Bundle, alike_runs
from dpw_tasks.sources.parse.batch import parse_rows
from dpw_tasks.sources.rows import Rows
from dpw_tasks.sources.selection import Selection
from dpw_tasks.sources.source import Source, Span
from dpw_tasks.windows import Window

CHANGED = "The data changed while it was being read. Run again once it is written."


@dataclass(frozen=True, repr=False)
class BatchPlace:
    """A batch as the first pass met it."""

    span: Span | None
    rows: int
    windows: Indexes  # those that it has rows of, and NOWHERE if some of its rows have none


def sizes_of(windows: NDArray[np.integer]) -> dict[int, int]:
    first = windows.min() if len(windows) else 0
    counts = np.bincount(windows - first)
    present = np.flatnonzero(counts)
    return dict(zip((present + first).tolist(), counts[present].tolist(), strict=True))


def span_of(batch_places: Sequence[BatchPlace]) -> Span | None:
    first, last = batch_places[0].span, batch_places[-1].span
    return (first[0], last[1]) if first and last else None


@dataclass(frozen=True, repr=False, eq=False)
class Shard:
    source: Source
    columns: dict[str, Column]
    placement: Placement
    windows: tuple[Window, ...]
    batch_places: tuple[BatchPlace, ...]
    sizes: dict[int, int]  # its rows in each window that it has any of
    # With `unit`: a bit for each row of a file that says whether it is kept, or a live source's kept pairs.
    kept_rows: NDArray[np.uint8] | None = None
    kept_pairs: KeptPairs | None = None
    # When a database has chosen the rows to keep: this shard, with that choice made again for reading them.
    readable: Callable[[], "Shard"] | None = None

    @property
    def rows(self) -> int:
        """All of its rows, kept or not."""
        return sum(batch_place.rows for batch_place in self.batch_places)

    def rows_in(self, windows: Set[int]) -> int:
        """The rows that `batches` would give."""
        return sum(rows for window, rows in self.sizes.items() if window in windows)

    def batches(self, wanted: Set[int]) -> Iterator[tuple[Rows, int | Indexes]]:
        """The rows of the wanted windows, each batch with its window's index, or with one for each row.

        Exactly `sizes` rows of each window are given, or else InputError is raised, before any extra row.
        """
        unsealed = ((self.parsed(cells), windows) for cells, windows in self.cells(wanted))

        @sealed
        def read_batch() -> tuple[Rows, int | Indexes] | None:
            return next(unsealed, None)

        while batch := read_batch():
            yield batch

    def parsed(self, cells: pl.DataFrame) -> Rows:
        source, data = self.source, self.source.request.data
        return parse_rows(cells, self.columns, source.decimal, data.missing, data.window, source.typed)

    def cells(self, wanted: Set[int]) -> Iterator[tuple[pl.DataFrame, int | Indexes]]:
        """The same rows as `batches`, unparsed. Call it inside a sealed step."""
        if self.readable:
            yield from self.readable().cells(wanted)
            return
        due = {window: rows for window, rows in self.sizes.items() if window in wanted}
        if not due:
            return
        if self.source.absent:
            raise InputError("\n".join(self.source.absent.values()))
        is_wanted = np.zeros(len(self.placement.keys) + 1, bool)  # the last stands for NOWHERE
        is_wanted[list(due)] = True
        for cells, windows in self._cells(is_wanted):
            for window, rows in (
                {windows: cells.height} if isinstance(windows, int) else sizes_of(windows)
            ).items():
                due[window] -= rows
                if due[window] < 0:
                    raise InputError(CHANGED)
            yield cells, windows
        if any(due.values()):
            raise InputError(CHANGED)

    def _runs(self, is_wanted: NDArray[np.bool_]) -> Iterator[tuple[int, list[BatchPlace]]]:
        """Runs of batch_places that hold wanted rows, each with the number of its first row."""
        run: list[BatchPlace] = []
        first = row = 0
        for batch_place in self.batch_places:
            if batch_place.span is None or is_wanted[batch_place.windows].any():
                first = first if run else row
                run.append(batch_place)
            elif run:
                yield first, run
                run = []
            row += batch_place.rows
        if run:
            yield first, run

    def only_window(self, run: Sequence[BatchPlace]) -> int | None:
        """The window that all these rows are known to lie in, which spares reading its column again."""
        present = {window for batch_place in run for window in batch_place.windows[:2].tolist()}
        may_move = self.source.live and self.placement.windowing
        return present.pop() if len(present) == 1 and not may_move else None

    def windows_of(self, cells: pl.DataFrame, only: int | None) -> Indexes:
        if only is None:
            return self.placement.indexes(cells, self.source.decimal)
        return np.full(cells.height, only, np.int32)

    def _selection(self, is_wanted: NDArray[np.bool_]) -> Selection:
        def wants(cells: pl.Series) -> NDArray[np.bool_]:
            return is_wanted[self.placement.indexes(cells.to_frame(), self.source.decimal)]

        return Selection(self.windows, is_wanted[:-1], wants)

    def _cells(self, is_wanted: NDArray[np.bool_]) -> Iterator[tuple[pl.DataFrame, int | Indexes]]:
        source, data = self.source, self.source.request.data
        if source.live and data.window and not is_wanted[:-1].all():
            source = source.narrowed(self._selection(is_wanted))
        chooser = None if self.kept_pairs is None else OneOfEach(self.kept_pairs)
        for row, run in self._runs(is_wanted):
            only = self.only_window(run)
            names = [*stored_columns(self.columns)]
            names += [data.window.column] if data.window and only is None else []
            names += [data.unit.column] if data.unit and chooser else []
            for batch in source.read(list(dict.fromkeys(names)), span_of(run)):
                cells = batch.cells
                shared = self.placement.shared_index(cells, source.decimal) if only is None else only
                if shared is not None and not data.unit:
                    if is_wanted[shared]:
                        yield cells, shared
                    continue
                windows = self.windows_of(cells, shared)
                keep = is_wanted.take(windows) if shared is None else np.full(cells.height, is_wanted[shared])
                if self.kept_rows is not None:
                    bits = np.unpackbits(
                        self.kept_rows[row // 8 : (row + len(keep)) // 8 + 1], bitorder="little"
                    )
                    if len(bits) < row % 8 + len(keep):
                        raise InputError(CHANGED)
                    keep &= bits[row % 8 :][: len(keep)].view(bool)
                elif chooser:
                    rows, pairs = pairs_of(cells, np.where(keep, windows, NOWHERE), source)
                    keep = np.zeros(len(keep), bool)
                    keep[rows[chooser.pick(pairs)]] = True
                row += cells.height
                if not keep.all():
                    cells = cells.filter(pl.Series(keep))
                    windows = windows[keep] if shared is None else windows[: cells.height]
                if len(windows):
                    yield cells, int(windows[0]) if windows.min() == windows.max() else windows


def bundled(shards: Iterable[Shard]) -> Iterator[list[Shard]]:
    """The shards in order, in runs of small whole files that can be `joined`, or else alone."""
    return alike_runs(shards, lambda shard: None if span_of(shard.batch_places) else shard.source)


def joined(shards: Sequence[Shard]) -> Shard:
    """One shard from a `bundled` run, or from shards of one file that each begin where the last ends."""
    if len(shards) == 1:
        return shards[0]
    sources = list(dict.fromkeys(shard.source for shard in shards))
    sizes: Counter[int] = Counter()
    flags = []
    for shard in shards:
        sizes.update(shard.sizes)
        if shard.kept_rows is not None:
            flags.append(np.unpackbits(shard.kept_rows, count=shard.rows, bitorder="little"))
    return replace(
        shards[0],
        source=Bundle(sources) if len(sources) > 1 else sources[0],
        batch_places=tuple(place for shard in shards for place in shard.batch_places),
        sizes=dict(sizes),
        kept_rows=np.packbits(np.concatenate(flags), bitorder="little") if flags else None,
    )
