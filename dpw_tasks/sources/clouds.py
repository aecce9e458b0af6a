"""The settings with which obstore, polars and deltalake reach S3, Google Cloud Storage and Azure.

Left without credentials, each of them asks a metadata service. Only `credentials: role` allows that.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from dpw_tasks.config.base import reveal
from dpw_tasks.config.data import Storage
from dpw_tasks.errors import InputError

AWS_KEYS = ("aws_access_key_id", "aws_secret_access_key")


@dataclass(frozen=True)
class Cloud:
    name: str
    extra: str
    # For each of the clients' options, its key in `data.storage`, if any, and then its variables.
    options: dict[str, tuple[str, ...]]
    endpoint: str  # the option that names the server
    credentials: list[tuple[str, ...]]  # each set of options that is enough to sign in
    unsigned: str
    advice: str


S3 = Cloud(
    "S3",
    "s3",
    {
        "aws_endpoint": ("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
        "aws_region": ("region", "AWS_REGION", "AWS_DEFAULT_REGION"),
        "aws_access_key_id": ("access_key_id", "AWS_ACCESS_KEY_ID"),
        "aws_secret_access_key": ("secret_access_key", "AWS_SECRET_ACCESS_KEY"),
        "aws_session_token": ("session_token", "AWS_SESSION_TOKEN"),
    },
    "aws_endpoint",
    [AWS_KEYS],
    "aws_skip_signature",
    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or data.storage.access_key_id and secret_access_key",
)
GOOGLE = Cloud(
    "Google Cloud Storage",
    "gcs",
    {
        "google_base_url": ("endpoint", "GOOGLE_BASE_URL"),
        "google_service_account": ("service_account", "GOOGLE_SERVICE_ACCOUNT"),
        "google_application_credentials": ("", "GOOGLE_APPLICATION_CREDENTIALS"),
    },
    "google_base_url",
    [("google_service_account",), ("google_application_credentials",)],
    "google_skip_signature",
    "GOOGLE_APPLICATION_CREDENTIALS or data.storage.service_account to a key file",
)
AZURE = Cloud(
    "Azure",
    "azure",
    {
        "azure_storage_endpoint": ("endpoint", "AZURE_STORAGE_ENDPOINT"),
        "azure_storage_account_name": ("account_name", "AZURE_STORAGE_ACCOUNT_NAME"),
        "azure_storage_account_key": ("account_key", "AZURE_STORAGE_ACCOUNT_KEY"),
        "azure_storage_sas_key": ("sas_token", "AZURE_STORAGE_SAS_TOKEN"),
        "azure_tenant_id": ("", "AZURE_TENANT_ID"),
        "azure_client_id": ("", "AZURE_CLIENT_ID"),
        "azure_client_secret": ("", "AZURE_CLIENT_SECRET"),
    },
    "azure_storage_endpoint",
    [
        ("azure_storage_account_key",),
        ("azure_storage_sas_key",),
        ("azure_tenant_id", "azure_client_id", "azure_client_secret"),
    ],
    "azure_skip_signature",
    "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN, or data.storage.account_key or sas_token",
)
_SCHEMES = {"s3": S3, "gs": GOOGLE, "az": AZURE, "abfs": AZURE, "abfss": AZURE}


def cloud_of(path: str) -> Cloud:
    if cloud := _SCHEMES.get(path.partition("://")[0]):
        return cloud
    raise InputError(
        "A path is on this machine, or begins with s3://, gs://, az://, abfss:// or iceberg://. "
        "For a database, use data.url."
    )


def options(path: str, storage: Storage) -> dict[str, str]:
    cloud = cloud_of(path)
    # With no region polars would ask Amazon for one, whatever the endpoint.
    chosen = {"aws_region": "us-east-1"} if cloud is S3 else {}
    for option, (key, *variables) in cloud.options.items():
        secret = getattr(storage, key, None)
        own_keys = key == "session_token" and storage.access_key_id
        usual = None if own_keys else next(filter(None, map(os.environ.get, variables)), None)
        if value := reveal(secret) if secret else usual:
            chosen[option] = value
    if storage.credentials == "none":
        chosen[cloud.unsigned] = "true"
    elif storage.credentials == "keys" and not any(set(keys) <= set(chosen) for keys in cloud.credentials):
        raise InputError(
            f"A path in {cloud.name} needs credentials: set {cloud.advice}, or data.storage.credentials: "
            "role or none."
        )
    if cloud is AZURE and "@" not in path.split("/")[2] and "azure_storage_account_name" not in chosen:
        raise InputError(
            "Name the Azure account: set AZURE_STORAGE_ACCOUNT_NAME or data.storage.account_name."
        )
    if "aws_endpoint" in chosen:  # the clients read this variable themselves, and would prefer it
        chosen["aws_endpoint_url_s3"] = chosen["aws_endpoint"]
    if chosen.get(cloud.endpoint, "").startswith("http://"):
        chosen["aws_allow_http" if cloud is S3 else "allow_http"] = "true"
    elif not chosen.get(cloud.endpoint, "https://").startswith("https://"):
        raise InputError("data.storage.endpoint must begin with https:// or http://.")
    return chosen


def host(path: str, storage: Storage) -> str:
    """What tells two servers apart, with no secret in it. Each Azure account has its own containers."""
    cloud, settings = cloud_of(path), options(path, storage)
    server = urlsplit(settings.get(cloud.endpoint, "")).netloc.rpartition("@")[2] or path.partition(":")[0]
    account = [settings.get("azure_storage_account_name", ""), path.split("/")[2]] if cloud is AZURE else []
    return " ".join([server, *account])


def stray_token(settings: Mapping[str, str]) -> bool:
    """Whether a client would add the environment's session token to keys that it does not belong to."""
    unpaired = "aws_secret_access_key" in settings and "aws_session_token" not in settings
    return unpaired and bool(os.environ.get("AWS_SESSION_TOKEN"))


@lru_cache(maxsize=16)  # polars keeps a connection for each provider
def _keys_alone(key: str, secret: str) -> Callable[[], tuple[dict[str, str], None]]:
    return lambda: ({"aws_access_key_id": key, "aws_secret_access_key": secret}, None)


def scan_keywords(path: str, storage: Storage) -> dict[str, Any]:
    settings = options(path, storage)
    keys = _keys_alone(*map(settings.pop, AWS_KEYS)) if stray_token(settings) else None
    return {"storage_options": settings, "credential_provider": keys}
