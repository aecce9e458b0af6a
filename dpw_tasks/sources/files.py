"""One file of a table: open it, and notice when it changes."""

import codecs
import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import unquote

from dpw_tasks.config.data import Format, Storage
from dpw_tasks.errors import InputError
from dpw_tasks.sources import buckets

Stamp = tuple[Any, ...]  # a file's size, its time of writing, then whatever else changes when it is written


def local_stamp(path: str) -> Stamp:
    status = os.stat(path)  # noqa: PTH116  (a Path takes longer to make than the call)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not a regular file. dpw reads its data twice, so a pipe will not do.")
    return status.st_size, status.st_mtime_ns, status.st_dev, status.st_ino


@dataclass(frozen=True)
class File:
    path: str
    format: Format
    stamp: Stamp
    storage: Storage | None = None  # None: on this machine

    @property
    def identity(self) -> str | tuple[int, int]:
        """Equal for all names of one file, hard links among them. It holds only for the length of a run."""
        device, inode = self.stamp[-2:]
        if self.storage:
            return self.path
        return (device, inode) if inode else str(Path(self.path).resolve())  # some mounts number no files

    @property
    def version(self) -> str:
        """Its time of writing, which unlike its size or ETag says nothing of its cells."""
        return str(self.stamp[1])

    @property
    def gzipped(self) -> bool:
        return self.format not in ("parquet", "ipc") and self.path.lower().endswith((".gz", ".gzip"))

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that its folders give, as in year=2024/."""
        pairs = (folder.split("=", 1) for folder in self.path.split("/")[:-1] if "=" in folder)
        return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}

    def verify_unchanged(self) -> None:
        try:
            stamp = buckets.stamp(self.path, self.storage) if self.storage else local_stamp(self.path)
        except OSError:
            stamp = None
        # Another machine, such as a Dask worker, numbers the same device differently.
        if stamp is None or (*stamp[:2], stamp[-1]) != (*self.stamp[:2], self.stamp[-1]):
            raise InputError(f"{self.path} changed while it was being read. Run again once it is written.")

    @contextmanager
    def open(self, encoding: str = "utf-8") -> Iterator[IO[bytes]]:
        """The file's bytes, unzipped, and recoded to UTF-8."""
        try:
            with ExitStack() as stack:
                raw = buckets.reader(self.path, self.storage) if self.storage else Path(self.path).open("rb")  # noqa: SIM115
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
