"""CSV and its kin. The header is the first line that holds the configured names, and it sets the dialect."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dpw_tasks import limits
from dpw_tasks.config import Data
from dpw_tasks.errors import InputError
from dpw_tasks.exact.parse.numbers import DecimalMark
from dpw_tasks.exact.rows import SHAPE, SHORT, WHOLE
from dpw_tasks.exact.sources.file_source import FileSource
from dpw_tasks.exact.sources.files import File
from dpw_tasks.exact.sources.source import Batch, Request, Span

_BLOCK_BYTES = 1 << 23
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


def first_lines(file: File, data: Data) -> Iterator[list[Line]]:
    """For each line that could be the header, the ways to split it, with the most fields first."""
    with file.open(data.encoding) as stream:
        head = stream.read(limits.HEADER_BYTES)
        cut = bool(stream.read(4))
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
            ways.append(
                Line(fields, separator if len(fields) > 1 else None, start + sum(map(len, used)), line_end)
            )
        yield sorted(ways, key=lambda way: -len(way.fields))
        start += len(line)


def too_long(file: File) -> InputError:
    return InputError(f"{file.path} has a line longer than the limit of {limits.LINE_BYTES:,} bytes.")


class Delimited(FileSource):
    def __init__(self, file: File, request: Request) -> None:
        super().__init__(file, request)
        header = self._find_header()
        self.use_header(header.fields)
        self.decimal = request.data.decimal or _DECIMALS.get(header.separator, ".?")
        self._width, self._body, self._line_end = len(header.fields), header.end, header.line_end
        self._separator = ord(header.separator) if header.separator else _NO_SEPARATOR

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

    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        from dpw_tasks.exact.sources import records

        data, places = self.request.data, sorted({self.places[name] for name in names})
        wanted = np.isin(np.arange(self._width), places)
        seekable = data.encoding == "utf-8" and not self.file.gzipped
        start, stop = span or (self._body, self.file.stamp[0])
        with self.file.open(data.encoding) as stream:
            text, final = b"", False
            if seekable:
                stream.seek(start)
            else:
                text = stream.read(limits.HEADER_BYTES)[start:]
            while text or not final:
                if not final and len(text) <= 2 * limits.LINE_BYTES:
                    more = stream.read(
                        min(_BLOCK_BYTES, stop - start - len(text)) if seekable else _BLOCK_BYTES
                    )
                    text, final = (
                        text + more,
                        not more or (seekable and start + len(text) + len(more) == stop),
                    )
                used, lines = records.split_rows(
                    np.frombuffer(text, np.uint8),
                    self._separator,
                    self._line_end,
                    data.multiline,
                    data.skip_empty_rows,
                    final,
                    wanted,
                )
                if used == records.TOO_LONG or (not used and len(text) > 2 * limits.LINE_BYTES):
                    raise too_long(self.file)
                if len(lines):
                    cells = self._frame(lines.tobytes(), names, places)
                    yield Batch(cells, (start, start + used) if seekable else None)
                text, start = text[used:], start + used

    def _frame(self, lines: bytes, names: Sequence[str], places: list[int]) -> pl.DataFrame:
        fields = pl.read_csv(
            lines,
            has_header=False,
            separator="\x1f",
            quote_char=None,
            schema={SHAPE: pl.UInt8} | {str(place): pl.String for place in places},
            encoding="utf8-lossy",
        )
        cells = {name: fields[str(self.places[name])] for name in names}
        return pl.DataFrame(cells | {SHAPE: fields[SHAPE]})
