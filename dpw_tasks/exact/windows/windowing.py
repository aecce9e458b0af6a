"""Which window each row lies in: by label, by number or by time. That is public, as are the labels."""

import re
from abc import ABC, abstractmethod
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import polars as pl

from dpw_tasks import limits
from dpw_tasks.config.base import fold
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.exact.parse.cells import is_missing, trimmed
from dpw_tasks.exact.parse.numbers import DecimalMark, parse_numbers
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

    def order(self, key: Key) -> Any:
        return key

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
        return self.keys(pl.Series([label.encode(errors="replace").decode()]), ".").item()

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        return Window(key, rows)

    def order(self, key: Key) -> Any:
        """Natural order: w2 comes before w10."""
        parts = re.split(r"([0-9]+)", key.casefold())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], key

    def before_start(self, key: Key) -> bool:
        return self.settings.start is not None and self.order(key) < self.order(self.settings.start)


class ByNumber(Windowing):
    unreadable = "They should be numbers: check data.decimal, or for dates give `every` a unit, as in 1d."

    def __init__(self, settings: WindowSettings) -> None:
        super().__init__(settings)
        self._origin, self._step = Decimal(settings.start or 0), Decimal(settings.every or 1)

    def keys(self, cells: pl.Series, decimal: DecimalMark) -> pl.Series:
        values = parse_numbers(cells, decimal).values
        with np.errstate(over="ignore", invalid="ignore"):
            keys = np.floor((values - float(self._origin)) / float(self._step))
            # In floats 0.3 / 0.1 falls short of 3, so the edges, rounded as they are named, decide.
            digits = -int(min(self._step.as_tuple().exponent, self._origin.as_tuple().exponent))
            keys += values >= np.round(float(self._origin) + (keys + 1) * float(self._step), digits)
            keys -= values < np.round(float(self._origin) + keys * float(self._step), digits)
        return pl.Series(np.where(np.abs(keys) < 2**53, keys, np.nan)).cast(pl.Int64, strict=False)

    def key_of(self, label: str) -> Key | None:
        try:
            steps, rest = divmod(Decimal(label) - self._origin, self._step)
        except (InvalidOperation, ArithmeticError):
            return None
        return int(steps) if rest == 0 else None

    def window(self, key: Key, rows: int, now: datetime) -> Window:
        start = self._origin + key * self._step
        return Window(f"{start.normalize():f}", rows, float(start), float(start + self._step))
