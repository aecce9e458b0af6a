"""Find a table's files, open them, and notice when they change."""

import codecs
import glob
import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast
from urllib.parse import unquote

from dpw_tasks.config import Data
from dpw_tasks.config.data import Format, Storage
from dpw_tasks.errors import InputError
from dpw_tasks.exact.sources import s3

_ENDINGS: dict[Format, str] = {
    "csv": ".csv .tsv .tab .psv .txt",
    "parquet": ".parquet .pq .parq",
    "ndjson": ".ndjson .jsonl .json",
    "ipc": ".arrow .ipc .feather .arrows",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
}
_FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
# In a folder, these are taken for notes and manifests if there are files of a surer kind.
_VAGUE = (".txt", ".json")


def _ending(path: str) -> str:
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def _local_stamp(path: str) -> tuple[Any, ...]:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not a regular file. dpw reads its data twice, so a pipe will not do.")
    return status.st_size, status.st_mtime_ns, status.st_ino


@dataclass(frozen=True)
class File:
    path: str
    format: Format
    stamp: tuple[Any, ...]  # its size, and whatever else changes when it is written
    storage: Storage | None = None  # None: on this machine

    @property
    def gzipped(self) -> bool:
        return self.path.lower().endswith(".gz")

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that its folders give, as in year=2024/."""
        pairs = (folder.split("=", 1) for folder in self.path.split("/")[:-1] if "=" in folder)
        return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}

    def verify_unchanged(self) -> None:
        try:
            stamp = s3.stamp(self.path, self.storage) if self.storage else _local_stamp(self.path)
        except OSError:
            stamp = None
        if stamp != self.stamp:
            raise InputError(f"{self.path} changed while it was being read. Run again once it is written.")

    @contextmanager
    def open(self, encoding: str = "utf-8") -> Iterator[IO[bytes]]:
        """The file's bytes, unzipped, and recoded to UTF-8."""
        try:
            with ExitStack() as stack:
                raw = s3.reader(self.path, self.storage) if self.storage else Path(self.path).open("rb")  # noqa: SIM115
                stream: Any = stack.enter_context(raw)
                if self.gzipped:
                    stream = stack.enter_context(gzip.open(stream))
                if encoding != "utf-8":
                    stream = codecs.EncodedFile(stream, "utf-8", encoding, errors="replace")
                yield cast(IO[bytes], stream)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{self.path} is not a whole gzip file.") from None
        except UnicodeError:
            raise InputError(f"{self.path} does not begin as {encoding} does: check data.encoding.") from None
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None


def _raise(error: OSError) -> None:
    raise error


def _under(folder: str) -> list[str]:
    walk = os.walk(folder, onerror=_raise, followlinks=True)
    return [f"{parent}/{name}" for parent, _, names in walk for name in names]


def _tables_among(paths: list[str], folder: str, format: Format | None) -> list[str]:
    """A folder's data files, without the markers, locks and unfinished files that writers leave."""

    def hidden(path: str) -> bool:
        parts = path.removeprefix(folder).strip("/").split("/")
        return any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)

    shown = [path for path in paths if not hidden(path)]
    known = [path for path in shown if _ending(path) in _FORMATS]
    if format:
        known = [path for path in known if _FORMATS[_ending(path)] == format]
    return [path for path in known if _ending(path) not in _VAGUE] or known or (shown if format else [])


def _local(path: str, format: Format | None) -> dict[str, tuple[Any, ...]]:
    found = []
    if Path(path).exists():
        matches = [path]
    else:
        # Folders that exist are taken as written, though their names may hold [ or *.
        base = next(parent for parent in Path(path).absolute().parents if parent.is_dir())
        pattern = str(Path(path).absolute().relative_to(base))
        matches = [str(base / name) for name in glob.glob(pattern, root_dir=base, recursive=True)]  # noqa: PTH207
        matches = [match for match in matches if not Path(match).name.startswith(("_", "~$"))]
    for match in matches:
        found += _tables_among(_under(match), match, format) if Path(match).is_dir() else [match]
    return {name: _local_stamp(name) for name in found}


def find_files(data: Data) -> list[File]:
    path, storage = data.path or "", None
    if path.startswith("s3://"):
        storage = data.storage
        stamps = s3.listing(path, storage)
        if path not in stamps and not glob.has_magic(path):
            stamps = {name: stamps[name] for name in _tables_among(list(stamps), path, data.format)}
    elif "://" in path:
        raise InputError("A path is on this machine or under s3://. For a database, use url and query.")
    else:
        try:
            stamps = _local(path, data.format)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not stamps:
        raise InputError(f"No data file was found at {path}.")
    files = []
    for name in sorted(stamps):
        format = data.format or _FORMATS.get(_ending(name))
        if format is None:
            raise InputError(
                f"The name {name} gives no format: set data.format to one of {', '.join(_ENDINGS)}."
            )
        files.append(File(name, format, stamps[name], storage))
    return files
