"""A verdict belongs to the source, and to the rows, that it was drawn on."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

from dpw_tasks import audit, backfill
from dpw_tasks.engine import link_source
from dpw_tasks.engine.changes import rewrites
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.metrics import metrics_text
from dpw_tasks.outputs.report.overview import Overview
from dpw_tasks.store.window_files import SeenFiles
from testkit.commands import dpw
from testkit.kept import iceberg_table, in_catalog
from testkit.sites import DAILY, DRIFT, NORMAL, ROWS, table

RELEASED = {"window": "w0", "release": {"epsilon": 1}}
PARTS = {"path": "parts"}


def write_parts(site, frame):
    for (label,), part in frame.group_by("label"):
        (folder := site.folder / "parts" / f"label={label}").mkdir(parents=True, exist_ok=True)
        part.write_parquet(folder / "0.parquet")


def window(label, shift, rows=ROWS):
    return table([shift], rows).with_columns(label=pl.lit(label))


def shown(site):
    return [(result.window, result.status) for result in site.store.timeline("m")]


def test_two_tables_under_one_name_share_no_verdict_reference_or_drift(site, receiver):
    site.write(0, DRIFT, file="north.parquet")
    site.write(DRIFT, DRIFT, file="south.parquet")

    def run(file):
        settings = {"reference": RELEASED, "alerts": [{"url": receiver.url}]}
        return site.run(site.monitor(data={"path": f"{file}.parquet"}, **settings))

    assert run("north").status == "drift"
    south = run("south")
    assert (south.status, south.replayed) == ("ok", False) and site.heard("last read another source")
    assert shown(site) == [("w1", "ok")] and site.store.standing_drift("m") is None
    assert ["another source" in " ".join(result.notes) for result in site.store.history()] == [True, False]
    assert Overview.of(site.store).sections[0].state.kind == "ok"
    assert len(receiver.messages) == 1  # a quiet south is no recovery of north
    spent = site.spent()
    assert run("north").replayed and site.spent() == spent and site.store.standing_drift("m")


def test_one_query_on_two_databases_is_two_sources(sqlite_site):
    for name, shift in (("north", 0), ("south", DRIFT)):
        with closing(sqlite3.connect(sqlite_site.folder / f"{name}.db")) as db, db:
            db.execute("CREATE TABLE t (x REAL, label TEXT)")
            db.executemany("INSERT INTO t VALUES (?, ?)", table([0, shift]).select("x", "label").rows())
        data = {"path": None, "url": f"sqlite:///{name}.db", "query": "SELECT * FROM t"}
        result = sqlite_site.run(config := sqlite_site.monitor(data=data))
        assert result.status == ("drift" if shift else "ok")
    assert f"is from {result.audited_at:%Y-%m-%d %H:%M} UTC" in " ".join(sqlite_site.run(config).notes)


@pytest.mark.parametrize("unit", [None, {"column": "person"}])
def test_a_link_carries_results_release_and_drift_over_for_every_monitor(sqlite_site, unit):
    site = sqlite_site
    site.write(0, DRIFT)
    for name in "mn":
        site.run(site.monitor(name, {"unit": unit}, reference=RELEASED))
    spent = site.spent()
    window("w1", DRIFT).write_parquet(site.folder / "moved.parquet")
    configs = [
        site.monitor(name, {"unit": unit, "path": "moved.parquet"}, reference=RELEASED) for name in "mn"
    ]
    with pytest.raises(InputError, match="dpw budget link"):
        site.run(configs[0])
    link_source(configs[0], site.store, "moved")
    assert all(site.run(config).replayed for config in configs) and site.spent() == spent
    assert site.store.standing_drift("n") and "link" in [entry.kind for entry in site.store.entries()]


@pytest.mark.parametrize("late", [ROWS // 5, 10 * ROWS])
@pytest.mark.parametrize(("cap", "status", "code"), [(2, "drift", 3), (1, "refused", 4)])
@pytest.mark.parametrize("label", ["w1", "w2"])
def test_a_window_that_gains_bad_rows_is_no_longer_ok(sqlite_site, receiver, late, cap, status, code, label):
    site = sqlite_site
    site.write(0, 0, 0)
    site.backfill(config := site.monitor(cap=cap, alerts=[{"url": receiver.url, "statuses": [status]}]))
    told = len(receiver.messages)
    pl.concat([table([0, 0, 0]), window(label, 6, late)]).write_parquet(site.folder / "table.parquet")
    dpw("run", config, "--store", site.store.url, code=code)
    (section,) = Overview.of(site.store).sections
    assert {each.name: each.result.status for each in section.monitor.windows} == dict(shown(site))
    assert dict(shown(site))[label] == status and "no longer stands" in str(site.store.history())
    metrics = metrics_text(site.store).decode()
    assert ('dpw_status{monitor="m",status="ok"} 1' in metrics) == (label == "w1")
    assert f'dpw_windows{{monitor="m",status="{status}"}} 1' in metrics
    assert status in site.statuses(config) and site.spent() == cap
    (message,) = receiver.messages[told:]
    assert label in str(message)


@pytest.mark.parametrize(("rows", "again"), [(1_350, True), (1_351, False), (1_649, False), (1_650, True)])
def test_a_tenth_either_way_is_a_change(sqlite_site, rows, again):
    sqlite_site.write(0)
    sqlite_site.run(config := sqlite_site.monitor(data={"path": "*.parquet"}, reference=NORMAL))
    pl.concat([window("w0", 0, rows), window("w1", 0)]).write_parquet(sqlite_site.folder / "table.parquet")
    assert sqlite_site.run(config, "w0").replayed != again


def test_a_window_that_shrinks_below_a_test_is_not_ok(sqlite_site):
    sqlite_site.write(0, 0)
    sqlite_site.run(config := sqlite_site.monitor())
    table([0, 0]).head(ROWS + 20).write_parquet(sqlite_site.folder / "table.parquet")
    assert sqlite_site.statuses(config) == ["insufficient"] and shown(sqlite_site) == [("w1", "insufficient")]


@pytest.mark.parametrize("hidden", [False, True])
def test_a_rewritten_partition_is_tested_again_until_the_cap(sqlite_site, hidden):
    site, labels = sqlite_site, {"column": "label", "labels": ["w0", "w1", "w2"]}
    write_parts(site, table([0, 0, 0]))
    config = site.monitor(data=PARTS | {"window": labels, "hide_membership": hidden}, cap=2)
    assert site.statuses(config) == ["ok", "ok"]
    write_parts(site, window("w1", DRIFT))
    assert site.run(config, "w2").replayed and site.heard("w1 is drift")
    assert site.statuses(config) == ["drift", "ok"]
    write_parts(site, window("w1", 0))
    assert site.statuses(config) == ["refused", "ok"] and site.spent() == 2


@pytest.mark.parametrize("one_file", [False, True])
def test_a_table_that_is_rewritten_nightly_pays_once(sqlite_site, one_file):
    site = sqlite_site
    config = site.monitor(data={} if one_file else PARTS, cap=1)
    for windows in (2, 3, 4):
        site.write(*[0] * windows) if one_file else write_parts(site, table([0] * windows))
        results = site.backfill(config)
        assert {result.status for result in results} == {"ok"}
    assert "of the rows as they were then" in " ".join(results[0].notes)


def test_a_nightly_rewrite_of_the_last_windows_counts_once_and_a_lone_one_always():
    versions, seen, counted = {}, SeenFiles(), []
    for night in range(8):
        versions |= {f"w{day}": [str(night)] for day in range(max(night - 3, 1), night + 1)} | {"w0": ["0"]}
        found, seen = rewrites(seen, dict(versions))
        counted += found
    assert max(map(counted.count, counted)) == 2 and counted.count("w4") == 1
    for version in "ab":
        found, seen = rewrites(seen, versions | {"w4": [version]})
        assert found == {"w4"}
    assert rewrites(seen, versions | {"w4": ["b", "a late file"]})[0] == set()


def test_a_frame_is_never_replayed_and_hides_no_verdict_of_its_table(sqlite_site):
    site = sqlite_site
    site.write(0, 0)
    site.run(config := site.monitor(reference=RELEASED, cap=4))
    options = {"store": site.store.url}
    assert audit(config, data=window("w1", 0), **options).status == "ok"
    assert [result.status for result in backfill(config, data=window("w1", 5), **options)] == ["drift"]
    assert audit(config, data=window("w1", 0), **options).status == "ok"
    assert audit(config, data=window("w1", 5), **options).status == "refused"
    assert site.run(config).replayed and shown(site) == [("w1", "ok")]


@pytest.mark.parametrize("lake", ["delta", "iceberg"])
@pytest.mark.parametrize("data", [{}, DAILY], ids=["partitions", "statistics"])
def test_a_lakehouse_partition_is_tested_again_and_a_whole_overwrite_is_not(sqlite_site, lake, data):
    site, path, bad = sqlite_site, sqlite_site.folder / lake, table([0, DRIFT, 0]).filter(label="w1")
    if lake == "delta":
        table([0, 0, 0]).write_delta(path, delta_write_options={"partition_by": "label"})
    else:
        iceberg = iceberg_table(table([0, 0, 0]), site.folder, "label")

    def overwrite(frame, where=None):
        if lake == "delta":
            frame.write_delta(path, mode="overwrite", delta_write_options={"predicate": where})
        else:
            iceberg.overwrite(frame.to_arrow(), where or "true")

    place = {"path": lake} if lake == "delta" else in_catalog(site.folder)
    site.backfill(config := site.monitor(data=data | place, reference=NORMAL))
    overwrite(table([0, 0, 0]))
    assert (site.statuses(config), site.spent()) == (["ok"] * 3, 1)
    overwrite(bad, "label = 'w1'")
    assert [(result.status, result.replayed) for result in site.backfill(config)][:2] == [
        ("ok", True),
        ("drift", False),
    ]


@pytest.mark.parametrize("hidden", [False, True])
def test_a_small_late_file_is_a_change_only_when_its_size_may_not_be_known(sqlite_site, hidden):
    site, labels = sqlite_site, {"column": "label", "labels": ["w0", "w1"]}
    write_parts(site, table([0, 0]))
    site.run(config := site.monitor(data=PARTS | {"window": labels, "hide_membership": hidden}))
    window("w1", 0, 10).write_parquet(site.folder / "parts" / "label=w1" / "1.parquet")
    assert site.run(config).replayed != hidden


def test_a_link_carries_a_release_over_to_a_new_query(sqlite_site):
    site = sqlite_site
    with closing(sqlite3.connect(site.folder / "rows.db")) as db, db:
        db.execute("CREATE TABLE t (x REAL, label TEXT)")
        db.executemany("INSERT INTO t VALUES (?, ?)", table([0, 0, 0]).select("x", "label").rows())
    data = {"path": None, "url": "sqlite:///rows.db"}
    site.run(site.monitor(data=data | {"query": "SELECT * FROM t"}, reference=RELEASED), "w1")
    link_source(config := site.monitor(data=data | {"table": "t"}, reference=RELEASED), site.store, "by name")
    assert [result.replayed for result in site.backfill(config)] == [True, False] and site.spent() == 1
