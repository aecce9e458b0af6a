"""What the readers of files share: columns that come from a partitioned folder's names."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from dpw_tasks.config.base import fold
from dpw_tasks.exact.sources.files import File
from dpw_tasks.exact.sources.names import absent_from, find_columns
from dpw_tasks.exact.sources.source import Batch, Request, Source, Span


class FileSource(Source):
    def __init__(self, file: File, request: Request) -> None:
        super().__init__(request)
        self.file = file
        self.places: dict[str, int] = {}  # where each column that the file itself holds stands in its header
        folders = {fold(key): value for key, value in file.partitions.items()}
        self._folders = {name: folders[fold(name)] for name in request.names if fold(name) in folders}

    def lacking(self, header: Sequence[str]) -> list[str]:
        return [name for name in absent_from(header, self.request.names) if name not in self._folders]

    def use_header(self, header: Sequence[str]) -> None:
        """Find the columns. One that the file holds is read from there, whatever its folder is called."""
        outside = set(absent_from(header, self._folders))
        inside = [name for name in self.request.names if name not in outside]
        self.places = find_columns(header, inside, self.file.path)

    @abstractmethod
    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        """As `read`, for columns that the file itself holds."""

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        outside = [name for name in names if name not in self.places]
        constants = [pl.lit(self._folders.get(name), pl.String).alias(name) for name in outside]
        for batch in self.read_own([name for name in names if name in self.places], span):
            yield Batch(batch.cells.with_columns(constants), batch.span) if constants else batch
