"""Iceberg: through its catalog, by one of its metadata files, or by its folder if it has no catalog."""

import os
import re
from typing import Any

import polars as pl

from dpw_tasks.errors import InputError
from dpw_tasks.sources import clouds
from dpw_tasks.sources.lakes import (
    ASK_THE_CATALOG,
    ICEBERG_METADATA,
    IN_CATALOG,
    names_in,
    plain_path,
    storage_for,
)
from dpw_tasks.sources.snapshots import Snapshot
from dpw_tasks.sources.source import driver


def _place(location: str) -> str:
    path = plain_path(location).rstrip("/")
    return path if "://" in path else os.path.realpath(path)


class Iceberg(Snapshot):
    def _committed_in(self, root: str) -> str:
        """Without a catalog, to create v7.metadata.json is to commit it, so the highest number is current.

        A catalog's files are named otherwise. It commits by pointing at one, which leaves no trace here: the
        highest may be a failed commit or a dropped table's, and the current one may be in another folder.
        """
        names = names_in(root, "metadata", storage_for(root, self.request.data.storage))
        found = [match for name in names if (match := re.fullmatch(ICEBERG_METADATA, name))]
        if all(match[1] for match in found):
            paths = [
                f"{root}/metadata/{match[0]}" for match in sorted(found, key=lambda match: int(match[1]))
            ]
            if self._table(paths[0]).metadata.table_uuid == self._table(paths[-1]).metadata.table_uuid:
                return paths[-1]
        raise InputError(
            f"The Iceberg folder {root} does not show which snapshot is current. {ASK_THE_CATALOG}."
        )

    def pin(self) -> None:
        driver("pyiceberg.io.pyarrow", "iceberg", "an Iceberg table")
        from dpw_tasks.sources.iceberg_catalog import current_metadata

        path = self.lake.root
        if catalogued := path.startswith(IN_CATALOG):
            self._metadata_path = current_metadata(path, self.request.data)
        else:
            self._metadata_path = path if path.endswith((".json", ".json.gz")) else self._committed_in(path)
        table = self._table(self._metadata_path)
        self.table_id, self.location = str(table.metadata.table_uuid), plain_path(table.location())
        home = table.properties.get("write.metadata.path", f"{self.location.rstrip('/')}/metadata")
        if not catalogued and _place(home) != _place(self._metadata_path.rpartition("/")[0]):
            raise InputError(
                f"The Iceberg table {path} was copied or moved: its metadata lists the files of "
                f"{table.location()}. Give that as the path, or rewrite the table's paths."
            )
        snapshot = table.current_snapshot()
        if snapshot and snapshot.summary and int(snapshot.summary.get("total-equality-deletes") or 0):
            raise InputError(
                f"The Iceberg table {path} has equality deletes, which dpw cannot read. Compact it "
                "first (rewrite_data_files), or query it through data.url."
            )
        if clouds.stray_token(self.storage_options or {}):
            raise InputError(
                "The Iceberg reader would send AWS_SESSION_TOKEN with the keys of data.storage, to which it "
                "does not belong. Unset it, or set data.storage.session_token."
            )

    def _table(self, metadata_path: str) -> Any:
        from pyiceberg.catalog.noop import NoopCatalog
        from pyiceberg.serializers import FromInputFile
        from pyiceberg.table import StaticTable

        from dpw_tasks.sources.iceberg_files import STORAGE, Manifests

        files = Manifests({STORAGE: self.request.data.storage})
        # Not by from_metadata(), which lets a table's own properties choose the endpoint and the client.
        return StaticTable(
            identifier=("dpw", "snapshot"),
            metadata=FromInputFile.table_metadata(files.new_input(metadata_path)),
            metadata_location=metadata_path,
            io=files,
            catalog=NoopCatalog("dpw"),
        )

    def data_files(self, column: str, partitions_only: bool) -> pl.DataFrame:
        from pyiceberg.conversions import from_bytes

        table, rows = self._table(self._metadata_path), []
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
        return pl.scan_iceberg(self._table(self._metadata_path), storage_options=self.storage_options)
