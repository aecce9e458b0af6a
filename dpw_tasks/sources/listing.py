"""Choose a table's files among those that its path names: each once, and none that a writer has dropped."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from dpw_tasks import limits
from dpw_tasks.config import Data
from dpw_tasks.config.data import Format, Storage
from dpw_tasks.errors import InputError
from dpw_tasks.sources import lakes
from dpw_tasks.sources.files import File, Stamp, local_stamp
from dpw_tasks.sources.paths import Match, local_matches, remote_matches

_ENDINGS: dict[Format, str] = {
    "csv": ".csv .tsv .tab .psv .txt",
    "parquet": ".parquet .pq .parq",
    "ndjson": ".ndjson .jsonl .json",
    "ipc": ".arrow .ipc .feather .arrows",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
}
_FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
_SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"ARRO": "ipc"}
# In a folder, these are taken for notes and manifests if there are files of a surer kind.
_VAGUE = (".txt", ".json")
# Parquet compresses itself, and some writers add the codec to its name.
_CODEC = re.compile(r"\.(gz|gzip)$|(?:^|(?<=\.parquet)|(?<=\.c\d{3}))\.(snappy|zstd?|lz4|br|brotli)$")
_NO_TABLE = re.compile(r"readme|licen[cs]e|notice|makefile|manifest|schema|metadata", re.IGNORECASE)
_OTHER_TABLES = {".orc", ".avro", ".zip", ".bz2", ".xz", ".zst", ".snappy", ".lz4", ".dat"}


@dataclass(frozen=True)
class Listing:
    files: list[File]
    notes: tuple[str, ...]  # on files that may hold rows, and were not read


@lru_cache(maxsize=limits.FILES)
def _ending(path: str) -> str:
    ending = PurePosixPath(_CODEC.sub("", path.lower())).suffix
    return "" if re.fullmatch(r"\.c?\d+", ending) else ending  # Spark numbers its parts .c000


def _format_of(path: str, stamp: Stamp, storage: Storage | None) -> Format | None:
    """By its name, or if that has no ending, by the signature that it begins with."""
    if ending := _ending(path):
        return _FORMATS.get(ending)
    with File(path, "parquet", stamp, storage).open() as stream:
        return _SIGNATURES.get(bytes(stream.read(4)))


def _may_be_a_table(path: str) -> bool:
    name, ending = path.rpartition("/")[2], _ending(path)
    return ending in _FORMATS or ((not ending or ending in _OTHER_TABLES) and not _NO_TABLE.match(name))


def _tables_among(formats: dict[str, Format | None], chosen: Format | None) -> list[str]:
    """The data files among those that were only found in a folder."""
    known = [path for path, format in formats.items() if format and chosen in (None, format)]
    bare = [path for path, format in formats.items() if chosen and not format and not _ending(path)]
    sure = [path for path in known if _ending(path) not in _VAGUE]
    return (sure or known) + (bare if chosen not in ("parquet", "ipc") else [])


def _once_each(files: list[File]) -> list[File]:
    """Of a file's several names, the one kept is no symbolic link, and gives the most partitions."""
    names: dict[object, list[File]] = {}
    for file in files:
        names.setdefault(file.identity, []).append(file)

    def merit(file: File) -> tuple[int, int, str]:
        path = Path(file.path).absolute()
        links = sum(part.is_symlink() for part in (path, *path.parents))
        return links, -len(file.partitions), file.path

    kept = (min(alike, key=merit) if len(alike) > 1 else alike[0] for alike in names.values())
    return sorted(kept, key=lambda file: file.path)


def _chosen(matches: list[Match], stamps: dict[str, Stamp], data: Data, storage: Storage | None) -> Listing:
    named = {path for path, itself in matches if itself}
    inside = sorted({path for path, _ in matches} - named)
    formats = {path: _format_of(path, stamps[path], storage) for path in inside if _may_be_a_table(path)}
    paths = [*named, *(_tables_among(formats, data.format) or (inside if data.format else []))]
    files = []
    for path in sorted(paths):
        format = data.format or formats.get(path) or _format_of(path, stamps[path], storage)
        if format is None:
            raise InputError(
                f"The name {path} gives no format: set data.format to one of {', '.join(_ENDINGS)}."
            )
        files.append(File(path, format, stamps[path], storage))
    read = {file.identity for file in files}
    left = [
        path
        for path in formats
        if stamps[path][0]
        and File(path, "csv", stamps[path], storage).identity not in read
        and not _NO_TABLE.match(PurePosixPath(path).name)
    ]
    note = (
        f"Files that were not read, since they are not of the table's format: {', '.join(left[:3])}"
        f"{f' and {len(left) - 3:,} more' * (len(left) > 3)}. To choose, set data.format or use a glob."
    )
    if not files:
        raise InputError(f"No data file was found at {data.path}. {note * bool(left)}".strip())
    files = _once_each(files)
    if len(files) > limits.FILES:
        raise InputError(
            f"{data.path} holds more than the limit of {limits.FILES:,} files. Compact them, or leave out "
            "old ones with a glob."
        )
    return Listing(files, (note,) * bool(left))


def find_files(data: Data) -> Listing:
    path = data.path or ""
    if storage := lakes.storage_for(path, data.storage):
        matches, stamps = remote_matches(path, storage)
    else:
        try:
            matches = [m for m in local_matches(path) if m[1] or data.format or _may_be_a_table(m[0])]
            matches = [(name, itself) for name, itself in matches if itself or _is_file(name)]
            stamps = {name: local_stamp(name) for name, _ in matches}
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    stored = [name for name, _ in matches if _FORMATS.get(_ending(name)) not in ("csv", "excel", "ipc")]
    lake = (
        lakes.remote_lake_around(stored, stamps, path, storage)
        if storage
        else lakes.local_lake_around(stored)
    )
    if lake:
        raise lake.refusal(path)
    return _chosen(matches, stamps, data, storage)


def _is_file(path: str) -> bool:
    """A name that claims a format must be readable. Others may be dead links, sockets and the like."""
    return _ending(path) in _FORMATS or Path(path).is_file()
