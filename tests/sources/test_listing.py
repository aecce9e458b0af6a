"""Each file is read once, however it is reached, and none that its writer has dropped."""

import polars as pl
import pytest

from dpw_tasks import InputError
from testkit.reading import MISSING, by_window, read, saved, windowed_of

ROW = pl.DataFrame({"x": [1], "kind": ["a"]})
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/v1.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


def parquet(folder, name):
    ROW.write_parquet(path := saved(folder, "", name))
    return path


@pytest.mark.parametrize("pattern", ["", "**", "**/*.csv", "*", "*/**/*.csv"])
def test_links_and_loops_add_no_row(tmp_path, pattern):
    june = saved(tmp_path, "x\n1\n", "kind=b/2024-06.csv")
    (tmp_path / "a-latest.csv").symlink_to(june)
    (tmp_path / "a-hard.csv").hardlink_to(june)
    (tmp_path / "kind=a").symlink_to("kind=b")
    (tmp_path / "current").symlink_to(".")
    (tmp_path / "kind=b" / "up").symlink_to("..")
    assert read(tmp_path / pattern) == [(1, "b")]


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_reference_is_known_by_any_name(tmp_path, link):
    files = [saved(tmp_path, f"w,x,kind\n{w},1,a\n", f"data/{w}.csv") for w in (1, 2, 3)]
    getattr(tmp_path / "reference.csv", link)(files[1])
    data = windowed_of(tmp_path / "data", window={"column": "w"})
    assert data.sharing_rows_with(windowed_of(tmp_path / "reference.csv").table) == (1,)
    assert data.sharing_rows_with(windowed_of(saved(tmp_path, files[1].read_text())).table) == ()


def uploaded(folder, bucket):
    client, root, storage = bucket
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        client.put(str(file.relative_to(folder)), file.read_bytes())
    return root, storage


@pytest.fixture(params=["local", "s3"])
def placed(request, tmp_path):
    """Gives the root and `storage` of what is in tmp_path by then."""
    if request.param == "local":
        return lambda: (tmp_path, {})
    return lambda: uploaded(tmp_path, request.getfixturevalue("bucket"))


def test_unfinished_work_is_never_matched(tmp_path, placed):
    for name in ("day=1", "_temporary/0/day=1", "day=1/_temporary", ".spark-staging-1/day=1"):
        parquet(tmp_path, f"t/{name}/part-0.parquet")
    root, storage = placed()
    for pattern in ("t", "t/**", "t/**/*.parquet", "t/*", "*/*/*.parquet", "t/*/**/p*"):
        assert read(f"{root}/{pattern}", storage=storage) == [(1, "a")]


@pytest.mark.parametrize("format", LOGS)
def test_a_lakehouse_is_never_read_as_plain_files(tmp_path, placed, format):
    parquet(tmp_path, "lake/t/data/day=1/part-0.parquet")
    saved(tmp_path, "{}", f"lake/t/{LOGS[format]}")
    root, storage = placed()
    for pattern in ("", "/t/**/*.parquet", "/t/data", "/*", "/t/data/day=1/part-0.parquet"):
        with pytest.raises(InputError, match=f"files of the {format} table .*lake/t\\."):
            read(f"{root}/lake{pattern}", storage=storage)


def test_a_link_into_a_lakehouse_is_refused(tmp_path):
    saved(tmp_path, "{}", f"t/{LOGS['Delta']}")
    (tmp_path / "link.parquet").symlink_to(parquet(tmp_path, "t/part-0.parquet"))
    with pytest.raises(InputError, match="Delta"):
        read(tmp_path / "link.parquet")


def test_files_without_a_usual_ending_are_read_or_named(tmp_path, placed):
    names = ["a.parquet", "20240101_000_abcde", "b.parquet.gzip", "c.parquet.snappy", "d.c000", "e.gz"]
    for name in [*names, "a.parquet.bak"]:
        parquet(tmp_path, name)
    for name in ("000000_0", "f.csv.bz2", "README", "notes.md"):
        saved(tmp_path, "x,kind\n2,b\n", name)
    root, storage = placed()
    taken = windowed_of(root, storage=storage)
    assert by_window(taken) == {None: [(1, "a")] * len(names)}
    assert f": {root}/000000_0, {root}/f.csv.bz2. " in taken.notes[0]
    assert read(root, storage=storage, format="csv") == [(2, "b")]


def test_a_folder_skips_markers_and_takes_columns_from_its_names(tmp_path):
    saved(tmp_path, "x\n1\n", "kind=a/1.csv")
    saved(tmp_path, "note;X\nn;2,5\n", "kind=__HIVE_DEFAULT_PARTITION__/1.csv")
    for name in ("_SUCCESS", "kind=a/.1.csv", "_temporary/kind=b/1.csv", "README.txt"):
        saved(tmp_path, "junk", name)
    saved(tmp_path, "", "kind=c/empty.csv")
    assert read(tmp_path) == read(tmp_path / "kind=*" / "*.csv") == [(2.5, MISSING), (1, "a")]
    assert windowed_of(tmp_path).notes == ()


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_excel"])
def test_a_file_that_lacks_a_column_spoils_only_its_windows(tmp_path, write):
    for w in (1, 2, 3):
        table = ROW.with_columns(w=w).drop(["kind"] * (w == 2))
        getattr(table, write)(tmp_path / f"{w}.{write[6:].replace('excel', 'xlsx')}")
    taken = windowed_of(tmp_path, window={"column": "w"})
    assert by_window(taken, {0, 2}) == {"1": [(1, "a")], "3": [(1, "a")]}
    for attempt in (lambda: taken.require_readable([0, 1]), lambda: by_window(taken, {1})):
        with pytest.raises(InputError, match=r"no column kind in .*/2\."):
            attempt()
    assert not windowed_of(tmp_path, window={"column": "w", "start": 3}).unreadable
    with pytest.raises(InputError, match="no column kind"):
        windowed_of(tmp_path)


@pytest.mark.parametrize("every", [None, "1d"])
def test_many_small_files_give_what_one_large_one_does(tmp_path, every):
    days = [f"2024-01-{1 + row % 7:02}" if row % 11 else ["NA", "\ufffd"][row % 2] for row in range(80)]
    table = pl.DataFrame({"w": days, "x": range(80), "kind": "a"})
    table.write_csv(tmp_path / "whole.csv")
    for number, part in enumerate(table.iter_slices(4)):
        path = saved(tmp_path, "", f"parts/{number:02}.{'csv' if number % 3 else 'parquet'}")
        part.write_csv(path) if number % 3 else part.write_parquet(path)
    whole, parts = (
        windowed_of(tmp_path / n, window={"column": "w", "every": every}) for n in ("whole.csv", "parts")
    )
    assert (parts.windows, parts.notes) == (whole.windows, whole.notes)
    assert by_window(parts, {2}) == by_window(whole, {2})


@pytest.mark.parametrize("log", ["_delta_log", "metadata"])
def test_a_log_that_cannot_be_listed_is_an_error(tmp_path, log):
    parquet(tmp_path, "part-0.parquet")
    (tmp_path / log).symlink_to(log)
    with pytest.raises(InputError, match=f"Cannot read .*{log}"):
        read(tmp_path)
