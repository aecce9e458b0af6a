"""What discovery learns, and what one row can do to it. `python -m benchmarks.discovery` runs longer."""

import numpy as np
import polars as pl
import pytest

from dpw_tasks.counting.discovery import counts, ranges
from dpw_tasks.counting.discovery.cells import Cells, Piece
from dpw_tasks.measure.discovery import release_discovery
from dpw_tasks.privacy.grant import Grant
from testkit.discovery import (
    SHAPES,
    discovered,
    discovery_loss,
    fit,
    lone_values_written,
    sample_of,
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
        size = rng.choice([1, 3, 40])
        x, windows = neighbours(rng, size), rng.integers(3, size=size + 1)
        y = rng.normal(size=size + 1)
        pair = [Cells.of([Piece(pl.Series(side, dtype=pl.String))]) for side in x]
        at = rng.choice([0, 0.5, -7, 1e12])
        # The row that differs is the first.
        rows = [sample_of({"x": pl.Series(side, dtype=pl.String)})[0].by_row["x"] for side in x]
        sums = {
            "forms": map(counts.forms, pair),
            "others": [counts.numbers_other_than(cells, at) for cells in pair],
            "not numbers": map(counts.not_numbers, pair),
            "unlisted": [counts.unlisted(cells, ["a"]) for cells in pair],
            "histogram": [ranges.Rings(at, 2).histogram(cells.numbers) for cells in pair],
            "counter": [counts.unlike_a_counter(each, windows[-len(each) :]) for each in rows],
        }
        scores = {
            "centre": [ranges.centre_scores(cells.numbers, ranges.round_numbers()) for cells in pair],
            "pairs": [counts.relations([each, y[-len(each) :]], [at, 0], [0.1, 0.1]) for each in rows],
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
        x, y = neighbours(rng, rows), neighbours(rng, rows)[0]
        pair = [{"x": x[0], "y": y}, {"x": x[1], "y": [rng.choice(CELLS), *y[rows + 1 - len(x[1]) :]]}]
        by_site, path = discovery_loss(*pair, rng.choice([0.3, 3, 300]), seed)
        assert max(path, *by_site.values()) <= ROUNDING


def test_bounds_hold_nearly_all_rows_of_every_shape_and_are_not_much_wider():
    """At this epsilon the noise is a tenth of a row, and a cell must hold 1.5 to be kept."""
    table = {name: shape(np.random.default_rng(1), ROWS) for name, shape in SHAPES.items()}
    for name, learnt in discovered(sample_of(table, stored_as="number"), 30 * len(table)).items():
        held, width = fit(written_bounds(learnt), table[name])
        assert held >= 0.997 and width <= 3, name


def test_outliers_set_no_spread_and_sentinels_lie_outside_the_bounds():
    rng = np.random.default_rng(0)
    heights = np.where(rng.random(ROWS) < 0.03, -999, rng.normal(170, 10, ROWS))
    amounts = np.append(rng.lognormal(3, 1, ROWS - 50), rng.uniform(1e4, 1e5, 50))
    height, amount = discovered(sample_of({"height": heights, "amount": amounts}), 50).values()
    assert 100 < height.bounds[0] < 140 and 8 < height.spread < 12
    assert amount.bounds[0] == 0 and 15 < amount.spread < 35


def test_a_lone_text_and_a_lone_extreme_value_are_not_written():
    """Each has a chance under one in a million a run."""
    assert lone_values_written(10) == (0, 0)


def test_a_lone_value_sets_no_bound_however_small_the_noise():
    found = discovered(sample_of({"x": [7.0] * 999 + [9e9]}), epsilon=100_000)
    assert found["x"].bounds[1] < 8


def test_a_batch_that_sampling_has_emptied_is_no_fault():
    pieces = [Piece(pl.Series([], dtype=pl.String)), Piece(pl.Series(["a", "1"]))]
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
    found = discovered(sample_of(table), 50, 1e-6)
    assert (found.pop("mixed").kind, found["categories"].categories) == ("categories", ("00", "01", "02"))
    assert [name for name, learnt in found.items() if learnt.kind != name] in ([], ["sparse"])
    assert not found["sparse"].bounds


@pytest.mark.parametrize(("chosen", "kind"), [(False, "counter"), (True, "numbers")])
def test_serial_numbers_are_told_from_amounts_of_the_same_range(chosen, kind):
    """Each count lies over 12 scales of its noise from the bar."""
    rng, rows = np.random.default_rng(0), np.arange(3 * ROWS)
    windows, amounts = rows // ROWS, rng.integers(1000, size=3 * ROWS)
    counters = {"serial": rows + 7000, "invoice": rows // 5}
    others = {
        "amount": amounts,
        "prices": amounts // 100 * 99,
        "faulty": amounts * (1 + 999 * (windows == 2)),
    }
    others["ended"] = np.where(windows, np.nan, amounts)
    found = discovered(sample_of(counters | others, windows, stored_as="number", chosen=chosen), 20)
    assert {name: each.kind for name, each in found.items()} == (
        dict.fromkeys(counters, kind) | dict.fromkeys(others, "numbers")
    )


def test_only_clearly_related_columns_are_paired():
    """Each score lies over 20 scales of its noise from the bar."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, ROWS))
    table = {"a": a, "with a": 50 - 9 * a + 5 * b, "c": c, "d": d}
    assert release_discovery(*sample_of(table), Grant(20))[1] == [("a", "with a")]
