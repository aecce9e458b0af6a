"""Each margin, pushed as far as a search can push it by changing one row."""

from functools import partial

import numpy as np
import pytest

from dpw_tasks.config import Column
from dpw_tasks.statistics import tolerance
from dpw_tasks.statistics.comparison import Comparison, ExactSide, PublicSide, ReleasedSide
from testkit.one_row import ROUNDING, SIZES, largest_moves

REFERENCES = {
    "exact": lambda counts, rows: ExactSide(counts, rows),
    "public": lambda counts, rows: PublicSide(counts, rows),
    "released": lambda counts, rows: ReleasedSide(
        counts + np.resize([0.7, -1.1, 0.3], counts.shape), rows, 0.02
    ),
}
COLUMNS = {
    "numbers": (Column(bounds=(0, 8), tolerance=0.02), np.array([0, 0.5, 4, 8.0]), 6),
    "numbers, wide tolerance": (Column(bounds=(0, 8), tolerance=5), np.array([0, 8.0]), 4),
    "numbers, with cells outside": (Column(bounds=(0, 8), tolerance=0.02), np.array([0, 0, 8, 8.0]), 6),
    "categories": (Column(categories=list("abc"), tolerance=0.01), None, 6),
}


def reached(figures, name, kind, segmented, trials):
    """With segments, one more cell holds the rows of other segments, which a row may come from or go to."""
    column, nodes, cells = COLUMNS[name]

    def of_counts(current, reference):
        ours, theirs = (counts[None, :cells].astype(float) for counts in (current, reference))
        sides = ExactSide(ours, current.sum()), REFERENCES[kind](theirs, reference.sum())
        return figures(Comparison(column, *sides, nodes, segmented=segmented))

    return [
        largest_moves(of_counts, sizes, cells + segmented, 1 + (kind == "exact"), trials) for sizes in SIZES
    ]


@pytest.mark.parametrize("segmented", [False, True])
@pytest.mark.parametrize("kind", REFERENCES)
@pytest.mark.parametrize("name", ["numbers", "numbers, wide tolerance", "categories"])
def test_no_margin_moves_by_more_than_one(name, kind, segmented, trials=3):
    critical = tolerance.CriticalValue(0.05, 0.1, 1.0 * segmented)
    moves = reached(
        lambda compared: np.nan_to_num(tolerance.margins(compared, critical)[0], neginf=0),
        name,
        kind,
        segmented,
        trials,
    )
    assert 0.3 < np.max(moves) <= ROUNDING


@pytest.mark.parametrize("name", ["numbers, with cells outside", "categories"])
@pytest.mark.parametrize(
    ("size", "rows", "noise"), [(1, 1, 0), (50, 3, 1e-6), (1e9, 10**6, 0), (1e3, 40, 1e12)]
)
def test_no_counts_in_an_export_make_a_margin_move_by_more_than_one(monkeypatch, name, size, rows, noise):
    """Another site writes the export, so its counts may be anything."""
    counts = size * np.array([[2, -1.5, 0, 3, -2, 0.5]])
    monkeypatch.setitem(REFERENCES, "exported", lambda *_: ReleasedSide(counts, rows, noise))

    def margins(compared):
        found = tolerance.margins(compared, tolerance.CriticalValue(0.05, 0.1))[0]
        return found[found != -np.inf]

    assert 0 < np.max(reached(margins, name, "exported", False, 1)) <= ROUNDING


@pytest.mark.parametrize(
    ("kind", "segmented"), [*((kind, False) for kind in REFERENCES), ("exact", True), ("public", True)]
)
def test_the_outside_margin_moves_by_no_more_than_one(kind, segmented):
    outside = partial(tolerance.outside_margin, critical=tolerance.CriticalValue(0.05, 0.1))
    assert 0.5 < np.max(reached(outside, "numbers, with cells outside", kind, segmented, 6)) <= ROUNDING
