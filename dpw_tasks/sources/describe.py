"""A table's column names and types, with no config to say which names to look for."""

from collections.abc import Collection, Sequence
from itertools import islice

from dpw_tasks.config import Data
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.sources import excel
from dpw_tasks.sources.columnar import schema_of
from dpw_tasks.sources.delimited import first_lines
from dpw_tasks.sources.files import File
from dpw_tasks.sources.header import common_keys, header_of
from dpw_tasks.sources.listing import find_files
from dpw_tasks.sources.ndjson import objects_in
from dpw_tasks.sources.source import ReadRequest, Schema
from dpw_tasks.sources.table import open_whole

_RECORDS_READ = 5_000


def _keys(files: Sequence[File], data: Data) -> list[str]:
    blocks = (objects for file in files for _, objects in objects_in(file, data.encoding))
    objects = list(islice((record for block in blocks for record in block), _RECORDS_READ))
    if not any(objects):
        raise InputError(f"{files[0].path} does not hold one JSON object a line.")
    return common_keys(objects)


def _header(file: File, data: Data, title_lines: int, known: Collection[str] | None) -> list[str]:
    if file.format == "csv":
        lines = [ways[0] for ways in first_lines(file, data) if ways and any(map(str.strip, ways[0].fields))]
        names = header_of((line.fields for line in lines), file.path, title_lines, known)
        if known is not None and lines[title_lines].runs_on:
            raise InputError(
                f"The header of {file.path} seems to run into its first row, so it is not shown. Check for a "
                "missing line break or closing quote. If it holds only names, add --header."
            )
        return names
    with excel.workbook(file) as book:
        rows = excel.first_rows(book, excel.sheet_names(book, file, data.sheet)[0])
    return header_of(rows, file.path, title_lines, known)


@sealed
def describe(data: Data, known: Collection[str] | None = (), title_lines: int = 0) -> Schema | None:
    """The table's columns, by its first file. `known` is as for `header_of`.

    None: only its rows could say, as the keys of JSON do, and `data` hides whether there are any.
    """
    if whole := open_whole(ReadRequest(data, (), frozenset())):
        return dict(whole.schema or {})
    files = find_files(data).files
    file = next((file for file in files if file.stamp[0]), files[0])
    schema: Schema
    if file.format in ("parquet", "ipc"):
        schema = dict(schema_of(file))
    elif file.format != "ndjson":
        schema = dict.fromkeys(_header(file, data, title_lines, known))
    elif data.hide_membership:
        return None
    else:
        schema = dict.fromkeys(_keys([each for each in files if each.format == "ndjson"], data))
    return schema | {name: None for name in file.partitions if name not in schema}
