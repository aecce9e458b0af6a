"""What a path, folder or glob names, on this machine or in a bucket."""

import glob
import os
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from dpw_tasks.config.data import Storage
from dpw_tasks.sources import buckets
from dpw_tasks.sources.files import Stamp

# A file's path, and whether it was named or matched itself, and not only a folder above it.
Match = tuple[str, bool]


def _hidden(name: str) -> bool:
    """Writers keep markers, locks and unfinished work under such names. `_day=1` is a partition."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _fits(name: str, pattern: str) -> bool:
    if not glob.has_magic(pattern):
        return name == pattern
    return fnmatchcase(name, pattern) and not _hidden(name)


def _walk(top: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder from `top` down, with its files. A folder comes once, by its own name if it has one."""
    waiting, seen = deque([top]), set()
    while waiting:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as listed:
            entries = sorted((e for e in listed if not _hidden(e.name)), key=lambda entry: entry.name)
        folders = [entry for entry in entries if entry.is_dir()]
        waiting.extendleft(entry.path for entry in folders if not entry.is_symlink())
        waiting.extend(entry.path for entry in folders if entry.is_symlink())
        yield folder, [entry.path for entry in entries if not entry.is_dir()]


def local_matches(path: str) -> Iterator[Match]:
    # What exists is taken as written, though its name may hold [ or *.
    whole = Path(path).absolute()
    base = next(part for part in (whole, *whole.parents) if part.exists())
    found, patterns = [path if base == whole else str(base)], whole.relative_to(base).parts
    for place, pattern in enumerate(patterns, 1):
        folders = [name for name in found if Path(name).is_dir()]
        if pattern != "**":
            found = [str(e) for folder in folders for e in Path(folder).iterdir() if _fits(e.name, pattern)]
        elif place < len(patterns):
            found = [inner for folder in folders for inner, _ in _walk(folder)]
        else:
            found = folders
    for name in found:
        if Path(name).is_dir():
            yield from ((file, False) for _, files in _walk(name) for file in files)
        else:
            yield name, True


def _match(parts: list[str], patterns: list[str]) -> bool | None:
    """True if the patterns fit the whole key, False if they fit a folder above it, and otherwise None."""
    if not patterns or patterns == ["**"]:
        return None if any(map(_hidden, parts)) else not parts
    if not parts:
        return None
    if patterns[0] != "**":
        return _match(parts[1:], patterns[1:]) if _fits(parts[0], patterns[0]) else None
    ways = _match(parts, patterns[1:]), None if _hidden(parts[0]) else _match(parts[1:], patterns)
    return max((way for way in ways if way is not None), default=None)


def remote_matches(path: str, storage: Storage) -> tuple[list[Match], dict[str, Stamp]]:
    """The matches, and the stamps of all objects under the part of the path that has no pattern."""
    patterns = path.rstrip("/").split("/")
    stamps = buckets.listing("/".join(takewhile(lambda part: not glob.has_magic(part), patterns)), storage)
    ways = ((name, _match(name.split("/"), patterns)) for name in stamps)
    return [(name, way) for name, way in ways if way is not None], stamps
