"""One JSON object a line. Each line is parsed alone, so a broken one spoils only itself."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import polars as pl
from pydantic_core import from_json

from dpw_tasks import limits
from dpw_tasks.config import Data
from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError
from dpw_tasks.sources.delimited import too_long
from dpw_tasks.sources.file_source import FileSource
from dpw_tasks.sources.files import File
from dpw_tasks.sources.parse.cells import BROKEN, series_of
from dpw_tasks.sources.rows import BROKEN_LINE, SHAPE
from dpw_tasks.sources.source import Batch, ReadRequest, Span

_BLOCK_BYTES = 1 << 21
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_BRACKETS = re.compile(rf"{_STRING}|[\[{{]+|[\]}}]+")
# A key with a simple value that is whole, to find a broken line's window and person.
_PAIR = re.compile(rf"[{{,]\s*({_STRING}\s*:\s*(?:{_STRING}|-?[0-9.]{{1,40}}))(?=\s*[,}}])")
# It takes what the quick parser refuses: half a surrogate pair, a raw tab, an integer of any length.
_LENIENT = json.JSONDecoder(
    strict=False, parse_int=lambda text: int(text) if len(text) < 400 else float(text)
)

Record = dict[str, Any]


def _flattened(line: str) -> str:
    """The line with each nested value emptied, so that no depth defeats a parser and no inner key is seen."""
    pieces, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKETS.finditer(line):
        size, before = len(token[0]), depth
        if token[0][0] in "[{":
            depth += size
            if before <= 1 < depth:
                pieces.append(line[start : token.start() + 1 - before] + "[]")
        elif token[0][0] in "]}":
            depth = max(0, depth - size)
            if depth <= 1 < before:
                start = token.start() + before - 1
    return "".join(pieces) + (line[start:] if depth <= 1 else "")


def _object(line: str) -> Record | None:
    try:
        parsed = from_json(line, cache_strings="keys")
    except ValueError:
        try:
            parsed = _LENIENT.decode(_flattened(line))
        except ValueError:
            return None
    return parsed if isinstance(parsed, dict) else None


def _salvaged(line: str) -> Record:
    """A key that occurs twice may be text that broke out of its quotes, and is not believed."""
    found = [
        item for pair in _PAIR.findall(_flattened(line)) for item in (_object(f"{{{pair}}}") or {}).items()
    ]
    times = Counter(fold(key) for key, _ in found)
    return {key: value for key, value in found if times[fold(key)] == 1}


def objects_in(file: File, encoding: str) -> Iterator[tuple[list[str], list[Record | None]]]:
    """Blocks of the lines that are not blank, and what each holds: None if it is not a JSON object."""
    with file.open(encoding) as stream:
        rest, final = b"", False
        while not final:
            more = bytes(stream.read(_BLOCK_BYTES))
            pieces, final = (rest + more).split(b"\n"), not more
            if max(map(len, pieces)) > limits.LINE_BYTES:
                raise too_long(file)
            rest = b"" if final else pieces.pop()
            lines = [
                line for piece in pieces if (line := piece.decode(errors="replace").strip("\ufeff \t\r"))
            ]
            if lines:
                yield lines, [_object(line) for line in lines]


class Ndjson(FileSource):
    """There is no header, so the columns are the keys that occur. A row without a key is missing there."""

    def __init__(self, file: File, request: ReadRequest) -> None:
        super().__init__(file, request)
        keys: set[str] = set()
        self.empty = True
        for _, objects in () if request.data.hide_membership else objects_in(file, request.data.encoding):
            keys.update(*filter(None, objects))
            self.empty = False
            if not self.lacking(list(keys)):
                break
            keys = (
                {key for key in keys if fold(key) in map(fold, request.names)} if len(keys) > 10**5 else keys
            )
        self.unseen = self.lacking(list(keys))
        # A folder's name wins over a key, which may be in some lines and not in others.
        self.places = dict.fromkeys(self.lacking([]), 0)

    def in_place(self, name: str, cells: pl.DataFrame) -> pl.Series | None:
        is_label = name == self.request.window_column and name in self.places
        return cells[SHAPE] != BROKEN_LINE if is_label else None

    def read_own(self, names: Sequence[str], span: Span | None) -> Iterator[Batch]:
        data = self.request.data
        structural = {part.column for part in (data.window, data.unit) if part}
        folded = lru_cache(maxsize=4096)(fold)

        def cell(record: Record, name: str) -> Any:
            return next((value for key, value in record.items() if folded(key) == folded(name)), None)

        for lines, objects in objects_in(self.file, data.encoding):
            broken = [record is None for record in objects]
            records = [_salvaged(line) if r is None else r for line, r in zip(lines, objects, strict=True)]
            columns = {SHAPE: pl.Series([BROKEN_LINE * bad for bad in broken], dtype=pl.UInt8)}
            for name in names:
                cells = [record[name] if name in record else cell(record, name) for record in records]
                if name not in structural and any(broken):
                    cells = [BROKEN if bad else value for bad, value in zip(broken, cells, strict=True)]
                columns[name] = series_of(cells, numeric=name in self.request.numeric, decimal=self.decimal)
            yield Batch(pl.DataFrame(columns))


def check_keys(sources: Sequence[Ndjson], data: Data) -> list[str]:
    """Writers leave out null keys, so a key need only occur somewhere in the table. Returns notes."""
    if sources and data.hide_membership:
        return [
            "With hide_membership, a key that no line holds is a column of missing cells, and no error. "
            "Check the names once with `dpw inspect --not-private`."
        ]
    filled = [source for source in sources if not source.empty]
    if filled and (absent := [n for n in filled[0].unseen if all(n in source.unseen for source in filled)]):
        raise InputError(
            f"There is no column {', '.join(absent)} in {data.path}: no line is a JSON object with that key. "
            "dpw reads one object a line, not a JSON array. If the file is not UTF-8, set data.encoding."
        )
    return []
