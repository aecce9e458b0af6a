"""A table's column names and types, with no config to say which names to look for."""

import re
from collections.abc import Iterable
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
from dpw_tasks.exact.sources.files import File, find_files
from dpw_tasks.exact.sources.ndjson import objects_in

_LIKE_A_VALUE = re.compile(r"^[\W\dTZ]*\d[\W\dTZ]*$|^[+-]?[\d.]+e[+-]?\d+$|\w@\w")


def _header(lines: Iterable[list[str]], file: File, title_lines: int) -> list[str]:
    """The first line past the title that is not blank. To search further would be to pick a private row."""
    filled = [names for line in lines if (names := [name.strip() for name in line if name.strip()])]
    header = filled[title_lines] if title_lines < len(filled) else []
    if any(BROKEN in name or "\0" in name for name in header):
        raise InputError(
            f"{file.path} is in another encoding: name it with --encoding, such as cp1252 or utf-16."
        )
    if not header or len(set(header)) < len(header) or any(map(_LIKE_A_VALUE.search, header)):
        raise InputError(
            f"{file.path} does not seem to begin with a header, so its first line is not shown. Add a line "
            "of distinct column names, skip a title with --title-lines, or write the monitor by hand."
        )
    return header


def _names(file: File, data: Data, title_lines: int) -> list[str]:
    if file.format == "csv":
        return _header((ways[0].fields for ways in first_lines(file, data) if ways), file, title_lines)
    if file.format == "excel":
        with excel.workbook(file) as book:
            rows = excel.first_rows(book, excel.sheet_names(book, file, data.sheet)[0])
        return _header(rows, file, title_lines)
    _, objects = next(objects_in(file, data.encoding), ([], []))
    if not any(objects):
        raise InputError(f"{file.path} does not hold one JSON object a line.")
    return list(dict.fromkeys(key for record in objects if record for key in record))


@sealed
def describe_file(path: str | Path, title_lines: int = 0, **settings: Any) -> dict[str, Kind]:
    """The columns of the first file at `path`. `settings` are keys of `data`, such as encoding and sheet.

    Text files and spreadsheets declare no types, so their columns are "untyped".
    """
    try:
        data = Data.model_validate({"path": str(path)} | {k: v for k, v in settings.items() if v is not None})
    except ValidationError as error:
        raise InputError(f"These settings have problems:\n{describe_problems(error)}") from None
    files = find_files(data)
    file = next((file for file in files if file.stamp[0]), files[0])
    kinds: dict[str, Kind]
    if file.format in ("parquet", "ipc"):
        kinds = {name: kind_of(dtype) for name, dtype in schema_of(file).items()}
    else:
        kinds = dict.fromkeys(_names(file, data, title_lines), "untyped")
    return kinds | {name: "untyped" for name in file.partitions if name not in kinds}
