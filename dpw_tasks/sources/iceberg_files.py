"""Lets PyIceberg read manifests as dpw reads any file, so that `data.storage` alone says where to connect."""

import io
from typing import Any, NoReturn

from pyiceberg.io import FileIO, InputFile

from dpw_tasks.config.data import Storage
from dpw_tasks.sources.files import File
from dpw_tasks.sources.lakes import plain_path, storage_for

STORAGE = "dpw.storage"  # the property in which a catalog hands `data.storage` on


class _Manifest(InputFile):
    def __init__(self, location: str, storage: Storage) -> None:
        super().__init__(location)
        path = plain_path(location)
        with File(path, "parquet", (), storage_for(path, storage)).open() as stream:
            self._content = bytes(stream.read())

    def __len__(self) -> int:
        return len(self._content)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self._content)


class Manifests(FileIO):
    def __init__(self, properties: dict[str, Any]) -> None:
        super().__init__({})
        self._storage = properties[STORAGE]

    def new_input(self, location: str) -> InputFile:
        return _Manifest(location, self._storage)

    def new_output(self, location: str) -> NoReturn:
        raise PermissionError("dpw only reads")

    def delete(self, location: object) -> NoReturn:
        raise PermissionError("dpw only reads")
