"""Opening a store, its format, and its caps."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, NullPool, create_engine, insert, inspect, select

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import Hooks, audit_window
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.store import Store, StoreError, datasets, draws, migrations, tables
from dpw_tasks.store.address import resolve
from dpw_tasks.store.settings import Settings
from testkit.sites import DRIFT, Site
from tests.store.format_0001 import FIXTURE, configs


def test_the_migrations_build_the_tables_that_the_code_uses(site):
    options = {"version_table": tables.VERSION_TABLE, "compare_type": True}
    with site.store.reading() as db:
        assert compare_metadata(MigrationContext.configure(db, opts=options), tables.metadata) == []
        for table in tables.metadata.sorted_tables:  # Alembic does not compare these
            key = inspect(db).get_pk_constraint(table.name)
            assert key["constrained_columns"] == table.primary_key.columns.keys()
            assert key["name"] == f"{table.name}_pk"
    assert ScriptDirectory(Path(migrations.__file__).parent).get_current_head() == tables.FORMAT


def restore_first_format(folder, url):
    with closing(sqlite3.connect(folder / "store.db")) as db:
        db.executescript(FIXTURE.read_text())
    if url.startswith("sqlite"):
        return
    dump, old = create_engine(f"sqlite:///{folder}/store.db", poolclass=NullPool), MetaData()
    with Store(resolve(url)) as store, store.writing() as db, dump.connect() as source:
        migrations.upgrade(db, "0001")
        (target := MetaData()).reflect(db)
        old.reflect(source, only=lambda name, _: name != tables.VERSION_TABLE)
        for table in old.sorted_tables:
            rows = source.execute(select(table)).mappings().all()
            for row in rows:  # a key that is left out stays NULL, where None would be JSON's null
                db.execute(insert(target.tables[table.name]), {k: v for k, v in row.items() if v is not None})
            if "id" in table.c:
                db.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}")


def test_a_store_of_the_first_format_keeps_working(tmp_path, store_url, receiver):
    restore_first_format(tmp_path, store_url)
    with Store.open(store_url) as store:
        assert store.standing_drift("released").first_window == "w2"
        assert store.standing_drift("accepted") is None
        site = Site(tmp_path, store)
        assert {b.dataset: (b.cap, b.spent) for b in store.budgets()} == {"d": (12, 4), "people": (10, 2)}
        assert [result.status for result in store.timeline("released")] == ["ok", "drift"]
        monitors = configs(site, receiver.url, 0, 0, DRIFT, DRIFT)
        outcomes = {name: site.backfill(config) for name, config in monitors.items()}
        for *old, new in outcomes.values():
            assert all(result.replayed for result in old) and not new.replayed
        assert "settings have changed" not in str(outcomes["released"] + outcomes["people"])
        assert outcomes["accepted"][-1].reference == "window 2024-01-03"
        assert [entry.kind for entry in store.entries()].count("release") == 1
        assert (site.spent(), site.spent("people")) == (6, 2)
    (waiting,) = receiver.messages
    assert "Window w2, drift" in waiting["message"]


def test_a_new_store_is_announced_once(store_url):
    heard = []
    for _ in range(2):
        Store.open(store_url, heard.append).close()
    assert len(heard) == 1 and "://" not in heard[0]


def test_opening_a_current_store_imports_nothing_heavy(sqlite_site):
    code = "import sys, dpw_tasks.store as r; r.Store.open(sys.argv[1]).budgets(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, sqlite_site.store.url], text=True).split()
    assert not {"alembic", "apprise", "numpy", "polars", "prefect"} & set(loaded)


def test_a_newer_store_is_refused_unchanged(site):
    def snapshot():
        with site.store.reading() as db:
            return {
                name: db.exec_driver_sql(f"SELECT * FROM {name}").all()
                for name in inspect(db).get_table_names()
            }

    site.write(0, 0)
    with site.store.writing() as db:
        db.exec_driver_sql(f"UPDATE {tables.VERSION_TABLE} SET version_num = '9999'")
    before = snapshot()
    for store in (site.store.url, site.store):  # opened now, and open since before the upgrade
        with pytest.raises(StoreError, match="newer dpw"):
            audit_window(site.monitor(), store)
    assert snapshot() == before


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:", "mysql://me:hunter2@db/dpw", "hunter2"])
def test_a_store_that_cannot_keep_a_budget_is_refused(url):
    with pytest.raises(StoreError) as raised:
        Store.open(url)
    assert "hunter2" not in str(raised.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path, sqlite_url):
    (tmp_path / "store.db").write_text("notes" * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store.open(sqlite_url)
    assert (tmp_path / "store.db").read_text() == "notes" * 100


def test_the_store_does_not_follow_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("DPW_STORE", "sqlite:///store.db")
    with pytest.raises(StoreError, match="relative"):
        Store.open()
    monkeypatch.delenv("DPW_STORE")
    with Store.open() as store:
        assert store.url == f"sqlite:///{tmp_path / 'data/dpw/store.db'}"


def test_only_raise_changes_a_cap(site):
    site.write(0, 0, 0)
    private = {"window": "w0"}
    site.run(site.monitor(reference=private, cap=1), "w1")
    config = site.monitor(reference=private, cap=100)
    assert site.run(config).status == "refused" and site.heard("stored cap of d is 1,")
    with pytest.raises(InputError, match="must be higher"), site.store.writing() as db:
        datasets.raise_cap(db, "d", Fraction(1, 2), "thrift")
    with site.store.writing() as db:
        datasets.raise_cap(db, "d", Fraction(5, 2), "it's \0 approved")
    assert site.run(config).status == "ok"
    log = [(entry.kind, entry.cap, entry.spent) for entry in site.store.entries("d")]
    assert log == [("open", 1, 0), ("audit", 1, 1), ("raise", 2.5, 1), ("audit", 2.5, 2)]


def test_a_window_cannot_be_claimed_twice_even_without_the_lock(site):
    settings = Settings(load_monitor(site.monitor()))
    with site.store.writing() as db:
        draws.claim(db, "m", "w1", 1, 100, settings.save(db))
    with pytest.raises(StoreError), site.store.writing() as db:
        draws.claim(db, "m", "w1", 1, 100, settings.digest)


@pytest.mark.parametrize(("step", "error", "drawn"), [("charge", StoreError, False), ("record", Fault, True)])
def test_a_store_that_breaks_in_mid_run(sqlite_site, step, error, drawn):
    """Before the charge nothing is drawn. After it, the exit code must not say that nothing was spent."""
    steps = []

    def breaking(name, window, work):
        steps.append(name)
        if name == step:
            (sqlite_site.folder / "store.db").write_text("broken" * 1000)
        work()

    sqlite_site.write(0, 0)
    with pytest.raises(error):
        audit_window(sqlite_site.monitor(), sqlite_site.store, hooks=Hooks(step=breaking))
    assert ("draw" in steps) == drawn


def test_history_is_filtered_and_the_timeline_is_in_window_order(site):
    site.write(*[0] * 10, DRIFT)
    for window in ("w10", "w2"):
        site.run(site.monitor(), window)
    soon = datetime.now(UTC) + timedelta(minutes=1)
    assert [result.window for result in site.store.timeline("m")] == ["w2", "w10"]
    assert [result.window for result in site.store.history("m", ["drift"], until=soon)] == ["w10"]
    assert site.store.history(since=soon) == site.store.history("other") == []


def test_stored_settings_hold_no_secret(tmp_path):
    data = {
        "path": None,
        "url": "postgresql://me:hunter2@db/x",
        "query": "SELECT 1",
        "storage": {"region": "hunter2"},
    }
    config = Site(tmp_path, None).monitor(data=data, alerts=[{"url": "json://hunter2"}])
    body = Settings(load_monitor(config)).body
    assert body["data"]["query"] == "SELECT 1" and "hunter2" not in str(body)


def test_a_run_outlives_the_loss_of_its_connections(tmp_path, postgresql_url):
    """As when the server restarts. No statement is prepared either, which PgBouncer could not follow."""

    def cut_off(name, window, work):
        work()
        with Store(resolve(postgresql_url)) as other, other.reading() as db:
            db.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    with Store.open(postgresql_url) as store:
        site = Site(tmp_path, store)
        site.write(0, 0)
        assert audit_window(site.monitor(), store, hooks=Hooks(step=cut_off)).status == "ok"
        with store.writing() as db:
            for _ in range(10):
                datasets.balance(db, "d")
            assert db.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar() == 0


def test_history_streams_and_can_stop_at_the_newest(sqlite_site, monkeypatch):
    monkeypatch.setattr("dpw_tasks.store.store._PAGE", 2)
    sqlite_site.write(*[0] * 6)
    results, store = sqlite_site.backfill(sqlite_site.monitor()), sqlite_site.store
    assert (list(store.results()), list(store.results(newest=3))) == (results, results[-3:])
    assert list(store.results(windows=lambda label: label < "w4", newest=1)) == [results[2]]
    assert (store.timeline("m", last=2), store.latest("m")) == (results[-2:], results[-1])
    assert [entry.window for entry in store.log(newest=3)] == ["w3", "w4", "w5"]
