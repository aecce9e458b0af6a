"""Each statistical assertion here fails on correct code with a chance under 1e-5."""

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.measure.naming import name_high
from dpw_tasks.measure.suspects import FIRST_RATE, Suspects
from dpw_tasks.measure.verdict import release_margin
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Estimate, Status
from dpw_tasks.statistics.margins import score
from dpw_tasks.wording import amount
from testkit.explained import PLANTED
from testkit.running import TAIL, finding, histograms, like, monitor_design, most_events, normals

RUNS = 12


@pytest.mark.parametrize("name", [name for name in PLANTED if "0.2 sd" not in name])
def test_a_clear_drift_is_named_with_its_kind_and_size(name):
    named, wrong, kind, covers = PLANTED[name].outcomes(RUNS, alpha=1e-4).T
    assert RUNS - named.sum() <= most_events(RUNS, 0.1)
    assert wrong.sum() <= most_events(RUNS, 0.05)
    assert np.sum(kind == 0) <= most_events(RUNS, 0.25)
    assert np.sum(covers == 0) <= most_events(RUNS, 0.05)


def changes(columns, current, before, known=None, **settings):
    found = finding(monitor_design(columns, known, alpha=1e-6, **settings), current, before)
    assert found.status is Status.DRIFT
    return found.explanation.changes


def test_only_a_column_past_its_tolerance_is_named():
    """The other lies half its tolerance inside, over 20 standard errors."""
    rng = np.random.default_rng()
    current = {"x0": rng.normal(0.25, 1, 50_000), "x1": rng.normal(-1, 1, 50_000)}
    columns = like(current, TAIL | {"tolerance": 0.5})
    for found in (
        changes(columns, current, normals(rng, 50_000, 2)),
        changes(columns, current, None, like(current, stats.norm())),
        changes(columns, current, normals(rng, 50_000, 2), reference="released"),
    ):
        assert {name for change in found for name in change.columns} == {"x1"}
        assert (found[0].kind, found[0].direction) == ("shift", "down")
        assert 0.85 < sum(bar.current.value for bar in found[0].bars) < 1.15


@pytest.mark.parametrize(("value", "category"), [("b", "b"), ("stranger", None)])
def test_a_category_is_named_only_if_it_is_listed(value, category):
    reference = {"c": ["a", "b", "c", "d"] * 5000}
    first, *_ = changes(
        {"c": {"categories": list("abcd")}}, {"c": reference["c"] + [value] * 5000}, reference
    )
    assert (first.kind, first.category, first.direction) == ("category", category, "up")
    assert "stranger" not in first.model_dump_json()


def test_bars_find_the_data_inside_loose_bounds():
    rng = np.random.default_rng()
    current, reference = ({"x": rng.normal(mean, 300, 100_000)} for mean in (5300, 5000))
    first, *_ = changes({"x": {"bounds": [0, 100_000]}}, current, reference)
    assert max(bar.reference.value for bar in first.bars) < 0.8
    assert 150 < first.size.value < 450


@pytest.mark.parametrize("count", [3, 40])
def test_scores_at_zero_are_named_no_more_often_than_stated(count):
    named = [bool(name_high(np.zeros(count), Grant(1), 0.1)) for _ in range(300)]
    assert sum(named) <= most_events(300, 0.1)


def test_the_gate_names_every_column_that_does_not_parse():
    table = {"salary": ["52000"] * 3000, "age": ["n/k"] * 3000, "fine": ["1"] * 3000}
    columns = {"salary": {"categories": ["low", "high"]}, "age": TAIL, "fine": TAIL}
    found = finding(monitor_design(columns), table, table)
    assert (found.status, found.margin) == (Status.INVALID, None)
    assert sorted(found.invalid_columns) == ["age", "salary"]


@pytest.mark.parametrize(
    ("size", "words"),
    [
        ((0.8712, 0.3011, 1.2861), "about 0.87 (0.30 to 1.29)"),
        ((52_340, 41_200, 66_600), "about 52,000 (41,000 to 67,000)"),
        ((0.01, 0, 0.431), "at most 0.44"),
    ],
)
def test_sizes_are_written_to_the_places_that_they_support(size, words):
    assert amount(Estimate(value=size[0], low=size[1], high=size[2])) == words


@pytest.mark.parametrize("reference", ["public", "private"])
def test_an_unchanged_column_is_named_first_no_more_often_than_stated(reference):
    """Small tolerances and modest margins are the hardest case."""
    rng, wrong = np.random.default_rng(), 0
    columns = {f"x{place}": {"bounds": [-20, 20], "tolerance": 0.01} for place in range(6)}
    design = monitor_design(columns, reference=reference, alpha=0.01)
    for shift in np.linspace(0.15, 0.5, 8):
        current = normals(rng, 1000, 6)
        current["x0"] += shift
        counted = histograms(design, current, normals(rng, 10_000, 6), rng)
        scored = score(design, *counted, 0.54, rng)
        for _ in range(50):
            grant = Grant(0.92)
            if (margin := release_margin(scored.margins, grant)) > 0:
                first = Suspects(design, *counted, scored).first(margin / 0.54, grant)
                wrong += bool(first and first.column != "x0")
    assert wrong <= most_events(400, FIRST_RATE)
