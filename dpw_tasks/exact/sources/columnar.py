"""Parquet and Arrow IPC, whose columns have types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.exact.sources import s3
from dpw_tasks.exact.sources.file_source import FileSource
from dpw_tasks.exact.sources.files import File
from dpw_tasks.exact.sources.source import Batch, Request, Span

_BATCH_CELLS = 1 << 21


@contextmanager
def _intact(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        file.verify_unchanged()
        name = "Parquet" if file.format == "parquet" else "Arrow IPC"
        raise InputError(
            f"Cannot read {file.path} as {name}: it is damaged, locked or of another format."
        ) from None


def _scan(file: File) -> pl.LazyFrame:
    keywords: dict[str, Any] = {"glob": False, "hive_partitioning": False, "credential_provider": None}
    if file.storage:
        keywords["storage_options"] = s3.options(file.storage)
    if file.format == "parquet":
        return pl.scan_parquet(file.path, **keywords)
    with file.open() as stream:
        if stream.read(6) != b"ARROW1":  # the stream format, which has no index to scan by
            stream.seek(0)
            return pl.read_ipc_stream(stream.read()).lazy()
    return pl.scan_ipc(file.path, **keywords)


def schema_of(file: File) -> pl.Schema:
    with _intact(file):
        return _scan(file).collect_schema()


class Columnar(FileSource):
    def __init__(self, file: File, request: Request) -> None:
        super().__init__(file, request)
        schema = schema_of(file)
        self.use_header(schema.names(), dict(schema))

    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        size = self.batch_rows(names, _BATCH_CELLS)
        with _intact(self.file):
            table = _scan(self.file)
            start, stop = span or (0, table.select(pl.len()).collect().item())
            frames: Iterator[pl.DataFrame]
            if names:
                chosen = table.select(pl.nth(self.places[name]).alias(name) for name in names)
                frames = iter(chosen.slice(start, stop - start).collect_batches(chunk_size=size))
            else:
                frames = (pl.DataFrame(height=min(size, stop - row)) for row in range(start, stop, size))
            for frame in frames:
                yield Batch(frame, (start, start + frame.height))
                start += frame.height
