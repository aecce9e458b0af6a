"""Which window each row lies in: by label, by number or by time. That is public, as are the labels."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dpw_tasks import limits
from dpw_tasks.config.base import fold
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.errors import InputError
from dpw_tasks.labels import label_order, labels_in_order
from dpw_tasks.sources.parse.cells import is_missing, trimmed
from dpw_tasks.sources.parse.numbers import DecimalMark, parse_numbers
from dpw_tasks.windows import Window

Key = Any  # a label, or the number of windows since the origin


class Windowing(ABC):
    unreadable: str  # what to do when many cells give no key

    def __init__(self, settings: WindowSettings) -> None:
        self.settings = settings

    @abstractmethod
    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        """Each cell's key, or null if it cannot be read."""

    @abstractmethod
    def key_of(self, label: str) -> Key | None:
        """The key of the window that a user means by this name."""

    @abstractmethod
    def window(self, key: Key, rows: int, now: datetime) -> Window: ...

    def _keys_of(self, labels: Sequence[str]) -> list[Key | None]:
        return [self.key_of(label) for label in labels]

    @cached_property
    def listed(self) -> tuple[Key, ...]:
        """The keys of `window.labels`. Labels keep the order of the list, and periods their own."""
        keys: dict[Key, str] = {}
        if len(self.settings.labels) > limits.WINDOWS:
            raise InputError(f"data.window.labels lists more than the limit of {limits.WINDOWS:,} windows.")
        for label, key in zip(self.settings.labels, self._keys_of(self.settings.labels), strict=True):
            if key is None:
                why = "is not where a window starts" if self.settings.every else "cannot be a label"
                raise InputError(f"data.window.labels: {label!r} {why}.")
            if key in keys:
                raise InputError(f"data.window.labels: {keys[key]} and {label} are one window.")
            keys[key] = label
        return tuple(
            key for key in (sorted(keys) if self.settings.every else keys) if not self.before_start(key)
        )

    def order(self, key: Key) -> Any:
        return key

    def in_order(self, keys: Collection[Key]) -> tuple[Key, ...]:
        return tuple(sorted(keys, key=self.order))

    def before_start(self, key: Key) -> bool:
        return self.settings.start is not None and key < 0

    def blank(self, cells: pl.Series) -> pl.Series:
        """Cells that are missing, or repeat the header as files joined end to end do."""
        return is_missing(trimmed(cells), [fold(self.settings.column)])


class ByLabel(Windowing):
    unreadable = (
        f"A label has up to {limits.LABEL_CHARACTERS} characters, and no control characters. "
        "Check data.encoding."
    )

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        # A year stored as a float, or a day stored as its midnight, is the same label in any source.
        text = trimmed(cells).str.normalize("NFC").str.replace(r"^(-?[0-9]+)[.,]0$", "$1")
        text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00:00$", "$1")
        fit = (text.str.len_chars() <= limits.LABEL_CHARACTERS) & ~text.str.contains(r"[\p{Cc}\ufffd]")
        return pl.select(pl.when(fit & ~self.blank(cells)).then(text)).to_series()

    def key_of(self, label: str) -> Key | None:
        return label if label in self._known else self._keys_of([label])[0]

    @cached_property
    def _known(self) -> frozenset[Key]:
        return frozenset(self.listed)

    def _keys_of(self, labels: Sequence[str]) -> list[Key | None]:
        cells = pl.Series([label.encode(errors="replace").decode() for label in labels], dtype=pl.String)
        return self.keys(cells, ".").to_list() if labels else []

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        return Window(key, rows)

    def order(self, key: Key) -> Any:
        return label_order(key)

    def in_order(self, keys: Collection[Key]) -> tuple[Key, ...]:
        return labels_in_order(keys, self.settings.column, self.settings.start)

    def before_start(self, key: Key) -> bool:
        return self.settings.start is not None and self.order(key) < self.order(self.settings.start)


class ByNumber(Windowing):
    """Edges are floats, here and on the ledger, so windows reach only as far as floats tell them apart."""

    def __init__(self, settings: WindowSettings) -> None:
        super().__init__(settings)
        self._origin, self._step = Decimal(settings.start or 0), Decimal(settings.every or 1)
        self._digits = max(0, *(-int(n.normalize().as_tuple().exponent) for n in (self._origin, self._step)))
        # Whole edges are all multiples of some power of two, and a float holds 2**53 of those exactly.
        both = int(self._origin) | int(self._step)
        self._reach = 2**52 / 10**self._digits if self._digits else float(2**53 * (both & -both))
        too_fine = f"past {self._reach:.3g}, windows of {settings.every} cannot be told apart"
        self.unreadable = (
            "They should be numbers: check data.decimal, or for dates give `every` a unit, as in 1d. "
            f"And {too_fine}."
        )
        if abs(self._origin) + self._step > self._reach:
            raise InputError(
                f"data.window.start is too large for data.window.every: {too_fine}. Use smaller numbers; "
                "or, if they are times, give `every` a unit, as in 1h, and a `format`."
            )

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        values = _rounded_down(parse_numbers(cells, decimal).values, cells)
        origin, step = float(self._origin), float(self._step)
        with np.errstate(over="ignore", invalid="ignore"):
            keys = np.floor((values - origin) / step)
            # In floats 0.3 / 0.1 falls short of 3, so the edges, rounded as they are named, decide.
            keys += values >= np.round(origin + (keys + 1) * step, self._digits)
            keys -= values < np.round(origin + keys * step, self._digits)
            within = np.maximum(np.abs(values), np.abs(values - origin)) < self._reach - step
        return pl.Series(np.where(within, keys, np.nan)).cast(pl.Int64, strict=False)

    def key_of(self, label: str) -> Key | None:
        try:
            steps, rest = divmod(Decimal(label) - self._origin, self._step)
        except (InvalidOperation, ArithmeticError):
            return None
        return int(steps) if rest == 0 else None

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        start = self._origin + key * self._step
        return Window(f"{start.normalize():f}", rows, float(start), float(start + self._step))


def _rounded_down(values: NDArray[np.float64], cells: pl.Series) -> NDArray[np.float64]:
    """A whole number too long for a float must not round up onto the next window's edge."""
    if cells.dtype.is_float() or not (np.abs(values) >= 2**53).any():
        return values
    exact = (cells if cells.dtype.is_integer() else trimmed(cells)).cast(pl.Int128, strict=False)
    rounded_up = (exact < pl.Series(values).cast(pl.Int128, strict=False)).fill_null(False)
    return np.where(rounded_up.to_numpy(), np.nextafter(values, -np.inf), values)
