"""CSV and its kin. The header is the first line that holds the configured names, and it sets the dialect."""

import codecs
import csv
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks import limits
from dpw_tasks.config import Data
from dpw_tasks.errors import InputError
from dpw_tasks.sources.file_source import FileSource, Piece
from dpw_tasks.sources.files import File
from dpw_tasks.sources.parse.numbers import DecimalMark
from dpw_tasks.sources.rows import SHAPE, SHORT, WHOLE
from dpw_tasks.sources.source import Batch, ReadRequest, Span, ahead_of_use

_BLOCK_BYTES = 1 << 23
_LONGEST_LIKELY_LINE = 1 << 16
_NO_SEPARATOR = 256  # equal to no byte
# Semicolons are used where the comma is the decimal mark. Tabs and bars are used everywhere.
_DECIMALS: dict[str | None, DecimalMark] = {",": ".", ";": ",?"}


@dataclass(frozen=True, repr=False)
class Line:
    """One way to split one of a file's first lines. It may be a private row."""

    fields: list[str]
    separator: str | None  # None: the line is one field
    end: int  # in bytes
    line_end: int
    runs_on: bool  # into the rows below, so that some of its fields are cells


def _runs_on(fields: list[str], separator: str, below: Iterator[list[str]]) -> bool:
    """Whether a header has lost its closing quote or its line break. No cell of a valid file has a say."""
    if any(separator in line for field in fields for line in field.splitlines()[1:]):
        return True
    with suppress(csv.Error, StopIteration):
        row, _ = next(below), next(below)  # a row is whole only if another follows it
        return len(fields) == 2 * len(row) - 1 > 1
    return False


def first_lines(file: File, data: Data) -> Iterator[list[Line]]:
    """For each line that could be the header, the ways to split it, with the most fields first."""
    with file.open(data.encoding) as stream:
        head = bytes(stream.read(limits.HEADER_BYTES))
        cut = len(stream.read(4)) > 0
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    lines = head[start:].splitlines(keepends=True)[: -1 if cut else None][: limits.HEADER_LINES]
    for number, line in enumerate(lines):
        ways = []
        for separator in data.separator or ",;\t|":
            # A quoted name may go on over the next lines.
            text = (later.decode(errors="replace") for later in lines[number:])
            reader = csv.reader(text, delimiter=separator, skipinitialspace=separator != " ")
            try:
                fields = next(reader)
            except csv.Error:
                continue
            used = lines[number : number + reader.line_num]
            line_end = ord("\r" if used[-1].endswith(b"\r") else "\n")
            end, runs_on = start + sum(map(len, used)), _runs_on(fields, separator, reader)
            ways.append(Line(fields, separator if len(fields) > 1 else None, end, line_end, runs_on))
        yield sorted(ways, key=lambda way: -len(way.fields))
        start += len(line)


def too_long(file: File) -> InputError:
    return InputError(f"{file.path} has a line longer than the limit of {limits.LINE_BYTES:,} bytes.")


