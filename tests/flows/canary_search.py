"""Look for planted values in bytes, however they were wrapped."""

import base64
import re
import sqlite3
import struct
from contextlib import closing

_BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4}){6,}(?:\\?n?\n?[A-Za-z0-9+/]+)*")
_LINE_BREAK = re.compile(rb"\\n|\n")


def forms(canary):
    """A number may be written, or packed as a pickle or an array holds it. Text may have lost its case."""
    if isinstance(canary, float):
        return [repr(canary)[:9].encode(), struct.pack(">d", canary), struct.pack("<d", canary)]
    return [canary.encode(), canary.lower().encode()]


def unwrapped(content, depth=2):
    """The content, then whatever is in base64 within it. A pickle holds its strings as they are."""
    yield content
    if depth:
        for run in _BASE64.findall(content):
            letters = _LINE_BREAK.sub(b"", run).replace(b"\\", b"")
            for start in range(4):  # letters before the encoded text may have joined the run
                whole = letters[start:]
                yield from unwrapped(base64.b64decode(whole + b"A" * (-len(whole) % 4)), depth - 1)


def contents(file):
    """A database is also read row by row, since its pages can split a value."""
    content = file.read_bytes()
    yield content
    if content.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True, timeout=60)) as database:
            yield "\n".join(database.iterdump()).encode()


def files_holding(canaries, files):
    needles = [form for canary in canaries for form in forms(canary)]
    return [
        file
        for file in files
        if any(
            needle in part for content in contents(file) for part in unwrapped(content) for needle in needles
        )
    ]
