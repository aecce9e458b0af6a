"""With `hide_membership`, no kind of source shows whether it holds a row."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial

import polars as pl
import pytest
import sqlalchemy as sa
from deltalake import write_deltalake

from dpw_tasks import backfill
from dpw_tasks.store import Store
from testkit.commands import dpw
from testkit.kept import QUERY, iceberg_table, in_catalog, in_database, in_duckdb
from testkit.sites import DRIFT, NORMAL, table, write_monitor

HIDDEN = {"hide_membership": True, "window": {"column": "label", "labels": ["w0", "w1", "w2"]}}
ROWS = table([0, DRIFT]).select("label", "x")


def in_file(name, write, frame, folder, request):
    write(frame, folder / name)
    return {"path": str(folder / name)}


def in_sqlite(frame, folder, request):
    with closing(sqlite3.connect(folder / "t.db")) as database, database:
        database.execute("CREATE TABLE t (label, x)")
        database.executemany("INSERT INTO t VALUES (?, ?)", frame.rows())
    return {"url": f"sqlite:///{folder / 't.db'}", "query": QUERY}


def in_server(fixture, frame, folder, request):
    url = request.getfixturevalue(fixture)
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as database:
        database.exec_driver_sql("DROP TABLE IF EXISTS t")
    return in_database(frame, url)


def in_bucket(frame, folder, request):
    client, root, storage = request.getfixturevalue("bucket")
    client.put("t.csv", frame.write_csv().encode())
    return {"path": f"{root}/t.csv", "storage": storage}


def in_partitioned_iceberg(frame, folder, request):
    iceberg_table(frame, folder, "label")
    return in_catalog(folder)


SOURCES = {
    "csv": partial(in_file, "t.csv", pl.DataFrame.write_csv),
    "ndjson": partial(in_file, "t.ndjson", pl.DataFrame.write_ndjson),
    "parquet": partial(in_file, "t.parquet", pl.DataFrame.write_parquet),
    "arrow": partial(in_file, "t.arrow", pl.DataFrame.write_ipc),
    "excel": partial(in_file, "t.xlsx", pl.DataFrame.write_excel),
    "delta": partial(in_file, "t", lambda frame, path: write_deltalake(path, frame, partition_by="label")),
    "iceberg": in_partitioned_iceberg,
    "s3": in_bucket,
    "sqlite": in_sqlite,
    "duckdb": lambda frame, folder, request: in_duckdb(frame, folder),
    "postgresql": partial(in_server, "postgresql_url"),
    "mariadb": partial(in_server, "mariadb_url"),
}


def shown(folder, keep, frame, request):
    """All that is free, and a backfill's results and charges. At alpha 1e-6, one row is never tested."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    data = {"path": None} | keep(frame, folder, request) | HIDDEN
    config = write_monitor(folder, data=data, reference=NORMAL)
    url = f"sqlite:///{folder}/store.db"
    Store.open(url).close()
    free = [dpw(*command, config, "--store", url).output for command in (["validate"], ["run", "--dry-run"])]
    results = [(result.window, result.status, result.notes) for result in backfill(config, store=url)]
    with Store.open(url) as store:
        return free, results, [(entry.kind, entry.epsilon) for entry in store.entries()]


@pytest.mark.parametrize("name", SOURCES)
def test_a_table_of_one_row_looks_like_an_empty_one(tmp_path, request, name):
    empty, one, full = (shown(tmp_path / "site", SOURCES[name], ROWS[:n], request) for n in (0, 1, None))
    assert empty == one
    assert full[0] == empty[0]
    assert [status for _, status, _ in full[1]] == ["ok", "drift", "insufficient"]


def test_no_error_shows_whether_an_ndjson_key_occurs(tmp_path, request):
    without, with_key = ROWS[:3].drop("x"), pl.concat([ROWS[:3].drop("x"), ROWS[:1]], how="diagonal")
    seen = [shown(tmp_path / "site", SOURCES["ndjson"], frame, request) for frame in (without, with_key)]
    assert seen[0] == seen[1]
    assert "dpw inspect" in seen[0][0][0]
