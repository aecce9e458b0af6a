"""`test.cumulative`: which windows are looked at together, and when.

Blocks do not overlap, and end by public or noised row counts and released verdicts alone. All that they
depend on is in the store, so one backfill and many nightly runs make the same blocks. `store.reserves` proves
what they cost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dpw_tasks.config import Monitor
from dpw_tasks.errors import InputError
from dpw_tasks.noised_rows import sure_rows
from dpw_tasks.store.ledger import Charge
from dpw_tasks.store.reserves import Reserve
from dpw_tasks.store.settings import Settings, digest
from dpw_tasks.windows import Window
from dpw_tasks.wording import counted

FEWEST_WINDOWS, USUAL_WINDOWS, MOST_WINDOWS = 4, 14, 28
# Rows times epsilon. With fewer, a look too often misses a drift of twice the tolerance. With more, and more
# than the reference has, further rows sharpen it very little.
AMPLE_ROWS = 5_600
# Empty windows join blocks too when membership is hidden, so a dead table's block would grow without end.
_MOST_WAITING = 120


def require_support(monitor: Monitor) -> None:
    if not monitor.test.cumulative:
        return
    if monitor.data.window is None:
        raise InputError("test.cumulative needs data.window: it looks at several windows together.")
    if monitor.reference.lag or monitor.reference.history:
        key = "lag" if monitor.reference.lag else "history"
        raise InputError(
            f"test.cumulative needs one reference for all windows, and reference.{key} gives each its own."
        )
    if monitor.data.unit and monitor.data.hide_membership:
        raise InputError(
            "test.cumulative cannot go with both data.unit and data.hide_membership: only exact counts could "
            "show that no person is in two windows of a look. Use longer windows instead."
        )
    if monitor.data.unit and monitor.data.unit.max_windows != 1:
        raise InputError(
            "test.cumulative with data.unit needs unit.max_windows: 1. A person's rows in several windows "
            "are not independent, so the false-alarm rate would not hold."
        )


def terms_of(settings: Settings, charges: Sequence[Charge]) -> str:
    """A reserve is good only while a look would read the rows that were charged, in the same way."""
    extents = [
        (
            charge.dataset,
            charge.extent.model_dump(mode="json", exclude={"rows", "sizes", "immutable", "periods", "times"}),
        )
        for charge in charges
    ]
    return digest([settings.digest, extents])


@dataclass(frozen=True)
class Block:
    """The windows that wait for a look, up to the one being audited."""

    indexes: tuple[int, ...]
    draws: tuple[int, ...]  # of all but the last
    void: tuple[int, ...]  # draws whose reserves can no longer be used
    terms: str  # of the last
    due: bool
    ungated: bool  # some window was too small to test, so it has not been through the quality gate
    notes: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Blocks:
    windows: Sequence[Window]
    index_of: dict[str | None, int]  # by key
    terms: Callable[[int], str]
    fewest_rows: int
    ample_rows: float
    reference_rows: int
    padding_chance: float = 0.0

    def _rows(self, indexes: Sequence[int]) -> int:
        return sure_rows([self.windows[index] for index in indexes], self.padding_chance) or 0

    def _length(self, rows: int) -> int:
        """How many windows a block of so many rows needs."""
        if rows < self.ample_rows:
            return MOST_WINDOWS
        return USUAL_WINDOWS if rows < self.reference_rows else FEWEST_WINDOWS

    def ending_at(self, index: int, reserves: Sequence[Reserve]) -> Block:
        waiting: dict[int, Reserve] = {}
        gone, changed = [], []
        for reserve in reserves:
            earlier = self.index_of.get(reserve.key)
            if earlier is None:
                gone.append(reserve.draw)
            elif reserve.terms != self.terms(earlier):
                changed.append(reserve.draw)
            elif earlier < index:
                waiting[earlier] = reserve
        hidden, windows = bool(self.windows[index].noise), self.windows
        expired = [waiting.pop(each).draw for each in sorted(waiting)[:-_MOST_WAITING]] if hidden else []
        indexes = (*sorted(waiting), index)
        rows = self._rows(indexes)
        due = len(indexes) >= self._length(rows) and rows >= self.fewest_rows
        reasons = ((gone, "whose rows are gone"), (changed, "audited under other settings, or on other rows"))
        notes = [
            f"Cumulative evidence goes on without {counted(len(lost), 'earlier window')} {why}."
            for lost, why in reasons
            if lost
        ]
        resized = 0 if hidden else sum(windows[i].rows != reserve.rows for i, reserve in waiting.items())
        if due and resized:
            notes.append(
                f"The rows of {counted(resized, 'earlier window')} have changed. They are pooled as is."
            )
        draws = tuple(reserve.draw for reserve in waiting.values())
        smallest = min([self._rows([index]), *(reserve.rows for reserve in waiting.values())])
        ungated = smallest < self.fewest_rows
        return Block(
            indexes, draws, (*gone, *changed, *expired), self.terms(index), due, ungated, tuple(notes)
        )
