"""S3-compatible object stores. Errors name the object and never the endpoint or a credential."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import IO, Any
from urllib.parse import urlsplit

from dpw_tasks.config.base import reveal
from dpw_tasks.config.data import Storage
from dpw_tasks.errors import InputError
from dpw_tasks.exact.sources.source import driver

_VARIABLES = {
    "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "access_key_id": ("AWS_ACCESS_KEY_ID",),
    "secret_access_key": ("AWS_SECRET_ACCESS_KEY",),
    "session_token": ("AWS_SESSION_TOKEN",),
}


def options(storage: Storage) -> dict[str, str]:
    """The client's settings, which polars and obstore both take."""
    # With no region polars would ask Amazon for one, whatever the endpoint.
    chosen = {"aws_region": "us-east-1"}
    for key, variables in _VARIABLES.items():
        secret = getattr(storage, key)
        own_keys = key == "session_token" and storage.access_key_id
        usual = None if own_keys else next(filter(None, map(os.environ.get, variables)), None)
        if value := reveal(secret) if secret else usual:
            chosen[f"aws_{key}"] = value
    if storage.credentials == "none":
        chosen["aws_skip_signature"] = "true"
    elif storage.credentials == "keys" and not {"aws_access_key_id", "aws_secret_access_key"} <= set(chosen):
        # Left alone, the client would go and ask a cloud's metadata service.
        raise InputError(
            "An s3:// path needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
            "data.storage.access_key_id and secret_access_key, or data.storage.credentials: role or none."
        )
    if chosen.get("aws_endpoint", "").startswith("http://"):
        chosen["aws_allow_http"] = "true"
    elif not chosen.get("aws_endpoint", "https://").startswith("https://"):
        raise InputError("data.storage.endpoint must begin with https:// or http://.")
    return chosen


def host(storage: Storage) -> str:
    return urlsplit(options(storage).get("aws_endpoint", "")).netloc.rpartition("@")[2] or "s3"


@lru_cache(maxsize=16)
def _client(bucket: str, **settings: str) -> Any:
    return driver("obstore.store", "s3", "from S3").S3Store(
        bucket,
        client_options={"allow_http": bool(settings.pop("aws_allow_http", None))},
        config=settings,
        retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=60)},
    )


@contextmanager
def _reaching(path: str, storage: Storage) -> Iterator[tuple[Any, str]]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    try:
        yield _client(bucket, **options(storage)), key
    except InputError:
        raise
    except Exception as error:
        status = re.search(r"status code: (\d{3} [A-Za-z ]+)", str(error))
        cause = f"the store answered {status[1]}" if status else "the store did not answer"
        raise InputError(f"Cannot read {path}: {cause}. Check the bucket's name and data.storage.") from None


def _stamp(entry: dict[str, Any]) -> tuple[Any, ...]:
    return entry["size"], (entry["e_tag"] or "").strip('"')


def listing(path: str, storage: Storage) -> dict[str, tuple[Any, ...]]:
    """The object at `path`, or those under it, with their stamps."""
    with _reaching(path, storage) as (client, key):
        if key:
            try:
                return {path: _stamp(client.head(key))}
            except FileNotFoundError:
                pass  # it may be a folder
        bucket = path.split("/")[2]
        return {f"s3://{bucket}/{e['path']}": _stamp(e) for e in client.list(key).collect() if e["size"]}


def names_in(folder: str, storage: Storage) -> Iterator[str]:
    with _reaching(folder, storage) as (client, key):
        for page in client.list(key):
            yield from (entry["path"].removeprefix(f"{key}/") for entry in page)


def stamp(path: str, storage: Storage) -> tuple[Any, ...]:
    with _reaching(path, storage) as (client, key):
        return _stamp(client.head(key))


class _Object(io.RawIOBase):
    """An object as a file that is read by ranges."""

    def __init__(self, path: str, storage: Storage) -> None:
        self._path, self._storage = path, storage
        self._size, self._place = stamp(path, storage)[0], 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        size = max(0, min(len(buffer), self._size - self._place))
        if size:
            with _reaching(self._path, self._storage) as (client, key):
                buffer[:size] = memoryview(client.get_range(key, start=self._place, length=size))
        self._place += size
        return size

    def readall(self) -> bytes:
        return self.read(self._size - self._place) or b""


def reader(path: str, storage: Storage) -> IO[bytes]:
    return io.BufferedReader(_Object(path, storage), 1 << 22)
