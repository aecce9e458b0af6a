"""Spreadsheets. Every cell is taken as text, so that no column's type is inferred from its cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from dpw_tasks import limits
from dpw_tasks.errors import InputError
from dpw_tasks.sources.file_source import FileSource
from dpw_tasks.sources.files import File
from dpw_tasks.sources.source import Batch, ReadRequest, Span, driver

# The decoder gives up on a whole sheet at an error that it does not know, such as #SPILL!, or at a date that
# is millions of years past. So an error is passed to it as text, and such a number without its format.
_ERROR = re.compile(rb"""(<(?:\w+:)?c\b[^>]*\bt=["'])e(?=["'])""")
_FAR_BELOW_ZERO = rb"v>-(?:[0-9]{12}|[0-9.]+[eE]\+?[0-9]{2})"
_FAR_DATE = re.compile(rb""" s=["'][0-9]+["'](?=[^<>]*>(?:<f[^<]*(?:</f>)?)?<""" + _FAR_BELOW_ZERO + rb")")


def _decodable(archive: zipfile.ZipFile) -> bytes | None:
    """The workbook with such cells mended, or None if it has none."""
    mended = {}
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            sheet = archive.read(name)
            if b't="e"' in sheet or b"t='e'" in sheet or re.search(_FAR_BELOW_ZERO, sheet):
                mended[name] = _FAR_DATE.sub(b"", _ERROR.sub(rb"\1str", sheet))
    if not mended:
        return None
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, mended.get(name) or archive.read(name))
    return content.getvalue()


@contextmanager
def workbook(file: File) -> Iterator[Any]:
    fastexcel = driver("fastexcel", "excel", "Excel files")
    with file.open() as stream:
        content = bytes(stream.read(min(file.stamp[0], limits.WORKBOOK_BYTES) + 1))
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
        size = sum(entry.file_size for entry in archive.infolist()) if archive else len(content)
        if size > limits.WORKBOOK_BYTES:
            raise InputError(
                f"{file.path} unpacks past the limit of {limits.WORKBOOK_BYTES:,} bytes: save it as CSV."
            )
        yield fastexcel.read_excel((archive and _decodable(archive)) or content)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"Cannot read {file.path} as Excel: it is damaged, locked or of another format."
        ) from None


def sheet_names(book: Any, file: File, chosen: str | None) -> list[str]:
    if chosen is not None and chosen not in book.sheet_names:
        raise InputError(
            f"{file.path} has no sheet {chosen}. Set data.sheet to one of: {', '.join(book.sheet_names)}."
        )
    return book.sheet_names if chosen is None else [chosen]


def _load(book: Any, sheet: str, dtype: str, rows: int | None = None) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, n_rows=rows, dtypes=dtype).to_polars()


def first_rows(book: Any, sheet: str) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in _load(book, sheet, "string", limits.HEADER_LINES).rows()]


class Excel(FileSource):
    typed = False

    def __init__(self, file: File, request: ReadRequest) -> None:
        super().__init__(file, request)
        headers = {}
        with workbook(file) as book:
            for sheet in sheet_names(book, file, request.data.sheet):
                rows = (((number, row), row) for number, row in enumerate(first_rows(book, sheet)))
                if found := self.best_header(rows):
                    headers[sheet] = found
        if not headers:
            raise InputError(self.why_absent(", ".join(self.lacking([])), []))
        fewest = min(len(self.lacking(row)) for _, row in headers.values())
        headers = {sheet: found for sheet, found in headers.items() if len(self.lacking(found[1])) == fewest}
        if fewest and len(headers) > 1:
            raise InputError(self.why_absent(", ".join(self.lacking(next(iter(headers.values()))[1])), []))
        if len(headers) > 1:
            raise InputError(
                f"Several sheets of {file.path} fit. Set data.sheet to one of: {', '.join(headers)}."
            )
        [(self._sheet, (self._header_row, header))] = headers.items()
        self.use_header(header)

    def why_absent(self, name: str, header: Sequence[str]) -> str:
        return (
            f"There is no column {name} in {self.file.path}: no header with every configured name is in the "
            f"first {limits.HEADER_LINES} rows of {self.request.data.sheet or 'any sheet'}."
        )

    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        with workbook(self.file) as book:
            text = _load(book, self._sheet, "string")[self._header_row + 1 :]
            numbers = _load(book, self._sheet, "float")[self._header_row + 1 :] if names else text
        columns = {}
        for name in names:
            written, exact = (frame.to_series(self.places[name]) for frame in (text, numbers))
            # As text, a number is rounded to nine decimals; as a number, text such as 007 loses its zeros.
            rounded = (written.cast(pl.Float64, strict=False) != exact).fill_null(False)
            cells = exact.cast(pl.String).zip_with(rounded, written)
            if self.decimal == "," and name in self.request.numeric:
                cells = cells.str.replace(".", ",", literal=True).zip_with(exact.is_not_null(), cells)
            columns[name] = cells
        frame = pl.DataFrame(columns) if names else pl.DataFrame(height=text.height)
        if text.width > 1 and self.request.data.skip_empty_rows:
            filled = text.select(
                pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")
            ).to_series()
            frame = frame.filter(filled) if names else pl.DataFrame(height=int(filled.sum()))
        yield Batch(frame)
