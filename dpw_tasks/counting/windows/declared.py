"""Windows that the config names: those of `window.labels`, or of the calendar since `window.start`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl

from dpw_tasks import limits
from dpw_tasks.counting.windows.scan import BatchCount, WindowScan
from dpw_tasks.counting.windows.windowing import Key, Windowing
from dpw_tasks.errors import InputError


def declared_keys(windowing: Windowing, now: datetime) -> tuple[Key, ...]:
    """In the windows' order. No row has a say in them."""
    if windowing.settings.labels:
        return windowing.listed
    periods = windowing.keys(pl.Series([now]), ".").item() + 1
    if periods > limits.WINDOWS:
        raise InputError(
            f"The calendar since data.window.start has more than the limit of {limits.WINDOWS:,} windows. "
            "Set a longer data.window.every, or a later data.window.start."
        )
    windows = {key: windowing.window(key, 0, now) for key in range(periods)}
    return tuple(key for key, window in windows.items() if window.start != window.end)


@dataclass(repr=False)
class SilentScan(WindowScan):
    """The first pass under `hide_membership`: no row names a window, earns a note or raises an error."""

    declared: tuple[Key, ...] = (0,)

    @cached_property
    def _declared(self) -> frozenset[Key]:
        return frozenset(self.declared)

    def _kept(self, counted: BatchCount) -> BatchCount:
        # No limit refuses a column of countless keys here, so they are not kept.
        counts = {key: rows for key, rows in counted.counts.items() if key in self._declared}
        outside = counted.rows - sum(counts.values())
        return replace(counted, counts=counts | ({None: outside} if outside else {}))

    def _name(self, named: Iterable[Key], short: dict[Key, int]) -> None:
        pass

    def keys(self) -> tuple[Key, ...]:
        return self.declared

    def notes(self, batch_counts: Iterable[BatchCount]) -> list[str]:
        return []
