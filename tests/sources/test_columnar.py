"""Parquet's types, as other engines write them."""

from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpw_tasks import InputError
from testkit.reading import NUMBER, read, windowed_of

EVENING = datetime(2024, 1, 31, 20, tzinfo=UTC)  # February has begun in Sydney


def written(folder, cells, **options):
    pq.write_table(pa.table({"x": [1] * len(cells), "other": cells}), folder / "t.parquet", **options)
    return folder / "t.parquet"


def test_each_uuid_is_a_person(tmp_path):
    rng = np.random.default_rng(0)
    people = pa.array([UUID(bytes=rng.bytes(16)).bytes for _ in range(20_000)] * 2, pa.uuid())
    assert (
        windowed_of(written(tmp_path, people), {"x": NUMBER}, unit={"column": "other"}).windows[0].rows
        == 20_000
    )


@pytest.mark.parametrize(
    ("dtype", "options", "label"),
    [
        (pa.timestamp("us", "+05:30"), {}, "2024-02-01"),
        (pa.timestamp("us"), {"use_deprecated_int96_timestamps": True, "store_schema": False}, "2024-02-01"),
        (pa.timestamp("us"), {"flavor": "spark"}, "2024-02-01"),
        (pa.timestamp("ns"), {"store_schema": False}, "2024-01-31"),
    ],
)
def test_instants_keep_their_zone_and_only_they(tmp_path, dtype, options, label):
    path = written(tmp_path, pa.array([EVENING], dtype), **options)
    window = {"column": "other", "every": "1d", "timezone": "Australia/Sydney"}
    assert windowed_of(path, {"x": NUMBER}, window=window).windows[0].label == label
    assert read(path, {"x": NUMBER}) == [(1,)]


def test_a_decimal256_is_passed_over_or_named(tmp_path):
    path = written(tmp_path, pa.array([Decimal("1.5")], pa.decimal256(50, 2)))
    assert read(path, {"x": NUMBER}) == [(1,)]
    with pytest.raises(InputError, match=r"other in .* is a decimal256"):
        read(path, {"other": NUMBER})
    for options in ({}, {"store_schema": False}):
        path = written(tmp_path, pa.array([Decimal("1.5")], pa.decimal256(20, 2)), **options)
        assert read(path, {"other": NUMBER}) == [(1.5,)]


def test_an_interval_is_passed_over_or_named(tmp_path):
    import duckdb

    path = str(tmp_path / "t.parquet")
    duckdb.sql("SELECT 1 AS x, INTERVAL 3 DAY AS other").write_parquet(path)
    assert read(path, {"x": NUMBER}) == [(1,)]
    assert windowed_of(path, {"other": NUMBER}).table.kinds == {("other", "other")}
