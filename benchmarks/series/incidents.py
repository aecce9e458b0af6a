"""Faults, and a real series with some planted in it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from testkit.real_series import Series

WARM_UP = 28  # windows before the first incident
SPACING = 6
VOLUME = "(volume)"  # stands for a column, when the fault is in the number of rows


def _where(rows, share, rng, **changed):
    """The rows, with new cells in a random share of them."""
    hit = pl.Series(rng.permutation(len(rows)) < share * len(rows))
    return rows.with_columns(
        pl.when(hit).then(cells).otherwise(pl.col(name)).alias(name) for name, cells in changed.items()
    )


def _by_frequency(cells):
    return sorted((counts := Counter(cells.drop_nulls())), key=lambda value: (-counts[value], value))


def _unit(rows, size, rng, column):
    return rows.with_columns(pl.col(column) * (1 + 1.2 * size))


def _sentinel(rows, size, rng, column):
    return _where(rows, 0.3 * size, rng, **{column: pl.lit(-1.0)})


def _null(rows, size, rng, column):
    return _where(rows, 0.3 * size, rng, **{column: pl.lit(None)})


def _swap(rows, size, rng, one, other):
    return _where(rows, size, rng, **{one: pl.col(other), other: pl.col(one)})


def _rename(rows, size, rng, column):
    names = {name: f"{name} (new)" for name in _by_frequency(rows[column])[:1]}
    return _where(rows, size, rng, **{column: pl.col(column).replace(names)})


def _shift(rows, size, rng, column):
    return rows.with_columns(pl.col(column) + size * pl.col(column).std())


def _rounding(rows, size, rng, column):
    """To the power of ten that is nearest to the standard deviation."""
    step = 10 ** pl.col(column).std().log10().round()
    return _where(rows, size, rng, **{column: (pl.col(column) / step).round() * step})


def _default(rows, size, rng, column):
    return _where(rows, 0.05 * size, rng, **{column: pl.lit(0.0)})


def _stuck(rows, size, rng, column):
    return _where(rows, size, rng, **{column: pl.col(column).drop_nulls().first()})


def _sign(rows, size, rng, column):
    return _where(rows, size, rng, **{column: -pl.col(column)})


def _merge(rows, size, rng, column):
    """The second commonest category takes the name of the commonest."""
    common = _by_frequency(rows[column])
    names = dict.fromkeys(common[1:2], common[0])
    return _where(rows, size, rng, **{column: pl.col(column).replace(names)})


def _duplicate(rows, size, rng):
    return pl.concat([rows, rows[rng.permutation(len(rows))[: round(0.3 * size * len(rows))]]])


def _lose(rows, size, rng):
    return rows.filter(rng.permutation(len(rows)) >= 0.5 * size * len(rows))


def _numbers(series):
    return [(name,) for name in series.numbers]


def _texts(series):
    return [(name,) for name in series.texts]


def _any(series):
    return _numbers(series) + _texts(series)


def _neighbours(series):
    return [*pairwise(series.numbers), *pairwise(series.texts)]


def _no_column(series):
    return [()]


@dataclass(frozen=True)
class Kind:
    name: str
    plant: Callable  # (a window's rows, 1 or 0.5, a generator, *columns) -> rows
    targets: Callable  # series -> the tuples of columns that have the right type
    least_changed: float = 0.1

    def applies(self, rows, columns):
        """Whether the full fault changes enough cells. Scaling a column that was not collected does not."""
        changed = self.plant(rows, 1, np.random.default_rng(0), *columns)
        return all(changed[name].ne_missing(rows[name]).mean() >= self.least_changed for name in columns)


KINDS = (
    Kind("unit", _unit, _numbers),
    Kind("sentinel", _sentinel, _numbers),
    Kind("null", _null, _any),
    Kind("swap", _swap, _neighbours),
    Kind("rename", _rename, _texts),
)
# These check that what was tuned on KINDS carries over, so do not tune on them.
OTHER_KINDS = (
    Kind("shift", _shift, _numbers),
    Kind("rounding", _rounding, _numbers),
    Kind("default", _default, _numbers, least_changed=0.04),
    Kind("stuck", _stuck, _any),
    Kind("sign", _sign, _numbers),
    Kind("merge", _merge, _texts),
    Kind("duplicated", _duplicate, _no_column),
    Kind("lost", _lose, _no_column),
)


@dataclass(frozen=True)
class Incident:
    kind: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Planted:
    series: Series
    rows: pl.DataFrame
    windows: list[str]  # those that have rows, oldest first
    incidents: dict[str, Incident]  # by window


def _rotated(items, by):
    return [items[(by + place) % len(items)] for place in range(len(items))]


def plant(series, kinds=KINDS, size=1.0, seed=0):
    """The series with an incident in every sixth window. Both sizes strike the same windows and columns."""
    rng = np.random.default_rng([seed, *series.name.encode()])
    parts = series.rows().with_columns(_window=series.window).partition_by("_window", as_dict=True)
    windows = {label: rows.drop("_window") for (label,), rows in parts.items()}
    turns = {kind: int(rng.integers(1000)) for kind in kinds}
    kinds, incidents = _rotated(kinds, int(rng.integers(1000))), {}
    # The last window is spared, since it may be partial.
    for count, label in enumerate(list(windows)[WARM_UP + seed % SPACING : -1 : SPACING]):
        kind, columns = next(
            (kind, columns)
            for kind in _rotated(kinds, count)
            for columns in _rotated(kind.targets(series), turns[kind])
            if kind.applies(windows[label], columns)
        )
        turns[kind] = kind.targets(series).index(columns) + 1
        windows[label] = kind.plant(windows[label], size, rng, *columns)
        incidents[label] = Incident(kind.name, columns or (VOLUME,))
    return Planted(series, pl.concat(windows.values()), list(windows), incidents)
