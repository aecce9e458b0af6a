import os
import threading
from collections import Counter

import numpy as np
import polars as pl
import pytest

from dpw_tasks.counting import passes, readers
from dpw_tasks.counting.counter import HistogramRequest
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.local import count_shards
from dpw_tasks.counting.passes import Pair, Sample, count_pairs, count_sample
from dpw_tasks.counting.windows.shards import Shard
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.sources import columnar, file_source
from testkit import sharded
from testkit.sharded import against_first, assert_counts, open_samples, table, write


@pytest.fixture(autouse=True)
def _many_threads_and_small_batches(monkeypatch):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 5)
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 80_000)
    monkeypatch.setattr(file_source, "_SMALL_BYTES", 0)


@pytest.fixture
def values_read(monkeypatch):
    """How many rows of values have been decoded from each Parquet file."""
    read, original = Counter(), columnar.Columnar.read_own

    def counting(source, names, span):
        for batch in original(source, names, span):
            read[source.file.path] += batch.cells.height if "x" in names else 0
            yield batch

    monkeypatch.setattr(columnar.Columnar, "read_own", counting)
    return read


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("order", ["day", "x"])
def test_counts_do_not_depend_on_files_batches_or_threads(tmp_path, format, order):
    frame = table([70_000, 900, 55_000, 1, 3000]).sort(order)
    write(frame, tmp_path, (1, 30, 4), format)
    design, samples = open_samples(tmp_path)
    several = Sample(samples[0].windowed, (0, 1))
    pairs = [Pair(samples[4], several), Pair(samples[2], samples[1]), Pair(samples[3], None)]
    counted = list(count_pairs(design, pairs))
    assert [pair for pair, *_ in counted] == pairs
    assert counted[2][2] is None
    for pair, current, reference in counted:
        assert_counts(current, frame, pair.current)
        if pair.reference:
            assert_counts(reference, frame, pair.reference)
    assert_counts(count_sample(several, design.binning(several.rows)), frame, several)


def test_reference_from_another_table(tmp_path):
    frames, samples = [table([3000]), table([800], seed=1)], []
    for number, frame in enumerate(frames):
        (folder := tmp_path / str(number)).mkdir()
        write(frame, folder)
        design, (sample,) = open_samples(folder)
        samples.append(sample)
    ((_, *histograms),) = count_pairs(design, [Pair(*samples)])
    for histogram, frame, sample in zip(histograms, frames, samples, strict=True):
        assert_counts(histogram, frame, sample)


def test_sorted_unequal_files_are_partitioned_as_one_shuffle(tmp_path):
    sharded.write_sorted_wards(tmp_path)
    design, samples = open_samples(tmp_path)
    ((_, current, reference),) = count_pairs(design, against_first(samples))
    sharded.assert_partitioned_by_chance(current)
    sharded.assert_partitioned_by_chance(reference)


@pytest.mark.parametrize("order", ["day", "x"])
def test_a_year_of_windows_reads_each_value_once(tmp_path, values_read, order):
    frame = table([200 + day for day in range(365)]).sort(order)
    files = write(frame, tmp_path, (3, 1, 2))
    design, samples = open_samples(tmp_path)
    counted = list(count_pairs(design, against_first(samples)))
    assert values_read == {str(file): pl.read_parquet(file).height for file in files}
    assert len({id(reference) for *_, reference in counted}) == 1
    assert_counts(counted[-1][1], frame, samples[-1])


def test_a_rolling_reference_is_the_tally_of_the_window_before(tmp_path):
    write(table([500, 600, 700]), tmp_path)
    design, (first, second, third) = open_samples(tmp_path)
    earlier, later = count_pairs(design, [Pair(second, first), Pair(third, second)])
    assert earlier[1] is later[2]


def test_files_without_wanted_rows_are_not_read(tmp_path, values_read):
    files = write(table([1000] * 4), tmp_path, (1, 1, 1, 1))
    design, samples = open_samples(tmp_path)
    list(count_pairs(design, [Pair(samples[3], samples[1])]))
    assert +values_read == {str(files[1]): 1000, str(files[3]): 1000}


def test_a_method_that_cannot_share_gets_a_tally_for_each_partner_in_one_pass(tmp_path, values_read):
    frame = table([3000, 500, 2000, 500]).sort("x")
    write(frame, tmp_path)
    changes = {"columns": {"x": sharded.COLUMNS["x"]}, "test": {"epsilon": 1, "method": "minimax"}}
    changes["segments"] = []
    design, samples = open_samples(tmp_path, **changes)
    references = [reference for *_, reference in count_pairs(design, against_first(samples))]
    assert references[0] is references[2] is not references[1]
    assert values_read.total() == frame.height
    for reference in references:
        assert_counts(reference, frame, samples[0])


