"""Iceberg, by its folder or by one of its metadata files. No catalog is asked."""

import os
import re
from typing import Any

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.sources import s3
from dpw_tasks.sources.lakes import ICEBERG_METADATA, names_in, plain_path
from dpw_tasks.sources.snapshots import Snapshot
from dpw_tasks.sources.source import driver


def _place(location: str) -> str:
    path = plain_path(location).rstrip("/")
    return path if "://" in path else os.path.realpath(path)


class Iceberg(Snapshot):
    def _current_metadata(self) -> str:
        """The file with the highest number. A hint is not followed, since writers update it late or never."""
        folder = f"{self.lake.root}/metadata"
        matches = filter(
            None, (re.fullmatch(ICEBERG_METADATA, name) for name in names_in(folder, self.storage))
        )
        numbers = {match[0]: int(match[1] or match[2]) for match in matches}
        newest = [name for name, number in numbers.items() if number == max(numbers.values())]
        if len(newest) > 1:
            raise InputError(
                f"Only its catalog knows which of {' and '.join(sorted(newest))} in {folder} was committed. "
                "Give that file as the path."
            )
        return f"{folder}/{newest[0]}"

    def pin(self) -> None:
        if self.storage and s3.stray_token(s3.options(self.storage)):
            raise InputError(
                "The Iceberg reader would send AWS_SESSION_TOKEN with the keys of data.storage, to which it "
                "does not belong. Unset it, or set data.storage.session_token."
            )
        self._metadata_path = self.lake.metadata or self._current_metadata()
        table = self._table()
        self.table_id = str(table.metadata.table_uuid)
        if _place(table.location()) != _place(self.lake.root):
            raise InputError(
                f"The Iceberg table {self.lake.root} was copied or moved: its metadata lists the files of "
                f"{table.location()}. Give that as the path, or rewrite the table's paths."
            )
        snapshot = table.current_snapshot()
        if snapshot and snapshot.summary and int(snapshot.summary.get("total-equality-deletes") or 0):
            raise InputError(
                f"The Iceberg table {self.lake.root} has equality deletes, which dpw cannot read. Compact it "
                "first (rewrite_data_files), or query it through data.url."
            )

    def _table(self) -> Any:
        driver("pyiceberg.io.pyarrow", "iceberg", "an Iceberg table")
        from pyiceberg.catalog.noop import NoopCatalog
        from pyiceberg.serializers import FromInputFile
        from pyiceberg.table import StaticTable

        from dpw_tasks.sources.iceberg_files import Manifests

        files = Manifests(self.storage)
        # Not by from_metadata(), which lets a table's own properties choose the endpoint and the client.
        return StaticTable(
            identifier=("dpw", "snapshot"),
            metadata=FromInputFile.table_metadata(files.new_input(self._metadata_path)),
            metadata_location=self._metadata_path,
            io=files,
            catalog=NoopCatalog("dpw"),
        )

    def data_files(self, column: str, partitions_only: bool) -> pl.DataFrame:
        from pyiceberg.conversions import from_bytes

        table, rows = self._table(), []
        field = table.schema().find_field(column)
        for task in table.scan().plan_files():
            parts = table.specs()[task.file.spec_id].fields_by_source_id(field.field_id)
            ends = [
                (bounds or {}).get(field.field_id)
                for bounds in (task.file.lower_bounds, task.file.upper_bounds)
            ]
            if None not in ends and (
                not partitions_only or any(str(part.transform) == "identity" for part in parts)
            ):
                # A file of deletes changes the rows of the file that it applies to.
                name = " ".join(
                    sorted(each.file_path.rpartition("/")[2] for each in (task.file, *task.delete_files))
                )
                rows.append((name, *(from_bytes(field.field_type, end or b"") for end in ends)))
        return pl.DataFrame(rows, schema=["name", "low", "high"], orient="row")

    def scan(self) -> pl.LazyFrame:
        os.environ.setdefault("POLARS_ICEBERG_PLANNER", "pyiceberg")  # or polars advertises its plug-in
        return pl.scan_iceberg(
            self._table(), storage_options=s3.options(self.storage) if self.storage else None
        )
