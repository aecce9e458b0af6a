"""One row a person and window, chosen without looking at values."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from dpw_tasks.counting.windows import units, windowed
from dpw_tasks.sources import columnar
from testkit.reading import NUMBER, by_window, read, saved, windowed_of


def visits(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame({"p": rng.integers(0, 900, rows), "w": rng.integers(0, 12, rows), "x": range(rows)})


def taken(tmp_path, table, most):
    table.write_parquet(tmp_path / "t.parquet", row_group_size=500)
    return windowed_of(
        tmp_path, {"x": NUMBER}, window={"column": "w"}, unit={"column": "p", "max_windows": most}
    )


@pytest.mark.parametrize("most", [None, 1, 3])
def test_the_first_row_of_the_earliest_windows_is_kept(tmp_path, monkeypatch, most):
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 8 * 1027)
    monkeypatch.setattr(windowed, "SHARD_ROWS", 2000)
    monkeypatch.setattr(units, "GROUP_ROWS", 2500)
    table, expected, windows_of = visits(7000), {str(w): [] for w in range(12)}, {}
    for person, window, number in sorted(table.rows(), key=lambda row: row[1]):
        seen = windows_of.setdefault(person, set())
        if window not in seen and len(seen) < (most or 12):
            seen.add(window)
            expected[str(window)].append((number,))
    found = taken(tmp_path, table, most)
    assert len(found.shards) > 2
    assert by_window(found) == expected
    assert by_window(found, {2}) == {"2": expected["2"]}


def test_auditing_a_growing_table_counts_nobody_past_max_windows(tmp_path):
    table, counted = visits(4000).with_columns(x="p"), Counter()
    for window in range(12):
        grown = table.filter(pl.col("w") <= window).sample(fraction=1, shuffle=True, seed=window)
        counted.update(by_window(taken(tmp_path, grown, 2), {window})[str(window)])
    assert max(counted.values()) == 2


def test_late_rows_in_an_earlier_window_show_in_earlier(tmp_path):
    table = pl.DataFrame({"p": [1, 2, 1], "w": [1, 2, 2], "x": 0})
    late = pl.concat([table, pl.DataFrame({"p": [2], "w": [1], "x": 0})])
    assert [(w.rows, w.earlier) for w in taken(tmp_path, table, 1).windows] == [(1, 0), (1, 1)]
    assert [(w.rows, w.earlier) for w in taken(tmp_path, late, 1).windows] == [(2, 0), (0, 2)]


def test_a_person_is_the_same_however_the_id_is_stored(tmp_path):
    pl.DataFrame({"p": [7, None], "x": [1, 2]}).write_parquet(tmp_path / "1.parquet")
    saved(tmp_path, "p,x\n7.0,3\n 007,4\nNA,5\nab,6\nAB ,7\n", "2.csv")
    assert read(tmp_path, {"x": NUMBER}, unit={"column": "p"}) == [(1,), (6,)]
    assert "p is missing: 2" in windowed_of(tmp_path, {"x": NUMBER}, unit={"column": "p"}).notes[0]


@pytest.mark.parametrize(
    ("header", "whole", "slipped"),
    [
        ("note,p,x", "n,7,1", "a,{},7,1"),
        ("note,p,x", "n,7,1", "a,{},7,"),
        ("note,p,x", "n,7,1", "7,{}"),
        ("p,x,note", "7,1,n", "7,1,a\n{}"),
        ("p,x,note", "7,1,n", "7,1,a,{}"),
    ],
)
def test_slipped_cells_never_make_one_person_many(tmp_path, header, whole, slipped):
    path = saved(tmp_path, "\n".join([header, *map(slipped.format, range(100, 400)), whole]))
    assert read(path, {"x": NUMBER}, unit={"column": "p"}) == [(1,)]


def test_inner_keys_of_broken_lines_name_no_person(tmp_path):
    lines = [f'{{"visit": {{"p": {n}}}, "p": 7, "x": oops}}' for n in range(30)]
    lines.append('{"p": 7, "x": 1}')
    assert len(read(saved(tmp_path, "\n".join(lines), "t.ndjson"), {"x": NUMBER}, unit={"column": "p"})) == 1
