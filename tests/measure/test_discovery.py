"""What discovery learns, and what one row can do to it. `python -m benchmarks.discovery` runs longer."""

import numpy as np
import polars as pl
import pytest

from dpw_tasks.counting.discovery import counts, ranges
from dpw_tasks.counting.discovery.cells import Cells
from dpw_tasks.discovered import Sought
from dpw_tasks.measure.discovery import release_discovery
from dpw_tasks.privacy.grant import Grant
from testkit.discovery import (
    SHAPES,
    cells_of,
    discovered,
    discovery_loss,
    fit,
    lone_values_written,
    written_bounds,
)
from testkit.neighbours import AWKWARD

ROUNDING = 1 + 1e-9
CELLS = [*map(str, AWKWARD), "1e-300", "1e300", "007", "a", "a", "b", "2024-01-01", "\ufffd", None]
ROWS = 5000


def neighbours(rng, rows):
    """Cells, and the same with one row changed, or added."""
    pool = [*rng.choice(CELLS, 4), *map(str, rng.normal(0, 10 ** rng.integers(4), rng.integers(20)).round(1))]
    cells = [pool[place] for place in rng.integers(len(pool), size=rows)]
    return cells, [rng.choice(CELLS), *cells[rng.integers(2) :]]


def test_one_row_moves_no_statistic_past_its_sensitivity():
    rng, most = np.random.default_rng(0), {}
    for _ in range(60):
        pair = cells_of(dict(zip("ab", neighbours(rng, rng.choice([1, 3, 40])), strict=True))).values()
        at, loss = rng.choice([0, 0.5, -7, 1e12]), rng.choice([0.007, 0.2])
        reaches = ranges.reaches_from(at)
        sums = {
            "forms": map(counts.forms, pair),
            "outside": [counts.numbers_outside(cells, at, at) for cells in pair],
            "not numbers": map(counts.not_numbers, pair),
            "unlisted": [counts.unlisted(cells, ["a"]) for cells in pair],
            "distances": [counts.distances(cells, at, 2.0) for cells in pair],
            "serials": map(counts.unlike_serials, pair),
        }
        scores = {
            "centre": [ranges.centre_scores(cells.numbers, ranges.round_numbers()) for cells in pair],
            "range": [ranges.range_scores(cells.numbers, at, reaches, loss, (at, at)) for cells in pair],
        }
        moves = {key: np.abs(a.value - b.value).sum() / a.sensitivity for key, (a, b) in sums.items()}
        moves |= {key: np.abs(a.values - b.values).max() / a.sensitivity for key, (a, b) in scores.items()}
        ours, theirs = (counts.texts(cells).counts for cells in pair)
        moved = [abs(ours.get(key, 0) - theirs.get(key, 0)) for key in ours | theirs]
        moves |= {"texts": sum(moved) / 2, "one text": max(moved, default=0)}
        most = {key: np.maximum(move, most.get(key, 0)) for key, move in moves.items()}
    assert {key: move for key, move in most.items() if not 0.5 <= move <= 1} == {}


def test_no_draw_and_no_path_loses_more_than_its_epsilon():
    rng = np.random.default_rng(0)
    for seed in range(20):
        rows = rng.choice([5, 300])
        x, y = neighbours(rng, rows), neighbours(rng, rows)
        pair = [{"x": x[side], "y": y[side]} for side in (0, 1)]
        by_site, path = discovery_loss(*pair, rng.choice([0.3, 3, 300]), seed)
        assert max(path, *by_site.values()) <= ROUNDING


def test_bounds_hold_nearly_all_rows_of_every_shape_and_are_not_much_wider():
    """At this epsilon a range that is twice too wide loses over 50 scales of noise, so none is picked."""
    table = {name: shape(np.random.default_rng(1), ROWS) for name, shape in SHAPES.items()}
    for name, learnt in discovered(cells_of(table), ROWS, 4 * len(table)).items():
        held, width = fit(written_bounds(learnt), table[name])
        assert held >= 0.98 and width <= 5, name
        deviation = np.nanstd(np.clip(table[name], *learnt.bounds))
        assert name == "constant" or 0.3 < learnt.spread / deviation < 3, name


def test_a_lone_text_and_a_lone_extreme_value_are_not_written():
    """Each has a chance under one in a million a run."""
    assert lone_values_written(10) == (0, 0)


def test_a_lone_value_sets_no_bound_however_small_the_noise():
    found = discovered(cells_of({"x": [7.0] * 999 + [9e9]}), 1000, epsilon=100_000)
    assert found["x"].bounds[1] < 8


def test_a_batch_that_sampling_has_emptied_is_no_fault():
    pieces = [(pl.Series([], dtype=pl.String), "."), (pl.Series(["a", "1"]), ".")]
    assert Cells.of(pieces).texts == {"a": 1}


def test_what_a_column_holds_is_learnt_from_text_alone():
    """Each count that decides a kind lies over 20 scales of its noise from its limit."""
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    table = {
        "numbers": [f"${row % 90},000" for row in rows],
        "dates": [f"{1 + row % 28}/01/2024" for row in rows],
        "identifier": [f"u{row}" for row in rows],
        "categories": [f"0{row % 3}" for row in rows],
        "sparse": pl.Series([None] * ROWS, dtype=pl.String),
        "constant": ["3.14159265"] * ROWS,
        "mixed": rng.choice(["250", "401", "V58"], ROWS),
    }
    found = discovered(cells_of(table), ROWS, 50, 1e-6)
    assert (found.pop("mixed").kind, found["categories"].categories) == ("categories", ("00", "01", "02"))
    assert [name for name, learnt in found.items() if learnt.kind != name] in ([], ["sparse"])
    assert not found["sparse"].bounds


@pytest.mark.parametrize(("chosen", "kind"), [(False, "identifier"), (True, "numbers")])
def test_serial_numbers_are_told_from_amounts_of_the_same_range(chosen, kind):
    table = {"serial": np.arange(ROWS) + 7000, "amount": np.random.default_rng(0).integers(ROWS, size=ROWS)}
    sought = dict.fromkeys(table, Sought(stored_as="number", chosen=chosen))
    found = release_discovery(cells_of(table), sought, ROWS, Grant(10))
    assert (found["serial"].kind, found["amount"].kind) == (kind, "numbers")