class Delimited(FileSource):
    typed = False

    def __init__(self, file: File, request: ReadRequest) -> None:
        super().__init__(file, request)
        header = self._find_header()
        self.use_header(header.fields)
        if header.runs_on:
            self.schema = None
        self.decimal = request.data.decimal or _DECIMALS.get(header.separator, ".?")
        self._width, self._body, self._line_end = len(header.fields), header.end, header.line_end
        self._separator = ord(header.separator) if header.separator else _NO_SEPARATOR
        # Blocks that an earlier pass has split, by their start: their end, and whether they are plain.
        self._blocks: dict[int, tuple[int, bool]] = {}

    def _find_header(self) -> Line:
        lines = ((way, way.fields) for ways in first_lines(self.file, self.request.data) for way in ways)
        if not (header := self.best_header(lines)):
            raise InputError(self.why_absent(", ".join(self.lacking([])), []))
        return header

    def why_absent(self, name: str, header: Sequence[str]) -> str:
        # A line that lacks names may be a row, so the message repeats only the config's own.
        return (
            f"There is no column {name} in {self.file.path}: no header with every configured "
            f"name is in its first {limits.HEADER_LINES} lines and {limits.HEADER_BYTES:,} bytes. Check the "
            f"names. If the file is not {self.request.data.encoding}, set data.encoding (such as cp1252 or "
            "utf-16); if its separator is not one of , ; | and tab, set data.separator."
        )

    def in_place(self, name: str, cells: pl.DataFrame) -> pl.Series | None:
        """A stray separator moves the cells after it, so it cannot move the first.

        A short row may be the tail of one that a line break cut, with any text in its first cell. That
        matters for a person's id only if such a tail could also land in a window.
        """
        if name not in self.places:
            return None
        if self.places[name]:
            return cells[SHAPE] == WHOLE
        window = self.request.window_column
        return None if name != window and window in self.places else cells[SHAPE] != SHORT

    @property
    def form(self) -> tuple[Any, ...]:
        return *super().form, self._width, self._separator, self._line_end

    def _as_numbers(self, names: Sequence[str]) -> set[str]:
        return set(names) & self.request.numeric - self.request.ruled if self.decimal[0] == "." else set()

    def read_alike(self, files: Sequence[Self], names: Sequence[str]) -> Piece | None:
        """Each file is split alone, so nothing in one can reach into the next."""
        parts, room = [], 4 * _BLOCK_BYTES  # unzipped, a small file may be of any size
        for source in files:
            with source.file.open(self.request.data.encoding) as stream:
                text = bytes(stream.read(room if not source._seekable else min(room, source.file.stamp[0])))
            if (room := room - len(text)) <= 0:
                return None
            used, lines, _ = self._split_rows(text[source._body :], names, final=True)
            if used != len(text) - source._body:
                return None
            parts.append(lines.tobytes())
        heights = [(owner, lines.count(b"\n")) for owner, lines in enumerate(parts) if lines]
        if not heights:
            return None
        return Piece(self._split_frame(b"".join(parts), names, self._as_numbers(names)), heights)

    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        as_numbers = self._as_numbers(names)
        with self.file.open(self.request.data.encoding) as stream:
            if span is None:
                start = yield from self._split_ahead(stream, names, as_numbers)
                yield from self._split(stream, names, as_numbers, start, self.file.stamp[0])
                return
            start = span[0]
            while start < span[1]:
                stop, plain = self._blocks[start]
                if plain and names:
                    stream.seek(start - 1)
                    cells = self._plain_frame(bytes(stream.read(stop - start + 1)), names, as_numbers)
                    yield Batch(cells, (start, stop))
                else:
                    yield from self._split(stream, names, as_numbers, start, stop, note=False)
                start = stop

    @property
    def _seekable(self) -> bool:
        return self.request.data.encoding == "utf-8" and not self.file.gzipped

    def _split_rows(self, text: bytes, names: Sequence[str], final: bool) -> tuple[int, NDArray, bool]:
        from dpw_tasks.sources import records

        data, wanted = self.request.data, np.zeros(self._width, bool)
        wanted[[self.places[name] for name in names]] = True
        dialect = records.Dialect(
            self._separator, self._line_end, ord(data.escape), data.multiline, data.skip_empty_rows
        )
        return records.split_rows(text, dialect, final, wanted)

    def _likely_blocks(self, stream: IO[bytes]) -> Iterator[Span]:
        """Blocks that end at a line's end, up to the last whole one."""
        start = self._body
        while self._seekable and start + _BLOCK_BYTES < self.file.stamp[0]:
            stream.seek(start + _BLOCK_BYTES)
            if not (rest := bytes(stream.read(_LONGEST_LIKELY_LINE)).find(self._line_end) + 1):
                return
            yield start, (start := start + _BLOCK_BYTES + rest)

    def _split_ahead(
        self, stream: IO[bytes], names: Sequence[str], as_numbers: set[str]
    ) -> Generator[Batch, None, int]:
        """Split blocks side by side, and return where that stopped.

        A block counts only if those before it ended with a row, as it does itself. So its rows are the ones
        that splitting from the top would find.
        """

        def split(span: Span) -> tuple[int, NDArray, bool]:
            with self.file.open() as own:
                own.seek(span[0])
                return self._split_rows(bytes(own.read(span[1] - span[0])), names, final=False)

        start = self._body
        with closing(ahead_of_use(split, self._likely_blocks(stream))) as blocks:
            for (_, stop), (used, lines, plain) in blocks:
                if start + used != stop:
                    break
                self._blocks[start] = stop, plain
                if len(lines):
                    yield Batch(self._split_frame(lines.tobytes(), names, as_numbers), (start, stop))
                start = stop
        return start

    def _split(
        self,
        stream: IO[bytes],
        names: Sequence[str],
        as_numbers: set[str],
        start: int,
        stop: int,
        note: bool = True,
    ) -> Iterator[Batch]:
        from dpw_tasks.sources.records import TOO_LONG

        text, final, seekable = b"", False, self._seekable
        if not seekable:
            text = bytes(stream.read(limits.HEADER_BYTES))[start:]
        while text or not final:
            if not final and len(text) <= 2 * limits.LINE_BYTES:
                if seekable:  # to read the unused end again is quicker than to join it to the next block
                    size = min(len(text) + _BLOCK_BYTES, stop - start)
                    stream.seek(start)
                    text = bytes(stream.read(size))
                    final = len(text) < size or size == stop - start
                else:
                    more = bytes(stream.read(_BLOCK_BYTES))
                    text, final = text + more, not more
            used, lines, plain = self._split_rows(text, names, final)
            if used == TOO_LONG or (not used and len(text) > 2 * limits.LINE_BYTES):
                raise too_long(self.file)
            if seekable and used and note:
                self._blocks[start] = start + used, plain
            if len(lines):
                span = (start, start + used) if seekable else None
                yield Batch(self._split_frame(lines.tobytes(), names, as_numbers), span)
            text, start = text[used:], start + used

    def _split_frame(self, lines: bytes, names: Sequence[str], as_numbers: set[str]) -> pl.DataFrame:
        places = sorted({self.places[name] for name in names})
        schema = {SHAPE: pl.UInt8} | dict.fromkeys(map(str, places), pl.String)
        fields = self._parsed(lines, schema, as_numbers, separator="\x1f", quote_char=None)
        return self._named(fields, names, fields[SHAPE])

    def _plain_frame(self, text: bytes, names: Sequence[str], as_numbers: set[str]) -> pl.DataFrame:
        """`text` begins with the line break before it, or polars might take a cell for gzip."""
        fields = self._parsed(
            text,
            dict.fromkeys(map(str, range(self._width)), pl.String),
            as_numbers,
            [str(place) for place in sorted({self.places[name] for name in names})],
            separator=chr(self._separator) if self._width > 1 else "\x1f",
            quote_char='"' if b'"' in text else None,
            skip_lines=1,
        )
        return self._named(fields, names, pl.repeat(WHOLE, fields.height, dtype=pl.UInt8, eager=True))

    def _parsed(
        self, text: bytes, schema: dict[str, Any], as_numbers: set[str], kept: Any = None, **dialect: Any
    ) -> pl.DataFrame:
        """Numbers as floats, until a block has a NaN or a cell that polars refuses: from then on, as text.

        Any other cell has the value that `parse_numbers` gives its text, so a cell elsewhere changes only
        how soon the answer comes.
        """
        floats = {str(self.places[name]): pl.Float64 for name in as_numbers}
        rows = pl.scan_csv(text, has_header=False, schema=schema | floats, encoding="utf8-lossy", **dialect)
        try:
            fields = (rows.select(kept) if kept else rows).collect()
            if not (floats and fields.select(pl.any_horizontal(pl.col(list(floats)).is_nan().any())).item()):
                return fields
        except pl.exceptions.ComputeError:
            if not floats:
                raise
        as_numbers.clear()
        return self._parsed(text, schema, as_numbers, kept, **dialect)

    def _named(self, fields: pl.DataFrame, names: Sequence[str], shapes: pl.Series) -> pl.DataFrame:
        return pl.DataFrame({name: fields[str(self.places[name])] for name in names} | {SHAPE: shapes})
