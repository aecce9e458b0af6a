"""What every reader offers: the cells of named columns, a batch at a time."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Self, TypeVar

import polars as pl

from dpw_tasks.config import Data
from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.cells import Kind, kind_of
from dpw_tasks.sources.parse.numbers import DecimalMark
from dpw_tasks.sources.selection import Selection

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Span = tuple[int, int]  # two positions in a source, in the reader's own measure: rows or bytes
Schema = dict[str, pl.DataType | None]  # None: no type is declared


@dataclass(frozen=True)
class ReadRequest:
    """The columns to find, by their configured names, and the settings that say how they are written."""

    data: Data
    names: tuple[str, ...]
    numeric: frozenset[str]
    ruled: frozenset[str] = frozenset()  # rules may look at how these are spelt

    @property
    def window_column(self) -> str | None:
        return self.data.window.column if self.data.window else None


@dataclass(frozen=True, repr=False)
class Batch:
    cells: pl.DataFrame  # by configured name
    span: Span | None = None  # where it lies, if the reader can go straight there


class Source(ABC):
    """One file, query or snapshot whose header has been read. Unless it is a frame, it holds no cell."""

    stored_as: str  # its format, or its database and whatever there decides how a time reads; no secret
    live = False  # whether its rows may come in another order, or differ, from one pass to the next
    typed = True  # whether it can store a null, so that text such as None is a value
    decimal: DecimalMark
    schema: Schema | None = None  # every column, as its header spells it; None: it has no header
    types: Schema  # those of the configured columns
    # Configured columns that it lacks, though other files may have them, each with the words that say so.
    absent: dict[str, str]

    def __init__(self, request: ReadRequest) -> None:
        self.request = request
        self.decimal = request.data.decimal or "."
        self.types = dict.fromkeys(request.names)
        self.absent = {}

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: "untyped" if dtype is None else kind_of(dtype) for name, dtype in self.types.items()}

    @property
    def origin(self) -> str:
        """Differs between two sources if they could put the same row in different windows."""
        column = self.request.window_column
        if column is None:
            return self.stored_as
        zoned = getattr(self.types[column], "time_zone", None)
        return f"{self.stored_as} {self.kinds[column]}{' zoned' if zoned else ''}"

    @property
    def identities(self) -> Set[Hashable]:
        """What holds its rows. Two sources that share one of these may share rows."""
        return frozenset()

    @abstractmethod
    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        """Every row, or those in a span that earlier batches have marked. With no names, only heights."""

    def narrowed(self, selection: Selection) -> Self:
        """A live source, less rows that surely lie in other windows."""
        return self

    def in_place(self, name: str, cells: pl.DataFrame) -> pl.Series | None:
        """Which rows' cells under `name` cannot have slipped there from another column. None: all."""
        return None

    def batch_rows(self, names: Sequence[str], cells: int) -> int:
        return max(1024, cells // max(len(names), 8))


def batches_of(rows: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """Up to about `size` rows at a time, cut where polars cuts: joined pieces are copied when read."""
    pending: list[pl.DataFrame] = []
    held = 0
    for frame in rows.collect_batches():
        for piece in frame.iter_slices(size):
            pending.append(piece)
            held += piece.height
            if held >= size // 4:
                yield pl.concat(pending)
                pending, held = [], 0
    if pending:
        yield pl.concat(pending)


def side_by_side(function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`function` of each item, in order, on a few threads."""
    if len(items) == 1:
        return [function(items[0])]
    return [outcome for _, outcome in ahead_of_use(function, items)]


def ahead_of_use(
    function: Callable[[Item], Outcome], items: Iterable[Item]
) -> Generator[tuple[Item, Outcome], None, None]:
    """Each item with its outcome, in order. A few threads work ahead, and so only a few outcomes are held."""
    threads = min(pl.thread_pool_size(), 4)
    running: deque[tuple[Item, Future[Outcome]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append((item, pool.submit(function, item)))
            if len(running) > 2 * threads:
                oldest, outcome = running.popleft()
                yield oldest, outcome.result()
        for item, outcome in running:
            yield item, outcome.result()


def driver(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Reading {purpose} needs a driver. Install it: pip install 'dpw[{extra}]'"
        ) from None
