"""Count each column as its released reference was counted.

Version 0.1 told categories apart by letter case. Its noised counts cannot be regrouped, and to release them
again would be a second charge. So such a column keeps that rule until its reference is next released.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dpw_tasks.config import Column, Monitor
from dpw_tasks.summary import Summary

if TYPE_CHECKING:
    from dpw_tasks.counting.windows.windowed import WindowedTable


def as_released(monitor: Monitor, released: Summary) -> Monitor:
    verbatim = {
        name: monitor.columns[name].as_verbatim() for name, part in released.columns.items() if part.verbatim
    }
    return monitor.model_copy(update={"columns": monitor.columns | verbatim})


def counted_with(columns: Mapping[str, Column], windowed: "WindowedTable") -> "WindowedTable":
    """No category decides a row's window, so the table need not be read again."""
    shards = tuple(replace(shard, columns=dict(columns)) for shard in windowed.shards)
    return replace(windowed, table=replace(windowed.table, columns=dict(columns)), shards=shards)
