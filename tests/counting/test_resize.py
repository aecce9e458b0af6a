from collections import Counter
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import stats

from dpw_tasks.counting.histogram import Binning
from dpw_tasks.counting.passes import Sample, count_sample
from dpw_tasks.counting.resize import Resizing, kept, secret_generator
from dpw_tasks.counting.shuffle import RandomPartition
from dpw_tasks.sources.rows import LONG_ROWS, MISSING, Rows
from testkit.reading import windowed_of
from testkit.running import FLAKE, monitor_design

COLUMNS = monitor_design({"k": {"categories": list("abcd")}}).columns
BINNING = Binning(COLUMNS, np.array([1, 1, 1]), subsampled=("k",))


def resized(rows, rng):
    """Row i holds category i, so each place's one count says who took it."""
    resizing, histogram = Resizing.of(BINNING, rows, rng), BINNING.new_histogram()
    batch = Rows(rows, {"k": np.arange(rows, dtype=np.uint16)})
    histogram.add(*kept(batch, RandomPartition(resizing.part_sizes, rng).assign(rows), BINNING), rng)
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


def test_the_rows_that_are_left_out_follow_from_a_secret_key_alone(monkeypatch):
    """With the key held still they are the same, so no other generator has a say. Two keys agree in 1e-28."""
    frame = pl.DataFrame({"x": np.linspace(0, 100, 100), "kind": "a"})
    windowed = windowed_of(None, frame=frame, path="frame", hide_membership=True)
    binning = Binning(windowed.table.columns, np.array([50]))

    def kept_values():
        return count_sample(Sample(windowed, (0,)), binning).totals()["x"].tolist()

    assert kept_values() != kept_values()
    monkeypatch.setattr("secrets.randbits", lambda bits: 2**bits - 1)
    assert kept_values() == kept_values()
    assert secret_generator().bit_generator.state["bit_generator"].endswith("ChaCha")
