import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpw_tasks.config import Column
from dpw_tasks.counting.grid import NEAREST, grid_of
from dpw_tasks.counting.radius import clip_radius
from dpw_tasks.sources.rows import Numbers

COLUMNS = [
    Column(bounds=(20, 80)),
    Column(bounds=(-30, 300)),
    Column(bounds=(-9, -2)),
    Column(bounds=(-1e100, 1e100)),
    Column(tail={"center": 7, "scale": 1.5}),
]


def cells(grid, values, fractions=None):
    fractions = np.full(len(values), NEAREST, np.uint32) if fractions is None else fractions
    return grid.cells(Numbers(np.array(values, float)), fractions)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(COLUMNS), st.floats() | st.floats(-40, 310) | st.integers(-40, 310))
def test_a_value_lands_where_the_edges_say(column, value):
    grid = grid_of(column)
    expected = len(grid.nodes) if np.isnan(value) else np.searchsorted(grid.edges, value)
    assert cells(grid, [value])[0] == expected


@pytest.mark.parametrize("column", COLUMNS)
def test_random_rounding_is_right_on_average(column):
    grid, fractions = grid_of(column), (np.arange(4096) * 2**20 + 2**19).astype(np.uint32)
    for value in np.random.default_rng(0).uniform(grid.low, grid.high, 20):
        rounded = grid.nodes[cells(grid, np.full(4096, value), fractions)]
        assert abs(rounded.mean() - value) <= np.diff(grid.nodes).max() / 4096


@pytest.mark.parametrize("rows", [10, 4000, 10**9])
def test_the_clip_radius_leaves_every_row_unclipped_most_of_the_time(rows):
    assert rows * 2 * np.exp(-clip_radius(2, rows, 0.01)) == pytest.approx(0.005)
