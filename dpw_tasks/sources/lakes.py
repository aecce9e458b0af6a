"""Recognise Delta, Iceberg and Hudi tables. Their folders keep removed rows: only their logs tell."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from dpw_tasks.config.data import Storage
from dpw_tasks.errors import InputError
from dpw_tasks.sources import buckets, clouds

LakeFormat = Literal["Delta", "Iceberg", "Hudi"]

IN_CATALOG = "iceberg://"
ASK_THE_CATALOG = (
    f"Read it through its catalog, with the path {IN_CATALOG}CATALOG/NAMESPACE.TABLE, or give the metadata "
    "file that the catalog names"
)
ICEBERG_METADATA = r"(?:v(\d+)|\d+-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json(?:\.gz)?"
# An Iceberg table may keep its metadata anywhere. Then only the names that writers give its files show it.
_ICEBERG_DATA = re.compile(
    r"(.+?)/data/(?:.+/)?(?:\d{5}-\d+|\d{8}_\d{6}_\d{5}_\w{5})-[0-9a-f-]{36,}\.parquet"
)
# Each format's folder for its log, and the name of a file in it.
_LOGS: dict[LakeFormat, tuple[str, str]] = {
    "Delta": ("_delta_log", ".+"),
    "Iceberg": ("metadata", ICEBERG_METADATA),
    "Hudi": (".hoodie", ".+"),
}
_ADVICE = {
    "Delta": "Give the table's own folder as the path",
    "Iceberg": ASK_THE_CATALOG,
    "Hudi": "dpw cannot read Hudi: export a snapshot, or query it through data.url",
}


@dataclass(frozen=True)
class Lake:
    format: LakeFormat
    root: str  # its folder; or for Iceberg, a metadata file or its name in a catalog

    def refusal(self, path: str) -> InputError:
        return InputError(
            f"{path} reaches files of the {self.format} table {self.root}. Read as plain files, they would "
            f"include rows that were removed or rewritten. {_ADVICE[self.format]}."
        )


def storage_for(path: str, storage: Storage) -> Storage | None:
    """None for a path on this machine."""
    return storage if "://" in path and clouds.cloud_of(path) else None


def names_in(root: str, folder: str, storage: Storage | None) -> Iterator[str]:
    """The names in one of a table's folders, or none if it is absent. A failed listing raises InputError."""
    try:
        yield from buckets.names_in(root, folder, storage) if storage else os.listdir(f"{root}/{folder}")  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        # Any folder above the table may have a `metadata` of its own, which is not ours to read.
        refusal = (
            buckets.Denied if isinstance(error, PermissionError) and folder == "metadata" else InputError
        )
        raise refusal(f"Cannot read {root}/{folder}: {error.strerror}.") from None


def lake_at(folder: str, storage: Storage | None) -> Lake | None:
    for format, (log, entry) in _LOGS.items():
        try:
            if any(re.fullmatch(entry, name) for name in names_in(folder, log, storage)):
                return Lake(format, folder)
        except buckets.Denied:  # a policy may cover the table's own files, and nothing beside or above them
            continue
    return None


def lake_named(path: str, storage: Storage) -> Lake | None:
    """The table that a path names as a whole."""
    if path.startswith(IN_CATALOG) or re.search(r"\.metadata\.json(\.gz)?$", path):
        return Lake("Iceberg", path)
    remote = storage_for(path, storage)
    return None if remote and glob.has_magic(path) else lake_at(path.rstrip("/"), remote)


def plain_path(location: str) -> str:
    """A location as Hadoop writes it, as a path that dpw reads."""
    return re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:(//)?", "", location))


def _folders_above(paths: Iterable[str]) -> list[str]:
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found and not path.endswith(":/"):
            found.add(path)
    return sorted(found)


def _first_lake(paths: list[str], folders: Iterable[str], storage: Storage | None) -> Lake | None:
    by_name = (Lake("Iceberg", found[1]) for found in map(_ICEBERG_DATA.fullmatch, paths) if found)
    return next(filter(None, (lake_at(folder, storage) for folder in folders)), None) or next(by_name, None)


def local_lake_around(paths: Iterable[str]) -> Lake | None:
    real = list(map(os.path.realpath, paths))
    return _first_lake(real, _folders_above(real), None)


def remote_lake_around(paths: list[str], listed: Iterable[str], top: str, storage: Storage) -> Lake | None:
    """`listed` has every object under `top`, which spares asking about each folder there."""
    folders = set(_folders_above(paths))
    for name in listed:
        for format, (log, entry) in _LOGS.items():
            root, found, rest = name.rpartition(f"/{log}/")
            if found and root in folders and re.fullmatch(entry, rest):
                return Lake(format, root)
    return _first_lake(paths, sorted(folder for folder in folders if top.startswith(f"{folder}/")), storage)
