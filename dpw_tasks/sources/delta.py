"""Delta Lake."""

from typing import Any

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.sources import clouds
from dpw_tasks.sources.snapshots import Snapshot
from dpw_tasks.sources.source import driver

_READ_BY_POLARS = {"deletionVectors", "timestampNtz", "variantType", "variantType-preview"}
_OF_THE_LOG_ALONE = {"v2Checkpoint", "vacuumProtocolCheck"}  # deltalake reads the log


def _features_of_files(table: Any) -> set[str]:
    """The reader features that bear on the data files. Column mapping does only when it is on."""
    mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    features = set(table.protocol().reader_features or ()) - _OF_THE_LOG_ALONE - {"columnMapping"}
    return features | {"columnMapping"} if mapped else features


class Delta(Snapshot):
    _version: int | None = None

    def _table(self) -> Any:
        deltalake = driver("deltalake", "delta", "a Delta table")
        options = self.storage_options
        if options and clouds.stray_token(options):
            options["aws_session_token"] = ""
        table = deltalake.DeltaTable(self.location, version=self._version, storage_options=options)
        features = _features_of_files(table)
        if unsupported := sorted(features - _READ_BY_POLARS):
            raise InputError(
                f"The Delta table {self.location} uses {', '.join(unsupported)}, which dpw cannot read. "
                "Drop the feature, copy the table without it, or query it through data.url."
            )
        # polars refuses any feature that it does not know, though it reads only the data files.
        declared = table.protocol()
        needed = declared._replace(
            min_reader_version=max(declared.min_reader_version, 3), reader_features=sorted(features)
        )
        table.protocol = lambda: needed
        return table

    def pin(self) -> None:
        table = self._table()
        self._version, self.table_id = table.version(), table.metadata().id
        vars(self)["_scanned"] = pl.scan_delta(table, credential_provider=None)

    def data_files(self, column: str, partitions_only: bool) -> pl.DataFrame:
        table = self._table()
        files = pl.DataFrame(table.get_add_actions(flatten=True)) if table.file_uris() else pl.DataFrame()
        ends = ("partition",) * 2 if partitions_only or f"partition.{column}" in files else ("min", "max")
        low, high = (f"{end}.{column}" for end in ends)
        if low not in files or high not in files:
            return pl.DataFrame(schema=["name", "low", "high"])
        names = files["path"].str.split("/").list.last()
        return pl.DataFrame({"name": names, "low": files[low], "high": files[high]})

    def scan(self) -> pl.LazyFrame:
        return pl.scan_delta(self._table(), credential_provider=None)
