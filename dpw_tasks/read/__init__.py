"""From files and queries to private rows. The config and the header decide how; no cell does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpw_tasks.read.census import Census, take_census
    from dpw_tasks.read.describe import describe_file
    from dpw_tasks.read.shards import Shard
    from dpw_tasks.read.table import Table, open_table, reference_data

__all__ = ["Census", "Shard", "Table", "describe_file", "open_table", "reference_data", "take_census"]

_HOMES = {"Census": "census", "take_census": "census", "describe_file": "describe", "Shard": "shards"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that reading a frame in memory does not import the file readers.
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'table')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
