"""Which snapshot of an Iceberg table is read: the current one, or none."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import yaml

from dpw_tasks import InputError
from testkit.commands import dpw
from testkit.kept import iceberg_table, in_catalog
from testkit.reading import read
from testkit.relay import Relay

OLD, NEW = pl.DataFrame({"x": [1, 2], "kind": "a"}), pl.DataFrame({"x": [3], "kind": "b"})


def metadata_of(table):
    return Path(table.metadata_location.removeprefix("file://"))


def dropped_and_made_again(table, folder):
    table.append(OLD.to_arrow())
    table.catalog.drop_table("n.t")
    table.catalog.create_table("n.t", NEW.to_arrow().schema, table.location()).append(NEW.to_arrow())


def with_a_failed_commit(table, folder):
    table.overwrite(NEW.to_arrow())
    before = (folder / "catalog.db").read_bytes()
    table.append(OLD.to_arrow())
    (folder / "catalog.db").write_bytes(before)


def with_metadata_elsewhere(table, folder):
    table.transaction().set_properties(
        {"write.metadata.path": (folder / "log").as_uri()}
    ).commit_transaction()
    table.overwrite(NEW.to_arrow())


def with_metadata_only_elsewhere(table, folder):
    with_metadata_elsewhere(table, folder)
    for file in (folder / "iceberg" / "metadata").glob("*.json"):
        file.unlink()


@pytest.mark.parametrize(
    "change",
    [dropped_and_made_again, with_a_failed_commit, with_metadata_elsewhere, with_metadata_only_elsewhere],
)
def test_only_the_catalog_knows_the_current_snapshot(tmp_path, change):
    table = iceberg_table(OLD, tmp_path)
    change(table, tmp_path)
    with pytest.raises(InputError, match=r"through its catalog.*or give the metadata file"):
        read(tmp_path / "iceberg")
    current = metadata_of(table.catalog.load_table("n.t"))
    assert read(None, **in_catalog(tmp_path)) == read(current) == NEW.rows()


def test_a_table_with_no_catalog_is_read_by_its_folder(tmp_path):
    table = iceberg_table(OLD, tmp_path)
    table.overwrite(NEW.to_arrow())
    for number, file in enumerate(sorted(metadata_of(table).parent.glob("*.json")), 8):
        newest = file.rename(file.with_name(f"v{number}.metadata.json"))
    assert read(tmp_path / "iceberg") == NEW.rows()
    with pytest.raises(InputError, match="copied or moved"):
        read(shutil.copytree(tmp_path / "iceberg", tmp_path / "copy"))
    made_again = json.loads(newest.read_text()) | {"table-uuid": "0" * 32}
    newest.with_name("v1.metadata.json").write_text(json.dumps(made_again))
    with pytest.raises(InputError, match="does not show which snapshot"):
        read(tmp_path / "iceberg")


def test_init_finds_the_catalog_where_pyiceberg_does(tmp_path, monkeypatch):
    iceberg_table(OLD, tmp_path)
    monkeypatch.setenv("PYICEBERG_CATALOG__TEST__URI", in_catalog(tmp_path)["catalog"]["uri"])
    monkeypatch.chdir(tmp_path)
    dpw("init", "iceberg://test/n.t")
    written = yaml.safe_load(next(tmp_path.glob("*.yaml")).read_text())
    assert (written["name"], written["data"]["path"]) == ("t", "iceberg://test/n.t")


def test_equality_deletes_are_refused(tmp_path):
    newest = metadata_of(iceberg_table(OLD, tmp_path))
    metadata = json.loads(newest.read_text())
    metadata["snapshots"][-1]["summary"]["total-equality-deletes"] = "1"
    newest.write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="equality deletes"):
        read(None, **in_catalog(tmp_path))


def test_a_rest_catalog(tmp_path, monkeypatch):
    newest = metadata_of(iceberg_table(OLD, tmp_path))
    answers = {
        "/v1/config": {"defaults": {}, "overrides": {}},
        "/v1/namespaces/n/tables/t": {
            "metadata-location": str(newest),
            "metadata": json.loads(newest.read_text()),
        },
    }

    def answer(request):
        if request.headers.get("Authorization") != "Bearer hunter2":
            return 401, {}, b"wrong: " + request.headers["Authorization"].encode()
        return 200, {}, json.dumps(answers[request.path.partition("?")[0]]).encode()

    with Relay(answer=answer) as server:
        monkeypatch.setenv("TOKEN", "hunter2")
        assert read("iceberg://prod/n.t", catalog={"uri": server.url, "token": "${TOKEN}"}) == OLD.rows()
        with pytest.raises(InputError, match="Cannot ask the Iceberg catalog prod") as refusal:
            read("iceberg://prod/n.t", catalog={"uri": server.url, "token": "hunter3"})
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize(
    ("path", "catalog", "message"),
    [
        ("iceberg://n.t", {}, "CATALOG/NAMESPACE.TABLE"),
        ("iceberg://unheard-of/n.t", {}, "has no settings"),
        ("iceberg://test/n.other", None, "has no table n.other"),
    ],
)
def test_a_mistake_is_named(tmp_path, path, catalog, message):
    iceberg_table(OLD, tmp_path)
    with pytest.raises(InputError, match=message):
        read(path, catalog=in_catalog(tmp_path)["catalog"] if catalog is None else catalog)


@pytest.mark.parametrize("catalog", [{"type": "glue"}, {"type": "rest", "rest.sigv4-enabled": True}])
def test_no_catalog_looks_for_the_machines_identity_unasked(monkeypatch, catalog):
    monkeypatch.setattr("dpw_tasks.sources.iceberg_catalog.load_catalog", None)  # no client is ever made
    with pytest.raises(InputError, match="credentials: role"):
        read("iceberg://prod/n.t", catalog=catalog)
