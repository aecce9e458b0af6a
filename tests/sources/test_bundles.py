"""Small files that are read together give just what each gives alone."""

import gzip

import numpy as np
import polars as pl
import pytest

from dpw_tasks import InputError, limits
from dpw_tasks.counting.readers import Readers
from dpw_tasks.sources import bundles, columnar, file_source
from testkit.reading import by_window, cells_of, read, saved, windowed_of

WRITERS = {
    "parquet": lambda table, path: table.write_parquet(path),
    "arrow": lambda table, path: table.write_ipc(path),
    "arrows": lambda table, path: table.write_ipc_stream(path),
    "csv": lambda table, path: table.write_csv(path),
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
    "ndjson": lambda table, path: table.write_ndjson(path),
}


def write_files(folder, ending):
    """One is empty, one has its columns in another order, and one has text for numbers."""
    rng, first = np.random.default_rng(0), 0
    for number, rows in enumerate([5, 11, 0, 3, 9, 7, 4, 13, 6]):
        table = pl.DataFrame(
            {
                "x": np.arange(first, first + rows),
                "w": rng.integers(3, size=rows),
                "p": rng.integers(12, size=rows),
            }
        )
        table = table.select("p", "x", "w") if number == 4 else table
        table = table.cast({"x": pl.String}) if number == 6 else table
        path = saved(folder, b"", f"n={number}/kind={'abc'[number % 3]}/t.{ending}")
        WRITERS[ending](table, path)
        first += rows


def as_counted(windowed, wanted):
    """The rows that counting would be given, and in how many batches."""
    readers = Readers([shard for shard in windowed.shards if shard.rows_in(wanted)], wanted)
    batches, found = list(iter(readers.take, None)), {windowed.windows[index].label: [] for index in wanted}
    for rows, windows in batches:
        for row, index in zip(
            cells_of(rows, windowed.table.columns), np.broadcast_to(windows, rows.size), strict=True
        ):
            found[windowed.windows[index].label].append(row)
    return found, len(batches)


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize(
    "data",
    [{}, {"window": {"column": "n"}}, {"window": {"column": "w"}, "unit": {"column": "p", "max_windows": 2}}],
    ids=["whole", "by folder", "by person"],
)
def test_bundles_change_no_row(tmp_path, monkeypatch, ending, data):
    write_files(tmp_path, ending)
    together = windowed_of(tmp_path, **data)
    wanted = set(range(0, len(together.windows), 2 if "unit" in data else 1))
    found, batches = as_counted(together, wanted)
    monkeypatch.setattr(file_source, "_SMALL_BYTES", 0)
    alone = windowed_of(tmp_path, **data)
    assert together.windows == alone.windows
    assert found == by_window(alone, wanted)
    assert batches <= 5


def test_files_that_unpack_to_many_rows_come_in_pieces(tmp_path, monkeypatch):
    for number in range(3):
        pl.DataFrame({"x": [number] * 1500, "kind": "a"}).write_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 1)
    monkeypatch.setattr(bundles, "_PIECE_CELLS", 1)
    found, batches = as_counted(windowed_of(tmp_path), {0})
    assert found == {None: [(number, "a") for number in range(3) for _ in range(1500)]}
    assert batches > 2


@pytest.mark.parametrize("last", ['w1,1,"a', "w1,1,a", "secret", "1,a,secret,b"])
def test_the_end_of_one_file_reaches_no_other(tmp_path, monkeypatch, last):
    for number, rows in enumerate([f"w1,0,b\n{last}", f'w2,2,b"\n{last}']):
        saved(tmp_path, f"w,x,kind\n{rows}", f"{number}.csv")
    saved(tmp_path, "w,x,kind\n" + "w1,3,c\n" * 40, "2.csv")
    together = windowed_of(tmp_path, window={"column": "w"})
    found, _ = as_counted(together, set(range(len(together.windows))))
    monkeypatch.setattr(file_source, "_SMALL_BYTES", 0)
    assert found == by_window(windowed_of(tmp_path, window={"column": "w"}))
    assert "secret" not in found


def test_files_with_no_whole_row_name_no_window(tmp_path):
    for number in range(2):
        saved(tmp_path, "x,w,kind\n1,secret\n", f"{number}.csv")
    with pytest.raises(InputError, match="more or fewer fields"):
        windowed_of(tmp_path, window={"column": "w"})


def test_a_damaged_file_is_named_and_spoils_only_its_window(tmp_path):
    for number in range(3):
        pl.DataFrame({"x": [1.5], "kind": "a", "w": number}).write_parquet(tmp_path / f"{number}.parquet")
    whole = (tmp_path / "1.parquet").read_bytes()
    saved(tmp_path, whole[:4] + b"\xff" * 20 + whole[24:], "1.parquet")
    windowed = windowed_of(tmp_path, window={"column": "w"})
    assert as_counted(windowed, {0, 2}) == ({"0": [(1.5, "a")], "2": [(1.5, "a")]}, 1)
    with pytest.raises(InputError, match=r"1\.parquet as Parquet"):
        as_counted(windowed, {0, 1, 2})


def test_files_are_read_up_to_their_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILES", 2)
    for number in range(2):
        saved(tmp_path, "x,kind\n1,a\n", f"{number}.csv")
    assert len(read(tmp_path)) == 2
    saved(tmp_path, "x,kind\n1,a\n", "2.csv")
    with pytest.raises(InputError, match="limit of 2 files"):
        read(tmp_path)