def test_past_the_memory_cap_there_are_more_passes_and_the_same_counts(tmp_path, values_read, monkeypatch):
    frame = table([1000] * 7).sort("x")
    write(frame, tmp_path)
    design, samples = open_samples(tmp_path)
    monkeypatch.setattr(passes, "HISTOGRAM_BYTES", 3 * design.binning(1000, [1000]).nbytes)
    counted = list(count_pairs(design, against_first(samples)))
    assert values_read.total() == 3 * frame.height
    assert len({id(reference) for *_, reference in counted}) == 1
    for pair, current, _ in counted:
        assert_counts(current, frame, pair.current)


def test_progress_reaches_its_total_on_the_calling_thread(tmp_path):
    write(table([30_000, 500, 20_000]), tmp_path, (1, 2))
    design, samples = open_samples(tmp_path)
    heard = []
    pairs = [Pair(samples[2], samples[0])]
    list(count_pairs(design, pairs, progress=lambda *rows: heard.append((*rows, threading.get_ident()))))
    assert heard == sorted(heard)
    assert heard[-1] == (50_000, 50_000, threading.get_ident())
    assert {thread for *_, thread in heard} == {threading.get_ident()}


CHANGES = {
    "other values": lambda file: pl.read_parquet(file).with_columns(-pl.col("x")).write_parquet(file),
    "more rows": lambda file: table([900, 900]).write_parquet(file),
    "cut short": lambda file: os.truncate(file, 100),
    "deleted": lambda file: file.unlink(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("small", [0, 10**6], ids=["alone", "bundled"])
def test_a_file_that_changes_in_mid_pass_gives_an_error_and_no_count(tmp_path, monkeypatch, change, small):
    monkeypatch.setattr(file_source, "_SMALL_BYTES", small)
    files = write(table([1000, 1000]).sort("x"), tmp_path, (1, 1))
    design, samples = open_samples(tmp_path)
    original = Shard.cells

    def after_a_change(shard, wanted):
        if small or shard.source.file.path == str(files[1]):
            change(files[1])
        return original(shard, wanted)

    monkeypatch.setattr(Shard, "cells", after_a_change)
    with pytest.raises(InputError, match=r"001\.parquet changed"):
        next(count_pairs(design, against_first(samples)))


@pytest.mark.parametrize("rows", [999, 1001])
def test_rows_must_match_their_parts(tmp_path, rows):
    write(table([1000]), tmp_path)
    design, (sample,) = open_samples(tmp_path)
    with pytest.raises(InputError, match="changed"):
        count_shards(
            sample.windowed.shards,
            [HistogramRequest(design.binning(1000), (0,), np.array([rows]))],
            threads=2,
        )


def test_an_error_on_one_thread_stops_all_and_quotes_nothing(tmp_path, monkeypatch):
    write(table([60_000, 60_000]), tmp_path, (1, 1, 1))
    design, samples = open_samples(tmp_path)

    def fail(*_):
        raise ValueError("a-private-cell")

    monkeypatch.setattr(Histogram, "add", fail)
    with pytest.raises(Fault, match="ValueError") as caught:
        list(count_pairs(design, against_first(samples)))
    assert "a-private-cell" not in str(caught.value)
    assert caught.value.__context__ is None
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dpw-count")]


def test_large_shards_are_not_all_opened_at_once(tmp_path, monkeypatch):
    write(table([60_000, 60_000]), tmp_path, [1] * 6)
    design, samples = open_samples(tmp_path)
    monkeypatch.setattr(readers, "_CELLS_READ_AHEAD", 2 * 20_000 * len(design.columns))
    original, opened, crowds = Shard.cells, [], []

    def watched(shard, wanted):
        opened.append(shard)
        crowds.append(len(opened))
        yield from original(shard, wanted)
        opened.pop()

    monkeypatch.setattr(Shard, "cells", watched)
    list(count_pairs(design, against_first(samples)))
    assert len(crowds) == 6
    assert max(crowds) <= 2


def test_nothing_to_count(tmp_path):
    write(table([10]), tmp_path)
    assert list(count_pairs(open_samples(tmp_path)[0], [])) == []
