"""List and read objects through obstore. Errors name the object, and never the endpoint or a credential."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from typing import Any

from dpw_tasks.config.data import Storage
from dpw_tasks.errors import InputError
from dpw_tasks.sources import clouds
from dpw_tasks.sources.source import driver

_RETRIES = {"max_retries": 4, "retry_timeout": timedelta(seconds=60)}


class Denied(InputError):
    """The store answered that these credentials may not look there."""


def _obstore(path: str) -> Any:
    cloud = clouds.cloud_of(path)
    return driver("obstore", cloud.extra, f"from {cloud.name}")


@lru_cache(maxsize=16)
def _client(bucket: str, **settings: str) -> Any:
    keys = {name.removeprefix("aws_"): settings.get(name) for name in clouds.AWS_KEYS} | {"expires_at": None}
    allow_http = settings.pop("aws_allow_http", None) or settings.pop("allow_http", None)
    stores = _obstore(bucket).store
    make = (
        stores.S3Store if bucket.startswith("s3://") else stores.from_url
    )  # which takes fewer of S3's options
    return make(
        bucket.removeprefix("s3://"),
        client_options={"allow_http": bool(allow_http)},
        config=settings,
        credential_provider=(lambda: keys) if clouds.stray_token(settings) else None,
        retry_config=_RETRIES,
    )


def _split(path: str) -> tuple[str, str]:
    """The bucket's own path, and the key."""
    parts = path.split("/", 3)
    return "/".join(parts[:3]), "".join(parts[3:])


def _true_region(path: str, settings: dict[str, str]) -> str | None:
    """S3 tells anyone a bucket's region, in a header that obstore does not pass on."""
    import httpx

    endpoint = settings.get("aws_endpoint", f"https://s3.{settings['aws_region']}.amazonaws.com")
    with suppress(httpx.HTTPError, httpx.InvalidURL):
        return httpx.head(f"{endpoint.rstrip('/')}/{path.split('/')[2]}").headers.get("x-amz-bucket-region")
    return None


def _wrong_region(path: str, settings: dict[str, str], said: str) -> str | None:
    redirected, expected = "redirect" in said.lower(), re.search(r"expecting (?:'|&.{3,4};)([\w-]+)", said)
    if "aws_region" not in settings or not (redirected or "400 Bad Request" in said):
        return None
    region, given = expected[1] if expected else _true_region(path, settings), settings["aws_region"]
    if region and region != given:
        return f"its bucket is in the region {region}, not {given}. Set data.storage.region or AWS_REGION."
    return f"its bucket is not in the region {given}. Set data.storage.region." if redirected else None


def _refusal(path: str, storage: Storage, error: Exception) -> InputError:
    said = str(error)
    if "path segment" in said or "illegal character sequence" in said:
        return InputError(
            f"Cannot read {path}: a key there holds //, a part that is . or .., or a control character, "
            "which the client does not allow. Rename that object, or give a path that leaves it out."
        )
    if why := _wrong_region(path, clouds.options(path, storage), said):
        return InputError(f"Cannot read {path}: {why}")
    if not (status := re.search(r"status code: ((\d{3}) [A-Za-z ]+)", said)):
        cause = (
            "the store did not answer" if "request" in said else "the client could not be set up or sign in"
        )
        return InputError(f"Cannot read {path}: {cause}. Check the bucket's name and data.storage.")
    advice = "Run again later" if int(status[2]) >= 429 else "Check the path and data.storage"
    refusal = Denied if status[2] in ("401", "403") else InputError
    return refusal(f"Cannot read {path}: the store answered {status[1].strip()}. {advice}.")


@contextmanager
def _reaching(path: str, storage: Storage) -> Iterator[tuple[Any, str]]:
    bucket, key = _split(path)
    try:
        yield _client(bucket, **clouds.options(path, storage)), key
    except InputError:
        raise
    except Exception as error:
        raise _refusal(path, storage, error) from None


def _stamp(entry: dict[str, Any]) -> tuple[Any, ...]:
    # A listing may give fractions of a second, and HEAD does not.
    written = int(entry["last_modified"].timestamp())
    return entry["size"], written, (entry["e_tag"] or "").strip('"')


def listing(path: str, storage: Storage) -> dict[str, tuple[Any, ...]]:
    """The object at `path`, or those under it, with their stamps."""
    with _reaching(path, storage) as (client, key):
        # A folder is no object, or an empty one. A policy for data/* denies asking for the object `data`.
        with suppress(FileNotFoundError, _obstore(path).exceptions.PermissionDeniedError):
            if key and (entry := client.head(key))["size"]:
                return {path: _stamp(entry)}
        return {f"{_split(path)[0]}/{e['path']}": _stamp(e) for e in client.list(key).collect() if e["size"]}


def names_in(root: str, folder: str, storage: Storage) -> Iterator[str]:
    with _reaching(root, storage) as (client, key):
        prefix = f"{key}/{folder}/".lstrip("/")
        for page in client.list(prefix):
            yield from (entry["path"].removeprefix(prefix) for entry in page)


def stamp(path: str, storage: Storage) -> tuple[Any, ...]:
    with _reaching(path, storage) as (client, key):
        return _stamp(client.head(key))


@contextmanager
def reader(path: str, storage: Storage) -> Iterator[Any]:
    """The object as a file that is fetched by ranges. Its `read` gives a buffer, and not `bytes`."""
    obstore = _obstore(path)
    with _reaching(path, storage) as (client, key):
        stream = obstore.open_reader(client, key, buffer_size=1 << 22)
    try:
        yield stream
    except (OSError, obstore.exceptions.BaseError) as error:
        if isinstance(error, gzip.BadGzipFile):
            raise
        raise _refusal(path, storage, error) from None
