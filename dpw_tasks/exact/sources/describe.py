"""A table's column names and types, with no config to say which names to look for."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dpw_tasks.config import Data
from dpw_tasks.config.loading import describe_problems
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.exact.parse.cells import BROKEN, Kind, kind_of
from dpw_tasks.exact.sources import excel
from dpw_tasks.exact.sources.columnar import schema_of
from dpw_tasks.exact.sources.delimited import first_lines
from dpw_tasks.exact.sources.files import File
from dpw_tasks.exact.sources.listing import find_files
from dpw_tasks.exact.sources.ndjson import objects_in

_LIKE_A_VALUE = re.compile(r"^[\W\dTZ]*\d[\W\dTZ]*$|^[+-]?[\d.]+e[+-]?\d+$|\w@\w")
_PERIOD = re.compile(r"(19|20)\d\d([-/\u2013]\d\d(\d\d)?){0,2}")
# An NDJSON key is taken for a column, and not for something about one row, if this many lines have it.
_LINES_WITH_A_KEY = 10

Fields = list[str]


def _filled(line: Fields) -> Fields:
    return [name.strip() for name in line if name.strip()]


def _like_a_value(name: str, below: list[str]) -> bool:
    """A year or month names a column, unless the cells below it are such too."""
    if _PERIOD.fullmatch(name):
        return 2 * sum(bool(_PERIOD.fullmatch(cell.strip())) for cell in below) >= len(below)
    return bool(_LIKE_A_VALUE.search(name))


def _is_header(line: Fields, titles: list[Fields], rows: list[Fields]) -> bool:
    names = _filled(line)
    # A line as wide as this one would itself be the header, and this one a row.
    if titles and (len(names) <= max(len(_filled(title)) for title in titles) or not rows):
        return False
    # In a file of one column, a row that holds a separator is wider than its header.
    if titles and 2 * sum(len(_filled(row)) > 1 for row in rows) < len(rows):
        return False
    columns = ([row[at] for row in rows if row[at:] and row[at].strip()] for at in range(len(line)))
    values = (_like_a_value(name.strip(), below) for name, below in zip(line, columns, strict=True))
    return len(set(names)) == len(names) and not any(values)


def _header(lines: Iterable[Fields], file: File, title_lines: int) -> Fields:
    """The first line past the title that is not blank. To search further would be to pick a private row."""
    filled = list(filter(_filled, lines))
    titles, (line, *rows) = filled[:title_lines], filled[title_lines:] or [[]]
    if any(BROKEN in name or "\0" in name for name in line):
        raise InputError(
            f"{file.path} is in another encoding: name it with --encoding, such as cp1252 or utf-16."
        )
    if line and _is_header(line, titles, rows):
        return _filled(line)
    if title_lines:
        raise InputError(
            f"The line after the title in {file.path} may be a row, so it is not shown: a header has more "
            "fields than its title, with distinct names. Check --title-lines, or write the monitor by hand."
        )
    raise InputError(
        f"{file.path} does not seem to begin with a header, so its first line is not shown. Add a line "
        "of distinct column names, skip a title with --title-lines, or write the monitor by hand."
    )


def _keys(file: File, encoding: str) -> Fields:
    """In alphabetical order, since any other would be that of some row."""
    records = [record for _, objects in islice(objects_in(file, encoding), 4) for record in objects if record]
    if not records:
        raise InputError(f"{file.path} does not hold one JSON object a line.")
    lines_with = Counter(key for record in records for key in record)
    enough = min(_LINES_WITH_A_KEY, len(records) // 2 + 1)
    return sorted(key for key, lines in lines_with.items() if lines >= enough)


def _names(file: File, data: Data, title_lines: int) -> Fields:
    if file.format == "csv":
        return _header((ways[0].fields for ways in first_lines(file, data) if ways), file, title_lines)
    if file.format == "excel":
        with excel.workbook(file) as book:
            rows = excel.first_rows(book, excel.sheet_names(book, file, data.sheet)[0])
        return _header(rows, file, title_lines)
    return _keys(file, data.encoding)


@sealed
def describe_file(path: str | Path, title_lines: int = 0, **settings: Any) -> dict[str, Kind]:
    """The columns of the first file at `path`. `settings` are keys of `data`, such as encoding and sheet.

    Text files and spreadsheets declare no types, so their columns are "untyped".
    """
    try:
        data = Data.model_validate({"path": str(path)} | {k: v for k, v in settings.items() if v is not None})
    except ValidationError as error:
        raise InputError(f"These settings have problems:\n{describe_problems(error)}") from None
    files = find_files(data).files
    file = next((file for file in files if file.stamp[0]), files[0])
    kinds: dict[str, Kind]
    if file.format in ("parquet", "ipc"):
        kinds = {name: kind_of(dtype) for name, dtype in schema_of(file).items()}
    else:
        kinds = dict.fromkeys(_names(file, data, title_lines), "untyped")
    return kinds | {name: "untyped" for name in file.partitions if name not in kinds}
