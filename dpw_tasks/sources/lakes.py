"""Recognise Delta, Iceberg and Hudi tables. Their folders keep removed rows: only their logs tell."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from dpw_tasks.config.data import Storage
from dpw_tasks.errors import InputError
from dpw_tasks.sources import s3

LakeFormat = Literal["Delta", "Iceberg", "Hudi"]

ICEBERG_METADATA = r"(?:v(\d+)|(\d+)-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json(?:\.gz)?"
# Each format's folder for its log, and the name of a file in it.
_LOGS: dict[LakeFormat, tuple[str, str]] = {
    "Delta": ("_delta_log", ".+"),
    "Iceberg": ("metadata", ICEBERG_METADATA),
    "Hudi": (".hoodie", ".+"),
}


@dataclass(frozen=True)
class Lake:
    format: LakeFormat
    root: str
    metadata: str | None = None  # an Iceberg metadata file that was given as the path

    def refusal(self, path: str) -> InputError:
        advice = (
            "dpw cannot read Hudi: export a snapshot, or query it through data.url"
            if self.format == "Hudi"
            else "Give the table's own folder as the path"
        )
        return InputError(
            f"{path} reaches files of the {self.format} table {self.root}. Read as plain files, they would "
            f"include rows that were removed or rewritten. {advice}."
        )


def names_in(folder: str, storage: Storage | None) -> Iterator[str]:
    """The names in a folder, or none if it is absent or may not be listed."""
    with suppress(OSError, InputError):
        yield from s3.names_in(folder, storage) if storage else os.listdir(folder)  # noqa: PTH208


def lake_at(folder: str, storage: Storage | None) -> Lake | None:
    for format, (log, entry) in _LOGS.items():
        if any(re.fullmatch(entry, name) for name in names_in(f"{folder}/{log}", storage)):
            return Lake(format, folder)
    return None


def lake_named(path: str, storage: Storage | None) -> Lake | None:
    """The table that a path names as a whole."""
    if given := re.fullmatch(rf"(.+)/metadata/{ICEBERG_METADATA}", path):
        return Lake("Iceberg", given[1], path)
    return None if storage and glob.has_magic(path) else lake_at(path.rstrip("/"), storage)


def plain_path(location: str) -> str:
    """A location as Hadoop writes it, as a path that dpw reads."""
    return re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:(//)?", "", location))


def _folders_above(paths: Iterable[str]) -> list[str]:
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) not in found and path not in ("", "s3:/"):
            found.add(path)
    return sorted(found)


def local_lake_around(paths: Iterable[str]) -> Lake | None:
    lakes = (lake_at(folder, None) for folder in _folders_above(map(os.path.realpath, paths)))
    return next(filter(None, lakes), None)


def s3_lake_around(paths: Iterable[str], listed: Iterable[str], top: str, storage: Storage) -> Lake | None:
    """`listed` has every object under `top`, which spares asking about each folder there."""
    logged = {
        name.rpartition(f"/{log}/")[0] for name in listed for log, _ in _LOGS.values() if f"/{log}/" in name
    }
    folders = (folder for folder in _folders_above(paths) if folder in logged or top.startswith(f"{folder}/"))
    return next(filter(None, (lake_at(folder, storage) for folder in folders)), None)
