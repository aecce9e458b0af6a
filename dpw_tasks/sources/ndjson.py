"""JSON records: one a line, where a broken one spoils only itself, or all in one array."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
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
_ARRAY_START = re.compile(rb"[\xef\xbb\xbf\s]*\[(?=\s*[{\]])")
# An object with none inside it, a string, or a brace. A lone quote opens a string that the block cuts short.
_PIECE = re.compile(rf'\{{(?:[^{{}}"]++|{_STRING})*+\}}|{_STRING}|[{{}}"]'.encode(), re.DOTALL)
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


def _lines(blocks: Iterable[bytes], file: File) -> Iterator[list[bytes]]:
    rest = b""
    for block in blocks:
        pieces = (rest + block).split(b"\n")
        if max(map(len, pieces)) > limits.LINE_BYTES:
            raise too_long(file)
        rest = pieces.pop()
        yield pieces
    yield [rest]


def _no_array(file: File) -> InputError:
    return InputError(f"{file.path} is cut short, or is not a valid JSON array that holds only objects.")


def _elements(blocks: Iterable[bytes], file: File) -> Iterator[list[bytes]]:
    """The objects of an array whose opening bracket has been read."""
    rest = b""
    for block in blocks:
        text, found, depth, start, end = rest + block, [], 0, 0, 0
        for piece in _PIECE.finditer(text):
            if piece[0] == b'"':
                break
            if not depth:
                start = piece.start()
                if text[end:start].strip(b", \t\r\n") or not piece[0].startswith(b"{"):
                    raise _no_array(file)
            depth += (piece[0] == b"{") - (piece[0] == b"}")
            if not depth:
                found.append(text[start : (end := piece.end())])
        rest = text[end:]
        if max(map(len, [rest, *found])) > limits.LINE_BYTES:
            raise InputError(f"{file.path} has a record past the limit of {limits.LINE_BYTES:,} bytes.")
        yield found
    if rest.strip(b", \t\r\n") != b"]":
        raise _no_array(file)


def objects_in(file: File, encoding: str) -> Iterator[tuple[list[str], list[Record | None]]]:
    """Blocks of records: the text of each, and what it holds. None is a line that is not a JSON object."""
    with file.open(encoding) as stream:
        blocks = iter(lambda: bytes(stream.read(_BLOCK_BYTES)), b"")
        first = next(blocks, b"")
        array = None if re.search(r"(?i)\.(ndjson|jsonl)(\.gz)?$", file.path) else _ARRAY_START.match(first)
        split = _elements if array else _lines
        for pieces in split(chain([first[array.end() if array else 0 :]], blocks), file):
            texts = [
                text for piece in pieces if (text := piece.decode(errors="replace").strip("\ufeff \t\r"))
            ]
            objects = [_object(text) for text in texts]
            if array and None in objects:  # an unescaped quote may have joined any number of records
                raise _no_array(file)
            if texts:
                yield texts, objects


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
            f"There is no column {', '.join(absent)} in {data.path}: no record has that key. dpw reads one "
            "JSON object a line, or in a .json file an array of them. If it is not UTF-8, set data.encoding."
        )
    return []
