"""S3-compatible object stores. Errors name the object and never the endpoint or a credential."""

import gzip
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from dpw_tasks.config.base import reveal
from dpw_tasks.config.data import Storage
from dpw_tasks.errors import InputError
from dpw_tasks.sources.source import driver

_KEYS = ("aws_access_key_id", "aws_secret_access_key")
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
    elif storage.credentials == "keys" and not set(_KEYS) <= set(chosen):
        # Left alone, the client would go and ask a cloud's metadata service.
        raise InputError(
            "An s3:// path needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
            "data.storage.access_key_id and secret_access_key, or data.storage.credentials: role or none."
        )
    if "aws_endpoint" in chosen:  # the clients read this variable themselves, and would prefer it
        chosen["aws_endpoint_url_s3"] = chosen["aws_endpoint"]
    if chosen.get("aws_endpoint", "").startswith("http://"):
        chosen["aws_allow_http"] = "true"
    elif not chosen.get("aws_endpoint", "https://").startswith("https://"):
        raise InputError("data.storage.endpoint must begin with https:// or http://.")
    return chosen


def host(storage: Storage) -> str:
    return urlsplit(options(storage).get("aws_endpoint", "")).netloc.rpartition("@")[2] or "s3"


def stray_token(settings: Mapping[str, str]) -> bool:
    """Whether a client would add the environment's session token to keys that it does not belong to."""
    unpaired = "aws_secret_access_key" in settings and "aws_session_token" not in settings
    return unpaired and bool(os.environ.get("AWS_SESSION_TOKEN"))


@lru_cache(maxsize=16)  # polars keeps a connection for each provider
def _keys_alone(key: str, secret: str) -> Callable[[], tuple[dict[str, str], None]]:
    return lambda: ({"aws_access_key_id": key, "aws_secret_access_key": secret}, None)


def scan_keywords(storage: Storage) -> dict[str, Any]:
    settings = options(storage)
    keys = _keys_alone(*map(settings.pop, _KEYS)) if stray_token(settings) else None
    return {"storage_options": settings, "credential_provider": keys}


@lru_cache(maxsize=16)
def _client(bucket: str, **settings: str) -> Any:
    keys = {name.removeprefix("aws_"): settings.get(name) for name in _KEYS} | {"expires_at": None}
    return driver("obstore.store", "s3", "from S3").S3Store(
        bucket,
        client_options={"allow_http": bool(settings.pop("aws_allow_http", None))},
        config=settings,
        credential_provider=(lambda: keys) if stray_token(settings) else None,
        retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=60)},
    )


def _refusal(path: str, error: Exception) -> InputError:
    if "path segment" in str(error) or "illegal character sequence" in str(error):
        return InputError(
            f"Cannot read {path}: a key there holds //, a part that is . or .., or a control character, "
            "which the S3 client does not allow. Rename that object, or give a path that leaves it out."
        )
    status = re.search(r"status code: (\d{3} [A-Za-z ]+)", str(error))
    cause = f"the store answered {status[1]}" if status else "the store did not answer"
    return InputError(f"Cannot read {path}: {cause}. Check the bucket's name and data.storage.")


@contextmanager
def _reaching(path: str, storage: Storage) -> Iterator[tuple[Any, str]]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    try:
        yield _client(bucket, **options(storage)), key
    except InputError:
        raise
    except Exception as error:
        raise _refusal(path, error) from None


def _stamp(entry: dict[str, Any]) -> tuple[Any, ...]:
    # A listing may give fractions of a second, and HEAD does not.
    written = int(entry["last_modified"].timestamp())
    return entry["size"], written, (entry["e_tag"] or "").strip('"')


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


@contextmanager
def reader(path: str, storage: Storage) -> Iterator[Any]:
    """The object as a file that is fetched by ranges. Its `read` gives a buffer, and not `bytes`."""
    obstore = driver("obstore", "s3", "from S3")
    with _reaching(path, storage) as (client, key):
        stream = obstore.open_reader(client, key, buffer_size=1 << 22)
    try:
        yield stream
    except (OSError, obstore.exceptions.BaseError) as error:
        if isinstance(error, gzip.BadGzipFile):
            raise
        raise _refusal(path, error) from None
