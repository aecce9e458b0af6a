"""The scores together. Tables and splits are seeded, and the noise is integrated out, so none can flake."""

import numpy as np
import pytest

from dpw_tasks.api import design_for
from dpw_tasks.statistics.omnibus import two_sample
from dpw_tasks.statistics.omnibus.sizes import Sizes
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from testkit.running import TAIL, histograms, like, normals


def margins(current, reference, alpha=0.05, seed=0):
    design, rng = design_for(like(current), {"epsilon": 1, "alpha": alpha}), np.random.default_rng(seed)
    return two_sample.margins(design, *histograms(design, current, reference, rng), 1.0, alpha, rng)


def linked(rng, rows=2000):
    table = normals(rng, rows, 3)
    table["x1"] = 0.95 * table["x2"] + 0.31 * table["x1"]
    return table


def defaulted(table):
    table["x0"][:50] = 0


def joined_badly(table):
    table["x1"][:100] = table["x1"][99::-1].copy()


def spread_follows(table):
    table["x0"] *= np.exp(0.3 * table["x1"] - 0.09)


@pytest.mark.parametrize("fault", [defaulted, joined_badly, spread_follows])
@pytest.mark.parametrize("in_reference", [False, True])
def test_a_pipeline_fault_is_found(fault, in_reference):
    rng = np.random.default_rng(0)
    tables = [linked(rng), linked(rng)]
    assert chance_of_rejecting(margins(*tables)) < 0.3
    fault(tables[in_reference])
    assert chance_of_rejecting(margins(*tables)) > 0.9


@pytest.mark.parametrize("alpha", [0.05, 1e-4])
def test_no_margin_of_two_samples_moves_by_more_than_it_declares(alpha):
    rng, reached = np.random.default_rng(0), 0
    for seed in range(4):
        current, reference = linked(rng, 300), linked(rng, 450)
        for values in current.values():
            values[: 10 * seed] = 3
        found = []
        for row in [(3, 3, 3), (-9, 9, -9), (np.nan, -9, -9)]:
            for values, cell in zip(current.values(), row, strict=True):
                values[0] = cell
            found.append([each.value / each.sensitivity for each in margins(current, reference, alpha, seed)])
        reached = max(reached, np.ptp(found, axis=0).max())
    assert 0.3 < reached <= 1


@pytest.mark.parametrize(
    ("columns", "alpha", "rows", "union_bound"),
    [
        (like(map(str, range(1000))), 0.05, (10_000, 10_000), False),
        (like(map(str, range(1000))), 0.001, (10_000, 10_000), True),
        ({"x": {"categories": list(map(str, range(30_000)))}}, 0.01, (10_000, 10_000), False),
        ({"x": {"categories": list(map(str, range(30_000)))}}, 0.01, (8000, 100_000), True),
        ({"x": TAIL}, 0.001, (10**6, 10**9), False),
    ],
)
def test_re_splits_give_way_to_a_union_bound_only_when_too_costly(columns, alpha, rows, union_bound):
    design = design_for(columns, {"epsilon": 1, "alpha": alpha})
    assert two_sample.column_level(design, 1.0, alpha, Sizes(*rows)).strict is union_bound


@pytest.mark.parametrize("columns", [2, 5])
def test_a_reference_too_large_for_its_head_is_re_split_as_fairly(columns):
    rng = np.random.default_rng(0)
    current, reference = normals(rng, 2500, columns), normals(rng, 51_000, columns)
    assert chance_of_rejecting(margins(current, reference)) < 0.3
    current["x1"] += 0.15
    assert chance_of_rejecting(margins(current, reference)) > 0.9
