"""One snapshot of a lakehouse table, which polars scans. Later commits do not show in it."""

import copy
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence, Set
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import polars as pl

from dpw_tasks import limits
from dpw_tasks.errors import InputError
from dpw_tasks.sources import clouds
from dpw_tasks.sources.lakes import Lake, storage_for
from dpw_tasks.sources.names import find_columns
from dpw_tasks.sources.parse.distinct import shared_cell, value_counts
from dpw_tasks.sources.selection import Selection
from dpw_tasks.sources.source import Batch, ReadRequest, Source, Span, batches_of

_BATCH_CELLS = 1 << 21
_WINDOW_CELLS = 1 << 20


class Snapshot(Source):
    live = True  # its files are not promised to come in the same order twice
    table_id: str
    location: str  # of its files

    def __init__(self, lake: Lake, request: ReadRequest) -> None:
        super().__init__(request)
        self.lake, self.location = lake, lake.root
        self._condition: pl.Expr | None = None
        with self._explained():
            self.pin()
            self.schema = dict(self._scanned.collect_schema())
        host = self.storage_options and clouds.host(self.location, request.data.storage)
        self.stored_as = f"{lake.format} {host}" if host else lake.format
        header = list(self.schema)
        self._places = find_columns(header, request.names, lake.root)
        self.types = {name: self.schema[header[place]] for name, place in self._places.items()}
        # The window column's distinct cells, unless the windows' edges do as well or they are too many.
        self._labels: pl.Series | None = None
        if (window := request.data.window) and (dtype := self.types[window.column]) and not dtype.is_float():
            self._labels = (
                None if window.timed and dtype == pl.Datetime else pl.Series(window.column, dtype=dtype)
            )

    @abstractmethod
    def pin(self) -> None:
        """Settle on the current snapshot, and set `table_id`. Refuse a feature that would be misread."""

    @abstractmethod
    def scan(self) -> pl.LazyFrame:
        """The pinned snapshot, on this machine or a worker's."""

    @abstractmethod
    def data_files(self, column: str, partitions_only: bool) -> pl.DataFrame:
        """The `name` of each file, and its `low` and `high` value of the column, as far as the log says."""

    def window_files(self) -> pl.DataFrame:
        """As `data_files`, for the window column. A file's statistics could show who is in the table."""
        data = self.request.data
        assert data.window and self.schema
        dtype = self.types[data.window.column] or pl.String()
        with self._explained():
            found = self.data_files(list(self.schema)[self._places[data.window.column]], data.hide_membership)
            return found.with_columns(pl.col("low", "high").cast(dtype, strict=False))

    @property
    def storage_options(self) -> dict[str, str] | None:
        storage = storage_for(self.location, self.request.data.storage)
        return clouds.options(self.location, storage) if storage else None

    @cached_property
    def _scanned(self) -> pl.LazyFrame:
        return self.scan()

    @cached_property
    def _height(self) -> int:
        return self._scanned.select(pl.len()).collect().item()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_scanned"}  # it holds credentials

    @property
    def identities(self) -> Set[Hashable]:
        return {(self.lake.format, self.table_id)}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:  # a log's statistics are cells too
            raise InputError(
                f"Cannot read the {self.lake.format} table {self.lake.root} ({type(error).__name__}): its "
                "log is damaged, or a file that it lists cannot be read, as after a vacuum."
            ) from None

    def _rows(self, names: Sequence[str]) -> pl.LazyFrame:
        rows = self._scanned if self._condition is None else self._scanned.filter(self._condition)
        return rows.select(pl.nth(self._places[name]).alias(name) for name in names) if names else rows

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        with self._explained():
            due = self._height if self._condition is None else None
            if not names:
                yield Batch(pl.DataFrame(height=due))
                return
            first_pass = [*names] == [self.request.window_column] and self._condition is None
            rows, size = 0, _WINDOW_CELLS if first_pass else self.batch_rows(names, _BATCH_CELLS)
            for cells in batches_of(self._rows(names), size):
                if first_pass:
                    self._note_labels(cells)
                rows += cells.height
                yield Batch(cells)
            if due not in (None, rows):  # when polars panics, its stream ends as if it were whole
                raise EOFError

    def _note_labels(self, cells: pl.DataFrame) -> None:
        if self._labels is not None:
            shared = shared_cell(cells, cells.columns[0])
            labels = value_counts(cells.to_series())[0] if shared is None else shared
            self._labels = self._labels.append(labels).unique()
            if len(self._labels) > 4 * limits.WINDOWS:  # no table has so many partitions
                self._labels = None

    def narrowed(self, selection: Selection) -> Self:
        narrow = copy.copy(self)
        vars(narrow)["_scanned"] = self._scanned
        narrow._condition = self._within(selection)
        return narrow

    def _within(self, selection: Selection) -> pl.Expr | None:
        """Plain comparisons on the stored column, by which polars skips partitions and files."""
        window = self.request.data.window
        assert window
        cell, dtype = pl.nth(self._places[window.column]), self.types[window.column]
        ranges = selection.ranges()
        if isinstance(dtype, pl.Datetime) and ranges and isinstance(ranges[0][0], datetime):
            slack = timedelta(days=0 if dtype.time_zone or window.timezone == "UTC" else 1)
            edges = [(low - slack, high + slack) for low, high in ranges]
            if not dtype.time_zone:
                edges = [(low.replace(tzinfo=None), high.replace(tzinfo=None)) for low, high in edges]
            return pl.any_horizontal(
                (cell >= pl.lit(low, dtype)) & (cell < pl.lit(high, dtype)) for low, high in edges
            )
        if self._labels is None:
            return None
        return cell.is_in(self._labels.filter(pl.Series(selection.wants(self._labels))).implode())
