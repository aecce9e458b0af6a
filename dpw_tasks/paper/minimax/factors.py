"""A table's space is a product. Each factor is one column, or the columns of a declared space."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.config import Column, TestSettings
from dpw_tasks.counting.radius import clip_range
from dpw_tasks.errors import InputError
from dpw_tasks.paper.cell_fit import cell_probabilities
from dpw_tasks.sources.rows import Numbers, Rows
from dpw_tasks.spaces import Cube, FiniteSpace, Space, Sphere
from dpw_tasks.spaces.base import Cells
from dpw_tasks.spaces.cube import inner_edges
from dpw_tasks.statistics.nulls import CategoryNull, Null, NumberNull


@dataclass(frozen=True)
class NumberFactor:
    """A space's cells, then a place for rows with a missing coordinate, and one for an invalid one."""

    space: Space
    ranges: tuple[tuple[float, float], ...]  # a space is never shown a value outside these
    extra = 2

    @property
    def columns(self) -> tuple[str, ...]:
        return self.space.columns

    def size(self, level: int) -> int:
        return self.space.size(min(level, self.space.depth))

    def locate(self, rows: Rows, depth: int) -> list[Cells]:
        points = np.empty((len(self.columns), rows.size))
        gap = np.zeros(rows.size, np.int64)
        for axis, name, (low, high) in zip(points, self.columns, self.ranges, strict=True):
            numbers = rows.columns[name]
            assert isinstance(numbers, Numbers)
            np.fmin(np.fmax(numbers.values, low), high, out=axis)  # unlike clip, this leaves no NaN
            gap = np.maximum(gap, np.isnan(numbers.values))
            if numbers.invalid is not None:
                gap[numbers.invalid] = 2
        levels = self.space.cells(points.T, min(depth, self.space.depth))
        return [
            np.where(gap, self.size(level) + gap - 1, levels[min(level, len(levels)) - 1])
            for level in range(1, depth + 1)
        ]

    def probabilities(self, level: int, nulls: Mapping[str, Null]) -> NDArray[np.float64] | None:
        """Of each place, where the null's distribution function gives them."""
        if not isinstance(self.space, Cube):
            return None
        [(name, bounds)] = self.space.bounds.items()
        null = nulls[name]
        assert isinstance(null, NumberNull)
        return np.append(cell_probabilities(null, inner_edges(*bounds, self.size(level))), [0, 0])


@dataclass(frozen=True)
class CategoryFactor:
    """Listed categories, then unlisted, missing and invalid. With no space, all are equally far apart."""

    name: str
    listed: int
    space: FiniteSpace | None = None
    extra = 3

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    def size(self, level: int) -> int:
        return self.space.size(min(level, self.space.depth)) if self.space else self.listed

    def _places(self, level: int) -> Cells:
        codes = np.arange(self.listed)
        cells = self.space.cells(codes[:, None], level)[-1] if self.space else codes
        return np.append(cells, self.size(level) + np.arange(self.extra))

    def locate(self, rows: Rows, depth: int) -> list[Cells]:
        codes = rows.columns[self.name]
        assert not isinstance(codes, Numbers)
        return [self._places(level)[codes] for level in range(1, depth + 1)]

    def probabilities(self, level: int, nulls: Mapping[str, Null]) -> NDArray[np.float64]:
        null = nulls[self.name]
        assert isinstance(null, CategoryNull)
        return np.bincount(self._places(level), null.probabilities).astype(float)


Factor = NumberFactor | CategoryFactor


def declared_space(columns: Mapping[str, Column], test: TestSettings, space: Space | None) -> Space | None:
    """The space given from Python, or the monitor's sphere, checked against the columns."""
    if space is not None and test.sphere:
        raise InputError("Give either sphere or space, not both.")
    if space is not None and not isinstance(space, Space):
        raise InputError("space must come from dpw_tasks.spaces, such as Sphere('latitude', 'longitude').")
    names = (test.sphere.latitude, test.sphere.longitude) if test.sphere else space.columns if space else ()
    if unknown := [name for name in names if name not in columns]:
        key = "test.sphere" if test.sphere else "space"
        raise InputError(f"{key} names {', '.join(unknown)}, which must also be listed under columns.")
    declared = [columns[name] for name in names]
    if test.sphere:
        latitude, longitude = declared
        if not (latitude.bounds and longitude.bounds) or latitude.transform or longitude.transform:
            raise InputError(
                "test.sphere: both columns need bounds in degrees and no transform. "
                "For the whole globe, give [-90, 90] and [-180, 180]."
            )
        return Sphere(test.sphere.latitude, test.sphere.longitude, latitude.bounds, longitude.bounds)
    if isinstance(space, FiniteSpace):
        if len(declared[0].categories or ()) != space.points:
            raise InputError(
                f"{names[0]} must list {space.points} categories, one for each row of distances."
            )
    elif any(column.categories for column in declared):
        raise InputError("This space needs numeric columns. For categories, use a FiniteSpace.")
    return space


def factors_of(
    columns: Mapping[str, Column], space: Space | None, rows: int, test: TestSettings
) -> list[Factor]:
    """`rows` counts both samples: it sets where tails are clipped."""
    ranges = {
        name: clip_range(column, rows, test.alpha, test.p)
        for name, column in columns.items()
        if not column.categories
    }
    factors: list[Factor] = []
    if isinstance(space, Cube):
        ranges |= space.bounds
    elif isinstance(space, FiniteSpace):
        factors.append(CategoryFactor(space.columns[0], space.points, space))
    elif space:
        if isinstance(space, Sphere):  # a longitude out of bounds may be the same place, written another way
            ranges[space.columns[1]] = (-720.0, 720.0)
        factors.append(NumberFactor(space, tuple(ranges[name] for name in space.columns)))
    taken = factors[0].columns if factors else ()
    for name, column in columns.items():
        if name in taken:
            continue
        if column.categories:
            factors.append(CategoryFactor(name, len(column.categories)))
        else:
            factors.append(NumberFactor(_axis(name, *ranges[name]), (ranges[name],)))
    return factors


def _axis(name: str, low: float, high: float) -> Cube:
    if not low < high:
        raise InputError(f"columns.{name}.tail: the scale is too small to tell values apart at that center.")
    return Cube({name: (low, high)})
