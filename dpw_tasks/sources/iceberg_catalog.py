"""Ask an Iceberg catalog which metadata file is a table's current one."""

from typing import Any

from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.utils.config import Config, merge_config

from dpw_tasks.config import Data
from dpw_tasks.config.base import reveal
from dpw_tasks.errors import InputError
from dpw_tasks.sources.iceberg_files import STORAGE, Manifests
from dpw_tasks.sources.lakes import IN_CATALOG


def _signs_in_through_a_cloud(properties: dict[str, Any]) -> bool:
    """Such a client looks for credentials by itself, and last of all at the cloud's metadata address."""
    return (
        properties.get("type", "").lower() in ("glue", "dynamodb", "bigquery")
        or str(properties.get("rest.sigv4-enabled")).lower() == "true"
        or properties.get("auth", {}).get("type") in ("google", "entra")
    )


def current_metadata(path: str, data: Data) -> str:
    name, _, table = path.removeprefix(IN_CATALOG).partition("/")
    if not name or not table:
        raise InputError(f"Write an Iceberg table's path as {IN_CATALOG}CATALOG/NAMESPACE.TABLE.")
    own: Any = {key: reveal(value) for key, value in data.catalog.items()}
    properties: dict[str, Any] = merge_config(Config().get_catalog_config(name) or {}, own)
    if not properties:
        raise InputError(
            f"The Iceberg catalog {name} has no settings. Give its uri in data.catalog, in .pyiceberg.yaml "
            f"or in PYICEBERG_CATALOG__{name.upper()}__URI."
        )
    if _signs_in_through_a_cloud(properties) and data.storage.credentials != "role":
        raise InputError(
            f"The Iceberg catalog {name} signs in through its cloud's own library, which may use this "
            "machine's identity. To allow that, set data.storage.credentials: role."
        )
    properties |= {"py-io-impl": f"{Manifests.__module__}.{Manifests.__name__}", STORAGE: data.storage}
    properties |= {"init_catalog_tables": "false"}  # or a SQL catalog would write
    try:
        with load_catalog(name, **properties) as catalog:
            return catalog.load_table(table.replace("/", ".")).metadata_location
    except InputError:
        raise
    except (NoSuchTableError, NoSuchNamespaceError):
        raise InputError(f"The Iceberg catalog {name} has no table {table}.") from None
    except Exception as error:  # its text could hold a password
        raise InputError(
            f"Cannot ask the Iceberg catalog {name} for {table} ({type(error).__name__}). Check its uri and "
            "credentials, and that PyIceberg's extra for its type is installed."
        ) from None
