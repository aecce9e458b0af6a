"""Definition 6 and Lemma 1: each space's cells nest, and are as small and as few as the paper needs."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dpw_tasks.errors import InputError
from dpw_tasks.spaces import Cube, FiniteSpace, MetricSpace, Sphere

RNG = np.random.default_rng(1)


def l1(first, second):
    return cdist(first, second, "cityblock")


def great_circle(first, second):
    def vectors(points):
        latitude, longitude = np.radians(points).T
        ring = np.cos(latitude)
        return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])

    return np.degrees(2 * np.arcsin(np.minimum(cdist(vectors(first), vectors(second)) / 2, 1)))


def cube(d):
    return Cube({f"x{axis}": (0, 1) for axis in range(d)}), RNG.random((20_000, d)), l1


def region(latitudes, longitudes):
    points = np.column_stack([RNG.uniform(*latitudes, 20_000), RNG.uniform(*longitudes, 20_000)])
    return Sphere("lat", "lon", latitudes, longitudes), points, great_circle


def finite(distances):
    def lookup(first, second):
        return distances[np.ix_(first[:, 0], second[:, 0])]

    return FiniteSpace("x", distances), np.arange(len(distances))[:, None], lookup


def ring(size):
    steps = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    return np.minimum(steps, size - steps)


SCATTER = RNG.standard_cauchy((400, 2)).clip(-20, 20)
SPACES = {
    "line": cube(1),
    "square": cube(2),
    "cube": cube(3),
    "globe": region((-90, 90), (-180, 180)),
    "arctic": region((70, 90), (0, 360)),
    "city": region((40.5, 41), (-74.3, -73.7)),
    "date line": region((-50, -10), (160, 200)),
    "ring": finite(ring(500)),
    "scatter": finite(cdist(SCATTER, SCATTER)),
    "metric": (MetricSpace(["x", "y"], SCATTER, l1), SCATTER, l1),
}


@pytest.mark.parametrize("name", SPACES)
def test_cells_nest_and_shrink(name):
    space, points, metric = SPACES[name]
    levels = space.cells(points, 3)
    assert metric(points[:500], points[:500]).max() <= space.diameter * (1 + 1e-4)
    for level, cells in enumerate(levels, 1):
        assert cells.min() >= 0 and cells.max() < space.size(level)
        assert np.array_equal(space.cells(points, level)[-1], cells)
        groups = np.split(points[np.argsort(cells)], np.flatnonzero(np.diff(np.sort(cells))) + 1)
        widest = max(metric(group[:300], group[:300]).max() for group in groups if len(group) > 1)
        assert widest <= space.diameter / 3**level * (1 + 1e-5)
        if level > 1:
            assert len(set(zip(cells, levels[level - 2], strict=True))) == len(set(cells))


def test_a_ring_has_no_more_cells_than_its_covering_number():
    space = FiniteSpace("x", ring(500))
    for level in range(1, space.depth + 1):
        longest_arc = int(250 / 3 ** (level + 1)) + 1
        assert space.size(level) <= np.ceil(500 / longest_arc)
    assert space.size(space.depth) == 500


def test_the_globe_has_no_more_cells_than_its_covering_number():
    globe = Sphere("lat", "lon")
    for level in range(1, 7):
        cap = (1 - np.cos(np.pi / 3 ** (level + 1) / 2)) / 2  # the most area that such a diameter can hold
        assert globe.size(level) <= 1 / cap


def test_a_cube_has_the_cells_of_its_grid():
    space, points, _ = SPACES["square"]
    assert [len(set(cells)) for cells in space.cells(points, 3)] == [9, 81, 729]


def test_one_place_written_two_ways_is_in_one_cell():
    first = np.array([[10, -170.5], [90, 20], [-90, 0], [5, 180]])
    second = np.array([[10, 189.5], [90, -133], [-90, 77], [5, -180]])
    globe = Sphere("lat", "lon")
    assert np.array_equal(globe.cells(first, 4), globe.cells(second, 4))


def test_a_row_takes_the_cells_of_the_nearest_public_point():
    space = MetricSpace(["x"], [[0.0], [1.0], [10.0]], cdist)
    near, exact = np.array([[0.4], [0.6], [1e9]]), np.array([[0.0], [1.0], [10.0]])
    assert np.array_equal(space.cells(near, space.depth), space.cells(exact, space.depth))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: FiniteSpace("x", [[0, 1], [2, 0]]), "symmetric"),
        (lambda: FiniteSpace("x", [[0, 1, 2]]), "square"),
        (lambda: FiniteSpace("x", [[0, np.nan], [np.nan, 0]]), "finite"),
        (lambda: FiniteSpace("x", [[0, 1], [1]]), "table of numbers"),
        (lambda: MetricSpace(["x"], [[0, 1]], cdist), "one coordinate"),
        (lambda: Cube({"x": (1, 0)}), "lower one first"),
        (lambda: Sphere("x", "x"), "two different"),
        (lambda: Sphere("x", "y", latitudes=(-180, 180)), "latitude"),
    ],
)
def test_a_bad_space_is_refused(make, reason):
    with pytest.raises(InputError, match=reason):
        make()
