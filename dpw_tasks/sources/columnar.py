"""Parquet and Arrow IPC, whose columns have types."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Self

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.sources import clouds
from dpw_tasks.sources.file_source import FileSource, Piece
from dpw_tasks.sources.files import File
from dpw_tasks.sources.source import Batch, ReadRequest, Span, batches_of

_BATCH_CELLS = 1 << 21
_PATH = "\x01path"  # no configured name holds a control character
_MOST_DIGITS = 38
_FOOTER_START_BYTES = 1 << 20

# Without these, polars panics on any file that has such a column, even one that is never read.
os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
pl.Config.reload_env_vars()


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


def _scan_keywords(file: File) -> dict[str, Any]:
    keywords: dict[str, Any] = {"glob": False, "hive_partitioning": False, "credential_provider": None}
    return keywords | clouds.scan_keywords(file.path, file.storage) if file.storage else keywords


def _scan(file: File) -> pl.LazyFrame:
    keywords = _scan_keywords(file)
    if file.format == "parquet":
        return pl.scan_parquet(file.path, **keywords)
    with file.open() as stream:
        if stream.read(6) != b"ARROW1":  # the stream format, which has no index to scan by
            stream.seek(0)
            return pl.read_ipc_stream(bytes(stream.read())).lazy()
    return pl.scan_ipc(file.path, **keywords)


def schema_of(file: File) -> pl.Schema:
    with _intact(file):
        return _scan(file).collect_schema()


def _is_int96(file: File, name: str) -> bool:
    """Whether a column holds Spark's, Hive's or Impala's times, which are UTC though they name no zone.

    polars does not tell, so this looks in the footer for Thrift's {type: INT96, repetition, name}.
    """
    with file.open() as stream:
        stream.seek(file.stamp[0] - 8)
        size = int.from_bytes(stream.read(4), "little")
        stream.seek(file.stamp[0] - 8 - size)
        footer = bytes(stream.read(min(size, _FOOTER_START_BYTES)))
    written = name.encode()
    named = re.escape(bytes([len(written) % 256]) + written)
    return bool(re.search(rb"\x15\x06(?:\x15[\x00-\x7f]\x15|\x25)[\x00\x02]\x18" + named, footer))


class Columnar(FileSource):
    def __init__(self, file: File, request: ReadRequest) -> None:
        super().__init__(file, request)
        schema = schema_of(file)
        header = schema.names()
        self.use_header(header, dict(schema))
        self._in_utc: dict[str, pl.Datetime] = {}
        for name, place in self.places.items():
            dtype = self.types[name]
            if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS:
                raise InputError(
                    f"The column {name} in {file.path} is a decimal256, of {dtype.precision} digits. "
                    f"dpw reads up to {_MOST_DIGITS}: store it as a double."
                )
            if isinstance(dtype, pl.Datetime) and self._is_utc(dtype, header[place]):
                self.types[name] = self._in_utc[name] = pl.Datetime(dtype.time_unit, "UTC")

    def _is_utc(self, dtype: pl.Datetime, name: str) -> bool:
        if dtype.time_zone:
            return dtype.time_zone.startswith(("+", "-"))  # polars cannot work with a bare offset
        return self.file.format == "parquet" and _is_int96(self.file, name)

    def _selected(self, name: str) -> pl.Expr:
        cells = pl.nth(self.places[name]).alias(name)
        return cells.to_physical().cast(self._in_utc[name]) if name in self._in_utc else cells

    @property
    def form(self) -> tuple[Any, ...]:
        return *super().form, list((self.schema or {}).items()), self._in_utc

    def read_alike(self, files: Sequence[Self], names: Sequence[str]) -> Piece | None:
        paths, most = [source.file.path for source in files], self.batch_rows(names, 2 * _BATCH_CELLS)
        scan = pl.scan_parquet if self.file.format == "parquet" else pl.scan_ipc
        try:
            table = scan(paths, include_file_paths=_PATH, **_scan_keywords(self.file))
            frame = table.select(_PATH, *map(self._selected, names)).head(most).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            return None  # one by one, the file at fault is named
        owners = {path: owner for owner, path in enumerate(paths)}
        runs = frame.drop_in_place(_PATH).rle().struct.unnest().select("value", "len").rows()
        heights = [(owners.get(path, -1), rows) for path, rows in runs]
        rows, order = sum(rows for _, rows in heights), [-1, *(owner for owner, _ in heights)]
        if rows == most or any(first >= second for first, second in pairwise(order)):
            return None
        return Piece(frame if names else pl.DataFrame(height=rows), heights)

    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        size = self.batch_rows(names, _BATCH_CELLS)
        with _intact(self.file):
            table = _scan(self.file)
            if names and not span and self.small:  # spares asking for its length
                frame = table.select(map(self._selected, names)).head(size).collect()
                if frame.height < size:
                    yield Batch(frame, (0, frame.height))
                    return
            start, stop = span or (0, table.select(pl.len()).collect().item())
            frames: Iterable[pl.DataFrame]
            if names:
                chosen = table.select(map(self._selected, names)).slice(start, stop - start)
                frames = batches_of(chosen, size) if stop - start > size else [chosen.collect()]
            else:
                frames = (pl.DataFrame(height=min(size, stop - row)) for row in range(start, stop, size))
            for frame in frames:
                yield Batch(frame, (start, start + frame.height))
                start += frame.height
            if start != stop:  # when polars panics, its stream ends as if it were whole
                raise OSError
