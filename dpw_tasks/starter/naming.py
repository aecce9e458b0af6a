"""A file, a name and a budget for a new monitor, which no monitor of another table has."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from sqlalchemy import Connection

from dpw_tasks.starter.origin import Origin
from dpw_tasks.starter.request import Request
from dpw_tasks.store import datasets, discoveries


def _candidates(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def _place(data: Mapping[str, Any], folder: Path) -> tuple[Any, ...]:
    path = data.get("path")
    return os.path.realpath(folder / path) if path and "://" not in path else path, data.get("table")


def _is_gone(path: str | None) -> bool:
    """A pattern is gone when its folder is."""
    return bool(path and "://" not in path and not Path(re.sub(r"[^/]*[*?[].*", "", path)).exists())


def _watches(config: Path, origin: Origin) -> bool:
    """True also for a file that is no monitor: its name is not for init to work around."""
    with suppress(OSError, ValueError, yaml.YAMLError, KeyError, TypeError, AttributeError):
        data, own = (
            yaml.load(config.read_bytes(), yaml.BaseLoader)["data"],
            origin.keys_to_write(config.parent),
        )
        same_database = data.get("url", own.get("url")) == own.get("url")
        return same_database and _place(data, config.parent) == _place(own, config.parent)
    return True


def free_file(origin: Origin, folder: Path, taken: set[Path]) -> Path:
    """Named after the table. It may exist, if it is this table's monitor already."""
    files = (folder / f"{stem}.yaml" for stem in _candidates(origin.name))
    return next(f for f in files if f not in taken and (not os.path.lexists(f) or _watches(f, origin)))


def with_free_names(asked: Request, db: Connection) -> Request:
    """The budget goes with the table, so that neither another output file nor a move gives a fresh one."""
    folder = asked.output.parent
    own = _place(asked.origin.keys(folder), folder)

    def is_free(name: str) -> bool:
        places = {_place(data, folder) for data in discoveries.tables_of(db, name)}
        return own in places or all(_is_gone(path) for path, _ in places)

    name = next(filter(is_free, _candidates(asked.output.stem)))
    dataset = name if datasets.terms(db, name) else next(filter(is_free, _candidates(asked.origin.name)))
    return replace(asked, name=name, dataset=asked.dataset or dataset)
