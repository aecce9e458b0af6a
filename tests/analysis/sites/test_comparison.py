"""Sites whose cells differ: what is said of them is true, and an odd one is still found."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpw_tasks.analysis.counts import node_weights
from dpw_tasks.analysis.sites.comparison import compare_sites
from dpw_tasks.analysis.sites.lines import lines_in, moving_error, on_nodes
from dpw_tasks.errors import InputError
from testkit.exports import drawn

NODES = [
    [0, 20, 35, 50, 65, 80, 120],
    [0, 30, 40, 50, 60, 70, 100],
    [-50, 10, 28, 44, 58, 72, 90, 200],
    [30, 40, 45, 55, 62, 70],
    [0, 25, 50, 75, 110],
]


@pytest.fixture
def rng():
    return np.random.default_rng(27)


def named(sites, alpha=0.01):
    return {each.site: each for each in compare_sites(sites, alpha).readings if each.differs}


def ages(rng, *changes, rows=20_000, **options):
    return [
        drawn(rng, f"s{at}", rng.normal(50 + shift, 15 * scale, rows), NODES[at], tolerance=2, **options)
        for at, (shift, scale) in enumerate(changes)
    ]


SAME = 0, 1


@pytest.mark.parametrize("sites", [3, 4, 5])
def test_one_odd_site_is_named_alone_with_its_direction_and_size(rng, sites):
    found = named(ages(rng, (-6, 1), *[SAME] * (sites - 1)))
    assert list(found) == ["s0"] and found["s0"].direction == "down"
    assert 2 < found["s0"].distance.low <= 6 <= found["s0"].distance.high
    assert "x is lower than at the typical site" in found["s0"].findings[0]


def test_a_wider_spread_is_found_though_the_mean_is_the_same(rng):
    found = named(ages(rng, (0, 1.5), SAME, SAME, SAME, SAME))
    assert list(found) == ["s0"] and "more spread out" in found["s0"].findings[0]


def test_two_sites_or_two_halves_differ_from_each_other(rng):
    assert "higher than at s1" in named(ages(rng, (8, 1), SAME))["s0"].findings[0]
    assert len(named(ages(rng, (8, 1), (8, 1), SAME, SAME))) == 4


def test_bounds_that_do_not_meet_show_a_difference(rng):
    celsius, fahrenheit = (rng.normal(37, 0.5, 5000) * a + b for a, b in ((1, 0), (1.8, 32)))
    found = named([drawn(rng, "c", celsius, [35, 37, 42]), drawn(rng, "f", fahrenheit, [95, 99, 108])])
    assert found["f"].distance.low <= 61.6 <= found["f"].distance.high < 70


@pytest.mark.parametrize("draw", ["normal", "lognormal", "few values", "categories"])
def test_sites_alike_are_not_named_whatever_their_cells_sizes_and_epsilons(rng, draw):
    """With no tolerance, at alpha 0.05. More than 9 of 40 has a chance under 1 in 10,000."""
    lists = [list("abcd"), list("ab"), list("dcbe"), list("abcde"), list("az")]
    values = {
        "normal": lambda rows: rng.normal(50, 15, rows),
        "lognormal": lambda rows: rng.lognormal(3.5, 0.7, rows),
        "few values": lambda rows: rng.choice([35.0, 44.0, 60.0], rows),
        "categories": lambda rows: rng.choice(list("abcde"), rows, p=[0.4, 0.3, 0.2, 0.09, 0.01]),
    }[draw]
    sizes = [(10_000, 1), (10_000, 0.1), (1000, 1), (1000, 0.1), (10_000, 1)]
    cells = lists if draw == "categories" else NODES

    def sites():
        chosen = rng.choice(5, rng.choice([2, 2, 5]), replace=False)
        return [drawn(rng, f"s{at}", values(sizes[at][0]), cells[at], sizes[at][1]) for at in chosen]

    assert sum(bool(named(sites(), 0.05)) for _ in range(40)) <= 9


def test_people_who_are_in_every_window_count_once(rng):
    def sites(protects):
        people = np.random.default_rng(1).normal(50, 15, 400)
        return [
            drawn(rng, name, people + shift, NODES[0], 5, protects, windows=100)
            for name, shift in (("a", 0), ("b", 2))
        ]

    assert named(sites("row")) and not named(sites("person"))


def test_a_category_that_one_site_calls_otherwise_is_found_but_not_its_spelling(rng):
    def site(name, listed):
        return drawn(rng, name, rng.choice(listed, 20_000, p=[0.5, 0.3, 0.2]), listed, tolerance=0.02)

    usual = [site("a", ["Male", "07", "c"]), site("b", ["male", "7.0", "C"]), site("c", ["MALE", "7", "c"])]
    found = named([*usual, site("d", ["male", "7", "x"])])
    assert list(found) == ["d"] and found["d"].distance.low <= 0.2 <= found["d"].distance.high
    assert '"x" makes up about' in found["d"].findings[0]


def test_a_change_spread_over_many_categories_is_found(rng):
    listed, tilt = [f"c{at}" for at in range(12)], np.resize([0.015, -0.015], 12)
    sites = [
        drawn(rng, f"s{at}", rng.choice(listed, 20_000, p=1 / 12 + tilt * (at == 0)), listed, tolerance=0.03)
        for at in range(3)
    ]
    assert list(named(sites)) == ["s0"]


def test_missing_values_are_no_change_of_the_values(rng):
    values = [
        np.where(rng.random(9000) < share, np.nan, rng.normal(50, 15, 9000)) for share in (0.4, 0, 0, 1)
    ]
    sites = [
        drawn(rng, f"s{at}", each, NODES[0], tolerance=2) for at, each in enumerate([*values, values[1]])
    ]
    found = named(sites)
    assert [len(found[site].findings) for site in found] == [1, 1] and found["s3"].distance is None
    assert "x is missing in about" in found["s0"].findings[0]


def test_different_units_are_not_compared(rng):
    sites = [
        drawn(rng, name, rng.normal(50, 5, 9000) * scale, NODES[0], measured_in=unit, tolerance=2)
        for name, scale, unit in (("a", 2.2, "lb"), ("b", 1, "kg"), ("c", 1, "KG"), ("d", 1, None))
    ]
    comparison = compare_sites(sites, 0.01)
    assert [(each.site, each.differs) for each in comparison.readings] == [(name, False) for name in "bcd"]
    assert comparison.notes == ["x is not compared at a: its units differ: lb at a, and kg at b."]
    with pytest.raises(InputError, match=r"no column in common(.|\n)*kg at b, and lb at a"):
        compare_sites(sites[:2], 0.01)


inner_nodes = st.sets(st.integers(1, 99), max_size=6).map(lambda inner: [0, *sorted(inner), 100])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 100), min_size=1, max_size=5), inner_nodes, inner_nodes)
def test_the_error_of_moving_rows_between_nodes_is_bounded(values, own, other):
    values, other = np.array(values), np.array(other, float)
    lines = lines_in(drawn(np.random.default_rng(0), "a", values, own, epsilon=1e12), "x")
    difference = on_nodes(lines, other).counts[1:-3] - node_weights(values, other).sum(axis=0)
    distance = np.abs(difference.cumsum()[:-1]) @ np.diff(other) / len(values)
    assert distance <= moving_error(lines, other) + 1e-6
