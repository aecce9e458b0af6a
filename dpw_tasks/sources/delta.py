"""Delta Lake."""

from typing import Any

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.sources import s3
from dpw_tasks.sources.snapshots import Snapshot
from dpw_tasks.sources.source import driver

_READABLE = {"deletionVectors", "timestampNtz", "variantType", "variantType-preview"}  # by polars


class Delta(Snapshot):
    _version: int | None = None

    def _table(self) -> Any:
        deltalake = driver("deltalake", "delta", "a Delta table")
        options = s3.options(self.storage) if self.storage else None
        if options and s3.stray_token(options):
            options["aws_session_token"] = ""
        return deltalake.DeltaTable(self.lake.root, version=self._version, storage_options=options)

    def pin(self) -> None:
        table = self._table()
        protocol = table.protocol()
        features = (
            {"columnMapping"} if protocol.min_reader_version == 2 else set(protocol.reader_features or ())
        )
        if unsupported := sorted(features - _READABLE):
            raise InputError(
                f"The Delta table {self.lake.root} uses {', '.join(unsupported)}, which dpw cannot read. "
                "Drop the feature, copy the table without it, or query it through data.url."
            )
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
