"""The globe, or a part of it, cut into bands of latitude and each band into sectors."""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.errors import InputError
from dpw_tasks.spaces.base import DEEPEST, Cells, Space


class Sphere(Space):
    """Two columns in degrees, with the great-circle distance, also in degrees.

    Narrow `latitudes` and `longitudes` to the region that the data can lie in: cells are sized by its
    diameter, and points outside it are clipped. Longitudes are taken modulo 360, so (170, 190) crosses
    the date line.

    A straight line in the two coordinates joins any two points of a cell, and is no longer than the root of
    height^2 + width^2, taking the width where the band is widest. Each is at most diameter / (3^j sqrt 2).
    """

    def __init__(
        self,
        latitude: str,
        longitude: str,
        latitudes: tuple[float, float] = (-90, 90),
        longitudes: tuple[float, float] = (-180, 180),
    ) -> None:
        self._south, north = latitudes
        self._west, east = longitudes
        self._height, self._width = north - self._south, east - self._west
        if latitude == longitude:
            raise InputError("A sphere needs two different columns, one of latitudes and one of longitudes.")
        if not (self._south >= -90 and north <= 90 and self._height >= 1e-6):
            raise InputError(f"The bounds of {latitude} must be degrees of latitude, within -90 to 90.")
        if not 1e-6 <= self._width <= 360:
            raise InputError(f"The bounds of {longitude} must be degrees of longitude, at most 360 apart.")
        self.columns = (latitude, longitude)
        self.diameter = self._farthest()
        self.depth = DEEPEST
        self._side = self.diameter / (3 * math.sqrt(2))
        self._bands = math.ceil(self._height / self._side)

    def _farthest(self) -> float:
        """The largest distance on a mesh of latitudes. Falling a little short only makes cells smaller."""
        first = np.radians(self._south + np.linspace(0, self._height, 181))[:, None]
        across = math.sin(math.radians(min(self._width, 180)) / 2) ** 2
        haversine = np.sin((first - first.T) / 2) ** 2 + np.cos(first) * np.cos(first.T) * across
        return math.degrees(2 * math.asin(math.sqrt(min(haversine.max(), 1))))

    def _sectors(self, depth: int) -> list[NDArray[np.int64]]:
        """How many sectors each band has, by level: a multiple of its parent's, and fewer near the poles."""
        levels: list[NDArray[np.int64]] = []
        for finer in 3 ** np.arange(depth):
            edges = self._south + np.linspace(0, self._height, self._bands * finer + 1)
            widest = self._width * np.cos(np.radians(np.clip(0, edges[:-1], edges[1:])))
            parent = np.repeat(levels[-1], 3) if levels else 1
            levels.append(parent * np.ceil(widest * finer / self._side / parent).astype(np.int64))
        return levels

    def size(self, level: int) -> int:
        return int(self._sectors(level)[-1].sum())

    def cells(self, points: NDArray, depth: int) -> list[Cells]:
        latitude, longitude = points.T
        north = (np.clip(latitude, self._south, self._south + self._height) - self._south) / self._height
        outside = (360 - self._width) / 2
        east = ((longitude - self._west + outside) % 360 - outside) / self._width
        east = np.where(np.abs(latitude) >= 90, 0, east)  # a pole is one point

        levels = self._sectors(depth)
        band = _step(north, len(levels[-1]))
        finest = levels[-1][band]
        sector = _step(east, finest)
        cells = []
        for sectors in levels:
            own = band // (len(levels[-1]) // len(sectors))
            cells.append((np.cumsum(sectors) - sectors)[own] + sector // (finest // sectors[own]))
        return cells


def _step(shares: NDArray, steps: int | NDArray) -> Cells:
    return np.clip(shares * steps, 0, steps - 1).astype(np.int64)
