"""Tables in several files, and the counts that they should give."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from scipy import stats

from dpw_tasks.config import Monitor
from dpw_tasks.counting.passes import Pair, Sample
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.counting.windows.windowed import split_into_windows
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.sources.table import open_table
from dpw_tasks.statistics.design import Design

COLUMNS = {"x": {"tail": {"center": 0, "scale": 1}}, "ward": {"categories": ["a", "b"]}}


def table(sizes, seed=0):
    """Windows 0, 1, ... of these sizes, in order, all from one distribution."""
    rng, rows = np.random.default_rng(seed), sum(sizes)
    return pl.DataFrame(
        {
            "day": np.repeat(np.arange(len(sizes)), sizes),
            "x": rng.standard_normal(rows),
            "ward": pl.Series(["a", "b", "unlisted", None]).gather(
                rng.choice(4, rows, p=[0.5, 0.4, 0.05, 0.05])
            ),
        }
    )


def write(frame, folder, weights=(1,), format="parquet"):
    """Cut the rows, in their order, into files whose sizes follow the weights."""
    (folder / "data").mkdir(exist_ok=True)
    ends = [0, *(frame.height * np.cumsum(weights) // sum(weights))]
    files = [folder / "data" / f"{number:03}.{format}" for number in range(len(weights))]
    for file, start, end in zip(files, ends, ends[1:], strict=False):
        getattr(frame[start:end], f"write_{format}")(file)
    return files


def settings(folder, **changes):
    return {
        "name": "wards",
        "data": {"path": str(folder / "data"), "window": {"column": "day"}},
        "columns": COLUMNS,
        "segments": ["ward"],
        "reference": {"window": "0", "public": True},
        "test": {"epsilon": 1, "alpha": 0.05},
        "budget": {"epsilon": 10},
    } | changes


def open_samples(folder, **changes):
    """The design, and a sample for each window."""
    monitor = Monitor.model_validate(settings(folder, **changes))
    windowed = split_into_windows(open_table(monitor.data, monitor.columns), datetime.now(UTC))
    return Design.of(monitor), [Sample(windowed, (window,)) for window in range(len(windowed.windows))]


def against_first(samples):
    return [Pair(sample, samples[0]) for sample in samples[1:]]


def assert_counts(histogram, frame, sample):
    """The histogram holds the sample's rows, as if counted in one piece, and every slice is exactly full."""
    own = frame.filter(pl.col("day").is_in(list(sample.windows)))
    whole = count_rows(
        histogram.binning, rows_from_table(own, histogram.binning.columns), np.random.default_rng()
    )
    for name, totals in whole.totals().items():
        assert totals.sum() == sample.rows
        np.testing.assert_array_equal(histogram.totals()[name], totals)
        np.testing.assert_array_equal(histogram.counts[name].sum(axis=1), whole.counts[name].sum(axis=1))
    for pair, counts in whole.segments.items():
        np.testing.assert_array_equal(histogram.segments[pair], counts)


def write_sorted_wards(folder):
    """Two large windows in three unequal files, each of which holds one ward alone."""
    ward = pl.when(pl.int_range(pl.len()) < 0.3 * pl.len()).then(pl.lit("a")).otherwise(pl.lit("b"))
    write(table([300_000, 300_000]).sort("x").with_columns(ward=ward), folder, (1, 2, 7))


def assert_partitioned_by_chance(histogram):
    """Wards are neither bunched in slices nor spread too evenly. Fails by chance about once in 10^6."""
    by_ward = histogram.counts["ward"][:, :2].astype(np.int64)
    by_ward = by_ward[by_ward.sum(axis=1) >= 200]
    assert len(by_ward) > 50
    assert 5e-7 < stats.chi2_contingency(by_ward).pvalue < 1 - 5e-7
