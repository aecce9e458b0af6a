"""A table's column names and types, with no config to say which names to look for."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dpw_tasks.config import Data
from dpw_tasks.config.loading import describe_problems
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources import excel
from dpw_tasks.sources.columnar import schema_of
from dpw_tasks.sources.delimited import first_lines
from dpw_tasks.sources.files import File
from dpw_tasks.sources.header import common_keys, header_of
from dpw_tasks.sources.listing import find_files
from dpw_tasks.sources.ndjson import objects_in
from dpw_tasks.sources.parse.cells import Kind, kind_of
from dpw_tasks.sources.source import ReadRequest
from dpw_tasks.sources.table import open_whole


def _names(file: File, data: Data, title_lines: int) -> list[str]:
    if file.format == "csv":
        return header_of((ways[0].fields for ways in first_lines(file, data) if ways), file.path, title_lines)
    if file.format == "excel":
        with excel.workbook(file) as book:
            rows = excel.first_rows(book, excel.sheet_names(book, file, data.sheet)[0])
        return header_of(rows, file.path, title_lines)
    _, objects = next(objects_in(file, data.encoding), ([], []))
    if not any(objects):
        raise InputError(f"{file.path} does not hold one JSON object a line.")
    return common_keys(objects)


@sealed
def describe_file(path: str | Path, title_lines: int = 0, **settings: Any) -> dict[str, Kind]:
    """The columns of the first file at `path`. `settings` are keys of `data`, such as encoding and sheet.

    Text files and spreadsheets declare no types, so their columns are "untyped".
    """
    try:
        data = Data.model_validate({"path": str(path)} | {k: v for k, v in settings.items() if v is not None})
    except ValidationError as error:
        raise InputError(f"These settings have problems:\n{describe_problems(error)}") from None
    if whole := open_whole(ReadRequest(data, (), frozenset())):
        return {name: kind_of(dtype) if dtype else "untyped" for name, dtype in (whole.schema or {}).items()}
    files = find_files(data).files
    file = next((file for file in files if file.stamp[0]), files[0])
    kinds: dict[str, Kind]
    if file.format in ("parquet", "ipc"):
        kinds = {name: kind_of(dtype) for name, dtype in schema_of(file).items()}
    else:
        kinds = dict.fromkeys(_names(file, data, title_lines), "untyped")
    return kinds | {name: "untyped" for name in file.partitions if name not in kinds}
