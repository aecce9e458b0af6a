"""Delta and Iceberg tables are read at one snapshot, and only where the wanted windows lie."""

import json
import pickle
import sys
from datetime import UTC, date, datetime

import polars as pl
import pytest

from dpw_tasks import InputError
from dpw_tasks.config import Data
from dpw_tasks.sources.describe import describe
from testkit.kept import iceberg_table, in_catalog, in_delta, in_iceberg
from testkit.reading import by_window, read, saved, windowed_of

DAYS = [date(2024, 1, day) for day in (1, 2, 3)]
TABLE = pl.DataFrame({"w": DAYS, "x": [1, 2, 3], "kind": "a"})
LAKES = pytest.mark.parametrize("keep", [in_delta, in_iceberg])


def test_a_commit_during_the_run_does_not_show(tmp_path):
    table, later = iceberg_table(TABLE, tmp_path), TABLE.with_columns(x=pl.col("x") + 10)
    TABLE.write_delta(tmp_path / "delta")
    opened = [windowed_of(None, **in_catalog(tmp_path)), windowed_of(tmp_path / "delta")]
    first_metadata = table.metadata_location.removeprefix("file://")
    table.overwrite(later.to_arrow())
    later.write_delta(tmp_path / "delta", mode="overwrite")
    for taken in opened:
        assert (
            by_window(taken) == by_window(pickle.loads(pickle.dumps(taken))) == {None: TABLE.drop("w").rows()}
        )
        again = windowed_of(taken.table.data.path, catalog=taken.table.data.catalog)
        assert by_window(again) == {None: later.drop("w").rows()}
        assert again.sharing_rows_with(taken.table) == (0,)
    assert read(first_metadata) == TABLE.drop("w").rows()


@LAKES
@pytest.mark.parametrize(
    ("cells", "every"),
    [
        (DAYS, "1d"),
        ([str(day) for day in DAYS], None),
        ([datetime(2024, 1, d, 5, tzinfo=UTC) for d in (1, 2, 3)], "1d"),
    ],
    ids=["dates", "labels", "times"],
)
def test_other_partitions_are_left_unread(tmp_path, keep, cells, every):
    data = keep(TABLE.with_columns(w=pl.Series(cells)), tmp_path, partition_by="w")
    taken = windowed_of(None, window={"column": "w", "every": every}, **data)
    for file in tmp_path.glob("**/w=2024-01-02*/*.parquet"):
        file.unlink()
    assert by_window(taken, {0, 2}) == {"2024-01-01": [(1, "a")], "2024-01-03": [(3, "a")]}
    with pytest.raises(InputError, match="a file that it lists cannot be read"):
        by_window(taken, {1})


def test_a_file_that_is_cut_short_is_never_passed_over(tmp_path):
    TABLE.write_delta(tmp_path, delta_write_options={"partition_by": "x"})
    next(tmp_path.glob("x=2/*")).write_text("cut")
    with pytest.raises(InputError, match="a file that it lists cannot be read"):
        windowed_of(tmp_path, window={"column": "w"})


@LAKES
def test_init_sees_the_tables_own_types(tmp_path, keep):
    schema = describe(Data(**keep(TABLE, tmp_path)))
    assert schema["w"].is_temporal() and schema["x"].is_numeric()


def with_features(folder, features, configuration=()):
    """A partitioned table, after a commit that sets these. Reader version 2 lists no features."""
    TABLE.write_delta(folder, delta_write_options={"partition_by": "kind"})
    actions = map(json.loads, (folder / f"_delta_log/{0:020}.json").read_text().splitlines())
    metadata = next(action["metaData"] for action in actions if "metaData" in action)
    metadata["configuration"], schema = dict(configuration), json.loads(metadata["schemaString"])
    for number, field in enumerate(schema["fields"] if configuration else (), 1):
        field["metadata"] = {
            "delta.columnMapping.id": number,
            "delta.columnMapping.physicalName": field["name"],
        }
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    if features:
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= {"readerFeatures": features, "writerFeatures": features}
    commit = {"protocol": protocol}, {"metaData": metadata | {"schemaString": json.dumps(schema)}}
    saved(folder, "\n".join(map(json.dumps, commit)), f"_delta_log/{1:020}.json")
    return folder


@pytest.mark.parametrize(
    "features", [None, ["v2Checkpoint"], ["vacuumProtocolCheck", "deletionVectors"], ["columnMapping"]]
)
def test_a_delta_feature_that_leaves_the_data_files_alone_is_read(tmp_path, features):
    taken = windowed_of(with_features(tmp_path, features))
    assert by_window(taken) == by_window(pickle.loads(pickle.dumps(taken))) == {None: TABLE.drop("w").rows()}


@pytest.mark.parametrize(
    ("features", "configuration", "named"),
    [(None, {"delta.columnMapping.mode": "name"}, "columnMapping"), (["typeWidening"], {}, "typeWidening")],
)
def test_a_delta_feature_that_would_be_misread_is_named(tmp_path, features, configuration, named):
    with pytest.raises(InputError, match=f"uses {named}"):
        read(with_features(tmp_path, features, configuration))


@pytest.mark.parametrize(
    ("log", "module", "message"),
    [
        ("_delta_log/0.json", "deltalake", r"dpw\[delta\]"),
        ("metadata/v1.metadata.json", "pyiceberg.io.pyarrow", r"dpw\[iceberg\]"),
        (".hoodie/hoodie.properties", "hudi", "cannot read Hudi"),
    ],
)
def test_a_missing_reader_is_named(tmp_path, monkeypatch, log, module, message):
    saved(tmp_path, "{}", log)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=message):
        read(tmp_path)
