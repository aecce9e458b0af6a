from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.resize import Resizing, kept
from dpw_tasks.counting.shuffle import Shuffler
from dpw_tasks.sources.rows import LONG_ROWS, MISSING, Rows
from testkit.running import FLAKE, monitor_design

COLUMNS = monitor_design({"k": {"categories": list("abcd")}}).columns
RECIPE = Binning(COLUMNS, np.array([1, 1, 1]), dealt=("k",))


def resized(rows, rng):
    """Row i holds category i, so each place's one count says who took it."""
    resizing, histogram = Resizing.of(RECIPE, rows, rng), RECIPE.new_histogram()
    batch = Rows(rows, {"k": np.arange(rows, dtype=np.uint16)})
    histogram.add(*kept(batch, Shuffler(resizing.deck, rng).deal(rows), RECIPE), rng)
    resizing.pad(histogram, rng)
    assert (histogram.counts["k"].sum(axis=1) == 1).all()
    return histogram


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_every_way_to_fill_the_places_is_equally_likely(rows):
    """The proof's pairing rests on this. Seeded; with another seed it fails with a chance of FLAKE."""
    rng = np.random.default_rng(0)
    seen = Counter(tuple(resized(rows, rng).counts["k"].argmax(axis=1).tolist()) for _ in range(1200))
    assert set(seen) == set(permutations([*range(rows), *[4 + MISSING] * (3 - rows)], 3))
    assert stats.chisquare(list(seen.values())).pvalue > FLAKE


def test_an_empty_sample_is_all_padding_and_has_the_checks_of_any_other():
    histogram = resized(0, np.random.default_rng(0))
    assert histogram.totals()["k"][4 + MISSING] == 3
    assert histogram.failures == {LONG_ROWS: 0}
