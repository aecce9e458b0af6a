"""What the readers of files share: columns that come from a partitioned folder's names."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks.config.base import fold
from dpw_tasks.sources import clouds
from dpw_tasks.sources.files import File
from dpw_tasks.sources.names import absent_from, find_columns, no_such_column
from dpw_tasks.sources.source import Batch, ReadRequest, Schema, Source, Span

Line = TypeVar("Line")

_SMALL_BYTES = 1 << 20


@dataclass(frozen=True, repr=False)
class Piece:
    """Rows of several files, one file after another."""

    cells: pl.DataFrame
    heights: list[tuple[int, int]]  # a file's number among them, and how many rows of it come next

    def owners(self) -> NDArray[np.int64]:
        return np.repeat(*np.array(self.heights).T)


class FileSource(Source):
    def __init__(self, file: File, request: ReadRequest) -> None:
        super().__init__(request)
        self.file = file
        self.stored_as = (
            f"{file.format} {clouds.host(file.path, file.storage)}" if file.storage else file.format
        )
        self.places: dict[str, int] = {}  # where each column that the file itself holds stands in its header
        folders = {fold(key): value for key, value in file.partitions.items()}
        self._folders = {
            name: folders[fold(name)] for name in request.names if folders and fold(name) in folders
        }

    @property
    def identities(self) -> Set[Hashable]:
        return {self.file.identity}

    @property
    def small(self) -> bool:
        return self.file.stamp[0] < _SMALL_BYTES

    @property
    def form(self) -> tuple[Any, ...]:
        """Equal for files whose cells are found and read in the same way."""
        return self.file.format, self.decimal, self.places, self.types

    def folder(self, name: str) -> str | None:
        return self._folders.get(name)

    def lacking(self, header: Sequence[str]) -> list[str]:
        return [name for name in absent_from(header, self.request.names) if name not in self._folders]

    def use_header(self, header: Sequence[str], types: Schema | None = None) -> None:
        """Find the columns. One that the file holds is read from there, whatever its folder is called."""
        outside = set(absent_from(header, self._folders))
        for name in self.lacking(header):
            self.absent[name] = self.why_absent(name, header)
        inside = [name for name in self.request.names if name not in outside and name not in self.absent]
        self.places = find_columns(header, inside, self.file.path)
        own = types or dict.fromkeys(filter(None, map(str.strip, header)))
        self.types |= {name: own.get(header[place]) for name, place in self.places.items()}
        if types or not self.absent:  # a line of text that lacks names may be a row
            self.schema = own | dict.fromkeys(absent_from(own, self.file.partitions))

    def why_absent(self, name: str, header: Sequence[str]) -> str:
        return no_such_column(name, header, self.file.path)

    def best_header(self, lines: Iterable[tuple[Line, Sequence[str]]]) -> Line | None:
        """The first line that holds every configured name, or else the first of those that hold the most."""
        best, fewest = None, len(self.lacking([]))
        for line, names in lines:
            if not (lacking := len(self.lacking(names))):
                return line
            if lacking < fewest:
                best, fewest = line, lacking
        return best

    @abstractmethod
    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        """As `read`, for columns that the file itself holds."""

    def read_alike(self, files: Sequence[Self], names: Sequence[str]) -> Piece | None:
        """`read_own` of small files of this one's form, all at once. None: read them one by one."""
        return None

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        outside = [name for name in names if name not in self.places]
        constants = [pl.lit(self.folder(name), pl.String).alias(name) for name in outside]
        for batch in self.read_own([name for name in names if name in self.places], span):
            yield Batch(batch.cells.with_columns(constants), batch.span) if constants else batch
